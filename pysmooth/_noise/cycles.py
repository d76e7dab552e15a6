"""Cycles that stand out from the noise of a series. They are signal, however short they are."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pysmooth._base.types import Floats

# A slower cycle than one that repeats so often is a part of the trend.
_FEWEST_REPEATS = 4.5
_MOST_CYCLES = 12
# The periodogram has this many values for each independent one.
_PADDING = 2
# In cycles over the whole series: how far the taper spreads a pure cycle to each side.
_SPREAD = 2
# A cycle whose length varies, as that of sunspots does, fills this share of its frequency to each
# side. It counts if that band has so many times the power of the background.
_BAND, _BAND_RATIO = 0.2, 2.0


def _tapered_rest(t: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Hann's taper on [0, 1], and y less a quadratic. Together they keep a trend from leaking."""
    some = slice(None, None, len(t) // 2048 + 1)
    quadratic = np.linalg.lstsq(np.vander(t[some], 3), y[some], rcond=None)[0]
    return np.sin(np.pi * t) ** 2, y - np.polyval(quadratic, t)


def find_frequencies(x: Floats, y: Floats) -> Floats:
    """In cycles over the range of x, which rises strictly; the strongest comes first.

    A peak of the periodogram counts if chance could not raise it so far above the geometric means
    of the octaves on both sides, alone or with the band around it.
    """
    even = np.linspace(0, 1, len(x))
    taper, rest = _tapered_rest(even, np.interp(even, (x - x[0]) / (x[-1] - x[0]), y))
    length = fft.next_fast_len(_PADDING * len(x), real=True)
    amplitudes = np.abs(fft.rfft(taper * rest / (np.abs(rest).max() or 1), length))
    logs, per_cycle = 2 * np.log(amplitudes + 1e-9), length / (len(x) - 1)
    rises = np.diff(logs, append=logs[-2])
    peaks = 1 + np.flatnonzero((rises[:-1] > 0) & (rises[1:] <= 0))
    peaks = peaks[peaks >= _FEWEST_REPEATS * per_cycle]
    # For each peak: where the band around it starts and ends, between the octaves on both sides.
    halves = np.maximum(round(_SPREAD * per_cycle), np.rint(_BAND * peaks).astype(np.int64))
    edges = np.minimum([peaks // 2, peaks - halves + 1, peaks + halves, 2 * peaks], len(logs))
    counts = np.maximum(np.diff(edges, axis=0), 0)
    sums = np.diff(np.append(0, logs.cumsum())[edges], axis=0)
    sides = np.where(counts > 0, sums / np.maximum(counts, 1), -np.inf)[::2].max(axis=0)
    # The logarithm of an exponential variable falls short of its mean's by Euler's constant.
    background = sides + np.euler_gamma + 3 * np.sqrt(per_cycle / counts[::2].sum(axis=0))
    # Summed from the high frequencies, a band is not lost in the rounding of a trend's power.
    powers = np.append(np.square(amplitudes)[::-1].cumsum()[::-1], 0)
    bands = np.log((powers[edges[1]] - powers[edges[2]]) / counts[1] + 1e-18)
    sharp = logs[peaks] > background + math.log(math.log(len(x)) + 4)
    broad = (bands > background + math.log(_BAND_RATIO)) & (logs[peaks] > bands)
    # The vertex of a parabola through each peak and its neighbours.
    places = peaks + rises[peaks - 1] / (rises[peaks - 1] - rises[peaks]) - 0.5
    found = list(places[sharp | broad])
    for place, half in zip(places[broad], halves[broad], strict=True):
        # Sinusoids across a band follow a cycle whose length varies, as far as it has power there.
        steps = (
            _SPREAD * per_cycle * np.arange(1, min(half // (_SPREAD * per_cycle), _MOST_CYCLES) + 1)
        )
        for other in np.append(place - steps, place + steps).clip(max=len(logs) - 1):
            strong = logs[round(other)] > np.interp(place, peaks, sides) + np.euler_gamma + 1
            if strong and np.abs(np.subtract(found, other)).min() > per_cycle:
                found.append(other)
    found.sort(key=lambda place: -logs[round(place)])
    return np.asarray(np.array(found[:_MOST_CYCLES]) / per_cycle)


def _waves(t: Floats, frequency: float) -> Floats:
    cosine, sine = np.cos(2 * np.pi * frequency * t), np.sin(2 * np.pi * frequency * t)
    return np.array([cosine, sine, (t - 0.5) * cosine, (t - 0.5) * sine])


class Cycles(NamedTuple):
    """A sum of sinusoids, whose amplitudes and phases may drift steadily."""

    origin: float
    extent: float
    frequencies: Floats
    # (cycles, 4).
    coefficients: Floats

    @classmethod
    def fit(
        cls, x: Floats, y: Floats, frequencies: Floats, weights: Floats | None = None
    ) -> tuple["Cycles", Floats]:
        """By tapered least squares, one cycle after another. With them comes y less the cycles."""
        cycles = cls(x[0], x[-1] - x[0], frequencies, np.zeros((len(frequencies), 4)))
        if not len(frequencies):
            return cycles, y
        t = (x - cycles.origin) / cycles.extent
        taper, first = _tapered_rest(t, y)
        taper, rest = taper if weights is None else taper * weights, first
        for frequency, found in zip(frequencies, cycles.coefficients, strict=True):
            waves = _waves(t, frequency)
            tapered = waves * taper
            found[:] = np.linalg.lstsq(tapered @ waves.T, tapered @ rest, rcond=1e-3)[0]
            rest = rest - found @ waves
        return cycles, y - (first - rest)

    def __call__(self, at: Floats) -> Floats:
        t, total = (at - self.origin) / self.extent, np.zeros(len(at))
        for frequency, coefficients in zip(self.frequencies, self.coefficients, strict=True):
            total += coefficients @ _waves(t, frequency)
        return total


def without_cycles(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The frequencies of the cycles that stand out, and y less those cycles."""
    frequencies = find_frequencies(x, y)
    return frequencies, Cycles.fit(x, y, frequencies)[1]
