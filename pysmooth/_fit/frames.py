"""Results as tidy data frames, of pandas, Polars or Arrow."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import check_choice, check_fraction
from pysmooth._base.types import Backend, Data, Floats, Integers
from pysmooth._data.categories import as_level
from pysmooth._data.clocks import in_zone
from pysmooth._data.columns import Categories, Dates
from pysmooth._data.layout import Layout
from pysmooth._data.tables import query_source
from pysmooth._data.values import as_typed, is_missing

# Calls a method of a fit, by its name and with some options, at the queries of a frame.
Ask = Callable[..., Any]


def _for_every_backend(values: NDArray[Any]) -> Any:
    if values.dtype.kind in "OT":
        return [None if is_missing(item) else item for item in values.tolist()]
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        return values.astype(f"{values.dtype.kind}8[us]")
    return values


def _in_declared_order(values: NDArray[Any], column: Categories, backend: Backend) -> Any:
    """As the backend's categorical. Levels that the fit has not seen come last."""
    items = [None if is_missing(item) else as_level(item) for item in values]
    levels = [level for level in dict.fromkeys([*column.levels, *items]) if level is not None]
    library = importlib.import_module(backend)
    if backend == "pandas":
        return library.Categorical(items, levels, ordered=column.ordered)
    if backend == "polars":
        # Polars has no ordered type for other levels than text.
        text = all(isinstance(level, str) for level in levels)
        return library.Series(items, dtype=library.Enum(levels) if text else None)
    places = {level: place for place, level in enumerate(levels)}
    codes = library.array([places.get(item) for item in items], library.int32())
    return library.DictionaryArray.from_arrays(codes, levels, ordered=column.ordered)


def _declared_orders(layout: Layout) -> dict[str, Categories]:
    """By name, the categories whose order plain values would lose."""
    return {
        _names(layout, "x")[j]: column
        for j, column in layout.categories.items()
        if column.ordered or list(column.levels) != sorted(column.levels)
    }


def make_frame(
    columns: dict[str, NDArray[Any]], backend: Backend, orders: dict[str, Categories] | None = None
) -> Any:
    import narwhals.stable.v2 as nw

    check_choice(backend, "backend", get_args(Backend))
    data = {
        name: _in_declared_order(values, orders[name], backend)
        if orders and name in orders
        else _for_every_backend(values)
        for name, values in columns.items()
    }
    return nw.from_dict(data, backend=backend).to_native()


def _names(layout: Layout, letter: str) -> tuple[str, ...]:
    return (letter,) if layout.flat and not layout.names else layout.term_names(letter)


def take_or_blank(values: NDArray[Any], places: Integers) -> NDArray[Any]:
    """A place of -1 gives a missing value."""
    if (places >= 0).all():
        return values[places]
    return np.fromiter([*(values if values.dtype.kind in "mM" else values.tolist()), None], object)[
        places
    ]


class Columns(NamedTuple):
    """The leading columns of a frame, with an entry for each query."""

    names: list[str]
    arrays: list[NDArray[Any]]

    @classmethod
    def _of_x(
        cls, arrays: Iterable[NDArray[Any]], places: Sequence[int], layout: Layout, *, wrapped: bool
    ) -> "Columns":
        shown = []
        for j, array in zip(places, arrays, strict=True):
            column = layout.columns[j]
            # A date on a cycle is stored as a time on the wall clock, which has no zone.
            zoned = layout.zoned and isinstance(column, Dates) and not (wrapped and column.period)
            shown.append(
                in_zone(array, layout.zones[j] or "UTC")
                if zoned and array.dtype.kind == "M"
                else array
            )
        return cls([_names(layout, "x")[j] for j in places], shown)

    @classmethod
    def stored(
        cls, points: Floats, layout: Layout, places: Sequence[int] | None = None
    ) -> "Columns":
        """From some columns of points as a fit stores them."""
        places = range(layout.width) if places is None else places

        def show(j: int) -> NDArray[Any]:
            if not isinstance(column := layout.columns[j], Categories):
                return column.show(points[:, j].copy())
            levels = column.show(np.arange(len(column.levels), dtype=np.float64))
            return take_or_blank(levels, np.nan_to_num(points[:, j], nan=-1).astype(np.int64))

        return cls._of_x(map(show, places), places, layout, wrapped=True)

    @classmethod
    def given(cls, at: Data, places: Sequence[int], own: Layout, layout: Layout) -> "Columns":
        """From the user's queries, which keep their new levels and their turns of a cycle. They
        have some columns of x, whose layout is `own`."""

        def arrays() -> Iterable[NDArray[Any]]:
            for j, array in zip(places, query_source(at, own, "at").columns()[0], strict=True):
                yield array if j in layout.categories else as_typed(array, "at")

        return cls._of_x(arrays(), places, layout, wrapped=False)

    def take(self, places: Integers) -> "Columns":
        return self._replace(arrays=[array[places] for array in self.arrays])

    def beside(self, others: "Columns") -> "Columns":
        return Columns(self.names + others.names, self.arrays + others.arrays)


def _parts(fit: Any) -> NDArray[Any] | None:
    """What tells a query's results apart, if it has several."""
    own, responses = fit._part_labels, fit._rows.responses
    if responses is None or responses.layout.flat or responses.layout.width == 1:
        return None if own is None else np.array(own)
    names = _names(responses.layout, "y")
    return np.array(names if own is None else [f"{name}, {part}" for name in names for part in own])


def assemble(
    fit: Any, leading: Columns, ask: Ask, term: Any, level: float, backend: Backend
) -> Any:
    """`fit` is one of those that `ask` calls."""
    check_choice(backend, "backend", get_args(Backend))
    has_limits, count = "interval" in fit._by_query, len(leading.arrays[0])
    if check_fraction(level, "level") != 0.95 and not has_limits:
        raise ValueError(
            f"level does not apply to a {fit._model_class.__name__}, which has no intervals; leave "
            "it out"
        )
    limits = (
        ask("interval", level=level, **({} if term is None else {"term": term}))
        if has_limits
        else None
    )
    results = {"estimate": limits.center if limits and term is not None else ask(fit._estimates)}
    if limits:
        results |= {"lower": limits.lower, "upper": limits.upper}
    if (parts := _parts(fit)) is not None:
        leading = leading.take(np.arange(count).repeat(len(parts))).beside(
            Columns(["part"], [np.tile(parts, count)])
        )
    names, arrays = leading.beside(Columns(list(results), list(map(np.ravel, results.values()))))
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"the frame would have two columns named {twice[0]!r}; rename the one in x or by"
        )
    orders = _declared_orders(fit._rows.layout)
    return make_frame(dict(zip(names, arrays, strict=True)), backend, orders)


def tidy_frame(fit: Any, at: Data, term: Any, level: float, backend: Backend) -> Any:
    """The frame of one fit."""
    table, columns = fit._frame_queries(at, term)
    return assemble(
        fit,
        columns,
        lambda name, **options: getattr(fit, name)(table, **options),
        term,
        level,
        backend,
    )
