"""Centres and scales z and y, so that their products keep their digits."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._data.scales import power_of_two_above, standardise
from pysmooth._windows.window import Window

# A column is collinear with earlier ones if its residual on them has less than this share of its
# sum of squares.
_DEPENDENT = 1e-10
# The rough fit of `without_slopes` has at most this many cosines for each slope.
_MOST_WAVES = 8
# It is made on about this many rows.
_ROUGH_ROWS = 2000


def regressor_names(rows: Rows, intercept: bool) -> tuple[str, ...]:
    assert rows.extras.z is not None
    names = rows.extras.z.layout.term_names("z")
    if intercept and "intercept" in names:
        raise ValueError('z has a column named "intercept"; drop it, or pass intercept=False')
    return ("intercept",) * intercept + names


def _independent(columns: Floats, weights: Floats | None) -> Flags:
    """Which of the (p, n) columns are linearly independent of earlier ones, by Cholesky's
    pivots."""
    products = np.einsum("in,jn->ij", columns if weights is None else columns * weights, columns)
    least, kept = np.maximum(_DEPENDENT * products.diagonal(), 1e-300), np.zeros(len(columns), bool)
    for j, pivot in enumerate(products):
        if pivot[j] > least[j]:
            kept[j] = True
            products -= np.outer(pivot, pivot / pivot[j])
    return kept


class Regressors:
    """The intercept, if there is one, and the columns of z that all the rows together determine."""

    def __init__(self, rows: Rows, intercept: bool) -> None:
        assert rows.z is not None
        self.intercept, columns = intercept, [*rows.z.T, rows.y[:, 0]]
        scales = [
            standardise(c) if intercept else (0.0, power_of_two_above(np.abs(c).max() / 2))
            for c in columns
        ]
        self._centres, self._units = np.array([(0.0, 1.0)] * intercept + scales).T
        stored = self._stored(rows)
        # Found once, this keeps a repeated or constant column from slowing every window.
        self.kept = _independent(stored[:-1], rows.weights)
        if not self.kept.any():
            raise ValueError("z is all zeros, and intercept=False leaves nothing else to fit")
        # Each dropped regressor as a combination of the kept ones, and how far a new row may
        # deviate from that.
        self._relations, self._slack = np.empty((self.kept.sum(), 0)), np.empty(0)
        if not self.kept.all():
            known, lost = stored[:-1][self.kept].T, stored[:-1][~self.kept].T
            self._relations = np.asarray(np.linalg.lstsq(known, lost, rcond=None)[0], np.float64)
            self._slack = 10 * np.abs(lost - known @ self._relations).max(axis=0) + 1e-9
        self._used = np.append(self.kept, True)
        self.y_unit = float(self._units[-1])

    def _stored(self, rows: Rows) -> Floats:
        assert rows.z is not None
        columns = [np.ones(len(rows.x))] * self.intercept + [*rows.z.T, rows.y[:, 0]]
        parts = zip(columns, self._centres, self._units, strict=True)
        return np.array([column / unit - centre / unit for column, centre, unit in parts])

    def values(self, rows: Rows) -> Floats:
        """Each row's weight, regressors and y, as the core takes them."""
        values = np.empty((len(rows.x), 1 + self._used.sum()))
        values[:, 0] = 1 if rows.weights is None else rows.weights
        values[:, 1:] = self._stored(rows)[self._used].T
        return values

    def without_slopes(self, rows: Rows) -> Rows:
        """Subtract from y a rough fit to z, whose slopes drift along the first column of x. What is
        left is a smooth intercept and the noise."""
        values, count = self.values(rows), len(rows.x)
        z, y = values[:, 1 + self.intercept : -1], values[:, -1]
        waves = int(np.clip(count // (20 * z.shape[1] + 20), 1, _MOST_WAVES))
        ranks = np.unique(rows.x[:, 0], return_inverse=True)[1]
        angles = np.pi * (ranks + 0.5) / (ranks.max() + 1)
        some = spread_evenly(ranks.max() + 1, min(_ROUGH_ROWS / count, 1))[ranks]
        cosines, roots = np.cos(np.outer(angles[some], np.arange(waves))), np.sqrt(values[some, :1])
        design = np.hstack(
            [cosines * column[:, None] for column in (np.ones(some.sum()), *z[some].T)]
        )
        found = np.linalg.lstsq(design * roots, y[some] * roots[:, 0], rcond=1e-8)[0].reshape(
            -1, waves
        )
        for k, slopes in enumerate(found[1:].T):
            y = y - np.cos(k * angles) * (z @ slopes)
        return rows.with_y(y[:, None])

    def compile(
        self, rows: Rows, values: Floats, window: Window, labels: Integers | None, run: _core.Run
    ) -> _core.VaryingCoefficients:
        """Rows with the same label are left out together, and form one cluster in a sandwich."""
        centres = (self._centres / self._units)[self._used] if self.intercept else None
        return _core.VaryingCoefficients(
            window.sizer(rows, run), values, centres, rows.weights, labels
        )

    def targets(self, values: Floats) -> Floats:
        """The responses of some rows, in the unit of the core's predictions."""
        return np.asarray(values[:, -1] + self._centres[-1] / self.y_unit)

    def store(self, z: Floats) -> tuple[Floats, Flags]:
        """Convert new rows of z for the core. Also returns a mask of the rows whose prediction
        would need a dropped coefficient."""
        whole = np.column_stack([np.ones(len(z))] * self.intercept + [z])
        stored = whole / self._units[:-1] - self._centres[:-1] / self._units[:-1]
        known, lost = np.ascontiguousarray(stored[:, self.kept]), stored[:, ~self.kept]
        gaps = np.abs(lost - known @ self._relations)
        return known, np.asarray((gaps > self._slack + 1e-9 * np.abs(lost)).any(axis=1))

    def show(self, coefficients: Floats) -> Floats:
        """Convert the core's coefficients or standard errors to the user's units, with NaN for
        dropped regressors."""
        coefficients = coefficients * (self.y_unit / self._units[:-1][self.kept])
        shown = np.full((len(coefficients), len(self.kept)), np.nan)
        shown[:, self.kept] = coefficients
        return shown
