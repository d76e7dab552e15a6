"""The kernel that would be best if the bulk of the rows were normal."""

import math

import numpy as np

from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._data.layout import Layout
from pysmooth._densities.selection.trials import Places

# Columns count as collinear if their correlation matrix has an eigenvalue below this.
_COLLINEAR = 1e-9
_MOST_NAMED = 6


class NoShapeError(Exception):
    """The rows do not span their columns. If the error has a message, it is shown as a warning."""


def normal_factor(rows: float, dim: int) -> float:
    """The bandwidth, in standard deviations, that minimises the exact mean integrated squared error
    for normal data (Wand and Jones, 1993). It falls towards Scott's rule as the rows increase."""
    lengths = (4 / ((dim + 2) * rows)) ** (1 / (dim + 4)) * np.geomspace(1, 2, 200)
    overlaps = (1 - 1 / rows) * (1 + lengths**2) ** (-dim / 2)
    errors = lengths**-dim / rows + overlaps - 2 * (1 + lengths**2 / 2) ** (-dim / 2)
    return float(lengths[errors.argmin()])


def _collinear(direction: Floats, layout: Layout) -> NoShapeError:
    columns = np.flatnonzero(np.abs(direction) > 1e-3 * np.abs(direction).max())
    names = [repr(layout.names[j]) if layout.names else str(j) for j in columns[:_MOST_NAMED]]
    if len(columns) > _MOST_NAMED:
        names.append(f"{len(columns) - _MOST_NAMED} more")
    return NoShapeError(
        f"columns {', '.join(names[:-1])} and {names[-1]} of x are collinear, so the rows have no "
        f"density in {layout.width} dimensions; leave one of them out"
    )


def warn_of(error: NoShapeError) -> None:
    if str(error):
        warn(f"{error}. The kernel is given no correlation")


def normal_shape(places: Places, rows: float, layout: Layout) -> Floats:
    """A square root of the covariance of standardised places, in which none counts as farther out
    than a normal row is likely to be."""
    # NumPy is several times as quick along long columns as along short rows.
    x, dim = np.asfortranarray(places.x), layout.width
    # About the 0.999 quantile of chi-squared.
    farthest = dim + 5 * math.sqrt(dim) + 5
    squares = np.einsum("ij,ij->i", x, x)
    for _ in range(3):
        shares = places.shares * (farthest / np.maximum(squares, farthest))
        shares /= shares.sum()
        offsets = x - np.einsum("i,ij->j", shares, x)
        covariance = np.einsum("ij,ik->jk", offsets * shares[:, None], offsets)
        if not (deviations := np.sqrt(covariance.diagonal())).min() > 1e-9:
            raise NoShapeError
        values, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
        if values[0] < _COLLINEAR:
            raise _collinear(vectors[:, 0], layout)
        whitened = np.einsum(
            "ij,jk->ik", offsets / deviations, vectors / np.sqrt(values), order="F"
        )
        squares = np.einsum("ij,ij->i", whitened, whitened)
    # Sampling error spreads the logs of the eigenvalues, so they are shrunk by the expected amount.
    chance = dim * (dim - 1) / max(min(rows, len(x)) - dim, 1)
    power = 1 - chance / max(float(np.square(np.log(values)).sum()), chance)
    root = vectors * values ** (power / 2) if power else np.eye(dim)
    return np.asarray(root * (deviations / np.linalg.norm(root, axis=1))[:, None])
