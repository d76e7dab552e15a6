"""Held-out scores for rows that depend on each other."""

from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Census, LeaveOut, Sample, Space
from pysmooth._noise.series import SerialNoise
from pysmooth._select.held_out import HeldOut
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.sums import Sizing, Windows
from pysmooth._windows.window import Window

# The correction for serial noise is averaged over this many locations.
_PROBES = 256
# Lags are taken in runs that grow by this ratio, and each run counts at its middle.
_RUN_GROWTH = 1.2
# For each fold: its places among the scored rows, its locations, and the one of those at which each
# of its rows lies.
_Plan = list[tuple[Integers, Integers, Integers | slice]]


class SerialErrors:
    """Correlated noise lets its neighbours foretell a held-out value, which flatters a narrow
    window. As in Mallows' Cp, this adds back twice the covariance of the two."""

    def __init__(
        self,
        independent: Callable[[float, Integers | None], float],
        noise: SerialNoise,
        data: HeldOut,
        window: Window,
        space: Space,
        run: _core.Run,
    ) -> None:
        """`independent` gives the errors without the correction."""
        self._independent, self._data, self._run = independent, data, run
        count, (totals, y) = len(noise.x), data.pooled
        self._window, self._space = window, space
        self._sample = Sample(space, totals, y[:, :1].copy())
        self._census, self._widest = Census(space, data.locations.counts, run), np.zeros(1)
        some = min(count, _PROBES)
        self._probes = probes = (2 * np.arange(some) + 1) * count // (2 * some)
        if window.min_neighbors:
            # The rule of csrc/models/window_rule.cpp, on one axis.
            self._widest = self._reach(window.min_neighbors) / (
                4 if window.kernel.gaussian else 0.81
            )

        correlations = [s.correlations(count) if s else np.ones(1) for s in noise.spectra]
        longest = max(map(len, correlations))
        steps = np.ceil(np.log(longest) / np.log(_RUN_GROWTH))
        lags = np.unique(np.rint(_RUN_GROWTH ** np.arange(steps + 2)).astype(np.int64))
        # The runs of lags to the left and to the right, which stop at the ends of the series.
        ends = np.minimum(lags, np.column_stack([probes + 1, count - probes])[:, :, None])
        middles = (ends[:, :, :-1] + ends[:, :, 1:] - 1) // 2 * np.array([[-1], [1]])
        others = (probes[:, None, None] + middles).reshape(some, -1)
        self._places, self._masses = space.x[others, 0], np.zeros(others.shape)
        for sizes, values in zip(noise.sizes.T, correlations, strict=True):
            runs = np.diff(values.cumsum()[np.minimum(ends, len(values)) - 1]).reshape(some, -1)
            self._masses += runs * sizes[others] * sizes[probes, None]
        self._masses *= 2 / y.shape[1] / (1 if totals is None else totals.mean())

    def _reach(self, rows: int) -> Floats:
        at, k = self._space.x[self._probes], min(rows, self._data.locations.rows)
        return self._census.reach(at, k, self._run, exclude_location=True, own_points=self._probes)

    def _correction(self, squared_radii: float | Floats, sizing: Sizing) -> float:
        probes, window = self._probes, self._window
        radii = np.maximum(squared_radii, self._widest) + np.zeros(len(probes))
        everyone = np.ones(len(probes), dtype=bool)
        windows = Windows(
            window.kernel, self._space.x[probes], 1.0, radii, sizing, everyone, probes
        )
        fits = LocalFits.solve(self._sample, window.degree, windows, self._run)
        weights = fits.on_line(self._places)
        with np.errstate(all="ignore"):
            terms = np.where(self._masses == 0, 0, weights * self._masses).sum(axis=1)
        # A probe beside a gap may extrapolate wildly, where the real window would be widened.
        most = 5 * np.sort(np.abs(np.nan_to_num(terms)))[len(terms) * 9 // 10]
        return float(np.clip(np.nan_to_num(terms), -most, most).mean())

    def __call__(self, size: float, chosen: Integers | None) -> float:
        if self._window.span is None:
            return self._independent(size, chosen) + self._correction(size, Sizing.EACH)
        reach = self._reach(max(int(size * self._data.locations.rows + 1e-7), 2))
        return self._independent(size, chosen) + self._correction(reach, Sizing.SPAN)


class FoldErrors:
    """Predicts each fold of clusters from the others, in windows sized for all the rows."""

    def __init__(
        self, data: HeldOut, window: Window, space: Space, least: float, run: _core.Run
    ) -> None:
        self._data, self._run, self._folds = data, run, data.folds
        self._fits: dict[int, LeaveOut] = {}
        for fold in np.flatnonzero(np.bincount(data.folds)).tolist():
            weights = (data.folds != fold) * (1.0 if data.weights is None else data.weights)
            self._fits[fold] = LeaveOut(
                data.locations,
                space,
                window,
                *data.locations.pool(weights, data.y),
                run,
                by_location=data.by_location,
                least=least,
                least_response=data.core.typical_response,
            )
        self._plans: dict[int, _Plan] = {}

    def _plan(self, chosen: Integers | None) -> _Plan:
        index = self._data.locations.index
        plan: _Plan = []
        folds = self._folds if chosen is None else self._folds[chosen]
        for fold in self._fits:
            rows = np.flatnonzero(folds == fold)
            if index is None:
                plan.append((rows, rows if chosen is None else chosen[rows], slice(None)))
                continue
            # The rows are sorted, and so are their locations.
            firsts = np.diff(index[rows], prepend=-1) > 0
            plan.append((rows, index[rows[firsts]], firsts.cumsum() - 1))
        return plan

    def __call__(self, size: float, chosen: Integers | None) -> float:
        data = self._data
        tied = data.locations.index is not None
        chosen = None if tied else chosen
        count = len(data.y if chosen is None else chosen)
        if count not in self._plans:
            self._plans[count] = self._plan(chosen)
        predictions = np.empty((count, data.y.shape[1]))
        for fit, (rows, places, spread) in zip(
            self._fits.values(), self._plans[count], strict=True
        ):
            if len(rows):
                predictions[rows] = fit.predict(size, places, self._run)[spread]
        return data.score_rows(predictions) if tied else data.score_locations(predictions, chosen)
