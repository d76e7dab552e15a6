"""What a density needs on the sphere. Lengths are in the units of its radius.

If distances from one point are measured by chords, a sphere has the same areas as a flat disc whose
radius is the sphere's diameter. So a kernel's integral and its draws are those on the plane, cut
off at the antipode.
"""

import math

import numpy as np

from pysmooth._base.types import Floats


def chord(arc: float, radius: float) -> float:
    return 2 * radius * math.sin(arc / (2 * radius))


def gaussian_share(arc: float, radius: float) -> float:
    """The share of a planar Gaussian with this bandwidth that lies nearer than the antipode."""
    return -math.expm1(-2 * min(radius / chord(arc, radius), 1e100) ** 2)


def _frames(places: Floats) -> Floats:
    """Up, north and east at each (latitude, longitude), as (3, n, 3)."""
    (sin_lat, sin_lon), (cos_lat, cos_lon) = (f(np.radians(places.T)) for f in (np.sin, np.cos))
    return np.array(
        [
            [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat],
            [-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat],
            [-sin_lon, cos_lon, 0 * sin_lon],
        ]
    ).transpose(0, 2, 1)


def unit_vectors(places: Floats) -> Floats:
    return np.asarray(_frames(places)[0])


def carried(vectors: Floats, places: Floats, nearby: Floats) -> Floats:
    """Transport (north, east) vectors from some places to `nearby` ones."""
    in_space = np.einsum("nk,knj->nj", vectors, _frames(places)[1:])
    return np.asarray(np.einsum("nj,knj->nk", in_space, _frames(nearby)[1:]))


def moved(places: Floats, steps: Floats, radius: float) -> Floats:
    """The places after steps north and east, whose lengths are chords."""
    half_sines = np.minimum(np.hypot(*steps.T) / (2 * radius), 1)
    along = steps.T * np.sqrt(1 - half_sines**2) / radius
    x, y, z = np.einsum("kn,knj->jn", np.vstack([1 - 2 * half_sines**2, along]), _frames(places))
    return np.asarray(np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T)


def flattened(places: Floats, weights: Floats | None, radius: float) -> Floats:
    """Project the places onto an azimuthal equidistant map around their centre. The map is rotated
    so that its two columns have equal variance. It does not depend on the poles or the date
    line."""
    points = unit_vectors(places)
    centre = np.average(points, axis=0, weights=weights)
    # Points all over the sphere have no centre, and then any will do.
    centre = centre / np.linalg.norm(centre) if np.linalg.norm(centre) > 1e-8 else points[0]
    across = np.einsum("nj,kj->nk", points - points[0], plane := np.linalg.svd(centre[None])[2][1:])
    across += plane @ points[0]
    sines = np.hypot(*across.T)
    arcs = radius * np.arctan2(sines, np.einsum("nj,j->n", points, centre))
    flat = (
        np.where(sines[:, None] > 0, across, [1, 0]) * (arcs / np.where(sines, sines, 1))[:, None]
    )
    main = np.linalg.eigh(
        np.einsum("ni,nj,n->ij", flat, flat, np.ones(len(flat)) if weights is None else weights)
    )[1]
    return np.asarray(np.einsum("ni,ij->nj", flat, main @ [[1, 1], [1, -1]]) / math.sqrt(2))
