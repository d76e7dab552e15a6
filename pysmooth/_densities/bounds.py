"""The box that holds a bounded density, and the mirror images of points in its walls."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Flags, Floats, Integers
from pysmooth._core import column_bounds
from pysmooth._data.ends import read_pair, read_pairs
from pysmooth._data.layout import Layout

# Images are made this many at a time, which bounds memory.
_BATCH = 1 << 18
_MOST_IMAGES = 100_000


class Images(NamedTuple):
    # Which query each is an image of.
    owners: Integers
    points: Floats
    # (m, d): the axes along which each is reversed.
    flipped: Flags

    def some(self, chosen: Flags | Integers | slice) -> "Images":
        return Images(self.owners[chosen], self.points[chosen], self.flipped[chosen])


def _mirror(values: Floats, cells: Data, low: float, high: float) -> Floats:
    """The images of values in the copies of [low, high] that lie `cells` widths away."""
    wall = low if low > -math.inf else high
    width = high - low if high - low < math.inf else 0.0
    reflected = wall - (values - wall) + (cells + 1) * width
    return np.asarray(np.where(cells & 1, reflected, values + cells * width))


class Box(NamedTuple):
    """Each column's ends, which are infinite where it is open."""

    low: Floats
    high: Floats

    def walled_axes(self) -> Integers:
        return np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high))

    def only(self, axes: Integers) -> "Box | None":
        box = Box(self.low[axes], self.high[axes])
        return box if len(box.walled_axes()) else None

    def images_along(self, axis: int, values: Floats, distance: float) -> list[Floats]:
        """The values' mirror images along one axis. It includes all that may be less than
        `distance` farther from a point in the box than the value itself is."""
        low, high = float(self.low[axis]), float(self.high[axis])
        if high - low < math.inf:
            most = math.ceil(distance / (high - low)) + 1
            cells = [cell for cell in range(-most, most + 1) if cell]
        else:
            cells = [1] * (math.isfinite(low) or math.isfinite(high))
        return [_mirror(values, cell, low, high) for cell in cells]

    def holds(self, points: Floats) -> Flags:
        return np.asarray(((points >= self.low) & (points <= self.high)).all(axis=1))

    def fold(self, points: Floats) -> Floats:
        """Reflect points in the walls until they are inside."""
        folded = points.copy()
        for column, low, high in zip(folded.T, self.low, self.high, strict=True):
            for wall, inward, outside in ((low, 1, column < low), (high, -1, column > high)):
                depth = np.abs(column[outside] - wall) % (2 * (high - low))
                column[outside] = wall + inward * np.minimum(depth, 2 * (high - low) - depth)
        return np.clip(folded, self.low, self.high, out=folded)

    def images(self, at: Floats, reach: Floats, lengths: Floats, radial: bool) -> Iterator[Images]:
        """Yield the mirror images that come near the box, for points inside it. The points
        themselves are not included.

        `reach` is (m, 1 + d): the greatest total distance from the box, and then the greatest along
        each axis, in units of `lengths`. The total is Euclidean if `radial`, and otherwise limits
        each axis separately.
        """
        walled, made = self.walled_axes(), np.zeros(len(at), dtype=np.int64)
        # Each entry holds the images so far, the number of axes done, each image's remaining
        # squared reach, and whether it has been reflected.
        images = Images(np.arange(len(at)), at, np.zeros(at.shape, dtype=bool))
        pending = [(images, 0, reach[:, 0] ** 2, np.zeros(len(at), bool))]
        while pending:
            images, done, room, moved = pending.pop()
            owners, points, flipped = images
            if done == len(walled):
                made += np.bincount(owners, minlength=len(at))
                _check_count(made.max())
                yield images.some(moved)
                continue
            axis = walled[done]
            low, high, values = float(self.low[axis]), float(self.high[axis]), points[:, axis]
            distance = np.minimum(np.sqrt(room), reach[owners, 1 + axis]) * lengths[axis]
            down = _count_images(distance, values - low, high - values)
            up = _count_images(distance, high - values, values - low)
            counts = down + up + 1
            if counts.sum() > _BATCH and len(counts) > 1:
                for half in (slice(len(counts) // 2), slice(len(counts) // 2, None)):
                    pending.append((images.some(half), done, room[half], moved[half]))
                continue
            source = np.repeat(np.arange(len(counts)), counts)
            cells = np.arange(len(source)) - (np.cumsum(counts) - counts + down)[source]
            points, flipped = points.take(source, axis=0), flipped.take(source, axis=0)
            flipped[:, axis] = cells & 1
            points[:, axis] = values = _mirror(points[:, axis], cells, low, high)
            room = room[source]
            if radial:
                beyond = np.maximum(np.maximum(low - values, values - high), 0) / lengths[axis]
                room = np.maximum(room - beyond * beyond, 0)
            moved = moved[source] | (cells != 0)
            pending.append((Images(owners[source], points, flipped), done + 1, room, moved))


def _check_count(images: float) -> None:
    if not images <= _MOST_IMAGES:
        raise ValueError(
            f"the kernel reaches over {_MOST_IMAGES:,} mirror images of one query; use a smaller "
            "bandwidth or fewer bounds, or query nearer the data"
        )


def _count_images(distance: Floats, near: Floats, far: Floats) -> Integers:
    """The number of images within `distance` beyond a wall. A point is `near` from that wall and
    `far` from the opposite one, so its images lie at near, near + 2·far, 3·near + 2·far and so
    on."""
    if len(near) == 0 or near[0] == math.inf or far[0] == math.inf:
        return (near <= distance).astype(np.int64)
    period = 2 * (near + far)
    with np.errstate(over="ignore"):
        counts = np.floor((distance - near) / period) + np.floor((distance + near) / period) + 1
    _check_count(counts.max())
    return np.asarray(counts, dtype=np.int64)


def read_bounds(bounds: Data, layout: Layout, x: Floats) -> Box | None:
    """A box that holds `x`, or None if it has no wall."""
    if bounds is None:
        return None
    pairs = read_pairs(bounds, layout)
    box = Box(*np.empty((2, layout.width)))
    for j, (pair, least, most) in enumerate(zip(pairs, *column_bounds(x), strict=True)):
        low, high = read_pair(pair, layout, j)
        if least < low or most > high:
            outside = np.count_nonzero((x[:, j] < low) | (x[:, j] > high))
            raise ValueError(
                f"column {j} of x lies outside the bounds {describe(pair)} in {outside} of its "
                "rows; remove them, or widen the bounds"
            )
        box.low[j], box.high[j] = low, high
    return box if np.isfinite(box).any() else None
