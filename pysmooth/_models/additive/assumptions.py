"""What an additive model assumes of its rows: their family, and how their noise is dependent."""

from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_positive
from pysmooth._base.types import Floats, Integers
from pysmooth._data.columns import Dates
from pysmooth._data.labels import number_labels
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import AUTOMATIC, FEW_LOCATIONS, FEWEST_CLUSTERS, check_noise
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.serial import Series
from pysmooth._splines.solver import Observations

NOISE_KINDS = ("auto", "independent", "tied", "serial")
# The levels of a category are separate series if a time has at least so many of them on average.
_LEVELS_PER_TIME = 1.5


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
    return Assumptions(
        check_choice(family, "family", FAMILIES),
        check_choice(noise, "noise", NOISE_KINDS),
        None if estimated else check_positive(dispersion, "dispersion"),
    )


def _date_column(rows: Rows) -> int | None:
    dated = (j for j, c in enumerate(rows.layout.columns) if isinstance(c, Dates) and not c.period)
    return next(dated, None)


def _numbered(x: Floats) -> Integers:
    """Equal rows get equal numbers, from 0 and without gaps."""
    labels = np.zeros(len(x), dtype=np.int64)
    for column in x.T:
        values, codes = np.unique(column, return_inverse=True)
        labels = number_labels(labels * len(values) + codes)
    return labels


def _series(rows: Rows) -> Series:
    column, layout = _date_column(rows) or 0, rows.layout
    if rows.clusters is not None:
        # It raises the error that every regression gives.
        check_noise("serial", rows)
    if column in layout.categories or layout.columns[column].period:
        raise ValueError(
            f'noise="serial" does not combine with period or categorical on {layout.label(column)}'
            ", along which the rows would be ordered; put the times first, or give them as dates"
        )
    times = rows.x[:, column]
    least = _LEVELS_PER_TIME * len(np.unique(times))
    panel = [j for j in layout.categories if _numbered(rows.x[:, [column, j]]).max() + 1 >= least]
    return Series(times, _numbered(rows.x[:, panel]) if panel else None)


def settle_noise(assumptions: Assumptions, rows: Rows, run: _core.Run) -> Assumptions:
    """Makes "auto" serial where it should be. Whether it is tied shows only in the residuals."""
    check_noise("auto", rows)
    if assumptions.noise == "tied":
        return assumptions._replace(tied_columns=tuple(range(rows.layout.width)))
    if assumptions.noise != "auto" or rows.clusters is not None:
        return assumptions
    if (column := _date_column(rows)) is not None:
        serial = len(np.unique(rows.x[:, column])) > FEW_LOCATIONS
    else:
        alone = rows.layout.width == 1 and rows.layout.geometry is None
        serial = alone and AUTOMATIC.seems_serial(rows, _core.Locations(rows.x, run))
    return assumptions._replace(noise="serial") if serial else assumptions


def observe(rows: Rows, assumptions: Assumptions) -> Observations:
    family, noise, dispersion, tied_columns = assumptions
    response, clusters = FAMILIES[family](rows.y[:, 0], rows.weights, rows.sizes), rows.clusters
    if tied_columns and clusters is None:
        ties = _numbered(rows.x[:, tied_columns])
        clusters = ties if FEWEST_CLUSTERS <= ties.max() + 1 < len(ties) else None
    return Observations(
        rows.x,
        response,
        dispersion and dispersion * response.nominal_dispersion,
        clusters,
        _series(rows) if noise == "serial" else None,
    )
