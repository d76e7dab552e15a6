"""A quick test for serial correlation along one column, cheap enough for every fit."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._core import Locations, may_be_serial

# The test uses a stretch of about this many locations.
_STRETCH = 2048
# It examines at most this many responses.
_MOST_RESPONSES = 4
# An autoregression must gain this much over white noise, in twice the log-likelihood.
# bench/serial_evidence.py measures how often it does.
_EVIDENCE = 16


class Evidence(NamedTuple):
    # Whether the noise is correlated, once a smooth signal and any cycles are removed.
    serial: bool = False
    cycles: bool = False


def _middle_stretch(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A stretch from the middle of the data, in ascending order and with tied rows averaged."""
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


def _examine(x: Floats, y: Floats) -> Evidence:
    """Test one response, which must be scaled to lie in [−1, 1]."""
    # The second differences of noise often change sign. Those of a noiseless curve rarely do.
    gaps = np.diff(x)
    before = gaps[:-1] / (gaps[:-1] + gaps[1:])
    misses = y[1:-1] - y[:-2] - before * (y[2:] - y[:-2])
    if np.mean(misses[1:] * misses[:-1] < -1e-20) < 0.3:
        return Evidence()

    from pysmooth._noise.cosines import cosine_coefficients
    from pysmooth._noise.cycles import without_cycles
    from pysmooth._noise.spectrum import fit_spectrum

    frequencies, y = without_cycles(x, y)
    spectrum = fit_spectrum(np.square(cosine_coefficients(x, y)), as_test=True)
    correlation = spectrum.first_covariances()[1]
    # A few jumps or spikes have the spectrum of correlated noise. Between them, however, the steps
    # change sign as often as those of white noise, which is 2 times in 3. So the rate of turning
    # points must agree with the fitted correlation too.
    steps, expected = np.sign(np.diff(y)), 0.5 + np.arcsin((1 - correlation) / 2) / np.pi
    turns = steps[1:] * steps[:-1]
    count = int(np.count_nonzero(turns)) or 1
    allowed = np.clip(count**-0.5 / (2 / 3 - expected), 1 / 2, 2 / 3) * (2 / 3 - expected)
    throughout = np.sum(turns < 0) / count <= expected + allowed
    return Evidence(
        bool(spectrum.evidence > _EVIDENCE and correlation > 0 and throughout), len(frequencies) > 0
    )


def find_evidence(locations: Locations, y: Floats, weights: Floats | None) -> Evidence:
    """The evidence found in any of the first few responses."""
    means = locations.pool(weights, y)[1][:, :_MOST_RESPONSES]
    x, stretch = _middle_stretch(locations.x[:, 0], means)
    found = []
    for column in stretch.T:
        if may_be_serial(np.ascontiguousarray(column)):
            with np.errstate(all="ignore"):
                found.append(_examine(x, column / np.abs(column).max()))
    return Evidence(*map(any, zip(*found, strict=True)))
