"""The result of `by=`: a mapping from label to fit, which answers for all of them."""

import datetime
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import private_generator
from pysmooth._base.cached import cached
from pysmooth._base.frozen import Frozen
from pysmooth._base.progress import Settings
from pysmooth._base.public import own_error_state, public
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Backend, Data, Flags, Floats, Integers
from pysmooth._data.pairing import check_paired
from pysmooth._data.queries import Queries
from pysmooth._data.tables import Table
from pysmooth._fit import base
from pysmooth._fit.frames import Columns, assemble, take_or_blank
from pysmooth._fit.groups.batch import Batch, restore_batch
from pysmooth._fit.groups.failed import FailedFit, public_member
from pysmooth._fit.groups.members import Members
from pysmooth._fit.groups.notes import Notes, holding_warnings, show_label
from pysmooth._fit.groups.results import Assembly, blank_of, map_arrays, no_queries, require_room
from pysmooth._fit.groups.split import Runs, Split
from pysmooth._plot.options import Picture, read_options

Fit = TypeVar("Fit", covariant=True)
# Asks one fit about some queries, or about its rows.
Ask = Callable[[Any, Table | None], Any]
# If groups × queries exceeds this, memory for the results is checked before any is computed.
_FEW_RESULTS = 100_000


def _predict(fit: Any, at: Table | None) -> Any:
    return fit.predict(at)


def _residuals(fit: Any, at: Table | None) -> Any:
    return fit.residuals


def _check_by(at: Data, by: Data) -> None:
    if at is None and by is not None:
        raise ValueError("by assigns queries to groups, so it needs at; leave it out for the rows")


def asking(name: str, /, *arguments: Any, **options: Any) -> Ask:
    """An `Ask` that calls this method. A plain `predict` gives `_predict` itself, so that the
    caller can recognise it and use the batch."""
    if name == "predict" and not (arguments or options):
        return _predict
    return lambda fit, at: getattr(fit, name)(at, *arguments, **options)


