"""The manual's examples run, and its reference covers the public names."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from reference.public_names import EXPORTS, MEMBERS

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```python\n(.*?)```", re.DOTALL | re.MULTILINE)
PAGES = {
    page.relative_to(ROOT).as_posix(): "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if (blocks := BLOCK.findall(page.read_text("utf-8")))
}


def test_the_pages_are_found():
    assert "README.md" in PAGES and len(PAGES) >= 10


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, rng, tmp_path, monkeypatch):
    """A page's blocks run in order, as one program. Any exception or warning is a failure."""
    monkeypatch.chdir(tmp_path)
    # docs/large-data.md reads a file of the reader's own.
    flights = np.c_[rng.uniform(5, 23, 1000), rng.exponential(10, 1000)]
    np.savetxt("flights.csv", flights, delimiter=",", header="hour,delay", comments="")
    exec(compile(PAGES[page], page, "exec"), {})
    plt.close("all")


@pytest.mark.unsanitized
def test_the_built_reference_has_an_entry_for_every_public_name(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-q", "-W", ROOT / "docs", tmp_path]
    subprocess.run(command, check=True)
    entries = re.findall(
        r'id="(pysmooth\.[\w.]+)"', (tmp_path / "reference.html").read_text("utf-8")
    )
    assert {*EXPORTS, *MEMBERS} - set(entries) == set()


def test_every_public_name_has_a_docstring():
    assert [name for name, thing in (EXPORTS | MEMBERS).items() if not thing.__doc__] == []
