"""A table of one column in SciPy's form."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.interpolate import PPoly

from pysmooth._base.types import Floats
from pysmooth._data.columns import Column
from pysmooth._tables.refine import Arrays


def _powers(size: int) -> Floats:
    """Row k holds the Chebyshev polynomial of degree k on [0, 1], in rising powers."""
    rows = np.zeros((size, size))
    for k in range(size):
        rows[k, : k + 1] = Chebyshev.basis(k, domain=[0, 1]).convert(kind=Polynomial).coef
    return rows


def make_ppoly(arrays: Arrays, column: Column, responses: int, flat: bool) -> "PPoly[np.float64]":
    sizes, inner = arrays.sizes, arrays.axes >= 0
    size = int(sizes.max())
    series = np.zeros((len(sizes), responses, size))
    series[np.broadcast_to(np.arange(size) < sizes[:, None], series.shape)] = arrays.coefficients

    # A parent comes before its children, so one pass gives every node's lower end.
    starts = np.full(len(inner), arrays.box[0, 0])
    for node in np.flatnonzero(inner):
        child = arrays.children[node]
        starts[child], starts[child + 1] = starts[node], arrays.cuts[node]
    order = starts[~inner].argsort()
    breaks = np.append(starts[~inner][order], arrays.box[1, 0])
    ends = np.append(np.nextafter(breaks[1:-1], -np.inf), breaks[-1])
    widths = np.where(ends > breaks[:-1], (ends - breaks[:-1]) / column.unit, 1)

    powers = np.einsum("brk,kj->jbr", series[order], _powers(size))
    with np.errstate(all="raise"):
        try:
            for degree in range(1, size):
                powers[degree:] /= widths[:, None]
        except FloatingPointError:
            raise ValueError(
                "powers of x overflow or underflow on this table's pieces, so a PPoly cannot hold "
                "it; rescale x"
            ) from None
    shown = powers[::-1, :, 0] if flat else powers[::-1]
    return PPoly(shown, breaks / column.unit + column.origin, extrapolate=False)
