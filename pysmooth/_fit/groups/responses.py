"""Responses that are missing in different rows. Those with the same missing rows are fitted
together, and the fits answer as one."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.public import own_error_state
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._data.rows import Rows
from pysmooth._data.state import save_rows
from pysmooth._fit.groups.failed import public_member
from pysmooth._fit.groups.notes import holding_warnings
from pysmooth._fit.groups.results import arrays_of, map_arrays
from pysmooth._fit.regression import RegressionFit, Shared

if TYPE_CHECKING:
    from pysmooth._tables.source import Source

# Squared bias grows as the fourth power of the width h, and variance as 1/h. So the responses'
# total error is least at mean(hᵢ⁻⁵)^(−1/5), where hᵢ are their own best widths.
_ERROR_POWER = 5


class Part(NamedTuple):
    # The columns of y that this part fits.
    columns: list[int]
    fit: Any


def _label(rows: Rows, columns: list[int]) -> str:
    assert rows.responses is not None
    others = f" and {len(columns) - 1} more" * (len(columns) > 1)
    return rows.responses.layout.label(columns[0], "y") + others


def _for_each(rows: Rows, calls: Iterable[tuple[list[int], Callable[[], Any]]]) -> list[Any]:
    """Make each call, which concerns the given columns of y, and return the results. A warning
    names its responses, unless it applies to all of them."""
    results, about = [], dict[str, list[int]]()
    for columns, call in calls:
        held: list[str] = []
        results.append(holding_warnings(held, call))
        for message in dict.fromkeys(held):
            about.setdefault(message, []).extend(columns)
    for message, columns in about.items():
        warn(f"in {_label(rows, columns)}: " * (len(columns) < rows.y.shape[1]) + message)
    return results


def _with_shared_window(parts: list[Part]) -> list[Part]:
    """If the parts searched their own windows, refit them all with the one among those that is best
    for their total error. The part that chose it comes first."""
    widths = [part.fit._width for part in parts]
    if None in widths or all(part.fit.cv_curve is None for part in parts):
        return parts
    logs = np.repeat(widths, [len(part.columns) for part in parts])
    best = (np.log(len(logs)) - np.logaddexp.reduce(-_ERROR_POWER * logs)) / _ERROR_POWER
    leader = parts[np.abs(np.subtract(widths, best)).argmin()]
    state = leader.fit._state()

    def refit(part: Part) -> Part:
        own = save_rows(part.fit._rows) | {"noise": part.fit._shared.noise.kind}
        if "k" in state:
            own["k"] = min(state["k"], len(part.fit._rows.x))
        return Part(part.columns, leader.fit._from_state(state | own))

    return [leader, *(refit(part) for part in parts if part is not leader)]


def fit_by_response(fit: Callable[[Rows, Settings], Any], rows: Rows, settings: Settings) -> Any:
    """Each response is fitted to all the rows in which it is present."""
    if not rows.has_gaps:
        return fit(rows, settings)

    def fit_part(columns: list[int], own: Rows) -> Part:
        try:
            return Part(columns, fit(own.without_rounding(), settings))
        except ValueError as error:
            raise ValueError(f"in {_label(rows, columns)}: {error}") from None

    calls = []
    for columns, own in rows.by_response():
        if len(own.x):
            calls.append((columns, functools.partial(fit_part, columns, own)))
        else:
            warn(f"no row is left for {_label(rows, columns)}, so its results are NaN")
    return SeparateResponsesFit(rows, _with_shared_window(_for_each(rows, calls)))


def _cut(values: Floats, at: Floats, rows: Rows, axis: int) -> Floats:
    """Set a curve to NaN beyond the range of its own rows. The queries run along `axis`."""
    if rows.layout.width == 1 and rows.layout.geometry is None and np.ptp(rows.x):
        values.swapaxes(0, axis)[(at[:, 0] < rows.x.min()) | (at[:, 0] > rows.x.max())] = np.nan
    return values


class SeparateResponsesFit(RegressionFit, kind="separate responses"):
    """A fit made of parts, whose methods and properties it has. Properties that describe the
    smoothing, such as `bandwidth`, come from the first part."""

    def __init__(self, rows: Rows, parts: Sequence[Part]) -> None:
        first = parts[0].fit
        shared = first._shared._replace(rows=rows)
        super().__init__(shared, _parts=parts, _first=first, _by_query=first._by_query)

    _parts: Sequence[Part]
    _first: Any

    @property
    def _model_class(self) -> Any:
        return type(self._first)

    @property
    def _part_labels(self) -> Any:
        return self._first._part_labels

    def _each(self, ask: Callable[[Any], Any]) -> list[Any]:
        return _for_each(
            self._rows, ((columns, functools.partial(ask, fit)) for columns, fit in self._parts)
        )

    def _side_by_side(self, arrays: Sequence[NDArray[Any]], axis: int = 1) -> Floats:
        """Join the parts' arrays into one, in which the responses run along `axis`."""
        shape = list(arrays[0].shape)
        shape[axis] = self._rows.y.shape[1]
        joined = np.full(shape, np.nan)
        for part, array in zip(self._parts, arrays, strict=True):
            joined.swapaxes(0, axis)[part.columns] = array.swapaxes(0, axis)
        return joined

    @own_error_state
    def _query(self, name: str, /, at: Data = None, *arguments: Any, **options: Any) -> Any:
        queries = None if at is None else self._rows.read_at(at)
        table = queries and queries.table
        results = self._each(lambda fit: getattr(fit, name)(table, *arguments, **options))
        fields = zip(*map(arrays_of, results), strict=True)

        def join(_: object) -> Any:
            arrays = next(fields)
            # `local_degree` has no axis of responses, and gives the lowest.
            joined = np.min(arrays, axis=0) if arrays[0].ndim == 1 else self._side_by_side(arrays)
            return joined if queries is None else queries.shaped(joined)

        return map_arrays(join, results[0])

    def predict(self, at: Data = None) -> Any:
        return self._query("predict", at)

    def prediction_interval(self, at: Data = None, *, level: float = 0.95) -> Any:
        return self._query("prediction_interval", at, level=level)

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        points = self._rows.x if at is None else at
        return self._side_by_side([fit._predict(points, run) for _, fit in self._parts])

    def _by_response_number(self, name: str) -> Floats:
        numbers = zip(self._parts, self._each(lambda fit: getattr(fit, name)), strict=True)
        return self._side_by_side([np.broadcast_to(v, len(p.columns)) for p, v in numbers], 0)

    def _effective_df(self, run: _core.Run) -> Floats:
        return self._by_response_number("effective_df")

    @property
    def residuals(self) -> Floats:
        return self._side_by_side(self._each(lambda fit: fit.residuals))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        public_member(self, name)
        if name in self._by_query:
            return functools.partial(self._query, name)
        if join := self._first._joins.get(name):
            return lambda: join(self._each(lambda fit: getattr(fit, name)()), self._side_by_side)
        return self._by_response_number(name) if name == "deviance" else getattr(self._first, name)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *dir(self._model_class)}

    def _source(self) -> "Source":
        sources = [fit._source() for _, fit in self._parts]

        def evaluate(at: Floats, run: _core.Run) -> Floats:
            return self._side_by_side([source.evaluate(at, run) for source in sources])

        source: Source = sources[0]._replace(rows=self._rows, evaluate=evaluate)
        return source

    def _picture(self, run: _core.Run) -> Any:
        pictures = [fit._picture(run) for _, fit in self._parts]

        def values(at: Floats) -> Floats:
            return self._side_by_side([_cut(p.values(at), at, p.rows, 0) for p in pictures])

        def band(at: Floats) -> Floats:
            return self._side_by_side([_cut(p.band(at), at, p.rows, 1) for p in pictures], 2)

        return pictures[0]._replace(rows=self._rows, values=values, band=pictures[0].band and band)

    def _parameters(self) -> Any:
        return self._first._parameters()

    def _state(self) -> dict[str, Any]:
        return self._shared.state() | {"parts": [tuple(part) for part in self._parts]}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        rows, parts = Shared.from_state(state).rows, [Part(*part) for part in state["parts"]]
        sets = [columns for columns, own in rows.by_response() if len(own.x)]
        if sorted(part.columns for part in parts) != sets or not all(
            isinstance(fit, RegressionFit) and fit._rows.y.shape[1] == len(columns)
            for columns, fit in parts
        ):
            raise ValueError("the fits do not match the responses")
        return cls(rows, parts)
