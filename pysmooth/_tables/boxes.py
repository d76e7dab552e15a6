"""Builds a binary tree of boxes, in the form that csrc/table/piecewise.hpp reads."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Flags, Floats, Integers


class Marks(NamedTuple):
    """Points at which the fit is known."""

    points: Floats
    values: Floats

    def only(self, chosen: Flags) -> "Marks":
        return Marks(self.points[chosen], self.values[chosen])


class Boxes(NamedTuple):
    """Some leaves, and the marks in them. A box includes both its ends."""

    nodes: Integers
    low: Floats
    high: Floats
    marks: Marks
    # The position of each mark's box.
    owners: Integers

    def only(self, chosen: Flags) -> "Boxes":
        held = chosen[self.owners]
        owners = (chosen.cumsum() - 1)[self.owners[held]]
        return Boxes(
            self.nodes[chosen], self.low[chosen], self.high[chosen], self.marks.only(held), owners
        )


class Tree:
    def __init__(self, box: Floats, marks: Marks) -> None:
        self._size = 1
        self._splits: list[tuple[Integers, int, Integers, Floats]] = []
        owners = np.zeros(len(marks.points), np.int64)
        self.root = Boxes(np.zeros(1, np.int64), box[:1], box[1:], marks, owners)

    def cut(self, boxes: Boxes, chosen: Flags, axis: int, cuts: Floats) -> tuple[Boxes, Integers]:
        """Split the chosen boxes. Return all the boxes, and the index of the box each came from.

        The lower part ends at the float before the cut, so repeated cuts find a jump exactly.
        """
        origins = np.repeat(np.arange(len(chosen)), 1 + chosen)
        first = np.arange(len(chosen)) + chosen.cumsum() - chosen
        nodes, low, high = boxes.nodes[origins], boxes.low[origins], boxes.high[origins]
        lower = first[chosen]
        children = self._size + 2 * np.arange(len(lower))
        self._size += 2 * len(lower)
        self._splits.append((boxes.nodes[chosen], axis, children, cuts[chosen]))
        nodes[lower], nodes[lower + 1] = children, children + 1
        high[lower, axis], low[lower + 1, axis] = np.nextafter(cuts[chosen], -np.inf), cuts[chosen]
        above = chosen[boxes.owners] & (boxes.marks.points[:, axis] >= cuts[boxes.owners])
        return Boxes(nodes, low, high, boxes.marks, first[boxes.owners] + above), origins

    def halve(self, boxes: Boxes, along: Flags) -> Boxes:
        """Halve each box along the axes that are marked in `along`, which is (boxes, d)."""
        for axis in range(along.shape[1]):
            low, high = boxes.low[:, axis], boxes.high[:, axis]
            middles = np.maximum(low + (high - low) / 2, np.nextafter(low, np.inf))
            boxes, origins = self.cut(boxes, along[:, axis], axis, middles)
            along = along[origins]
        return boxes

    def cut_at_walls(self, boxes: Boxes, walls: Floats) -> Boxes:
        """Cut the boxes so that each is wholly inside or outside the (2, d) box `walls`."""
        for axis, (low, high) in enumerate(walls.T):
            for cut in low, np.nextafter(high, np.inf):
                crossed = (boxes.low[:, axis] < cut) & (cut <= boxes.high[:, axis])
                boxes = self.cut(boxes, crossed, axis, np.full(len(crossed), cut))[0]
        return boxes

    def arrays(self) -> tuple[Integers, Integers, Floats]:
        """Each node's axis, first child and cut."""
        axes, children = np.full(self._size, -1), np.zeros(self._size, np.int64)
        cuts = np.zeros(self._size)
        for nodes, axis, first_children, places in self._splits:
            axes[nodes], children[nodes], cuts[nodes] = axis, first_children, places
        return axes, children, cuts

    def locate(self, points: Floats) -> Integers:
        """Each point's leaf, counted in the order of the nodes."""
        axes, children, cuts = self.arrays()
        reached, moving = np.zeros(len(points), np.int64), np.arange(len(points))
        while len(moving := moving[axes[reached[moving]] >= 0]):
            nodes = reached[moving]
            reached[moving] = children[nodes] + (points[moving, axes[nodes]] >= cuts[nodes])
        return np.asarray((axes < 0).cumsum()[reached] - 1)


def just_outside(points: Floats, low: Floats, high: Floats) -> Floats:
    """For each point, the nearest points just outside each face, edge and corner of its box. The
    shape is (m, 3ᵈ − 1, d)."""
    dim = points.shape[1]
    choices = np.stack([points, np.nextafter(low, -np.inf), np.nextafter(high, np.inf)], axis=1)
    directions = np.indices((3,) * dim).reshape(dim, -1).T[1:]
    return choices[:, directions, np.arange(dim)]
