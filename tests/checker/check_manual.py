"""Runs mypy on the manual's examples, as a user who copied them would. `make lint` runs this."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each page's code is written here, with the line numbers that it has in the page.
FOLDER = ROOT / "build" / "manual"
BLOCK = re.compile(r"^ *```python\n(.*?)```", re.DOTALL | re.MULTILINE)
OPTIONS = [
    # The defaults, and not the strict settings of pyproject.toml.
    "--config-file=",
    # A page's blocks reuse names, as the cells of a notebook do.
    "--allow-redefinition",
    # pandas and scikit-learn ship no types.
    "--ignore-missing-imports",
    # mypy reports nothing from inside an installed package.
    "--follow-imports=silent",
    f"--cache-dir={FOLDER / 'cache'}",
    "--no-error-summary",
]
# Reports that no annotation in pysmooth could prevent.
EXCUSED = [
    # mypy merges the types of a dict's values, and so refuses any dict of mixed options.
    'incompatible type "**dict[',
]


def code_of(page: str) -> str:
    code = ""
    for block in BLOCK.finditer(page):
        code += "\n" * (page.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


def main() -> int:
    FOLDER.mkdir(parents=True, exist_ok=True)
    programs = sorted((ROOT / "examples").glob("*.py"))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        if code := code_of(page.read_text("utf-8")):
            programs.append(FOLDER / f"{page.stem.replace('-', '_')}_md.py")
            programs[-1].write_text(code, "utf-8")
    command = [sys.executable, "-m", "mypy", *OPTIONS, *programs]
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    lines = [
        line for line in result.stdout.splitlines() if not any(part in line for part in EXCUSED)
    ]
    print(*lines, sep="\n", end="\n" * bool(lines))
    # A mypy that ran exits with 0, or with 1 after listing errors.
    ran = result.returncode == 0 or (result.returncode == 1 and result.stdout)
    return int(not ran or any(": error:" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
