"""Whether the noise along one column is clearly correlated, at a cost that every fit can bear."""

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._core import Locations, may_be_serial

# The evidence comes from a stretch of about so many locations, and from so many responses.
_STRETCH, _MOST_RESPONSES = 2048, 4
# Twice the log-likelihood that an autoregression must gain over white noise, and its least
# correlation. bench/serial_evidence.py measures how often they are met.
_EVIDENCE, _LEAST_CORRELATION = 16, 0.25


def _middle_stretch(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """In ascending order, and with one value for each place."""
    if len(x) > 2 * _STRETCH:
        some = np.sort(x[:: len(x) // 4096])
        half = max(_STRETCH * len(some) // len(x) // 2, 1)
        low, high = some[len(some) // 2 - half], some[len(some) // 2 + half]
        chosen = np.flatnonzero((x >= low) & (x <= high))
        x, y = x[chosen], y[chosen]
    order = x.argsort()
    x, y = x[order], y[order]
    if (apart := x[1:] > x[:-1]).all():
        return x, y
    starts = np.flatnonzero(np.append(True, apart))
    counts = np.diff(starts, append=len(x))
    return x[starts], np.add.reduceat(y / counts.repeat(counts)[:, None], starts)


def _correlation(x: Floats, y: Floats) -> tuple[float, float] | None:
    """The noise's standard deviation and its correlation at lag 1, if that is clearly not 0."""
    if not may_be_serial(np.ascontiguousarray(y)):
        return None
    unit = np.abs(y).max()
    y = y / unit
    # A curve without noise keeps bending one way, or does not bend at all.
    gaps = np.diff(x)
    before = gaps[:-1] / (gaps[:-1] + gaps[1:])
    misses = y[1:-1] - y[:-2] - before * (y[2:] - y[:-2])
    if np.mean(misses[1:] * misses[:-1] < -1e-20) < 0.3:
        return None

    from pysmooth._noise.cosines import cosine_coefficients
    from pysmooth._noise.cycles import without_cycles
    from pysmooth._noise.spectrum import fit_spectrum

    y = without_cycles(x, y)[1]
    spectrum = fit_spectrum(np.square(cosine_coefficients(x, y)), as_test=True)
    variance, correlation = spectrum.first_covariances()
    # A few jumps or spikes have the spectrum of correlated noise, but between them the steps
    # reverse as often as those of white noise do, which is 2 times in 3.
    steps, expected = np.sign(np.diff(y)), 0.5 + np.arcsin((1 - correlation) / 2) / np.pi
    turns = steps[1:] * steps[:-1]
    if np.sum(turns < 0) > np.sum(turns != 0) * (2 * 2 / 3 + expected) / 3:
        return None
    return (unit * variance**0.5, correlation) if spectrum.evidence > _EVIDENCE else None


def looks_serial(locations: Locations, y: Floats, weights: Floats | None) -> bool:
    """Whether any of the first few responses is clearly correlated beyond a smooth signal."""
    means = locations.pool(weights, y)[1][:, :_MOST_RESPONSES]
    x, stretch = _middle_stretch(locations.x[:, 0], means)
    with np.errstate(all="ignore"):
        for c, column in enumerate(stretch.T):
            if found := _correlation(x, column):
                # The means of many tied rows show fine detail of a signal, which is no
                # noise. So the correlation is that of single rows.
                scatter = np.mean(np.square((y[:, c] - locations.by_row(means[:, c])) / found[0]))
                if found[1] / (1 + scatter) > _LEAST_CORRELATION:
                    return True
    return False
