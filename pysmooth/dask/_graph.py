"""Task graphs that add up a summary of each chunk of rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.extras import require

_da = require("dask.array", "dask")
_dask = require("dask", "dask")
_base = require("dask.base", "dask")
_layers = require("dask.highlevelgraph", "dask")
_tasks = require("dask._task_spec", "dask")
_manipulation = require("dask.graph_manipulation", "dask")


def _boxed(
    summarise: Callable[..., Any], names: list[str], *blocks: Any, **shared: Any
) -> NDArray[np.object_]:
    box = np.empty((1, 1), dtype=object)
    box[0, 0] = summarise(**dict(zip(names, blocks, strict=True)), **shared)
    return box


def _unboxed(finish: Callable[..., Any], names: list[str], box: Any, *others: Any) -> Any:
    return finish(box[0], **dict(zip(names, others, strict=True)))


def check_now(summarise: Callable[..., Any], arrays: dict[str, Any]) -> None:
    """Report bad arguments at the call, not from a task."""
    if arrays["x"].shape[0] == 0:
        raise ValueError("x is empty; at least one row is needed")
    # The kind of a column of objects is unknown without its rows, so it cannot be checked yet.
    if arrays["x"].dtype != object:
        blank = {name: np.empty((0, *a.shape[1:]), dtype=a.dtype) for name, a in arrays.items()}
        summarise(**blank)


def add_up(
    summarise: Callable[..., Any], by_query: dict[str, Any], by_row: dict[str, Any], **shared: Any
) -> Any:
    """For each chunk of queries, the sum of what `summarise` makes of each chunk of rows.

    Every task gets the `shared` keywords, which may be delayed.
    """
    arrays, indexed = by_query | by_row, []
    for name, array in arrays.items():
        indexed += [array, ("query" if name in by_query else "row", name)[: array.ndim]]
    summaries = _da.blockwise(
        functools.partial(_boxed, summarise, list(arrays)),
        ("query", "row"),
        *indexed,
        new_axes=None if by_query else {"query": 1},
        adjust_chunks={"query": 1, "row": 1},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0, 0), dtype=object),
        token="summarise",
        **shared,
    )
    return summaries.sum(axis=1, dtype=object, split_every=8)


def finished(
    finish: Callable[..., NDArray[Any]],
    sums: Any,
    queries: Any,
    dtype: type,
    tail: tuple[int, ...] = (),
    **others: Any,
) -> Any:
    """Apply `finish` to each sum, and return a Dask array. `others` are delayed, or chunked by
    query."""
    indexed, axes = [], {f"tail{i}": size for i, size in enumerate(tail)}
    for name, value in others.items():
        indexed += [value, ("query", name)[: value.ndim] if isinstance(value, _da.Array) else None]
    return _da.blockwise(
        functools.partial(_unboxed, finish, list(others)),
        ("query", *axes),
        sums,
        ("query",),
        *indexed,
        new_axes=axes,
        adjust_chunks={"query": queries.chunks[0]},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0, *tail), dtype=dtype),
        token="finish",
    )


def first_pass(
    summarise: Callable[..., Any], conclude: Callable[[Any], Any], by_row: dict[str, Any]
) -> Any:
    """Add up the summaries of all chunks, and apply `conclude` to the sum. The result is
    delayed."""
    numbers = _da.arange(by_row["x"].numblocks[0], chunks=1)
    (box,) = add_up(summarise, {}, by_row | {"number": numbers}).to_delayed(optimize_graph=False)
    # Dask takes a named function for one and the same, so the name must show its options.
    name = f"choose-{_base.tokenize(conclude)}"
    return _dask.delayed(functools.partial(_unboxed, conclude, []), name, pure=True)(box)


def _first(value: Any, _awaited: Any) -> Any:
    return value


def _copied(array: Any, awaited: Any) -> Any:
    """A copy of the array whose tasks do not start until `awaited` has been computed.

    Dask's own `bind` does not copy the tasks that come from frames, slices and rechunking.
    """
    graph = _tasks.convert_legacy_graph(dict(array.dask))
    names = {
        key: _base.clone_key(key, awaited.key)
        for key, task in graph.items()
        if isinstance(task, _tasks.Task | _tasks.Alias)
    }
    copies = {}
    for key, name in names.items():
        copies[name] = graph[key].substitute(names, key=name)
        if names.keys().isdisjoint(graph[key].dependencies):
            copies[name] = _tasks.Task(name, _first, copies[name], _tasks.TaskRef(awaited.key))
    name = _base.clone_key(array.name, awaited.key)
    for place in np.ndindex(array.numblocks):
        # A chunk that is already in memory needs no copy.
        copies.setdefault((name, *place), _tasks.Alias((name, *place), (array.name, *place)))
    layers = _layers.HighLevelGraph.from_collections(name, copies, [array, awaited])
    return _da.Array(layers, name, array.chunks, meta=array._meta)


def made_after(by_row: dict[str, Any], queries: Any, *needed: Any) -> dict[str, Any]:
    """The rows, in tasks that wait for the other inputs of the summaries. Those are the `needed`
    delayed values, and the queries if they have fewer chunks than the rows.

    Otherwise Dask may make every chunk first, or keep each from an earlier pass, and so hold all
    the rows at once.
    """
    if queries is not None and queries.numblocks[0] < by_row["x"].numblocks[0]:
        needed = (*needed, queries)
    if not needed:
        return by_row
    awaited = _manipulation.checkpoint(*needed)
    return {name: _copied(array, awaited) for name, array in by_row.items()}
