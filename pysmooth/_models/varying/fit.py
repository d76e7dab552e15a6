"""A fit of varying coefficients."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction
from pysmooth._base.cached import cached
from pysmooth._base.memory import require_memory
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.pairing import check_paired
from pysmooth._data.queries import Queries
from pysmooth._data.rows import Rows
from pysmooth._data.tables import Table, read_numbers, read_shaped
from pysmooth._fit.base import Evaluate, Joined
from pysmooth._fit.interval import Interval, interval_of
from pysmooth._fit.regression import Shared
from pysmooth._fit.windowed import WindowedFit
from pysmooth._models.varying.objective import corrected_akaike
from pysmooth._models.varying.regressors import Regressors, regressor_names
from pysmooth._plot.options import Picture, read_options
from pysmooth._windows.window import Window

if TYPE_CHECKING:
    from pysmooth._models.varying.limits import CoefficientLimits
    from pysmooth._tables.source import Source

# Up to this many numbers are kept from the fit at the rows, which saves `standard_errors` a pass.
_MOST_KEPT = 1 << 25


class _AtRows(NamedTuple):
    """The results of the fit at its own rows, in the core's unit of y."""

    fitted: Floats
    residuals: Floats
    trace: float
    # The residual sum of squares, with the weights as the core has them.
    squares: float
    coefficients: Floats
    # What the core needs for standard errors, or None if that was not kept.
    kept: Any


