"""Local polynomials for many small groups, fitted and searched in one loop of the core."""

import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.columns import Column, Dates, Durations
from pysmooth._data.dataset import Dataset
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import show_bandwidth
from pysmooth._engine.kernels import KERNELS
from pysmooth._groups.batch import Batch
from pysmooth._groups.notes import Notes
from pysmooth._groups.split import Runs, Split
from pysmooth._local.dependence.evidence import looks_serial
from pysmooth._regression.base import warn_of_empty
from pysmooth._regression.polynomial.fit import LocalPolynomialFit
from pysmooth._regression.polynomial.fitting import fit_local_polynomial
from pysmooth._regression.polynomial.selectors import MASS_RATIO, MASS_SHARE
from pysmooth._tuning.search import finite_part

# The options that the loop follows, and those that it allows at a value that changes nothing in it.
# Any other sends all groups to single fits.
_FOLLOWED = {"degree", "bandwidth", "span", "kernel", "min_neighbors", "iterations", "fill_value"}
_NEUTRAL: dict[str, Any] = {"noise": "auto", "clusters": None}
# Beyond these, a group's own fit has little overhead and its own threads, and keeps its sums for
# later queries. Up to here single fits search on all their rows.
_MOST_ROWS, _MOST_QUERIES = 2000, 20_000


def _is_known(name: str, value: Any) -> bool:
    if name in _NEUTRAL:
        return isinstance(value, type(_NEUTRAL[name])) and bool(value == _NEUTRAL[name])
    return name in _FOLLOWED


def _is_plain(dataset: Dataset) -> bool:
    """Whether the columns are only numbers and times, and no weight is near to underflowing."""
    layout, weights = dataset.layout, dataset._given_weights
    if not all(type(column) in (Column, Dates, Durations) for column in layout.columns):
        return False
    columns = tuple(type(column)(column.unit, column.origin) for column in layout.columns)
    if layout != Layout(layout.flat, layout.names, columns, layout.zoned):
        return False
    positive = np.ones(1) if weights is None else weights.values[weights.values > 0]
    return bool(positive.min() >= 1e-100 * positive.max())


