"""Redraw the pictures that are kept in git: the tutorial's, and the strip from the gallery."""

import io
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent
STRIP = ["dose_response", "hot_spots", "daily_cycle", "discontinuity"]


def draw_tutorial() -> None:
    """Each picture is the figure of the block before it."""
    parts = r"```python\n(.*?)```(?:\s*!\[.*?\]\((.*?)\))?"
    names: dict[str, object] = {}
    for code, picture in re.findall(parts, (DOCS / "tutorial.md").read_text("utf-8"), re.DOTALL):
        exec(code, names)
        if picture:
            plt.savefig(DOCS / picture, dpi=90)
        plt.close("all")


def draw_strip() -> None:
    pictures = []
    for name in STRIP:
        runpy.run_path(str(DOCS.parent / "examples" / f"{name}.py"))
        plt.gcf().set(size_inches=(4.2, 3.4), layout_engine="constrained")
        plt.savefig(saved := io.BytesIO(), dpi=100)
        pictures.append(plt.imread(io.BytesIO(saved.getvalue())))
        plt.close("all")
    plt.imsave(DOCS / "images" / "gallery.png", np.hstack(pictures))


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.show = lambda: None
    draw_tutorial()
    draw_strip()
