"""Reads and shows lengths along the columns of x: bandwidths, radii and the sides of cells."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import check_choice, describe
from pysmooth._base.types import Data, Floats
from pysmooth._core import all_finite
from pysmooth._data.columns import kind_of
from pysmooth._data.description import find_column
from pysmooth._data.frames import in_matrix_order
from pysmooth._data.geometry import refuse
from pysmooth._data.layout import Layout
from pysmooth._data.values import as_array, as_typed


def _read_lengths(value: Data, name: str, layout: Layout) -> tuple[Floats, NDArray[np.str_]]:
    """Read numbers or durations of any shape into stored units. Also return their kind, which is an
    array with one kind for each entry if the input holds objects."""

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


def _is_auto(entry: Data) -> bool:
    return isinstance(entry, str) and entry == "auto"


def _by_column(value: Data, layout: Layout, name: str) -> Data:
    """Expand a dict, or a single length when there are categories, to a list by column. A category
    without an entry gets "auto". An entry for a latitude or a longitude applies to both."""
    categories, geometry = layout.categories, layout.geometry
    if isinstance(value, Mapping) and not any(map(np.ndim, value.values())):
        by_name = layout.names is not None and set(map(str, value)) - set(layout.names) == set()
        if geometry is None and layout.names and (not by_name or len(value) == layout.width):
            return dict(value)
        entries = {find_column(key, layout.names, layout.width, name): value[key] for key in value}
        pair = [] if geometry is None else geometry.sphere.tolist()
        entries = dict.fromkeys(categories, "auto") | entries
        entries = {j: entries[k] for j in pair for k in pair if k in entries} | entries
        if absent := [layout.label(j) for j in range(layout.width) if j not in entries]:
            raise ValueError(f'{name} lacks {" and ".join(absent)}; give a length, or "auto"')
        return [entries[j] for j in range(layout.width)]
    if (
        0 < len(categories) < layout.width
        and not isinstance(value, list | tuple)
        and not np.ndim(value)
    ):
        return ["auto" if j in categories else value for j in range(layout.width)]
    return value


def _check_matrix(matrix: Floats, layout: Layout, name: str) -> None:
    refuse(layout.geometry, f"a {name} matrix", "give one length per column")
    sizes = np.abs(matrix).max(axis=1, keepdims=True)
    if not (np.isfinite(matrix).all() and sizes.all()) or np.linalg.cond(matrix / sizes) > 1e12:
        raise ValueError(f"a {name} matrix must be finite and invertible; got {matrix.tolist()}")


def _check_geometry(lengths: Floats, layout: Layout, name: str) -> None:
    """Check each λ, and the bandwidth on the sphere. NaN, which means "auto", is allowed."""
    if (geometry := layout.geometry) is None:
        return
    for j in geometry.categories:
        if lengths[j] < 0 or lengths[j] > 1:
            raise ValueError(
                f"the {name} of {layout.label(j)}, which holds categories, is the weight λ of "
                f"other levels and must lie in [0, 1]; got {lengths[j]:g}"
            )
    if len(pair := geometry.sphere):
        (first, second), half = lengths[pair], math.pi * geometry.radius
        both = " and ".join(layout.label(j) for j in pair)
        if not np.array_equal(first, second, equal_nan=True):
            got = f"{first:g} and {second:g}".replace("nan", '"auto"')
            raise ValueError(f"{both} share one {name} on the sphere; got {got}")
        if half * (1 + 1e-9) < first < math.inf:
            raise ValueError(
                f"the {name} of {both} must be at most half the circumference, {half:.7g}; got "
                f"{first:g}"
            )


def read_partly(value: Data, layout: Layout, name: str = "bandwidth") -> Floats:
    """One entry per column, or an invertible matrix that is not diagonal. An entry is a positive
    length, infinity, a category's λ, or NaN if it is to be searched."""
    dim = layout.width
    if isinstance(value, float) and value > 0 and layout.numeric:
        return np.array([value] * dim)
    if value is None or isinstance(value, str | bool | np.bool_):
        raise TypeError(f"{name} must be a number, or one per column; got {describe(value)}")
    entries, searched = in_matrix_order(_by_column(value, layout, name), layout, name), []
    objects = getattr(entries, "dtype", None) == np.dtype(object) and np.ndim(entries) == 1
    if objects or isinstance(entries, list | tuple):
        for entry in entries:
            if isinstance(entry, str) and not _is_auto(entry):
                raise TypeError(f'an entry of {name} must be a length or "auto"; got {entry!r}')
        searched = [j for j, entry in enumerate(entries) if _is_auto(entry)]
        entries = [math.inf if _is_auto(entry) else entry for entry in entries]
    lengths, kinds = _read_lengths(entries, name, layout)
    if lengths.shape not in ((), (dim,), (dim, dim)):
        raise ValueError(
            f"{name} must be a number, or have shape ({dim},) or ({dim}, {dim}) as x has {dim} "
            f"column{'s' * (dim > 1)}; got shape {lengths.shape}"
        )
    expected = np.array([column.length_kind for column in layout.columns])
    _check_kinds(
        np.where(lengths == math.inf, expected, kinds) if np.isinf(lengths).any() else kinds,
        layout,
        name,
    )
    if lengths.ndim == 2 and np.count_nonzero(lengths) > np.count_nonzero(lengths.diagonal()):
        _check_matrix(lengths, layout, name)
        return lengths
    lengths, categories = (
        np.full(dim, lengths.diagonal() if lengths.ndim == 2 else lengths),
        layout.categories,
    )
    for j, length in enumerate(lengths.tolist()):
        if math.isnan(length) or (length <= 0 and j not in categories):
            raise ValueError(f"{name} must be positive; got {describe(value)}")
        if j in categories and length == math.inf:
            lengths[j] = 1
    lengths[searched] = np.nan
    _check_geometry(lengths, layout, name)
    return lengths


