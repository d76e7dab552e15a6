"""Local polynomials for many small groups, fitted and searched in one loop of the core."""

import functools
from typing import Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.columns import Column, Dates, Durations
from pysmooth._data.layout import Layout
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.batch import Batch
from pysmooth._fit.groups.notes import Notes
from pysmooth._fit.groups.split import Runs, Split
from pysmooth._fit.regression import warn_of_empty
from pysmooth._models.polynomial.fit import LocalPolynomialFit
from pysmooth._noise.evidence import find_evidence
from pysmooth._noise.noise import Noise
from pysmooth._select.search import finite_part
from pysmooth._select.squared_error import SquaredError
from pysmooth._windows.window import Window

# A group with more rows than this is fitted singly. Its overhead is then small, it uses several
# threads, and it keeps its sums for later queries.
_MOST_ROWS = 2000
# The same holds for a group with more queries than this.
_MOST_QUERIES = 20_000


def _is_plain(rows: Rows) -> bool:
    """Whether the columns are only numbers and times, and no weight is close to underflowing."""
    layout, weights = rows.layout, rows.extras.weights
    if not all(type(column) in (Column, Dates, Durations) for column in layout.columns):
        return False
    columns = tuple(type(column)(column.unit, column.origin) for column in layout.columns)
    if layout != Layout(layout.flat, layout.names, columns, layout.zoned):
        return False
    positive = np.ones(1) if weights is None else weights[weights > 0]
    return bool(positive.min() >= 1e-100 * positive.max())


