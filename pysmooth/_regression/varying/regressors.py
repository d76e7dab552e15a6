"""Reads z, and brings it and y to where their products keep their digits."""

from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.dataset import OMIT_ADVICE, Dataset, check_same_rows
from pysmooth._data.layout import Layout
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import Table, read_numbers, require_complete
from pysmooth._regression.additive.bases import Basis, power_of_two_above, standardise
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.windowed import Options


def read_regressors(
    dataset: Dataset, z: Data, x: Data, y: Data, nan_policy: Any
) -> tuple[Dataset, Table]:
    """The data, where a row with a missing regressor does not count, and z by input row."""
    if z is None:
        raise TypeError("z must be an array of regressors; got None")
    check_paired(x=x, y=y, z=z)
    try:
        table = read_numbers(z, "z")
    except TypeError as error:
        cause = str(error).partition(";")[0]
        raise TypeError(
            f"{cause}; z must hold numbers, with a category as columns of 0 and 1"
        ) from None
    check_same_rows(len(dataset.table.values), len(table.values), "z")
    if table.missing is None:
        return dataset, table
    if nan_policy == "raise":
        require_complete(table, "z", OMIT_ADVICE)
    assert dataset.responses is not None
    blanked = np.where(table.missing[:, None], np.nan, dataset.responses.values)
    responses = read_numbers(blanked, "y", copy=False)._replace(layout=dataset.responses.layout)
    dataset = Dataset(dataset.table, responses, dataset._given_weights)
    if len(dataset.x) == 0:
        raise ValueError("no row is left: each has a missing value or a weight of zero")
    return dataset.without_noise(), table


def regressor_names(layout: Layout, intercept: bool) -> tuple[str, ...]:
    names = layout.term_names("z")
    if intercept and "intercept" in names:
        raise ValueError('z has a column named "intercept"; drop it, or pass intercept=False')
    return ("intercept",) * intercept + names


class Regressors:
    """The intercept, if there is one, and the columns of z that all the rows together determine."""

    def __init__(
        self, z: Floats, y: Floats, weights: Floats | None, intercept: bool, run: _core.Run
    ) -> None:
        self.intercept, columns = intercept, [*z.T, y]
        scales = [
            standardise(c) if intercept else (0.0, power_of_two_above(np.abs(c).max() / 2))
            for c in columns
        ]
        self._centres, self._units = np.array([(0.0, 1.0)] * intercept + scales).T
        columns = [np.ones(len(y))] * intercept + columns
        parts = zip(columns, self._centres, self._units, strict=True)
        stored = np.array([column / unit - centre / unit for column, centre, unit in parts])
        # Found once, this keeps a repeated or constant column from slowing every window.
        self.kept: Flags = _core.LeastSquares(
            _core.Bases([Basis.dense(stored[:-1])]), weights, run
        ).kept
        if not self.kept.any():
            raise ValueError("z is all zeros, and intercept=False leaves nothing else to fit")
        # Each of the others as a combination of those, and how far a row may be from that.
        self._relations, self._slack = np.empty((self.kept.sum(), 0)), np.empty(0)
        if not self.kept.all():
            known, lost = stored[:-1][self.kept].T, stored[:-1][~self.kept].T
            self._relations = np.asarray(np.linalg.lstsq(known, lost, rcond=None)[0], np.float64)
            self._slack = 10 * np.abs(lost - known @ self._relations).max(axis=0) + 1e-9
        self._used = np.append(self.kept, True)
        self.y_unit = float(self._units[-1])
        # Each row's regressors and y, as the core takes them.
        self.values = stored[self._used].T

    def compile(self, rows: Rows, options: Options, run: _core.Run) -> _core.VaryingCoefficients:
        """For all the rows' `values`, or some."""
        smoother, weights = rows.smoother(options, run), rows.weights
        packed = np.empty((len(rows.x), 1 + rows.values.shape[1]))
        packed[:, 0], packed[:, 1:] = 1 if weights is None else weights, rows.values
        centres = (self._centres / self._units)[self._used] if self.intercept else None
        return _core.VaryingCoefficients(smoother, packed, centres, weights, rows.clusters)

    def targets(self, values: Floats) -> Floats:
        """The responses of some rows, in the unit of the core's predictions."""
        return np.asarray(values[:, -1] + self._centres[-1] / self.y_unit)

    def store(self, z: Floats) -> tuple[Floats, Flags]:
        """New rows of z as the core takes them, and which need a coefficient that was not kept."""
        whole = np.column_stack([np.ones(len(z))] * self.intercept + [z])
        stored = whole / self._units[:-1] - self._centres[:-1] / self._units[:-1]
        known, lost = np.ascontiguousarray(stored[:, self.kept]), stored[:, ~self.kept]
        gaps = np.abs(lost - known @ self._relations)
        return known, np.asarray((gaps > self._slack + 1e-9 * np.abs(lost)).any(axis=1))

    def show(self, coefficients: Floats) -> Floats:
        """From the core's, or their standard errors, to one for each regressor."""
        coefficients = coefficients * (self.y_unit / self._units[:-1][self.kept])
        shown = np.full((len(coefficients), len(self.kept)), np.nan)
        shown[:, self.kept] = coefficients
        return shown
