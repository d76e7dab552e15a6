"""Cycles, the sphere and categories as their definitions state them, in plain NumPy."""

import itertools
from typing import NamedTuple

import numpy as np
from reference.definitions import KERNELS, least_squares, monomials

EARTH = 6371.0088


def frames(places):
    """Up, north and east at each place, as (n, 3, 3)."""
    lat, lon = np.radians(np.asarray(places, dtype=float)).T
    up = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    north = [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)]
    return np.array([up, north, [-np.sin(lon), np.cos(lon), 0 * lon]]).transpose(2, 0, 1)


def profile(squared, kernel):
    if kernel == "gaussian":
        return np.exp(-squared / 2)
    power, exponent = KERNELS[kernel]
    return (squared <= 1) * (1 - np.minimum(squared, 1) ** (power / 2)) ** exponent


class Columns(NamedTuple):
    """Each column's kind: None for a line, a period, "lat", "lon", "category" or "ordered". A
    latitude and a longitude come first, and categories are held as their codes."""

    kinds: tuple
    radius: float = EARTH

    @property
    def on_sphere(self):
        return "lat" in self.kinds

    def of_kind(self, *kinds):
        return [j for j, kind in enumerate(self.kinds) if kind in kinds]

    @property
    def cycles(self):
        return {j: kind for j, kind in enumerate(self.kinds) if isinstance(kind, int | float)}

    @property
    def measured(self):
        return [j for j, kind in enumerate(self.kinds) if kind not in ("category", "ordered")]

    def given(self, x):
        """The points as a user would hold them."""
        if not self.of_kind("ordered"):
            return x
        import pandas as pd

        frame = pd.DataFrame(x, columns=[f"c{j}" for j in range(x.shape[1])])
        for j in self.of_kind("ordered"):
            frame[f"c{j}"] = pd.Categorical(x[:, j], categories=np.arange(5.0), ordered=True)
        return frame

    def options(self, categories=True):
        found = {"period": [self.cycles.get(j) for j in range(len(self.kinds))]}
        if self.on_sphere:
            found["metric"] = "earth" if self.radius == EARTH else "sphere"
        return found | ({"categorical": self.of_kind("category", "ordered")} if categories else {})

    def draw(self, rng, n, levels=3):
        makers = {
            None: lambda: rng.normal(size=n),
            "lat": lambda: np.degrees(np.arcsin(rng.uniform(-1, 1, n))),
            "lon": lambda: rng.uniform(-180, 360, n),
            "category": lambda: rng.integers(levels, size=n),
            "ordered": lambda: rng.choice([0, 1, 3, 4], n),
        }
        drawn = [makers[k]() if k in makers else rng.uniform(-k, 2 * k, n) for k in self.kinds]
        return np.column_stack(drawn).astype(float)

    def offsets(self, x, a):
        """From a query to each row's nearest copy, north and east on the sphere; and the chords."""
        offsets, chords = x - a, np.zeros(len(x))
        for j, period in self.cycles.items():
            offsets[:, j] -= period * np.round(offsets[:, j] / period)
        if self.on_sphere:
            up, *plane = frames([a[:2]])[0]
            steps = self.radius * (frames(x[:, :2])[:, 0] - up)
            offsets[:, :2], chords = steps @ np.transpose(plane), np.linalg.norm(steps, axis=1)
        return offsets, chords

    def distances(self, x, at):
        def from_query(a):
            offsets, _ = self.offsets(x, a)
            if self.on_sphere:
                up, points = frames([a[:2]])[0, 0], frames(x[:, :2])[:, 0]
                angles = np.arctan2(np.linalg.norm(np.cross(points, up), axis=1), points @ up)
                offsets[:, 0], offsets[:, 1] = self.radius * angles, 0
            return np.linalg.norm(offsets[:, self.measured], axis=1)

        return np.array([from_query(a) for a in at])

    def lengths(self, bandwidth):
        lengths = np.array(bandwidth, dtype=float)
        if self.on_sphere:
            lengths[:2] = 2 * self.radius * np.sin(lengths[:2] / (2 * self.radius))
        return lengths

    def squares(self, offsets, chords, lengths):
        scaled = offsets[:, self.measured] / lengths[self.measured]
        if self.on_sphere:
            scaled[:, 0], scaled[:, 1] = chords / lengths[0], 0
        return np.square(scaled).sum(axis=1)

    def window(self, x, a, lengths, kernel):
        """Every copy's row, offsets along the measured columns, and weight. On the sphere the
        lengths are chords."""
        offsets, chords = self.offsets(x, a)
        factors = np.ones(len(x))
        for j in self.of_kind("category", "ordered"):
            steps = np.abs(offsets[:, j])
            factors *= lengths[j] ** (steps if self.kinds[j] == "ordered" else steps > 0)
        most = [
            int((10 if kernel == "gaussian" else 1) * lengths[j] / p) + 1
            for j, p in self.cycles.items()
        ]
        parts = []
        for turns in itertools.product(*(range(-k, k + 1) for k in most)):
            copy = offsets.copy()
            copy[:, list(self.cycles)] += np.multiply(turns, list(self.cycles.values()))
            weights = factors * profile(self.squares(copy, chords, lengths), kernel)
            parts.append((np.arange(len(x)), copy[:, self.measured], weights))
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def sums(self, x, at, values, bandwidth, kernel):
        windows = (self.window(x, a, self.lengths(bandwidth), kernel) for a in at)
        return np.array([weights @ values[rows] for rows, _, weights in windows])

    def fit(self, x, y, a, lengths, kernel, degree, weights=None):
        """As `least_squares`, for one query."""
        rows, offsets, kernels = self.window(x, a, lengths, kernel)
        kernels = kernels if weights is None else kernels * weights[rows]
        found = least_squares(offsets, y[rows], [0 * offsets[0]], [kernels], degree)
        return [part[0] for part in found]

    def fits(self, x, y, at, bandwidth, kernel, degree, weights=None):
        found = [self.fit(x, y, a, self.lengths(bandwidth), kernel, degree, weights) for a in at]
        return [np.array(part) for part in zip(*found, strict=True)]

    def equivalent(self, x, a, lengths, kernel, degree):
        """The weight that the estimate at a query gives each row, and K(0)·e₁ᵀM⁻¹e₁."""
        rows, offsets, weights = self.window(x, a, lengths, kernel)
        offsets = offsets / lengths[self.measured]
        terms = monomials(offsets.shape[1], degree)
        design = np.stack([offsets[:, term].prod(axis=1) for term in terms], axis=1)
        first = np.linalg.inv(design.T @ (weights[:, None] * design))[0]
        return np.bincount(rows, weights * (design @ first)), first[0]


# With a bandwidth that suits a few hundred rows.
CASES = {
    "cycle": (Columns((24,)), [1.1]),
    "wide cycle": (Columns((24,)), [19.0]),
    "cycle and line": (Columns((None, 7.3)), [0.9, 1.3]),
    "torus": (Columns((36, 10)), [9.5, 3.0]),
    "earth": (Columns(("lat", "lon")), [3500.0, 3500.0]),
    "whole sphere": (Columns(("lat", "lon"), 180 / np.pi), [170.0, 170.0]),
    "place and cycle": (Columns(("lat", "lon", 12)), [6000.0, 6000.0, 4.0]),
    "category": (Columns((None, "category")), [0.6, 0.2]),
    "levels apart": (Columns(("category", None, "category")), [0.0, 0.9, 1.0]),
    "ordered": (Columns((None, "ordered", "category")), [0.7, 0.4, 0.1]),
    "everything": (Columns(("lat", "lon", "category", 5)), [7000.0, 7000.0, 0.3, 2.0]),
}