class PolynomialBatch(Batch):
    """It takes a given bandwidth or span in any number of columns, and searches in one."""

    estimator = "local_polynomial"

    def __init__(
        self, example: LocalPolynomialFit, split: Split, settings: Settings, sizes: Floats
    ) -> None:
        """`sizes` has each group's span, or its bandwidths, and NaN if it is not to be served."""
        self._example, self._split, self._settings = example, split, settings
        self._sizes, self._min_neighbors = sizes, np.full(len(sizes), example.min_neighbors)
        # Where each group's candidates start, and all candidates beside their scores.
        self._curves: tuple[Integers, Floats] | None = None
        dataset = split.dataset
        assert dataset.y is not None
        # The rows that count, by their places in the input and in the dataset.
        self._rows, places = split.rows, split.rows.order
        if dataset.kept is not None:
            self._rows = Runs.of(np.where(dataset.kept, split.codes, -1), len(sizes))
            places = (dataset.kept.cumsum() - 1)[self._rows.order]
        counts = np.diff(self._rows.starts)
        sizes[(counts == 0) | (counts > _MOST_ROWS)] = np.nan
        self._x, self._y = dataset.x.take(places, axis=0), dataset.y.take(places, axis=0)
        self._weights = None if dataset.weights is None else dataset.weights[places]
        self._core = _core.GroupSmoothers(
            self._x,
            self._y,
            self._weights,
            self._rows.starts,
            KERNELS[example.kernel],
            example.degree,
            self._min_neighbors,
            example._options.iterations,
            example.span is not None,
            sizes,
        )

    def _fit(self) -> Self:
        with self._settings.running("fitting") as run:
            self._fitted = self._core.fit(run)
        self.served = ~np.isnan(self._sizes[:, 0])
        return self

    def _without_serial(self, suspects: Flags) -> Self:
        """A group whose noise looks serial is left to a single fit, which warns of it."""
        run, starts = _core.Run(1), self._rows.starts.tolist()
        for group in np.flatnonzero(self.served & suspects).tolist():
            rows = slice(starts[group], starts[group + 1])
            weights = None if self._weights is None else self._weights[rows]
            locations = _core.Locations(self._x[rows], run)
            self.served[group] = not looks_serial(locations, self._y[rows], weights)
        return self

    def _search(self, *, textbook: bool, default_neighbors: bool) -> Flags:
        """Returns the groups whose noise may be serial."""
        if default_neighbors:
            # The default is for each term, and a constant column leaves a polynomial only one.
            starts, x = self._rows.starts, self._x[:, 0]
            changes = np.append([0, 0], (x[1:] != x[:-1]).cumsum())
            constant = changes[starts[1:]] <= changes[np.minimum(starts[:-1] + 1, len(x))]
            self._min_neighbors[constant] //= self._example.degree + 1
        for group in np.flatnonzero(np.diff(self._rows.starts) > MASS_RATIO):
            # A single fit's search discounts a point mass.
            x = self._x[slice(*self._rows.starts[group : group + 2]), 0]
            if np.unique(x, return_counts=True)[1].max() >= max(MASS_RATIO, MASS_SHARE * len(x)):
                self._sizes[group] = np.nan
        suspects = np.zeros(len(self._sizes), dtype=bool)
        with self._settings.running("searching") as run:
            self._curves = self._core.search(textbook, suspects, run)
        return suspects

    @classmethod
    def attempt(
        cls, example: Any, split: Split, settings: Settings, options: Mapping[str, Any]
    ) -> Self | None:
        dataset, count = split.dataset, len(split.labels)
        small = max(np.diff(split.rows.starts).min(), example.min_neighbors) <= _MOST_ROWS
        if not (small and all(_is_known(*item) for item in options.items()) and _is_plain(dataset)):
            return None
        size = example._options.bandwidth if example.span is None else np.array([example.span])
        if not (isinstance(size, np.ndarray) and size.ndim == 1 and np.isfinite(size).all()):
            return None
        given = options["bandwidth" if example.span is None else "span"]
        sizes = np.tile(size, (count, 1))
        if not isinstance(given, str):
            partly_searched = example.cv_curve is not None
            return None if partly_searched else cls(example, split, settings, sizes)._fit()
        line = dataset.layout.width == 1 and dataset.layout.numeric and np.ptp(example._dataset.x)
        # After robustness passes a single fit searches again, without the outliers.
        if given not in ("auto", "cv") or not line or example._options.iterations:
            return None
        batch = cls(example, split, settings, sizes)
        suspects = batch._search(
            textbook=given == "cv", default_neighbors=options.get("min_neighbors") is None
        )
        return batch._fit()._without_serial(suspects) if given == "auto" else batch._fit()

    def single(self, group: int) -> LocalPolynomialFit:
        example, part, size = self._example, self._split.part(group), self._sizes[group]
        fit = fit_local_polynomial(
            part,
            example._shared.settings,
            degree=example.degree,
            bandwidth=show_bandwidth(size, part.layout) if example.span is None else "auto",
            span=None if example.span is None else float(size[0]),
            kernel=example.kernel,
            min_neighbors=self._min_neighbors[group],
            iterations=example._options.iterations,
            fill_value=example._shared.fill_value,
        )
        if self._curves is not None:
            starts, curves = self._curves
            curve = finite_part(*curves[starts[group] : starts[group + 1]].T)
            fit._shared = fit._shared._replace(curve=curve)
        return fit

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
        (rows, starts), dataset, done = self._rows, self._split.dataset, self.served
        values = self._finish(self._fitted.copy(), starts, done, notes)
        if dataset.kept is not None:
            # A row that does not count is a query, if its x is complete.
            missing = dataset.table.missing
            asked = ~dataset.kept if missing is None else ~dataset.kept & ~missing
            others = Runs.of(np.where(asked, self._split.codes, -1), len(done))
            at = dataset.table.values.take(others.order, axis=0)
            more, done = self.predict(at, others.starts, others.starts, notes)
            rows, values = np.append(rows, others.order), np.concatenate([values, more])
            values[~done[self._split.codes[rows]]] = np.nan
        if residuals:
            assert dataset.responses is not None
            values = dataset.responses.values[rows].reshape(values.shape) - values
        return rows, values, done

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
        if not isinstance(example, LocalPolynomialFit) or split.dataset.y is None:
            raise TypeError("it holds no local polynomial")
        sizes, least = np.array(state["sizes"], float, order="C"), np.array(state["min_neighbors"])
        width, most = (split.dataset.layout.width, np.inf) if example.span is None else (1, 1)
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
