"""The two tables of docs/options.md."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs" / "options.md").read_text("utf-8")
_MAIN, _PAIRS = (
    [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    for table in re.findall(r"(?:^\|.*\n)+", _PAGE, re.MULTILINE)
)
OPTIONS = [cell.strip("`") for cell in _MAIN[0][1:]]
# By estimator, the options that it takes.
MARKED = {
    row[0].strip("`"): {n for n, c in zip(OPTIONS, row[1:], strict=True) if c} for row in _MAIN[2:]
}
REFUSED = [(row[0], other) for row in _PAIRS[2:] for other in re.findall(r"`(\w+)`", row[1])]
