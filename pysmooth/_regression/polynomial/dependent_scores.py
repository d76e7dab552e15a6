"""Held-out scores for rows that depend on each other."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Census, LeaveOut, Sample, Space
from pysmooth._engine.sums import Sizing, Windows
from pysmooth._local.dependence.series import SerialNoise
from pysmooth._local.inference.equivalent import LocalFits
from pysmooth._local.smoother import Model
from pysmooth._regression.polynomial.cross_validation import Scorer
from pysmooth._tuning.folds import Folded
from pysmooth._tuning.held_out import HeldOut

# The correction for serial noise is averaged over so many locations. Lags are taken in runs that
# grow by this ratio, and each run counts at its middle.
_PROBES, _RUN_GROWTH = 256, 1.2
# For each fold: its places among the scored rows, its locations, and the one of those at which each
# of its rows lies.
_Plan = list[tuple[Integers, Integers, Integers | slice]]


class SerialScorer(Scorer):
    """Correlated noise lets its neighbours foretell a held-out value, which flatters a narrow
    window. As in Mallows' Cp, this adds back twice the covariance of the two."""

    def __init__(
        self, noise: SerialNoise, data: HeldOut, model: Model, space: Space, run: _core.Run
    ) -> None:
        super().__init__(data, model, space, run)
        count, (totals, y) = len(noise.x), data.pooled
        self._model, self._space, self._sample = (
            model,
            space,
            Sample(space, totals, y[:, :1].copy()),
        )
        self._census, self._widest = Census(space, data.locations.counts, run), np.zeros(1)
        some = min(count, _PROBES)
        self._probes = probes = (2 * np.arange(some) + 1) * count // (2 * some)
        if model.min_neighbors:
            # The rule of csrc/models/window_rule.cpp, on one axis.
            self._widest = self._reach(model.min_neighbors) / (4 if model.kernel.gaussian else 0.81)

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
        probes, model = self._probes, self._model
        radii = np.maximum(squared_radii, self._widest) + np.zeros(len(probes))
        everyone = np.ones(len(probes), dtype=bool)
        windows = Windows(model.kernel, self._space.x[probes], 1.0, radii, sizing, everyone, probes)
        fits = LocalFits.solve(self._sample, model.degree, windows, self._run)
        weights = fits.on_line(self._places)
        with np.errstate(all="ignore"):
            terms = np.where(self._masses == 0, 0, weights * self._masses).sum(axis=1)
        # A probe beside a gap may extrapolate wildly, where the real window would be widened.
        most = 5 * np.sort(np.abs(np.nan_to_num(terms)))[len(terms) * 9 // 10]
        return float(np.clip(np.nan_to_num(terms), -most, most).mean())

    def of_radius(self, squared_radius: float, chosen: Integers | None = None) -> float:
        held_out = super().of_radius(squared_radius, chosen)
        return held_out + self._correction(squared_radius, Sizing.EACH)

    def of_span(self, span: float, chosen: Integers | None = None) -> float:
        reach = self._reach(max(int(span * self._data.locations.rows + 1e-7), 2))
        return super().of_span(span, chosen) + self._correction(reach, Sizing.SPAN)


class FoldScorer(Scorer):
    """Predicts each fold of clusters from the others, in windows sized for all the rows."""

    def __init__(
        self, data: HeldOut, model: Model, space: Space, run: _core.Run, least: float = 0.0
    ) -> None:
        assert isinstance(data, Folded)
        self._data, self._run, self._folds = data, run, data.folds
        self._fits: dict[int, LeaveOut] = {}
        for fold in np.flatnonzero(np.bincount(data.folds)).tolist():
            weights = (data.folds != fold) * (1.0 if data.weights is None else data.weights)
            self._fits[fold] = LeaveOut(
                data.locations,
                space,
                model,
                *data.locations.pool(weights, data.y),
                run,
                by_location=data.by_location,
                least=least,
                least_response=data.typical_response,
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

    def _of_size(self, size: float, by_span: bool, chosen: Integers | None) -> float:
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
                solve = fit.at_span if by_span else fit.at_radius
                predictions[rows] = solve(size, places, self._run)[0][spread]
        return data.score_rows(predictions) if tied else data.score_locations(predictions, chosen)

    def of_radius(self, squared_radius: float, chosen: Integers | None = None) -> float:
        return self._of_size(squared_radius, False, chosen)

    def of_span(self, span: float, chosen: Integers | None = None) -> float:
        return self._of_size(span, True, chosen)
