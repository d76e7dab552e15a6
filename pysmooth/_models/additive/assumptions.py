"""What an additive model assumes of its rows: their family, and how their noise is dependent."""

from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.arguments import check_choice, check_positive
from pysmooth._base.types import Floats, Integers
from pysmooth._data.labels import number_labels
from pysmooth._data.rows import Rows
from pysmooth._noise.families import ALL_FAMILIES, stabilised_rows
from pysmooth._noise.noise import AUTOMATIC, FEW_LOCATIONS, FEWEST_CLUSTERS, first_dates, read_noise
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.observations import Observations
from pysmooth._splines.serial import Series

NOISE_KINDS = ("auto", "independent", "tied", "serial")


class Assumptions(NamedTuple):
    family: str = "gaussian"
    noise: str = "auto"
    # None if it is estimated.
    dispersion: float | None = None
    # Under "tied", the columns in which rows must be equal to share an effect.
    tied_columns: tuple[int, ...] = ()


def read_assumptions(family: Any, noise: Any, dispersion: Any) -> Assumptions:
    if estimated := isinstance(dispersion, str):
        check_choice(dispersion, "dispersion", ("auto",))
    elif isinstance(family, str) and family == "tweedie":
        raise ValueError(
            "dispersion cannot be combined with family='tweedie', since its unit depends on the "
            "power, which is estimated"
        )
    return Assumptions(
        check_choice(family, "family", FAMILIES),
        check_choice(noise, "noise", NOISE_KINDS),
        None if estimated else check_positive(dispersion, "dispersion"),
    )


def _numbered(x: Floats) -> Integers:
    """Equal rows get equal numbers, from 0 and without gaps."""
    labels = np.zeros(len(x), dtype=np.int64)
    for column in x.T:
        values, codes = np.unique(column, return_inverse=True)
        labels = number_labels(labels * len(values) + codes)
    return labels


def _series(rows: Rows, subjects: int | None) -> Series:
    from pysmooth._noise.timeline import series_of

    times = rows.x[:, first_dates(rows) or 0]
    if subjects is not None:
        return Series(times, rows.x[:, subjects].astype(np.int64))
    return Series(times, series_of(rows, _numbered(times[:, None])))


def settle_noise(assumptions: Assumptions, rows: Rows) -> Assumptions:
    """Turn "auto" into "serial" where that applies. Tied noise is detected later, from
    residuals."""
    noise = read_noise(assumptions.noise, rows)
    if noise.kind == "tied":
        return assumptions._replace(tied_columns=tuple(range(rows.layout.width)))
    dates = first_dates(rows)
    if assumptions.noise == "auto" and dates is not None:
        # A few dates are like the levels of a factor, and show no correlation.
        noise = noise if len(np.unique(rows.x[:, dates])) > FEW_LOCATIONS else AUTOMATIC
    else:
        family = ALL_FAMILIES.get(assumptions.family)
        noise = noise.examined(rows, lambda rows: stabilised_rows(rows, family) if family else rows)
    return assumptions._replace(noise=noise.kind)


def number_few_rows(x: Floats, y: Floats | Integers) -> Integers | None:
    """Number the distinct rows of x and y, if there are fewer of them than x has columns. Otherwise
    return None. The linear parts alone can fit so few rows exactly."""
    width = x.shape[1]
    # The first few rows settle it for most data, which spares a sort of them all.
    if len(np.unique(x[: 4 * width], axis=0)) >= width:
        return None
    labels = _numbered(np.column_stack([x, y]))
    return labels if labels.max() < width - 1 else None


def find_copies(rows: Rows) -> Integers | None:
    """As `number_few_rows`, if rows with equal x also have equal y.

    Such exact copies would look like proof that there is no noise. So they are merged into weights,
    as scikit-learn requires.
    """
    if rows.clusters is not None or rows.sizes is not None:
        return None
    labels = number_few_rows(rows.x, rows.y)
    return labels if labels is not None and labels.max() == _numbered(rows.x).max() else None


def observe(rows: Rows, assumptions: Assumptions, subjects: int | None) -> Observations:
    """`subjects` is the column of the absorbed random factor. Each of its levels is one series."""
    family, noise, dispersion, tied_columns = assumptions
    if family == "gaussian" and (copies := find_copies(rows)) is not None:
        totals = np.bincount(copies, rows.weights).astype(np.float64)
        rows = rows.some(np.unique(copies, return_index=True)[1]).replaced(weights=totals)
    response, clusters = FAMILIES[family](rows.y[:, 0], rows.weights, rows.sizes), rows.clusters
    if tied_columns and clusters is None:
        ties = _numbered(rows.x[:, tied_columns])
        clusters = ties if FEWEST_CLUSTERS <= ties.max() + 1 < len(ties) else None
    return Observations(
        rows.x,
        response,
        dispersion and dispersion * response.nominal_dispersion,
        clusters,
        _series(rows, subjects) if noise == "serial" else None,
    )
