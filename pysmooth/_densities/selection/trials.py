"""Gaussian kernels of any shape, tried on locations that are held out in turn."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Locations, Sample, Space, sorting_order
from pysmooth._densities.bounds import Box
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import log_volume
from pysmooth._densities.selection.lines import Lines
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space, triangle, whitening
from pysmooth._windows.sums import Windows, log_totals

# A location r bandwidths from all others loses r²/2 of log-density, so the farthest few would
# decide the bandwidth. Beyond about this size, the loss is softened to grow only as log r. See
# bench/density_shapes.py.
_SOFTENED = 20.0
# Softening is switched off if it hides more than this loss per row, on rows that a wider kernel
# reaches. New rows would fall between the kernel's spikes just as often.
_RUINOUS = 100.0
# A kernel must gain this many standard errors to replace a simpler choice.
_CONVINCING = 2.0
# The λ that are tried for a category while the lengths are searched.
_LAMBDAS = (1.0, 0.1, 0.01, 0.001)
# Keeps the subsets independent of data that was itself drawn with a small seed.
_SEED = 0x5A3B1E_0F_5EED


class Places(NamedTuple):
    """Distinct locations, in an order that does not depend on that of the rows."""

    x: Floats
    # They sum to about 1.
    shares: Floats
    # The locations with the highest priorities form a weighted random sample.
    priorities: Floats
    # The variance that sampling has added to an estimate, as the inverse of a number of rows.
    noise: float = 0.0
    # With a geometry: one of the stored rows at each location, drawn by weight.
    rows: Floats | None = None

    @classmethod
    def of_rows(
        cls, x: Floats, weights: Floats | None, rows: Floats | None, run: _core.Run
    ) -> "Places":
        x = np.ascontiguousarray(x)
        # The first key shuffles the locations, whatever the order of the columns.
        keys = np.sin(100 * x + 1).sum(axis=1), x, x[:, :0] if rows is None else rows
        order = sorting_order(np.column_stack(keys), run)
        locations = Locations(x.take(order, axis=0), run, exact=True)
        weights = np.ones(len(x)) if weights is None else weights[order]
        totals, rng = locations.total(weights), np.random.default_rng(_SEED)
        shares = totals / totals.sum()
        priorities = shares / (1 - rng.random(len(shares)))
        if rows is not None:
            if locations.index is not None:
                # A location is held out whole, so its rows cannot keep their several levels.
                drawn = totals.cumsum() - totals * rng.random(len(totals))
                order = order[weights.cumsum()[:-1].searchsorted(drawn)]
            rows = rows.take(order, axis=0)
        return cls(locations.x, shares, priorities, 0.0, rows)

    def _threshold(self, most: int) -> float:
        if len(self.x) <= most:
            return 0.0
        return float(np.partition(self.priorities, -most - 1)[-most - 1])

    def first(self, most: int) -> Integers:
        return np.flatnonzero(self.priorities > self._threshold(most))

    def thinned(self, most: int) -> "Places":
        """A priority sample (Duffield, Lund and Thorup, 2007), which always keeps the heavy
        locations."""
        if len(self.x) <= most:
            return self
        threshold = self._threshold(most)
        kept = np.flatnonzero(self.priorities > threshold)
        noise = self.noise + float((self.shares * np.maximum(threshold - self.shares, 0)).sum())
        shares = np.maximum(self.shares[kept], threshold)
        rows = None if self.rows is None else self.rows.take(kept, axis=0)
        return Places(self.x.take(kept, axis=0), shares, self.priorities[kept], noise, rows)


class Trial(NamedTuple):
    matrix: Floats
    # The log-density at each scored location, and their weighted mean, up to a constant.
    scores: Floats
    score: float
    # What each location loses to its distance from the others, before any softening.
    losses: Floats


class Trials:
    def __init__(
        self,
        places: Places,
        most_scored: int,
        half_steps: Floats,
        box: Box | None,
        run: _core.Run,
        tick: Callable[[], object],
    ) -> None:
        """No kernel that is tried may be narrower than the `half_steps` of rounded columns."""
        self._places, self._box, self._run, self._tick = places, box, run, tick
        self._chosen = places.first(most_scored)
        shares = places.thinned(most_scored).shares
        self._shares, self._log_own = shares / shares.sum(), np.log(places.shares[self._chosen])
        self._in_full = np.zeros(len(self._chosen), dtype=bool)
        with np.errstate(divide="ignore"):
            self._log_cell = float(np.log(2 * half_steps).sum())

    def _sample(self, matrix: Floats) -> Sample:
        space = Space.of_whitening(self._places.x, whitening(matrix))
        return Sample(space, self._places.shares, None)

    def _log_volume(self, matrix: Floats) -> float:
        return log_volume(GAUSSIAN, matrix)

    def _held_out(self, matrix: Floats) -> tuple[Sample, Windows]:
        self._tick()
        x, sample = self._places.x, self._sample(matrix)
        space = sample.space
        windows = Windows(GAUSSIAN, None, space.squared_radius, leave_out=np.ones(len(x), bool))
        if len(self._chosen) < len(x):
            windows = windows.some(self._chosen, space)
        return sample, windows

    def _log_inside(self, box: Box, matrix: Floats) -> Floats:
        """The log of the approximate share of each kernel that lies within the bounds. Dividing by
        that share approximates the mirror images, without which a wall would look like fine
        detail."""
        from scipy.special import ndtr

        at, lengths = self._places.x.take(self._chosen, axis=0), np.linalg.norm(matrix, axis=1)
        shares = ndtr((box.high - at) / lengths) - ndtr((box.low - at) / lengths)
        return np.asarray(np.log(np.maximum(shares, 1e-16)).sum(axis=1))

    def attempt(self, matrix: Floats) -> Trial:
        logs = log_totals(*self._held_out(matrix), self._run)[:, 0]
        loss = np.maximum(self._log_own - logs, 0)
        counted = np.where(self._in_full, loss, _SOFTENED * np.log1p(loss / _SOFTENED))
        logs = np.maximum(logs, self._log_own) - counted
        volume = self._log_volume(matrix)
        # For rounded data, a held-out location empties its whole cell, which the volume must
        # exclude.
        logs -= volume + math.log1p(-math.exp(self._log_cell - volume))
        if self._box is not None:
            logs -= self._log_inside(self._box, matrix)
        return Trial(matrix, logs, float((self._shares * logs).sum()), loss)

    def _ruinous(self, losses: Floats) -> bool:
        # The largest loss is dropped, so that one outlier never decides the bandwidth.
        return bool(np.sort(self._shares * losses)[:-1].sum() > _RUINOUS)

    def protect(self, trial: Trial, wider: Floats) -> bool:
        """Whether the trial has ruinous losses at locations that the `wider` kernel reaches. If so,
        the losses of all locations that it reaches are no longer softened."""
        if not self._ruinous(trial.losses):
            return False
        reached = self.attempt(wider).losses < _SOFTENED
        if stranded := self._ruinous(trial.losses * reached):
            self._in_full = reached
        return stranded

    def convinces(self, trial: Trial, simpler: Trial) -> bool:
        """Whether the gain is more than chance would give."""
        gain = trial.score - simpler.score
        error = math.sqrt(np.square(self._shares * (trial.scores - simpler.scores - gain)).sum())
        return bool(gain > _CONVINCING * error)

    def local_covariance(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Returns a triangular matrix for the same kernel, and the mean covariance of the rows in a
        window, along that matrix's axes and up to a factor."""
        sample, windows = self._held_out(matrix)
        moments, dim = sample.moments(windows, self._run, degree=2)[:, 0], sample.space.x.shape[1]
        filled = moments[:, 0] > 1e-200
        moments, shares = moments[filled] / moments[filled, :1], self._shares[filled]
        shares /= shares.sum() or 1
        means, second = moments[:, 1 : 1 + dim], np.empty((dim, dim))
        rows, columns = np.triu_indices(dim)
        second[rows, columns] = np.einsum("i,ij->j", shares, moments[:, 1 + dim :])
        second[columns, rows] = second[rows, columns]
        return triangle(matrix), second - np.einsum("i,ij,ik->jk", shares, means, means)


