"""The families and their responses. csrc/iterative/families.hpp has the formulas."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.dataset import OMIT_ADVICE, Dataset, check_same_rows
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import read_numbers, require_complete


class Family(NamedTuple):
    # Its place in the core's table.
    code: int
    # The argument that gives each row's size, if one does.
    size_name: str | None
    # Which responses are impossible, given the sizes, and what they should be.
    impossible: Callable[[Floats, Floats], Flags]
    wanted: str
    # Whether the mean is a share of the size. If not, the link is the logarithm.
    bounded: bool = False
    # Whether y counts events, so that the mean sets the least variance.
    counts: bool = True


FAMILIES = {
    "binomial": Family(
        0, "trials", lambda y, n: (y < 0) | (y > n), "from 0 to trials (by default 1)", bounded=True
    ),
    "poisson": Family(
        1, "exposure", lambda y, n: (y < 0) | ((y > 0) & (n == 0)), "0 or more (0 without exposure)"
    ),
    "gamma": Family(2, None, lambda y, _: y <= 0, "positive", counts=False),
}


def check_family(name: Any) -> str:
    return check_choice(name, "family", FAMILIES)


def read_sizes(
    dataset: Dataset, family: str, x: Data, y: Data, nan_policy: Any, **given: Data
) -> Floats | None:
    """The trials or exposure of each input row, which is NaN where it is missing."""
    wanted = FAMILIES[family].size_name if family in FAMILIES else None
    rows = len(dataset.table.values)
    for name, value in given.items():
        if value is not None and name != wanted:
            owner = next(key for key, other in FAMILIES.items() if other.size_name == name)
            raise ValueError(f"{name} goes with family={owner!r}, not with family={family!r}")
    if wanted is None or (value := given[wanted]) is None:
        return None
    if isinstance(value, numbers.Number) or getattr(value, "shape", None) == ():
        value = np.full(rows, value)
    check_paired(x=x, y=y, **{wanted: value})
    table = read_numbers(value, wanted)
    check_same_rows(rows, len(table.values), wanted)
    if table.layout.width != 1:
        raise ValueError(f"{wanted} must have shape ({rows},); got {table.values.shape}")
    if nan_policy == "raise":
        require_complete(table, wanted, OMIT_ADVICE)
    return table.values[:, 0]


def check_responses(y: Floats, sizes: Floats | None, name: str) -> None:
    """`y` is (n, r), with NaN where it is missing."""
    family = FAMILIES[name]
    if sizes is not None and (sizes < 0).any():
        row = (sizes < 0).argmax()
        raise ValueError(f"{family.size_name} must not be negative; row {row} has {sizes[row]}")
    wrong = family.impossible(y, np.ones((1, 1)) if sizes is None else sizes[:, None])
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        size = "" if sizes is None else f", and {family.size_name} {sizes[row]}"
        raise ValueError(
            f"with family={name!r}, y must be {family.wanted}; row {row} has {y[row, column]}{size}"
        )


def per_unit(dataset: Dataset, sizes: Floats | None, family: str) -> Dataset:
    """With y over its size for the responses. A row of size 0 says nothing, and is left out."""
    if sizes is None:
        return dataset
    assert dataset.responses is not None
    with np.errstate(all="ignore"):
        ratios = dataset.responses.values / sizes[:, None]
    name = FAMILIES[family].size_name
    if np.isinf(ratios).any():
        raise ValueError(f"y over {name} overflows in row {np.argwhere(np.isinf(ratios))[0, 0]}")
    responses = read_numbers(ratios, "y", copy=False)._replace(layout=dataset.responses.layout)
    result = Dataset(dataset.table, responses, dataset._given_weights)
    if len(result.x) == 0:
        raise ValueError(f"no row is left: each has a missing value, or a weight or {name} of zero")
    return result.without_noise()
