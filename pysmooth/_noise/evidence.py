"""Whether rows along one column are clearly a series, at a cost that every fit can bear."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._core import Locations, may_be_serial

# The evidence comes from a stretch of about so many locations, and from so many responses.
_STRETCH, _MOST_RESPONSES = 2048, 4
# Twice the log-likelihood that an autoregression must gain over white noise, and its least
# correlation. bench/serial_evidence.py measures how often they are met.
_EVIDENCE, _LEAST_CORRELATION = 16, 0.25


class Evidence(NamedTuple):
    # Whether the noise is correlated beyond a smooth signal and its cycles.
    serial: bool = False
    cycles: bool = False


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


def _examine(x: Floats, y: Floats) -> Evidence:
    """For values of at most 1 in size."""
    # A curve without noise keeps bending one way, or does not bend at all.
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
    # A few jumps or spikes have the spectrum of correlated noise, but between them the steps
    # reverse as often as those of white noise do, which is 2 times in 3.
    steps, expected = np.sign(np.diff(y)), 0.5 + np.arcsin((1 - correlation) / 2) / np.pi
    turns = steps[1:] * steps[:-1]
    count = int(np.count_nonzero(turns)) or 1
    allowed = np.clip(count**-0.5 / (2 / 3 - expected), 1 / 2, 2 / 3) * (2 / 3 - expected)
    throughout = np.sum(turns < 0) / count <= expected + allowed
    strong = correlation > _LEAST_CORRELATION
    return Evidence(
        bool(spectrum.evidence > _EVIDENCE and throughout and strong), len(frequencies) > 0
    )


def find_evidence(locations: Locations, y: Floats, weights: Floats | None) -> Evidence:
    """In any of the first few responses."""
    means = locations.pool(weights, y)[1][:, :_MOST_RESPONSES]
    x, stretch = _middle_stretch(locations.x[:, 0], means)
    found = []
    for column in stretch.T:
        if may_be_serial(np.ascontiguousarray(column)):
            with np.errstate(all="ignore"):
                found.append(_examine(x, column / np.abs(column).max()))
    return Evidence(*map(any, zip(*found, strict=True)))
