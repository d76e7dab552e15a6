"""The residuals of a local polynomial at rows that it has not seen."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Sample, Smoother
from pysmooth._engine.sums import Windows
from pysmooth._local.inference.equivalent import LocalFits
from pysmooth._tuning.folds import deal_folds


def without_own_share(residuals: Floats, leverages: Floats) -> Floats:
    """r/√(1 − L), which has the size of the noise; NaN where the fit passes through a row."""
    return residuals / np.sqrt(np.where(leverages < 1 - 1e-6, 1 - leverages, np.nan))[:, None]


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
        fits = LocalFits.solve(sample, smoother.model.degree, windows, run)
        sizes = np.sqrt(1 + fits.leverages * weights.mean())
        residuals[held] = (y[held] - fits.estimates) / sizes[:, None]
    return residuals


def held_out_residuals(
    smoother: Smoother,
    y: Floats,
    weights: Floats | None,
    robust_weights: list[Floats | None],
    clusters: Integers | None,
    run: _core.Run,
) -> Floats:
    """Each row's error when it is held out, with its cluster, over the root of 1 + the leverage
    that it then has. `robust_weights` has each response's, or is empty without such passes."""
    fitted, parts = smoother.evaluate(None, 0, run)[0], []
    for response, own in enumerate(robust_weights or [weights]):
        c = response if robust_weights else None
        columns = slice(None) if c is None else slice(c, c + 1)
        if clusters is not None:
            parts.append(
                _of_folds(smoother, np.ascontiguousarray(y[:, columns]), own, clusters, run)
            )
            continue
        leverages = smoother.leverages(None, run, c) * (1 if own is None else own)
        parts.append(without_own_share(y[:, columns] - fitted[:, columns], leverages))
    return np.hstack(parts)
