"""Check that each folder of csrc/ includes headers only from itself and from earlier folders."""

import re
import sys
from pathlib import Path

SOURCES = Path(__file__).parents[1] / "csrc"
# docs/design.md says what each folder holds.
ORDER = [
    "runtime",
    "tree",
    "table",
    "histogram",
    "tuning",
    "wide",
    "subspace",
    "sums",
    "density",
    "finish",
    "grid",
    "collect",
    "neighbors",
    "dependence",
    "models",
    "varying",
    "iterative",
    "arrays",
    "splines",
    "api",
]

faults = []
for path in sorted(SOURCES.rglob("*.[ch]pp")):
    name = path.relative_to(SOURCES)
    folder = name.parts[0]
    if folder not in ORDER:
        faults.append(f"csrc/{name}: give {folder}/ a place in the ORDER of {__file__}")
        continue
    allowed = ORDER[: ORDER.index(folder) + 1]
    for header in re.findall(r'^\s*#\s*include "(.+)"', path.read_text("utf-8"), re.MULTILINE):
        if header.partition("/")[0] not in allowed:
            faults.append(f"csrc/{name}: {header} is not in {folder}/ or in an earlier folder")
sys.exit("\n".join(faults) or None)