def read_bandwidth(
    value: Data, layout: Layout, name: str = "bandwidth", *, infinite: bool = False
) -> Floats:
    """Like `read_partly`, except that nothing is searched, so every entry must be given."""
    lengths = read_partly(value, layout, name)
    if not all_finite(lengths):
        if (unknown := np.isnan(lengths)).any():
            j = int(unknown.argmax())
            what = "λ" if j in layout.categories else "length"
            raise ValueError(
                f"{name} needs a {what} for {layout.label(j)}, as nothing is searched here"
            )
        if not infinite:
            require_finite(lengths, layout, name)
    return lengths


def read_selector(value: Data, layout: Layout, choices: Iterable[str]) -> tuple[str | None, Floats]:
    """The selector, or None if there is nothing to search, and the entries as in `read_partly`."""
    if isinstance(value, str):
        return check_choice(value, "bandwidth", tuple(choices)), np.full(layout.width, np.nan)
    lengths = read_partly(value, layout)
    return None if all_finite(lengths) or not np.isnan(lengths).any() else "auto", lengths


def require_finite(lengths: Floats, layout: Layout, name: str = "bandwidth") -> None:
    if (endless := np.isinf(lengths)).any():
        label = layout.label(int(endless.argmax()))
        raise ValueError(f"{name} must be positive and finite here; got inf for {label}")


def read_lambdas(value: Data, layout: Layout) -> Floats:
    """Read the `bandwidth` of a fit with a span: a dict of the categories' λ, or a selector's name.
    The result has an entry for each column: a λ, NaN for a λ to be searched, or 1 for other
    columns."""
    categories = layout.categories if not layout.numeric else {}
    if isinstance(value, str):
        return np.array([np.nan if j in categories else 1.0 for j in range(layout.width)])
    if isinstance(value, Mapping):
        entries = {find_column(k, layout.names, layout.width, "bandwidth"): value[k] for k in value}
        if entries.keys() <= categories.keys():
            given = dict.fromkeys(categories, "auto") | entries
            lengths = [given.get(j, math.inf) for j in range(layout.width)]
            return np.minimum(read_partly(lengths, layout), 1)
    hint = ". With a span, bandwidth may only be a dict of the categories' λ" * bool(categories)
    raise ValueError(f"give span or bandwidth, not both; got bandwidth={describe(value)}{hint}")


def show_lambdas(lengths: Floats, layout: Layout) -> dict[Any, float] | None:
    """The categories' λ for a fit with a span, in the form that `read_lambdas` accepts."""
    keys = layout.names or range(layout.width)
    return {keys[j]: float(lengths[j]) for j in layout.categories} or None


def read_radius(value: Data, layout: Layout, queries: int | None = None) -> Floats:
    """Read one radius, or an array with one for each query if their number is given."""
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
    if layout.numeric or not layout.timed:
        return float(bandwidth[0]) if layout.width == 1 else bandwidth.copy()
    if bandwidth.ndim == 2:
        return layout.columns[0].show_lengths(bandwidth)
    pairs = zip(layout.columns, bandwidth, strict=True)
    shown = (h if h == math.inf else column.show_lengths(h[None])[0] for column, h in pairs)
    lengths = [float(length) if isinstance(length, float) else length for length in shown]
    return lengths[0] if layout.width == 1 else np.array(lengths, dtype=object)


def showable_bandwidth(bandwidth: Floats, layout: Layout) -> Floats:
    """Round a chosen bandwidth so that the one shown reproduces the fit."""
    pairs = zip(layout.columns, bandwidth.tolist(), strict=True)
    return np.array([column.showable_length(length) for column, length in pairs])