class PolynomialBatch(Batch):
    """A batch for a given bandwidth or span in any number of columns, or a search in one column."""

    estimator = "local_polynomial"

    def __init__(
        self, example: LocalPolynomialFit, split: Split, settings: Settings, sizes: Floats
    ) -> None:
        """`sizes` has each group's span or bandwidths, and NaN for a group that is not to be
        served."""
        self._example, self._split, self._settings = example, split, settings
        self._sizes, self._min_neighbors = sizes, np.full(len(sizes), example.min_neighbors)
        # The index of each group's first candidate, and an array of (candidate, score) rows.
        self._curves: tuple[Integers, Floats] | None = None
        rows = split.rows
        # `_runs` indexes the rows that count among the input rows, and `places` among `rows.x`.
        self._runs, places = split.members, split.members.order
        if rows.kept is not None:
            self._runs = Runs.of(np.where(rows.kept, split.codes, -1), len(sizes))
            places = (rows.kept.cumsum() - 1)[self._runs.order]
        counts = np.diff(self._runs.starts)
        sizes[(counts == 0) | (counts > _MOST_ROWS)] = np.nan
        self._x, self._y = rows.x.take(places, axis=0), rows.y.take(places, axis=0)
        self._weights = None if rows.weights is None else rows.weights[places]
        self._core = _core.GroupSmoothers(
            self._x,
            self._y,
            self._weights,
            self._runs.starts,
            example._window.kernel,
            example.degree,
            self._min_neighbors,
            example._iterations,
            example.span is not None,
            sizes,
        )

    def _fit(self) -> Self:
        with self._settings.running("fitting") as run:
            self._fitted = self._core.fit(run)
        self.served = ~np.isnan(self._sizes[:, 0])
        return self

    def _without_serial(self, suspects: Flags) -> Self:
        """Leave groups that show serial noise or cycles to single fits, which allow for those."""
        run, starts = _core.Run(1), self._runs.starts.tolist()
        for group in np.flatnonzero(self.served & suspects).tolist():
            rows = slice(starts[group], starts[group + 1])
            weights = None if self._weights is None else self._weights[rows]
            locations = _core.Locations(self._x[rows], run)
            self.served[group] = not any(find_evidence(locations, self._y[rows], weights))
        return self

    def _search(self, *, ordinary: bool, default_neighbors: bool) -> Flags:
        """Search every group's window. Returns a mask of the groups whose noise may be serial."""
        if default_neighbors:
            degree = self._example.degree
            self._min_neighbors[:] = SquaredError().fewest_rows(degree + 1)
        suspects = np.zeros(len(self._sizes), dtype=bool)
        with self._settings.running("searching") as run:
            self._curves = self._core.search(ordinary, default_neighbors, suspects, run)
        return suspects

    @classmethod
    def attempt(
        cls, asked: Window, kind: str, example: LocalPolynomialFit, split: Split, settings: Settings
    ) -> Self | None:
        """Make the batch, or return None if the loop does not support these options. `kind` is the
        user's `noise`, and `example` is one group's fit."""
        rows, window = split.rows, example._window
        small = max(np.diff(split.members.starts).min(), window.min_neighbors) <= _MOST_ROWS
        size = window.lengths if window.span is None else np.array([window.span])
        sized = window.local is None and size.ndim == 1 and np.isfinite(size).all()
        if asked.free_degree or not (
            small and sized and rows.extras.clusters is None and _is_plain(rows)
        ):
            return None
        sizes = np.tile(size, (len(split.labels), 1))
        if asked.selector is None:
            return cls(example, split, settings, sizes)._fit()
        line = rows.layout.width == 1 and rows.layout.numeric and np.ptp(example._rows.x)
        # After robustness passes a single fit searches again, without the outliers.
        plain = line and kind == "auto" and not example._iterations
        if asked.selector not in ("auto", "cv") or not plain:
            return None
        batch, ordinary = cls(example, split, settings, sizes), asked.selector == "cv"
        suspects = batch._search(ordinary=ordinary, default_neighbors=asked.free_neighbors)
        return batch._fit() if ordinary else batch._fit()._without_serial(suspects)

    def window_of(self, group: int) -> Window:
        size = self._sizes[group]
        window = self._example._window._replace(min_neighbors=int(self._min_neighbors[group]))
        if window.span is None:
            return window.sized(size.copy())
        return window.sized(window.lengths, float(size[0]))

    def score_of(self, group: int) -> float:
        """The lowest score that this group's search found."""
        assert self._curves is not None
        starts, curves = self._curves
        return float(curves[starts[group] : starts[group + 1], 1].min())

    def single(self, group: int) -> LocalPolynomialFit:
        example, window, curve = self._example, self.window_of(group), None
        if self._curves is not None:
            starts, curves = self._curves
            curve = finite_part(*curves[starts[group] : starts[group + 1]].T)
        rows = self._split.part(group)
        # The example's search may have found serial noise or cycles, but served groups have none.
        noise = example._shared.noise
        if curve is not None and (noise.kind == "serial" or noise.beside_cycles):
            noise = Noise(final=True)
        shared = example._shared._replace(rows=rows, curve=curve, noise=noise)
        return LocalPolynomialFit(shared, window, example._iterations)

    def _finish(self, values: Floats, starts: Integers, done: Flags, notes: Notes) -> Floats:
        """Fill or warn of empty windows, and shape the responses, as a single fit does."""
        totals, fill = np.diff(starts), self._example._shared.fill_value
        empty = np.isnan(values[:, 0]) & done.repeat(totals)
        if fill is not None:
            values[empty] = fill
        elif empty.any():
            counts = np.diff(np.flatnonzero(empty).searchsorted(starts))
            for group in np.flatnonzero(counts).tolist():
                notes.attempt(group, functools.partial(warn_of_empty, counts[group], totals[group]))
        return values[:, 0] if self._example._responses.layout.flat else values

    def at_rows(self, notes: Notes, *, residuals: bool) -> tuple[Integers, Floats, Flags]:
        (places, starts), rows, done = self._runs, self._split.rows, self.served
        values = self._finish(self._fitted.copy(), starts, done, notes)
        if rows.kept is not None:
            others = Runs.of(np.where(rows.uncounted(), self._split.codes, -1), len(done))
            at = rows.table.values.take(others.order, axis=0)
            more, done = self.predict(at, others.starts, others.starts, notes)
            places, values = np.append(places, others.order), np.concatenate([values, more])
            values[~done[self._split.codes[places]]] = np.nan
        if residuals:
            assert rows.responses is not None
            values = rows.responses.values[places].reshape(values.shape) - values
        return places, values, done

    def predict(
        self, at: Floats, firsts: Integers, starts: Integers, notes: Notes
    ) -> tuple[Floats, Flags]:
        done = self.served & (np.diff(starts) <= _MOST_QUERIES)
        with self._settings.running("predicting") as run:
            values = self._core.predict(at, firsts, starts, done, run)
        return self._finish(values, starts, done, notes), done

    def state(self) -> dict[str, Any]:
        starts, curves = self._curves or (None, None)
        return {
            "example": self._example,
            "sizes": np.where(self.served[:, None], self._sizes, np.nan),
            "min_neighbors": self._min_neighbors,
            "cv_starts": starts,
            "cv_curves": curves,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], split: Split, settings: Settings) -> Self:
        example, count = state["example"], len(split.labels)
        if not isinstance(example, LocalPolynomialFit) or split.rows.responses is None:
            raise TypeError("it holds no local polynomial")
        sizes, least = np.array(state["sizes"], float, order="C"), np.array(state["min_neighbors"])
        width, most = (split.rows.layout.width, np.inf) if example.span is None else (1, 1)
        given = sizes[~np.isnan(sizes[:, 0])]
        sound = ((given > 0) & (given <= most) & np.isfinite(given)).all() and (least >= 0).all()
        if not (sound and sizes.shape == (count, width) and least.shape == (count,)):
            raise ValueError("the windows do not match the groups")
        batch = cls(example, split, settings, sizes)
        batch._min_neighbors[:] = least
        if state["cv_starts"] is not None:
            starts, curves = np.array(state["cv_starts"]), np.array(state["cv_curves"], float)
            if starts.dtype.kind != "i" or (starts.shape, curves.shape) != (
                (count + 1,),
                (starts[-1], 2),
            ):
                raise ValueError("the searches do not match the groups")
            batch._curves = starts, curves
        return batch._fit()
