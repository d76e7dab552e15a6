"""Draw docs/images/speed.png from the tables of docs/performance.md. It measures nothing."""

import re
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
FASTER, SLOWER = "#1f77b4", "#d95f02"


class Race(NamedTuple):
    subject: str
    job: str
    seconds: str
    peer: str
    ratio: float


def plain(cell: str) -> str:
    """A cell without its links, code marks and footnote signs."""
    return re.sub(r"\]\(.*?\)|[`†‡\[]|\\\*", "", cell).strip()


def read_races(page: str) -> list[Race]:
    """The rows of every table that has ratios. Of several ratios in a cell, the lowest counts."""
    races = []
    for subject, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", page, re.MULTILINE):
        header, _, *rows = ([*map(plain, line.split("|")[1:-1])] for line in table.splitlines())
        for row in rows:
            cell = dict(zip(header, row, strict=True))
            ratios = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", cell["Times as fast"])
            lowest = min(float(ratio.replace(",", "")) for ratio in ratios)
            races.append(Race(subject, cell["Job"], cell["Seconds"], cell["Peer"], lowest))
    return races


def draw(races: list[Race]) -> Figure:
    figure = Figure(figsize=(9, 0.215 * len(races) + 1.8), layout="constrained")
    ax, labels = figure.subplots(), []
    for race, before in zip(races, [None, *races], strict=False):
        if before is None or race.subject != before.subject:
            labels.append(race.subject)
        place, ratio = len(labels), race.ratio
        ax.barh(place, ratio - 1, left=1, height=0.7, color=FASTER if ratio >= 1 else SLOWER)
        ax.text(1.15 * max(ratio, 1), place, f"{ratio:,g}×  {race.peer}", va="center", size=8)
        labels.append(race.job)
    ax.set_yticks(range(len(labels)), labels, size=8.5)
    for label in ax.get_yticklabels():
        if label.get_text() in {race.subject for race in races}:
            label.set(weight="bold", size=10)
    ax.set(xscale="log", xlim=(0.07, 2e9), ylim=(len(labels), -1))
    ax.set_xticks([0.1, 1, 10, 100, 1e3, 1e4, 1e5], ["0.1", "1", "10", "100", "1e3", "1e4", "1e5"])
    ax.set_title("Times as fast as the peer, on one core", loc="left")
    ax.tick_params(which="both", length=0, labeltop=True)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.spines[:].set_visible(False)
    return figure


if __name__ == "__main__":
    chart = draw(read_races((DOCS / "performance.md").read_text("utf-8")))
    chart.savefig(DOCS / "images" / "speed.png", dpi=100)
