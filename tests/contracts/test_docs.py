"""The manual's examples run, and its reference covers the public names."""

import re
from pathlib import Path

import pytest

import pysmooth as ps

ROOT = Path(__file__).parents[2]
# The others show fragments, which need the reader's own data or a compiler.
PAGES = ["README.md", "docs/regression.md"]


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_only_the_documented_names_are_public():
    public = {name for name in dir(ps) if not name.startswith("_")} - {"dask", "sklearn"}
    assert public == set(ps.__all__)
    for name in public - {"theory"}:
        assert getattr(ps, name).__doc__
