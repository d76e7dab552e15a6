"""Every example in a docstring runs, and prints what it shows.

pytest's --doctest-modules cannot do this. It passes over anything whose `__module__` is not the
module that defines it, which is true of nearly everything public.
"""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from reference.public_names import EXPORTS, FUNCTIONS, MEMBERS, MODULES

import pysmooth as ps


def find_examples():
    """The docstrings that have examples, by name. An inherited one is listed once."""
    things = {module.__name__: module for module in MODULES} | EXPORTS | MEMBERS
    names = {thing.__doc__: name for name, thing in reversed(things.items())}
    return {name: text for text, name in names.items() if ">>>" in (text or "")}


EXAMPLES = find_examples()


def parse(name):
    """Examples may use `np`, `ps` and the names that their own subpackage exports."""
    names = {"np": np, "ps": ps}
    for module in MODULES:
        if module is not ps and name.startswith(module.__name__):
            names |= {export: getattr(module, export) for export in module.__all__}
    return doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, None, None)


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_the_example_prints_what_it_shows(name):
    report = []
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(
        parse(name), out=report.append
    )
    plt.close("all")
    assert result.attempted and not result.failed, "".join(report)


def test_no_example_in_the_sources_is_missed():
    sources = [path.read_text("utf-8") for path in Path(ps.__file__).parent.rglob("*.py")]
    written = [line for text in sources for line in re.findall(r"^ *>>> (.*)", text, re.MULTILINE)]
    found = [one.source.partition("\n")[0] for name in EXAMPLES for one in parse(name).examples]
    assert sorted(found) == sorted(written)
    assert len(found) > 100


def test_every_public_function_has_an_example():
    assert [name for name, thing in FUNCTIONS.items() if ">>>" not in thing.__doc__] == []