class GeometryTrials(Trials):
    """Kernels along the axes, tried on the cycles, the sphere and the levels themselves."""

    def __init__(self, lines: Lines, spreads: Floats, lambdas: Floats, *arguments: Any) -> None:
        """`lambdas` has an entry for each column. The `arguments` are those of `Trials`."""
        super().__init__(*arguments)
        assert lines.whole.geometry is not None and self._places.rows is not None
        self._lines, self._spreads, self._lambdas = lines, spreads, lambdas
        self._geometry, self._rows = lines.whole.geometry, self._places.rows
        self._levels = Levels(self._rows, lines.whole)

    def choose_lambdas(self, matrix: Floats) -> None:
        """Choose the λ that are NaN, in place. Each is chosen with the other free ones at 1."""
        lambdas = self._lambdas
        free = [j for j in self._geometry.categories if np.isnan(lambdas[j])]
        lambdas[free] = 1

        def score(j: int, value: float) -> float:
            lambdas[j] = value
            found, lambdas[j] = self.attempt(matrix).score, 1
            return round(found, 9)

        lambdas[free] = [max(_LAMBDAS, key=functools.partial(score, j)) for j in free]
        self._log_own = np.log(self._weights(lambdas)[self._chosen])

    def _weights(self, bandwidth: Floats) -> Floats:
        return np.asarray(self._levels.normalised(self._rows, self._places.shares, bandwidth))

    def _bandwidth(self, matrix: Floats) -> Floats:
        lengths = self._lines.as_bandwidth(self._spreads * np.linalg.norm(matrix, axis=1))
        return np.where(np.isnan(lengths), self._lambdas, lengths)

    def _sample(self, matrix: Floats) -> Sample:
        bandwidth = self._bandwidth(matrix)
        space = make_space(self._rows, bandwidth, GAUSSIAN, self._geometry)
        return Sample(space, self._weights(bandwidth), None)

    def _log_volume(self, matrix: Floats) -> float:
        volume = log_volume(GAUSSIAN, self._bandwidth(matrix), self._geometry)
        return volume - float(np.log(self._spreads).sum())

    def local_covariance(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The diagonal of the local covariance, with one value for both directions on the
        sphere."""
        variances = super().local_covariance(matrix)[1].diagonal()[self._geometry.axes]
        pair = np.isin(self._geometry.measured, self._geometry.sphere)
        variances[pair] = variances[pair].sum() / 2
        return matrix, np.diag(variances)
