"""Cycles that stand out from the noise of a series. They are signal, however short they are."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pysmooth._base.types import Floats

# A cycle must repeat at least this often. Slower ones are part of the trend.
_FEWEST_REPEATS = 4.5
_MOST_CYCLES = 12
# A cycle whose length varies, as that of sunspots does, fills a band that reaches this share of its
# frequency to each side.
_BAND = 0.2
# Such a band counts as a cycle if it has this many times the power of the background.
_BAND_RATIO = 2.0


def _tapered_rest(t: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Returns Hann's taper on [0, 1], and y minus a quadratic. Together they keep a trend from
    leaking into high frequencies."""
    some = slice(None, None, len(t) // 2048 + 1)
    quadratic = np.linalg.lstsq(np.vander(t[some], 3), y[some], rcond=None)[0]
    return np.sin(np.pi * t) ** 2, y - np.polyval(quadratic, t)


def find_frequencies(x: Floats, y: Floats) -> Floats:
    """The frequencies of the cycles in y, strongest first, in cycles over the range of x. x must
    rise strictly.

    The background at a peak of the periodogram is the larger of the geometric means over the octave
    below it and the octave above. The peak counts if it, or the band around it, exceeds that
    background by more than chance would allow.
    """
    even = np.linspace(0, 1, len(x))
    taper, rest = _tapered_rest(even, np.interp(even, (x - x[0]) / (x[-1] - x[0]), y))
    length = fft.next_fast_len(len(x), real=True)
    amplitudes = np.abs(fft.rfft(taper * rest / (np.abs(rest).max() or 1), length))
    logs, per_cycle = 2 * np.log(amplitudes + 1e-9), length / (len(x) - 1)
    rises = np.diff(logs, append=logs[-2])
    peaks = 1 + np.flatnonzero((rises[:-1] > 0) & (rises[1:] <= 0))
    peaks = peaks[peaks >= _FEWEST_REPEATS * per_cycle]
    # For each peak, the edges of the octave below, the band around the peak and the octave above.
    halves = np.rint(_BAND * peaks).astype(np.int64)
    edges = np.minimum([peaks // 2, peaks - halves + 1, peaks + halves, 2 * peaks], len(logs))
    counts = np.maximum(np.diff(edges, axis=0), 0)
    sums = np.diff(np.append(0, logs.cumsum())[edges], axis=0)
    sides = np.where(counts > 0, sums / np.maximum(counts, 1), -np.inf)[::2].max(axis=0)
    # For an exponential variable, the mean of the log is the log of the mean less Euler's constant.
    # The last term is three standard errors of the background.
    background = sides + np.euler_gamma + 3 * np.sqrt(per_cycle / counts[::2].sum(axis=0))
    # Summing from the high frequencies keeps a band's power from being lost in a trend's rounding.
    powers = np.append(np.square(amplitudes)[::-1].cumsum()[::-1], 0)
    bands = np.log((powers[edges[1]] - powers[edges[2]]) / counts[1] + 1e-18)
    sharp = logs[peaks] > background + math.log(math.log(len(x)) + 4)
    broad = (bands > background + math.log(_BAND_RATIO)) & (logs[peaks] > bands)
    # The vertex of a parabola through each peak and its neighbours.
    places = peaks + rises[peaks - 1] / (rises[peaks - 1] - rises[peaks]) - 0.5
    found = list(places[sharp | broad])
    for place, half in zip(places[broad], halves[broad], strict=True):
        # A cycle whose length varies is fitted by several sinusoids across the strong part of its
        # band.
        steps = per_cycle * np.arange(1, min(half // per_cycle, _MOST_CYCLES) + 1)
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
        """Fit one cycle after another by tapered least squares. Returns the cycles, and y minus
        them."""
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
    """The frequencies of the cycles that stand out, and y minus those cycles."""
    frequencies = find_frequencies(x, y)
    return frequencies, Cycles.fit(x, y, frequencies)[1]
