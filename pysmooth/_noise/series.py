"""A model of the noise along one column: its correlation, and its size from place to place."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Locations, Smoother, column_bounds
from pysmooth._noise.cosines import cosine_coefficients, fast_length
from pysmooth._noise.cycles import without_cycles
from pysmooth._noise.spectrum import FIRST, Spectrum, fit_spectrum
from pysmooth._windows.kernels import KERNELS
from pysmooth._windows.window import Window

# Fewer locations cannot show a correlation.
SHORTEST = 16
# Each location's weight is compared with the mean weight of this many locations around it.
_NEIGHBORS = 25
# The noise's variance is estimated in blocks of at least this many locations.
_LEAST_BLOCK = 8
# A long series has longer blocks, so that there are about this many.
_MOST_BLOCKS = 1024
# Noise below this share of the responses is rounding.
_ROUNDING = 1e-12
# A search caps the variance inflation, so that the series is worth this many independent values.
_FEWEST_STRETCHES = 50
# That cap is never below this.
_LEAST_RESTRAINT = 3


class SerialNoise(NamedTuple):
    """With W a location's weight and e the noise in its mean response, W·e has the covariance
    sizes[i]·sizes[j]·ρ(|i − j|), where i and j number the locations in ascending order."""

    # (locations, 1).
    x: Floats
    # For each response; None where it shows no correlation. Such a response has sizes of 0.
    spectra: list[Spectrum | None]
    # (locations, responses).
    sizes: Floats
    # The degrees of freedom of a variance from this model, for each response.
    freedom: Floats
    # For each response, the frequencies of the cycles that were taken as signal; see cycles.py.
    frequencies: list[Floats]

    def inflation(self, response: int) -> float:
        """The variance of the mean of a long run, relative to that of as many independent
        values."""
        spectrum = self.spectra[response]
        return spectrum.long_run_variance / spectrum.first_covariances()[0] if spectrum else 1

    def restrained_inflation(self, response: int) -> float:
        """The `inflation` that a search uses, which is capped. Very persistent noise cannot be told
        from signal, and a curve that ignored it would miss the rows."""
        return min(self.inflation(response), max(len(self.x) / _FEWEST_STRETCHES, _LEAST_RESTRAINT))

    @property
    def recursions(self) -> Floats:
        """As `SeriesSums::Recursion` in csrc/dependence/ordered_rows.hpp, for each response."""
        return np.array(
            [
                (s.first, s.second, s.first_covariances()[1]) if s else (0.0,) * 3
                for s in self.spectra
            ]
        )


def _running_mean(values: Floats, size: int) -> Floats:
    """The mean over an odd number of neighbours, and over fewer at the ends."""
    ones = np.ones(size)
    return np.convolve(values, ones, "same") / np.convolve(np.ones(len(values)), ones, "same")


def _as_weighed(x: Floats, y: Floats, weights: Floats, run: _core.Run) -> tuple[Floats, Floats]:
    """Replace the weights by their running mean, and rescale y's residuals to compensate.

    Returns the new series and the smoothed weights. The new noise moves a fit under the smoothed
    weights as the old noise does under the given ones. So an outlier with a small weight counts for
    little.
    """
    size = min(_NEIGHBORS, (len(x) - 1) | 1)
    slow, locations = _running_mean(weights, size), Locations(x, run)
    line = Window(KERNELS["tricube"], 1, span=size / len(x))
    pilot = Smoother(locations, line.space(x, None), line, weights, y, run)
    fitted = pilot.evaluate(None, 0, run)[0]
    fitted = np.where(np.isnan(fitted), np.average(y, axis=0, weights=weights), fitted)
    return fitted + (weights / np.maximum(slow, 1e-300))[:, None] * (y - fitted), slow


def _relative_variances(innovations: Floats, count: int) -> tuple[Floats, float]:
    """Returns the local mean square at each of `count` locations, relative to the global one, and
    its degrees of freedom. The window is chosen by leaving out one block at a time."""
    size = max(_LEAST_BLOCK, len(innovations) // _MOST_BLOCKS)
    squares = np.square(innovations[: len(innovations) // size * size])
    squares /= squares.mean()
    blocks = squares.reshape(-1, size).mean(axis=1)
    ones = np.ones(len(blocks))
    # The first candidate is a constant variance.
    best, chosen, freedom = float(len(blocks)), ones, np.inf
    for reach in 2 ** np.arange(2, len(blocks).bit_length()):
        triangle = 1 - np.abs(np.arange(1 - reach, reach)) / reach
        totals, counts = (np.convolve(v, triangle)[reach - 1 : 1 - reach] for v in (blocks, ones))
        others = np.maximum(totals - blocks, 1e-12) / (counts - 1)
        if (loss := np.sum(np.log(others) + blocks / others)) < best:
            best, chosen, freedom = loss, totals / counts, 1.5 * reach * size
    middles = np.arange(len(blocks)) * size + (size - 1) / 2
    return np.interp(np.arange(count), middles, chosen), freedom


def _model_column(x: Floats, y: Floats, cyclic: bool) -> tuple[Spectrum, Floats, float] | None:
    """Returns the spectrum, each location's standard deviation, and the degrees of freedom.

    White noise needs no model and gives None, unless the series is `cyclic`. A fit that follows
    cycles leaves too few residuals to estimate the variance.
    """
    length, unit = fast_length(len(x)), np.abs(y).max() or 1.0
    coefficients = cosine_coefficients(x[:length], y[:length] / unit)
    spectrum = fit_spectrum(np.square(coefficients))
    if (spectrum.white and not cyclic) or spectrum.innovation_variance < _ROUNDING**2:
        return None
    variance = spectrum.first_covariances()[0]
    coefficients[FIRST:] /= np.sqrt(spectrum.of_coefficients(length))
    relative, freedom = _relative_variances(fft.idct(coefficients, overwrite_x=True), len(x))
    deviations = np.sqrt(relative, out=relative) * (unit * variance**0.5)
    # The spectrum's error counts twice, because the same low frequencies choose both its model and
    # the bandwidth. A chance excess there is taken for signal, and also lowers the estimate.
    return spectrum, deviations, max(1 / (1 / freedom + 2 / spectrum.freedom), 1)


def model_series(
    x: Floats, y: Floats, weights: Floats | None, run: _core.Run, *, correlated: bool = True
) -> SerialNoise | None:
    """Model the noise at distinct, ascending locations, from their mean responses and total
    weights.

    Returns None if the locations are too few to show a correlation. If `correlated` is false, only
    the cycles are found.
    """
    low, high = column_bounds(x)[:, 0]
    if len(x) < SHORTEST or not float(high) - float(low) < np.inf:
        return None
    if weights is not None and weights.min() < weights.max():
        y, weights = _as_weighed(x, y, weights, run)
    frequencies, rests = zip(*(without_cycles(x[:, 0], column) for column in y.T), strict=True)
    models = [
        _model_column(x[:, 0], rest, len(own) > 0) if correlated else None
        for rest, own in zip(rests, frequencies, strict=True)
    ]
    sizes, freedom = np.zeros(y.shape), np.ones(len(models))
    for c, model in enumerate(models):
        if model:
            sizes[:, c], freedom[c] = model[1] if weights is None else model[1] * weights, model[2]
    return SerialNoise(
        x, [model and model[0] for model in models], sizes, freedom, list(frequencies)
    )