@public
class VaryingCoefficientsFit(WindowedFit, kind="varying coefficients"):
    """What `varying_coefficients` returns."""

    _by_query = (*WindowedFit._by_query, "coefficients", "standard_errors", "interval")
    _estimates = "coefficients"

    # Made by the first call that needs it.
    _found_at_rows: _AtRows | None = None

    def __init__(self, shared: Shared, window: Window, regressors: Regressors) -> None:
        super().__init__(shared, _window=window)
        rows, self._regressors = shared.rows, regressors
        assert rows.extras.z is not None
        self._z, self._values = rows.extras.z, regressors.values(rows)
        with shared.settings.running("fitting") as run:
            self._core = regressors.compile(rows, self._values, window, rows.clusters, run)

    def _at_rows(self, run: _core.Run) -> _AtRows:
        if self._found_at_rows is None:
            small = len(self._rows.x) * self._core.equivalent_width <= _MOST_KEPT
            keep = small and self._rows.clusters is None
            coefficients, fitted, leverages, kept = self._core.solve(None, run, keep=keep)
            weights = 1 if self._rows.weights is None else self._rows.weights
            residuals = self._regressors.targets(self._values) - fitted
            trace, squares = (float(np.sum(weights * v)) for v in (leverages, residuals**2))
            self._found_at_rows = _AtRows(fitted, residuals, trace, squares, coefficients, kept)
        return self._found_at_rows

    def _coefficients(self, at: Floats | None, run: _core.Run) -> Floats:
        found = self._at_rows(run).coefficients if at is None else self._core.solve(at, run)[0]
        return self._regressors.show(found)

    def _standard_errors(self, at: Floats | None, run: _core.Run) -> Floats:
        found, rows = self._at_rows(run), len(self._rows.x)
        if self._rows.clusters is not None:
            variances = self._core.sandwiches(at, run, found.residuals)[0]
            return self._regressors.show(np.sqrt(variances))
        if at is not None or (kept := found.kept) is None:
            size = 8 * (rows if at is None else len(at)) * self._core.equivalent_width
            require_memory(size, "these standard errors", "ask for fewer at a time")
            kept = self._core.solve(at, run, keep=True)[3]
        variances = self._core.variances(at, run, kept)
        variances *= found.squares / (rows - found.trace) if found.trace < rows - 1e-6 else np.nan
        return self._regressors.show(np.sqrt(variances, out=variances))

    def _by_regressor(self, at: Data, what: str, evaluate: Evaluate, why: str = "") -> Floats:
        def explain(missing: Flags) -> None:
            counts = np.atleast_3d(missing).any(axis=2).sum(axis=0)
            # The fit has warned of the regressors that no window determines.
            lacking = zip(self.names, counts * self._regressors.kept, strict=True)
            if named := ", ".join(f"{name!r} at {count}" for name, count in lacking if count):
                warn(
                    f"{what} are NaN for {named} of {len(missing)} queries, whose windows cannot "
                    f"determine them: the regressor is constant there or collinear with "
                    f"others{why}, or no row has weight; widen the bandwidth or span"
                )

        result: Floats = self._answer(at, what, evaluate, explain=explain)
        return result

    def coefficients(self, at: Data = None) -> Floats:
        """The coefficients at each query, (m, p), in the order of `names`.

        `at` is (m, d), one point, or None for the rows of x. A coefficient is NaN, with a warning,
        where its regressor is collinear with earlier ones in the window. The earlier coefficients
        then absorb its effect.

        Examples
        --------
        >>> x, z = np.random.default_rng(0).random((2, 200))
        >>> ps.varying_coefficients(x, 1 + x * z, z, degree=1).coefficients([0.2, 0.7]).round(6)
        array([[1. , 0.2],
               [1. , 0.7]])
        """
        return self._by_regressor(at, "coefficients", self._coefficients)

    def _stabilised(self, rows: Rows) -> Rows:
        return self._regressors.without_slopes(rows)

    def standard_errors(self, at: Data = None) -> Floats:
        """The standard errors of `coefficients(at)`, for independent noise with σ² = RSS / (n −
        `effective_df`).

        A row's variance is σ² divided by its weight. These are mgwr's standard errors, except that
        serial `noise` raises them. With `clusters` they are a sandwich that allows any correlation
        within a cluster, and a query may cost a pass over its window's rows. For limits that allow
        for bias and unequal noise, use `interval`.

        Examples
        --------
        >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 10_000))
        >>> ps.varying_coefficients(x, z + noise, z, bandwidth=np.inf).standard_errors(0).round(3)
        array([0.01, 0.01])
        """
        why = ", one cluster has nearly all the weight" * (self._rows.clusters is not None)

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            return self._standard_errors(points, run) * self._sandwiches.serial_stretches(run)

        return self._by_regressor(at, "standard errors", evaluate, why)

    @cached
    def _sandwiches(self) -> "CoefficientLimits":
        from pysmooth._models.varying.limits import CoefficientLimits

        return CoefficientLimits(self._rows, self._window, self._noise, self._regressors)

    def _coefficient_limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        with np.errstate(all="ignore"):
            return self._away_from_rows(self._sandwiches.at(at, tail, run), at, tail, run)

    def _curve(self, at: Floats, run: _core.Run, order: int = 0) -> Floats:
        return self._coefficients(at, run)

    def interval(self, at: Data = None, *, level: float = 0.95) -> Interval:
        """Pointwise confidence limits for the coefficients, corrected for smoothing bias.

        The `center` is the fit of one degree more in the same window, and at least a quadratic. The
        `standard_error` is a sandwich of that fit's residuals, so the noise may change with x and
        z. It allows for `clusters` and for the fit's `noise`. The limits lie a Student quantile
        away. Each field has the shape of `coefficients(at)`.

        They widen in gaps and beyond the rows. Far beyond them, at an unseen level, or where a
        window cannot support them, they are NaN, with a warning. The first call fits at every row.
        With `clusters`, a query may cost a pass over its window's rows.

        Parameters
        ----------
        at : the queries, as for `coefficients`.
        level : the confidence level, in (0, 1).

        Examples
        --------
        >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 2000))
        >>> limits = ps.varying_coefficients(x, x**2 * z + noise, z).interval(1.0)
        >>> bool(0.7 < limits.lower[1] < 1 < limits.upper[1] < 1.3)
        True
        """
        tail = 1 - check_fraction(level, "level")
        why = ", too few rows or clusters are near, the level is unseen"
        fields = self._by_regressor(
            at, "intervals", lambda points, run: self._coefficient_limits(points, tail, run), why
        )
        return interval_of(fields)

    def _joined(
        self, name: str, at: Data, rows: Table, /, *arguments: Any, **options: Any
    ) -> Joined | None:
        if name != "predict":
            return None
        queries = Queries(rows, False) if at is None else self._read_queries(at, options)
        return Joined(self._with_regressors(at, queries, *arguments, **options), {})

    @property
    def _part_labels(self) -> tuple[str, ...]:
        return self.names

    def _with_regressors(self, at: Data, queries: Queries, z: Data = None) -> Queries:
        """The queries with z as further columns."""
        if z is None:
            raise TypeError("predict needs z with at: the regressors at each query")
        check_paired(at=at, z=z)
        places, (given, _, shape) = queries.table, read_shaped(z, self._z.layout, "z")
        if shape and queries.shape and shape != queries.shape:
            raise ValueError(f"at has the leading axes {queries.shape} but z has {shape}")
        if len(given.values) != len(places.values):
            raise ValueError(
                f"at has {len(places.values)} queries but z has {len(given.values)}; "
                "they must match"
            )
        joined = read_numbers(np.hstack([places.values, given.values]), "at", copy=False)
        return queries._replace(table=joined)

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        """Each row of `at` holds a point of x followed by its regressors."""
        if at is None:
            return self._regressors.y_unit * self._at_rows(run).fitted[:, None]
        places, z = np.hsplit(at, [self._rows.layout.width])
        if len(at) == 0:
            return np.empty((0, 1))
        stored, unknown = self._regressors.store(z)
        found = self._core.solve(np.ascontiguousarray(places), run, z=stored)[1]
        found[unknown] = np.nan
        return np.asarray(self._regressors.y_unit * found[:, None])

    def _warn_of_empty(self, count: int, total: int) -> None:
        if count:
            warn(
                f"{count} of {total} predictions are NaN: no row has weight there, or z needs a "
                "coefficient that the window cannot determine; widen the bandwidth or span"
            )

    def predict(self, at: Data = None, z: Data = None) -> Floats:
        """The estimate at each query with its regressors `z`, or with neither at the rows: (m,).

        It is NaN, with a warning, where it would need a coefficient that the window cannot
        determine. If only `z` is given, the prediction is at the rows of x with those regressors.

        Examples
        --------
        >>> x, z = np.random.default_rng(0).random((2, 200))
        >>> fit = ps.varying_coefficients(x, 1 + x * z, z, degree=1)
        >>> fit.predict([0.2, 0.7], [10, 10]).round(6)
        array([3., 8.])
        """
        rows = self._rows
        if isinstance(at, Table) and z is None:
            # A `GroupedFit` has already appended z to the queries.
            at = Queries(at, False)
        elif at is not None:
            at = self._with_regressors(at, rows.read_at(at), z)
        elif z is not None or rows.kept is not None:
            at = self._with_regressors(
                None, Queries(rows.table, False), self._z if z is None else z
            )
        return super().predict(at)

    def _effective_df(self, run: _core.Run) -> float:
        return self._at_rows(run).trace

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        raise ValueError("prediction_interval is not built for varying_coefficients")

    def _source(self) -> "Source":
        raise ValueError("tabulate is not built for varying_coefficients")

    @property
    def aicc(self) -> float:
        """The corrected Akaike criterion, n·log(2π·RSS/n) + n·(n + df)/(n − 2 − df), where df is
        `effective_df` and the weights have a mean of 1."""
        with self._settings.running("fitting") as run:
            found, rows, weights = self._at_rows(run), len(self._rows.x), self._rows.weights
        squares = found.squares / (1 if weights is None else weights.mean())
        return corrected_akaike(squares, found.trace, rows) + 2 * rows * math.log(
            self._regressors.y_unit
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names: "intercept", then the names of z's columns, or "z0" and so
        on."""
        return regressor_names(self._rows, self._regressors.intercept)

    def plot(
        self,
        ax: Any = None,
        *,
        data: bool = True,
        band: bool = True,
        colorbar: bool = True,
        **style: Any,
    ) -> Any:
        """Draw a panel for each coefficient, and return their Matplotlib axes as a flat array.

        One column gives curves in their 95% `interval`, and two give maps near the data. `ax`
        holds axes for each coefficient, by default those of a new figure. The options are those of
        `RegressionFit.plot`. It needs the extra `pysmooth-core[plot]`.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x, z, noise = np.random.default_rng(0).random((3, 200))
        >>> panels = ps.varying_coefficients(x, x * z + noise, z).plot(Figure().subplots(1, 2))
        >>> [panel.get_ylabel() for panel in panels]
        ['intercept', 'z0']
        """
        return self._plot(ax, read_options(style, data=data, band=band, colorbar=colorbar))

    def _picture(self, run: _core.Run) -> Picture:
        from pysmooth._plot.panels import Panel, PanelsPicture

        # Every panel asks about the same points, and one solve gives all the coefficients.
        known: dict[tuple[Evaluate, bytes], Floats] = {}

        def recall(evaluate: Evaluate, at: Floats) -> Floats:
            if (key := (evaluate, at.tobytes())) not in known:
                known[key] = evaluate(np.ascontiguousarray(at), run)
            return known[key]

        def all_limits(at: Floats | None, run: _core.Run) -> Floats:
            return self._coefficient_limits(at, 0.05, run)

        def panel(k: int, name: str) -> Panel:
            def values(at: Floats) -> Floats:
                return recall(self._coefficients, at)[:, k]

            def limits(at: Floats) -> Floats:
                return recall(all_limits, at)[:, k, 2:].T

            return Panel(name, self._rows.x, self._rows.layout, values, limits)

        return PanelsPicture("coefficients", [panel(*pair) for pair in enumerate(self.names)])

    def _parameters(self) -> dict[str, Any]:
        return {"p": len(self.names)} | super()._parameters()

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"intercept": self._regressors.intercept}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        if shared.rows.z is None or shared.rows.y.shape[1] != 1:
            raise ValueError("the regressors do not match the rows")
        regressors = Regressors(shared.rows, check_flag(state["intercept"], "intercept"))
        return cls(shared, Window.from_state(state, shared.rows), regressors)
