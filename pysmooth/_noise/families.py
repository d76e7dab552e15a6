"""The families and their responses. csrc/iterative/families.hpp has the formulas."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data, Flags, Floats, LocalFamily
from pysmooth._data.rows import Rows
from pysmooth._data.tables import read_numbers, with_gaps

# A default window usually holds at least this many rows with an event, and for the binomial as many
# with a failure. With fewer, the estimated link is too noisy for its interval to be valid.
ROWS_PER_OUTCOME = 10


class Family(NamedTuple):
    # Its index in the core's table of families.
    code: int
    # The name of the argument that gives each row's size: "trials", "exposure" or None.
    size_name: str | None
    # A function from responses and sizes to a mask of invalid responses, and the valid range in
    # words.
    impossible: Callable[[Floats, Floats], Flags]
    wanted: str
    # Whether the mean is a probability, with a logit link. If not, the link is the logarithm.
    bounded: bool = False
    # Whether y counts events, so that the mean sets the least variance.
    counts: bool = True


FAMILIES = {
    "binomial": Family(
        0, "trials", lambda y, n: (y < 0) | (y > n), "from 0 to trials (by default 1)", bounded=True
    ),
    "poisson": Family(
        1,
        "exposure",
        lambda y, n: (y < 0) | ((y > 0) & (n == 0)),
        "0 or more, and 0 where the exposure is 0",
    ),
    "gamma": Family(2, None, lambda y, _: y <= 0, "positive", counts=False),
}
# Adds the families that only splines fit. Their responses are checked and transformed as the
# Poisson's are.
ALL_FAMILIES = FAMILIES | dict.fromkeys(["negative_binomial", "tweedie"], FAMILIES["poisson"])


def check_family(name: Any) -> LocalFamily:
    if isinstance(name, str) and name in ALL_FAMILIES.keys() - FAMILIES:
        raise ValueError(f"local_likelihood has no family={name!r}; use smoothing_spline")
    return cast("LocalFamily", check_choice(name, "family", FAMILIES))


def check_sizes(family: str, **given: Data) -> dict[str, Data]:
    """Refuse `trials` or `exposure` if it does not belong to this family."""
    own = ALL_FAMILIES[family].size_name if family in ALL_FAMILIES else None
    for owner, (_, name, *_) in FAMILIES.items():
        if name and given[name] is not None and name != own:
            raise ValueError(f"{name} goes with family={owner!r}, not with family={family!r}")
    return given


def check_responses(y: Floats, sizes: Floats | None, name: str) -> None:
    """`y` is (n, r), with NaN where it is missing."""
    family = ALL_FAMILIES[name]
    wrong = family.impossible(y, np.ones((1, 1)) if sizes is None else sizes[:, None])
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        size = "" if sizes is None else f", and {family.size_name} {sizes[row]}"
        raise ValueError(
            f"with family={name!r}, y must be {family.wanted}; row {row} has {y[row, column]}{size}"
        )


def _refuse_shares(y: Floats, trials: Floats) -> None:
    if y.max() <= 1 and np.nanmedian(trials) > 1 and (y != np.rint(y)).any():
        raise ValueError(
            "with trials, y counts the successes, but it holds fractions from 0 to 1; if those are "
            "shares, pass y * trials"
        )


def per_unit(rows: Rows, family: str) -> Rows:
    """Check the responses, and divide each by its row's trials or exposure. Rows in which that is 0
    carry no information, and no longer count."""
    responses, sizes = rows.responses, rows.extras.sizes
    assert responses is not None
    check_responses(responses.values, sizes, family)
    if sizes is None:
        return rows
    if ALL_FAMILIES[family].bounded:
        _refuse_shares(rows.y, sizes)
    with np.errstate(all="ignore"):
        ratios = responses.values / sizes[:, None]
    if np.isinf(ratios).any():
        name, row = ALL_FAMILIES[family].size_name, np.argwhere(np.isinf(ratios))[0, 0]
        raise ValueError(f"y divided by {name} overflows in row {row}")
    responses = with_gaps(read_numbers(ratios, "y", copy=False))._replace(layout=responses.layout)
    return rows.replaced(responses=responses).require_some().without_rounding()


def power_of_two_near(values: Floats) -> float:
    return math.ldexp(1.0, max(math.frexp(values.max())[1] - 1, -1020)) if values.any() else 1.0


def sufficient_statistics(rows: Rows, family: Family) -> tuple[Floats, Floats]:
    """Each row's a and b of csrc/iterative/families.hpp, (n, r, 2), and the unit of each mean.

    Under a log link the unit brings the responses near 1, which leaves the likelihood as it is.
    """
    y, values = rows.y, np.empty((*rows.y.shape, 2))
    size = 1.0 if rows.sizes is None else rows.sizes[:, None]
    units = np.array([1.0 if family.bounded else power_of_two_near(column) for column in y.T])
    with np.errstate(under="ignore"):
        if family.bounded:
            values[..., 0], values[..., 1] = (1 - y) * size, y * size
        elif family.counts:
            values[..., 0], values[..., 1] = size * units, y * size
        else:
            values[..., 0], values[..., 1] = size, y / units
    return values, units


def stabilised(family: Family, means: Floats) -> Floats:
    """The variance-stabilising transform. On its scale, a squared difference is about the
    deviance."""
    if family.bounded:
        return np.asarray(2 * np.arcsin(np.sqrt(means)))
    return np.asarray(2 * np.sqrt(means) if family.counts else np.log(np.maximum(means, 1e-300)))


def stabilised_rows(rows: Rows, family: Family) -> Rows:
    return rows.with_y(stabilised(family, rows.y))


def likelihood_terms(family: Family, links: Floats, statistics: Floats, run: _core.Run) -> Floats:
    """Each row's score, observed information, expected information and deviance, as (4, n)."""
    # Infinite links are clipped. At this size they still fit their own rows exactly.
    links = np.clip(links, -1e4, 1e4)
    return _core.likelihood_terms(family.code, links, np.ascontiguousarray(statistics), run).T
