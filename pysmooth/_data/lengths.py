"""Reads and shows lengths along the columns of x: bandwidths, radii and the sides of cells."""

import math

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Floats
from pysmooth._data.columns import kind_of
from pysmooth._data.frames import in_matrix_order
from pysmooth._data.layout import Layout
from pysmooth._data.values import as_array, as_typed


def _read_lengths(value: Data, name: str, layout: Layout) -> tuple[Floats, NDArray[np.str_]]:
    """Numbers or durations of any shape, in stored units, and their kind or each one's."""

    def read(entries: NDArray[np.generic]) -> tuple[Floats, str]:
        entries = as_typed(entries, name)
        column = kind_of(entries)(layout.unit)
        return column.store(entries, name).astype(np.float64), column.kind

    array = as_array(value, name)
    if array.dtype.kind != "O":
        lengths, kind = read(array.reshape(-1))
        return lengths.reshape(array.shape), np.array(kind)
    parts = [read(entry) for entry in array.reshape(-1, 1)]
    lengths, kinds = (np.reshape([part[i] for part in parts], array.shape) for i in (0, 1))
    return lengths.astype(np.float64), kinds


def _check_kinds(kinds: NDArray[np.str_], layout: Layout, name: str) -> None:
    if (kinds != np.array([column.length_kind for column in layout.columns])).any():
        raise TypeError(
            f"{name} must be a number for a column of numbers, and a duration such as "
            f"numpy.timedelta64(3, 'D') for one of dates or durations; x holds "
            f"{', '.join(layout.kinds)}, and {name} holds {', '.join(np.ravel(kinds))}"
        )


def read_bandwidth(value: Data, layout: Layout, name: str = "bandwidth") -> Floats:
    """One positive length per column, or an invertible matrix that is not diagonal."""
    dim = layout.width
    if isinstance(value, float) and 0 < value < math.inf and layout.numeric:
        return np.array([value] * dim)
    if value is None or isinstance(value, str | bool | np.bool_):
        raise TypeError(f"{name} must be a number, or one per column; got {describe(value)}")
    lengths, kinds = _read_lengths(in_matrix_order(value, layout, name), name, layout)
    if lengths.shape not in ((), (dim,), (dim, dim)):
        raise ValueError(
            f"{name} must be a number, or have shape ({dim},) or ({dim}, {dim}) as x has {dim} "
            f"column{'s' * (dim > 1)}; got shape {lengths.shape}"
        )
    _check_kinds(kinds, layout, name)
    if lengths.ndim == 2 and np.count_nonzero(lengths) > np.count_nonzero(lengths.diagonal()):
        sizes = np.abs(lengths).max(axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and sizes.all()) or (
            np.linalg.cond(lengths / sizes) > 1e12
        ):
            raise ValueError(
                f"a {name} matrix must be finite and invertible; got {lengths.tolist()}"
            )
        return lengths
    lengths = np.full(dim, lengths.diagonal() if lengths.ndim == 2 else lengths)
    if not all(0 < length < math.inf for length in lengths.tolist()):
        raise ValueError(f"{name} must be positive and finite; got {describe(value)}")
    return lengths


def read_radius(value: Data, layout: Layout, queries: int | None = None) -> Floats:
    """One radius, or one for each of so many `queries`."""
    if value is None or isinstance(value, str | bool | np.bool_):
        raise TypeError(f"radius must be a number or a duration; got {describe(value)}")
    radius, kinds = _read_lengths(value, "radius", layout)
    if radius.shape not in ((), (queries,)):
        other = "" if queries is None else f", or have shape ({queries},) with one for each query"
        raise ValueError(f"radius must be one length{other}; got shape {radius.shape}")
    if not (valid := radius >= 0).all():
        raise ValueError(f"radius must not be negative or missing; got {radius[~valid][0]}")
    if not (radius == np.inf).all():
        if len({column.length_kind for column in layout.columns}) > 1:
            raise TypeError(
                f"no radius is a length along both times and numbers, and x holds "
                f"{', '.join(layout.kinds)}; convert the times to numbers in a suitable unit"
            )
        for kind in np.unique(kinds):
            _check_kinds(np.array(kind), layout, "radius")
    return radius


def show_bandwidth(bandwidth: Floats, layout: Layout) -> Data:
    """A bandwidth as a fit shows it, and as `read_bandwidth` would take it back."""
    if layout.numeric:
        return float(bandwidth[0]) if layout.width == 1 else bandwidth.copy()
    if bandwidth.ndim == 2:
        return layout.columns[0].show_lengths(bandwidth)
    shown = (column.show_lengths(bandwidth[[j]])[0] for j, column in enumerate(layout.columns))
    lengths = [float(length) if isinstance(length, float) else length for length in shown]
    return lengths[0] if layout.width == 1 else np.array(lengths, dtype=object)


def showable_bandwidth(bandwidth: Floats, layout: Layout) -> Floats:
    """Round a chosen bandwidth so that the one shown reproduces the fit."""
    pairs = zip(layout.columns, bandwidth.tolist(), strict=True)
    return np.array([column.showable_length(length) for column, length in pairs])