@public
class GroupedFit(Mapping[Any, Fit], Frozen, Members, kind="groups"):
    """What an estimator returns with `by=`: a read-only mapping from label to fit, in sorted order.

    Each fit is the one that its rows alone would give. The mapping has their methods too:

    - `predict`, `pdf`, `interval` and every other method that takes `at`. Without `at`, the result
      has a value for each input row, in input order. With `at`, it has a leading axis of groups.
      With `at` and `by=`, which is a label for each query or one label for all, each query is
      answered by its own group, and an unknown label gives NaN.
    - `ppf`, `height` and `sample`: a leading axis of groups. The groups' draws are independent.
    - Any other method or property, such as `bandwidth`: a dict by label.

    A group on which the estimator raised an error holds a `FailedFit`, and gives NaN.

    Examples
    --------
    >>> x, y = [0, 1, 0, 1], [1, 2, 10, 30]
    >>> fits = ps.local_polynomial(x, y, bandwidth=1, by=["a", "a", "b", "b"])
    >>> list(fits), fits["b"].predict([0.5]).round(6)
    (['a', 'b'], array([20.]))
    >>> fits.predict([0.5, 2]).round(6)
    array([[ 1.5,  3. ],
           [20. , 50. ]])
    >>> fits.predict([0.5, 0.5, 0.5], by=["b", "a", "c"]).round(6)
    array([20. ,  1.5,  nan])
    """

    # Compare by identity, as other fits do. `Mapping.__eq__` would construct every group's fit.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(
        self,
        split: Split,
        settings: Settings,
        singles: dict[int, Fit],
        reasons: dict[int, str],
        batch: Batch | None,
    ) -> None:
        """Each group has a single fit, or a reason for having none, or is served by the batch."""
        self._split, self._settings, self._batch = split, settings, batch
        self._singles, self._reasons = singles, reasons
        # The single fits, and those of the other groups once they have been requested.
        self._made: dict[int, Any] = dict(singles)
        self._sound = np.ones(len(split.labels), dtype=bool)
        self._sound[list(reasons)] = False

    @cached
    def _example(self) -> Any:
        return self._fit_of(int(self._sound.argmax()))

    @own_error_state
    def _fit_of(self, group: int) -> Any:
        if group not in self._made:
            if group in self._reasons:
                rows = len(self._split.members.of_group(group))
                fit = FailedFit(self._example, rows, self._reasons[group])
            else:
                assert self._batch is not None
                fit = holding_warnings([], functools.partial(self._batch.single, group))
            self._made.setdefault(group, fit)
        return self._made[group]

    def __getitem__(self, label: Any) -> Fit:
        if (group := self._split.find(label)) < 0:
            raise KeyError(label)
        return cast("Fit", self._fit_of(group))

    def __contains__(self, label: object) -> bool:
        return self._split.find(label) >= 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self._split.labels)

    def __len__(self) -> int:
        return len(self._split.labels)

    def _each(
        self, name: str, wanted: Flags, notes: Notes, call: Callable[[Any, int], Any]
    ) -> Iterator[tuple[int, Any]]:
        """Yield each wanted group with the result of `call` on its fit. Errors go into `notes`."""
        for group in self._settings.each(np.flatnonzero(wanted & self._sound).tolist(), name):
            result = notes.attempt(group, functools.partial(call, self._fit_of(group), group))
            if group not in notes.errors:
                yield group, result

    def _shapes(self, ask: Ask) -> Any:
        """The result for zero queries, which shows the shapes and types of its arrays."""
        layout = self._split.rows.layout
        return holding_warnings([], lambda: ask(self._example, no_queries(layout)))

    def _at_rows(self, name: str, ask: Ask) -> Any:
        notes, results = Notes(self._split.labels), Assembly(len(self._split.codes))
        done = np.zeros(len(self), dtype=bool)
        if self._batch and ask in (_predict, _residuals):
            rows, values, done = self._batch.at_rows(notes, residuals=ask is _residuals)
            results.put(rows, values)
        for group, result in self._each(name, ~done, notes, lambda fit, _: ask(fit, None)):
            results.put(self._split.members.of_group(group), result)
        notes.report(any_result=results.begun)
        return results.result()

    def _stack(self, name: str, ask: Ask, at: Table | None = None) -> Any:
        notes, results, count = Notes(self._split.labels), Assembly(len(self)), len(self)
        done = np.zeros(count, dtype=bool)
        if self._batch and ask is _predict and at is not None:
            firsts, starts = np.zeros(count, dtype=np.int64), np.arange(count + 1) * len(at.values)
            values, done = self._batch.predict(at.values, firsts, starts, notes)
            if done.any():
                stacked = values.reshape(count, len(at.values), *values.shape[1:])
                results.put(np.arange(count), stacked)
        for group, result in self._each(name, ~done, notes, lambda fit, _: ask(fit, at)):
            results.put(np.array([group]), map_arrays(lambda array: array[None], result))
        notes.report(any_result=results.begun)
        return results.result()

    def _matched(self, name: str, ask: Ask, points: Floats, groups: Integers) -> Any:
        """Answer each point with the fit of its own group. A group of -1 gives a blank result."""
        notes, results = Notes(self._split.labels), Assembly(len(points))
        runs, layout = Runs.of(groups, len(self)), self._split.rows.layout
        wanted = np.diff(runs.starts) > 0
        if self._batch and ask is _predict:
            at = points.take(runs.order, axis=0)
            values, done = self._batch.predict(at, runs.starts, runs.starts, notes)
            if (wanted & done).any():
                results.put(runs.order, values)
            wanted &= ~done

        def call(fit: Any, group: int) -> Any:
            return ask(fit, Table(points.take(runs.of_group(group), axis=0), layout, None))

        for group, result in self._each(name, wanted, notes, call):
            results.put(runs.of_group(group), result)
        notes.report(any_result=results.begun)
        if not results.begun:
            results.put(runs.order[:0], self._shapes(ask))
        return results.result()

    def _in_own_groups(self, name: str, ask: Ask, queries: Queries, groups: Integers) -> Any:
        """As `_matched`, but queries may have missing values, and the results take their shape."""
        values, _, missing = queries.table
        present = slice(None) if missing is None else ~missing
        results = self._matched(name, ask, values[present], groups[present])
        return map_arrays(lambda array: queries.answer(lambda _: array, blank_of(array)), results)

    def _query(
        self, name: str, /, at: Data = None, *arguments: Any, by: Data = None, **options: Any
    ) -> Any:
        ask = asking(name, *arguments, **options)
        rows, others = self._split.rows, any(v is not None for v in (*arguments, *options.values()))
        _check_by(at, by)
        if (at is not None or others) and (
            joined := self._example._joined(name, at, rows.table, *arguments, **options)
        ):
            queries, ask = joined.queries, asking(name, **joined.options)
        elif at is None:
            return self._at_rows(name, ask)
        else:
            queries = self._example._read_queries(at, options)
        table = queries.table
        if by is not None or at is None:
            check_paired(at=at, by=by)
            groups = (
                self._split.codes if at is None else self._split.find_each(by, len(table.values))
            )
            return self._in_own_groups(name, ask, queries, groups)
        points = table.values if table.missing is None else table.values[~table.missing]

        def shaped_by_group(array: NDArray[Any]) -> Any:
            result = queries.answer(lambda _: array.swapaxes(0, 1), blank_of(array))
            return np.ascontiguousarray(np.moveaxis(result, 1 - array.ndim, 0))

        if len(self) * len(table.values) > _FEW_RESULTS:
            require_room(self._shapes(ask), len(self) * len(table.values))
        stacked = self._stack(name, ask, Table(points, table.layout, None))
        return map_arrays(shaped_by_group, stacked)

    def _by_label(self, name: str, call: Callable[[Any], Any]) -> dict[Any, Any]:
        labels, notes = self._split.labels, Notes(self._split.labels)
        results = dict(self._each(name, self._sound, notes, lambda fit, _: call(fit)))
        notes.report(any_result=bool(results))
        return {label: results.get(group, math.nan) for group, label in enumerate(labels)}

    @own_error_state
    def _call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        example = self._example
        if name in example._by_query:
            at = arguments[0] if arguments else options.get("at")
            return example._adjusted(name, at, self._query(name, *arguments, **options))
        stacked = name in example._stacked
        if "rng" in options:
            # A seed would give every group the same draws.
            options["rng"] = private_generator(options["rng"])

        def call(fit: Any, at: Table | None = None) -> Any:
            result = getattr(fit, name)(*arguments, **options)
            # A single zoned date, or None for NaT, is not a NumPy value and must be wrapped.
            lone = stacked and isinstance(result, datetime.datetime | None)
            return np.array(result) if lone else result

        return self._stack(name, call) if stacked else self._by_label(name, call)

    @own_error_state
    def _member(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = public_member(self._example, name)
        if name in self._example._by_row:
            return self._at_rows(
                name, _residuals if name == "residuals" else lambda fit, _: getattr(fit, name)
            )
        if not callable(member):
            return self._by_label(name, lambda fit: getattr(fit, name))
        method = functools.partial(self._call, name)
        method.__doc__ = f"By group, as `GroupedFit` explains.\n\n{member.__doc__}"
        return method

    # Type checkers read `Members` instead, and so can report a misspelt name.
    if not TYPE_CHECKING:
        __getattr__ = _member

    def __dir__(self) -> Iterable[str]:
        names = dir(self._example._model_class)
        return {*super().__dir__(), *(name for name in names if not name.startswith("_"))}

    def _frame_queries(
        self, at: Data, by: Data, term: Any
    ) -> tuple[Table | None, Columns, Integers]:
        """As `Fit._frame_queries`, and also returns each query's group."""
        split, (table, columns) = self._split, self._example._frame_queries(at, term)
        _check_by(at, by)
        if table is None:
            return None, Columns.stored(split.rows.table.values, split.rows.layout), split.codes
        if at is None:
            # Each group has a grid over its own rows.
            groups = np.flatnonzero(self._sound)
            fits: list[Any] = list(map(self._fit_of, groups.tolist()))
            tables, parts = zip(*(fit._frame_queries(None, term) for fit in fits), strict=True)
            arrays = map(np.concatenate, zip(*(part.arrays for part in parts), strict=True))
            points = [one.values for one in tables]
            groups = groups.repeat(list(map(len, points)))
            return (
                table._replace(values=np.vstack(points)),
                columns._replace(arrays=list(arrays)),
                groups,
            )
        if by is not None:
            check_paired(at=at, by=by)
            return table, columns, split.find_each(by, len(table.values))
        require_room(np.empty((0, table.layout.width + 4)), len(self) * len(table.values))
        groups, places = np.indices((len(self), len(table.values))).reshape(2, -1)
        return table.take(places), columns.take(places), groups

    def to_frame(
        self,
        at: Data = None,
        *,
        by: Data = None,
        term: Any = None,
        level: float = 0.95,
        backend: Backend = "pandas",
    ) -> Any:
        """The groups' own frames as one, whose first columns are the keys of `by`.

        Without `at`, the frame has the input rows in their order. With `at`, each group answers
        every query, unless `by` assigns each query to one group. The other options are those of
        each group's `to_frame`. A key without a name is called `group`.

        Examples
        --------
        >>> fits = ps.knn_regression([0, 1, 0, 1], [1, 2, 10, 30], k=2, by=["a", "a", "b", "b"])
        >>> fits.to_frame([0.5])
          group    x  estimate
        0     a  0.5       1.5
        1     b  0.5      20.0
        """
        (table, columns, groups), keys = self._frame_queries(at, by, term), self._split.keys

        def ask(name: str, **options: Any) -> Any:
            if table is None:
                return self._at_rows(name, asking(name, **options))
            return self._in_own_groups(name, asking(name, **options), Queries(table, False), groups)

        unnamed = [f"group{k}" for k in range(len(keys.columns))] if keys.tupled else ["group"]
        labels = Columns(
            list(keys.names or unnamed), [take_or_blank(one, groups) for one in keys.columns]
        )
        return assemble(self._example, labels.beside(columns), ask, term, level, backend)

    def plot(
        self,
        ax: Any = None,
        *,
        data: bool = True,
        band: bool = True,
        mass: Data = None,
        colorbar: bool = True,
        **style: Any,
    ) -> Any:
        """Overlay the groups on Matplotlib axes, by default those of a new figure, with a legend.

        With one column, each of up to 10 groups is drawn as its own `plot` would draw it, in one
        colour. More groups are drawn as curves only, coloured along a scale. Two columns give
        contour lines, for up to 10 groups. Fits that draw several panels are overlaid in each
        panel, and `ax` is as for their own `plot`.

        The options are those of each group's `plot`. A `label` is put before each group's label. If
        a `color` is given, all groups have it, and the legend shows only the `label`.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> fits = ps.kernel_density([1, 2, 4, 7], bandwidth=1, by=["a", "a", "b", "b"])
        >>> fits.plot(Figure().subplots()).get_legend_handles_labels()[1]
        ['a', 'b']
        """
        from pysmooth._plot.groups import GroupsPicture

        own = {key: style.pop(key) for key in self._example._picture_options if key in style}
        options = read_options(style, data=data, band=band, mass=mass, colorbar=colorbar)
        split, groups = self._split, np.flatnonzero(self._sound).tolist()
        name = "pdf" if split.rows.responses is None else "predict"

        def pictures(draw: Callable[[int, Picture], None]) -> None:
            def call(fit: Any, group: int) -> None:
                draw(groups.index(group), fit._picture(run, **own))

            notes = Notes(split.labels)
            notes.report(any_result=bool(list(self._each("plotting", self._sound, notes, call))))

        def values(grids: list[Floats]) -> Floats:
            # An empty window shows as a gap, so it needs no warning.
            asked = name, asking(name), np.concatenate(grids), np.repeat(groups, len(grids[0]))
            found = holding_warnings([], lambda: self._matched(*asked))
            return np.reshape(found, (len(grids), len(grids[0]), -1))

        run = make_run(self._settings.workers)
        return GroupsPicture(
            split.rows,
            [show_label(split.labels[group], str, bare=True) for group in groups],
            ", ".join(split.keys.names or ()),
            self._example._picture(run, **own),
            lambda place: split.part(groups[place]),
            pictures,
            values,
        ).draw(ax, options, run)

    def __repr__(self) -> str:
        labels = [show_label(label) for label in self._split.labels[:3]] + ["..."] * (len(self) > 3)
        failed = f", failed={len(self._reasons)}" if self._reasons else ""
        event = (responses := self._split.rows.responses) and responses.layout.event
        return (
            f"GroupedFit({self._example._model_class.__name__}, groups={len(self)}{failed}, "
            f"labels=[{', '.join(labels)}]{f', {event=}' if event else ''})"
        )

    def _state(self) -> dict[str, Any]:
        batch = self._batch
        state = (
            self._split.state()
            | self._settings.state()
            | {
                "fits": self._singles,
                "reasons": self._reasons,
                "batch": batch and batch.estimator,
            }
        )
        return state | batch.state() if batch else state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        split = Split.from_state(state)
        settings = Settings.from_state(state)
        singles, reasons = dict(state["fits"]), dict(state["reasons"])
        batch = None if state["batch"] is None else restore_batch(state, split, settings)
        served = np.flatnonzero(batch.served).tolist() if batch else []
        if sorted([*singles, *reasons, *served]) != list(range(len(split.labels))):
            raise ValueError("the fits do not match the labels")
        if not (singles or served) or not all(isinstance(f, base.Fit) for f in singles.values()):
            raise ValueError("it holds no fits")
        return cls(split, settings, singles, reasons, batch)
