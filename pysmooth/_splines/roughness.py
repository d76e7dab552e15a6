"""A spline's roughness penalty, in the coordinates in which it is diagonal.

The penalty is that of a P-spline (Eilers and Marx 1996): the squared differences of order
degree + 1 of the coefficients. On uneven knots they are divided differences, so that polynomials in
x still have no roughness, and each is scaled to unit length, so that the smoothing follows the
spacing of the knots.
"""

import functools
from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats, Integers
from pysmooth._splines.bases import Spline

# Marks a mode that is not a polynomial. It exceeds any sum of two degrees.
ROUGH = 100


class Modes(NamedTuple):
    """Orthogonal vectors of coefficients, each with a mean square of 1. The first is the
    constant."""

    vectors: Floats
    roughness: Floats
    # Each one's degree as a polynomial, or ROUGH.
    degrees: Integers


def _of_cycle(intervals: int, degree: int) -> Modes:
    numbers = np.arange(intervals)
    frequencies = 2 * np.pi * ((numbers + 1) // 2) / intervals
    angles = np.arange(intervals + 3)[:, None] * frequencies
    vectors = np.where(numbers % 2 | (numbers == 0), np.cos(angles), np.sin(angles))
    vectors /= np.sqrt(np.mean(vectors[:intervals] ** 2, axis=0))
    roughness = np.sin(frequencies / 2) ** (2 * degree + 2)
    return Modes(vectors, roughness, np.where(numbers == 0, 0, ROUGH))


@functools.lru_cache(maxsize=32)
def _of_line(extended_knots: bytes, degree: int) -> Modes:
    knots = np.frombuffer(extended_knots)
    width = len(knots) - 4
    differences, spacings = np.eye(width), []
    for order in range(1, degree + 2):
        # The first three steps give the coefficients of the spline's derivatives. The third is
        # constant between knots, so later steps are divided differences of its values.
        if order <= 3:
            spacings.append(knots[4 : width + 4 - order] - knots[order:width])
        else:
            middles = knots[3:width] + knots[4 : width + 1]
            spacings.append(middles[order - 3 :] - middles[: 3 - order])
        differences = np.diff(differences, axis=0) / spacings[-1][:, None]
    polynomials = np.full((width - degree, 1), 1 / np.sqrt(width))
    for spacing in reversed(spacings[:-1]):
        integrals = np.cumsum(spacing[:, None] * polynomials, axis=0)
        integrals = np.vstack([np.zeros(polynomials.shape[1]), integrals])
        polynomials = np.linalg.qr(np.column_stack([np.ones(len(integrals)), integrals]))[0]
    differences /= np.abs(differences).max(axis=1, keepdims=True)
    differences /= np.linalg.norm(differences, axis=1, keepdims=True)
    others = np.linalg.qr(polynomials, mode="complete")[0][:, degree + 1 :]
    _, sizes, turned = np.linalg.svd(differences @ others)
    vectors = np.column_stack([polynomials, others @ turned[::-1].T]) * np.sqrt(width)
    # Knots that are far from even leave some modes with next to no roughness.
    roughness = np.maximum(sizes[::-1], 0.1 / width ** (degree + 1)) ** 2
    degrees = np.append(np.arange(degree + 1), np.full(len(roughness), ROUGH))
    return Modes(vectors, np.append(np.zeros(degree + 1), roughness), degrees)


def find_modes(spline: Spline, degree: int) -> Modes:
    if spline.cyclic:
        return _of_cycle(spline.intervals, degree)
    # The modes of evenly spaced knots depend only on their number, so they share a cache entry.
    knots = np.arange(spline.width + 4.0) if spline.even else spline.extended_knots()
    return _of_line(knots.tobytes(), degree)
