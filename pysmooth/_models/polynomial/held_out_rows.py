"""The residuals of a local polynomial at rows that it has not seen."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Sample, Smoother
from pysmooth._data.rows import Rows
from pysmooth._fit.regression import without_own_share
from pysmooth._models.polynomial.passes import Passes
from pysmooth._noise.noise import deal_folds
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.sums import Windows


def _of_folds(
    smoother: Smoother, y: Floats, weights: Floats | None, clusters: Integers, run: _core.Run
) -> Floats:
    locations, residuals = smoother.locations, np.empty(y.shape)
    x, weights = locations.by_row(locations.x), np.ones(len(y)) if weights is None else weights
    folds = deal_folds(x, clusters, run)
    for fold in range(folds.max() + 1):
        held = folds == fold
        sample = Sample(smoother.space, *locations.pool(weights * ~held, y))
        windows = Windows(*smoother.windows(x[held], run))
        fits = LocalFits.solve(sample, smoother.window.degree, windows, run)
        sizes = np.sqrt(1 + fits.leverages * weights.mean())
        residuals[held] = (y[held] - fits.estimates) / sizes[:, None]
    return residuals


def held_out_residuals(
    smoother: Smoother, rows: Rows, passes: list[Passes], run: _core.Run
) -> Floats:
    """Each row's error when it and its cluster are held out, divided by √(1 + its leverage in that
    fit). `passes` has an entry for each response, or is empty without robustness passes."""
    y, clusters = rows.y, rows.clusters
    fitted, parts = smoother.evaluate(None, 0, run)[0], []
    for response, own in enumerate([part.weights for part in passes] or [rows.weights]):
        c = response if passes else None
        columns = slice(None) if c is None else slice(c, c + 1)
        if clusters is not None:
            parts.append(
                _of_folds(smoother, np.ascontiguousarray(y[:, columns]), own, clusters, run)
            )
            continue
        leverages = smoother.leverages(None, run, c) * (1 if own is None else own)
        parts.append(without_own_share(y[:, columns] - fitted[:, columns], leverages))
    return np.hstack(parts)
