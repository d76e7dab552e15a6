"""What `kernel_density` returns."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import (
    check_few,
    check_flag,
    check_fraction,
    check_integer,
    private_generator,
)
from pysmooth._base.cached import cached
from pysmooth._base.frozen import brief
from pysmooth._base.memory import require_memory
from pysmooth._base.progress import Settings
from pysmooth._base.public import public
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Backend, Data, Floats
from pysmooth._data import tables
from pysmooth._data.clocks import in_zone
from pysmooth._data.geometry import refuse
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import read_bandwidth, show_bandwidth
from pysmooth._data.queries import Queries, read_at
from pysmooth._data.rows import Rows
from pysmooth._data.state import load_rows, save_rows
from pysmooth._densities.answers import fewer_columns
from pysmooth._densities.answers.contours import Contours
from pysmooth._densities.answers.modes import find_modes
from pysmooth._densities.answers.profile import Profile
from pysmooth._densities.blend import Blend, Widths
from pysmooth._densities.bounds import Box, read_bounds
from pysmooth._densities.correlation import read_fixed_correlation
from pysmooth._densities.distribution import Distribution
from pysmooth._densities.mixture import SLOPES
from pysmooth._densities.selection.adaptive import read_steps
from pysmooth._fit.base import Evaluate, Fit
from pysmooth._fit.frames import tidy_frame
from pysmooth._plot.options import read_options
from pysmooth._windows.kernels import KERNELS, check_kernel

if TYPE_CHECKING:
    from pysmooth._plot.densities import DensityPicture
    from pysmooth._tables.table import Table


def _read_shares(shares: Data, name: str) -> Queries:
    single = np.ndim(shares) == 0
    table = tables.read_numbers(np.reshape(shares, 1) if single else shares, name)
    if table.layout.width > 1:
        raise ValueError(f"{name} must be a number or have shape (m,); got {table.values.shape}")
    return Queries(table, single)


def _unwrapped(layout: Layout) -> Layout:
    """The layout of one cyclic column without its period, so that the cycle's end differs from
    0."""
    column = layout.columns[0]
    return layout._replace(columns=(type(column)(column.unit, column.origin),))


@public
class DensityFit(Fit, kind="kernel density"):
    """What `kernel_density` returns. It owns its data, pickles, and may be queried from threads."""

    _by_query = ("pdf", "logpdf", "cdf", "gradient")
    _stacked = ("height", "ppf", "sample")
    _estimates = "pdf"

    def __init__(
        self, rows: Rows, kernel: str, widths: Widths, box: Box | None, settings: Settings
    ) -> None:
        self._rows, self._settings = rows, settings
        self._kernel, self._widths = kernel, widths
        with settings.running("fitting") as run:
            self._blend = Blend(rows, KERNELS[kernel], widths, box, run)

    def pdf(self, at: Data = None, *, exclude_self: bool = False) -> Floats:
        """The density at each query, (m,); 0 outside the bounds. Along times it is per second.

        `at` is (m, d), one point, or None for the rows of x in their input order. A missing query
        gives NaN. With `exclude_self`, each row gets the density of the other rows; see `logpdf`.

        Examples
        --------
        >>> ps.kernel_density([0, 1], bandwidth=2, kernel="uniform").pdf([0, 2.5, 4])
        array([0.25 , 0.125, 0.   ])
        """
        if self._rows.layout.unit != 1 or exclude_self is not False:
            return np.exp(self.logpdf(at, exclude_self=exclude_self))
        result: Floats = self._answer(at, "pdf", self._blend.pdf)
        return result

    def logpdf(self, at: Data = None, *, exclude_self: bool = False) -> Floats:
        """The logarithm of `pdf`, with its shapes and cost, also where `pdf` underflows.

        Parameters
        ----------
        at : the queries, as for `pdf`.
        exclude_self : with `at=None`, give each row the density of the other rows, at the same
            bandwidths. Use it to score anomalies, since a row's own kernel hides how far it lies
            from the rest. Only one observation is left out: tied rows stay, and a row with `counts`
            keeps the rest of its count.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).logpdf([100]).round(3)
        array([-5000.919])
        >>> ps.kernel_density([0, 1, 11], bandwidth=1).logpdf(exclude_self=True).round(1)
        array([ -2.1,  -2.1, -51.6])
        """
        evaluate: Evaluate = self._blend.logpdf
        if exclude_self is not False and check_flag(exclude_self, "exclude_self"):
            evaluate = self._of_other_rows(at)
        result: Floats = self._answer(at, "logpdf", evaluate)
        layout = self._rows.layout
        result += layout.dim * math.log(layout.unit)
        return result

    def to_frame(self, at: Data = None, *, level: float = 0.95, backend: Backend = "pandas") -> Any:
        """The queries with the density at each, as a data frame; see `RegressionFit.to_frame`.

        The density is in the column `estimate`. It has no limits, so `level` must be left as it is.

        Examples
        --------
        >>> ps.kernel_density([0, 1], bandwidth=2, kernel="uniform").to_frame([0, 2.5])
             x  estimate
        0  0.0     0.250
        1  2.5     0.125
        """
        return tidy_frame(self, at, None, level, backend)

    def _of_other_rows(self, at: Data) -> Evaluate:
        """`logpdf` with `exclude_self`."""
        rows = self._rows
        # Groups ask about an empty table to learn the shape of a result.
        if at is not None and not (isinstance(at, tables.Table) and len(at.values) == 0):
            raise ValueError("exclude_self cannot be combined with at; it is for the rows of x")
        if at is None and len(rows.x) == 1 and rows.counts is None:
            raise ValueError("exclude_self needs two rows or more, and x has one")
        removed = np.ones(len(rows.x)) if rows.weights is None else rows.weights
        removed = removed if rows.counts is None else removed / rows.counts

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            if points is None:
                return self._blend.logpdf_without(removed, run)
            return self._blend.logpdf(points, run)

        return evaluate

    @cached
    def _distribution(self) -> Distribution:
        return Distribution(self._blend, make_run(self._settings.workers))

    def _require_one_column(self, name: str) -> None:
        if (width := self._rows.layout.width) > 1:
            raise ValueError(f"{name} needs a density of one column; this one has {width}")
        refuse(self._rows.layout.geometry, name, "add up pdf over the levels", but=["period"])

    def cdf(self, at: Data) -> Floats:
        """The integral of `pdf` up to each query, (m,), for one column.

        On a cycle it counts from 0, and is 1 at the period itself.

        The mass of either tail has a relative error of at most 1e-9, as far as a float can hold it.
        The first call sorts the data. Each call costs O(m·log(n + m)).

        Examples
        --------
        >>> ps.kernel_density([0, 1], bandwidth=2, kernel="uniform").cdf([-2, 0.5, 2])
        array([0.   , 0.5  , 0.875])
        """
        self._require_one_column("cdf")

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            return self._distribution.cdf((self._rows.x if points is None else points)[:, 0], run)

        return self._adjusted("cdf", at, self._answer(at, "cdf", evaluate))

    def _adjusted(self, name: str, at: Data, result: Floats) -> Floats:
        """A query at the period itself is stored as 0, but its `cdf` is 1."""
        layout = self._rows.layout
        if name == "cdf" and at is not None and (period := layout.columns[0].period):
            ends = read_at(at, _unwrapped(layout)).answer(
                lambda points: points[:, 0] == period, False
            )
            result = np.where(ends & ~np.isnan(result), 1.0, result)[()]
        return result

    def _in_zone(self, shown: Any) -> Any:
        """Convert dates along one column to the time zone of x. Dates on a cycle are local times
        already."""
        layout = self._rows.layout
        plain = layout.width == 1 and not layout.columns[0].period
        return in_zone(shown, layout.zones[0]) if plain else shown

    def ppf(self, q: Data) -> Any:
        """The quantiles: for each probability in `q`, one or (m,), the point whose `cdf` it is.

        0 and 1 give the ends of the support, which are infinite (or NaT) for an unbounded Gaussian.
        If x holds dates, so does the result. If they have a time zone, it holds Python datetimes in
        that zone, with None for NaT. The cost is that of a few calls of `cdf`.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).ppf([0.025, 0.5, 1]).round(2)
        array([-1.96,  0.  ,   inf])
        """
        self._require_one_column("ppf")
        table, single, _ = _read_shares(q, "q")
        if (wrong := (table.values < 0) | (table.values > 1)).any():
            raise ValueError(f"q must lie in [0, 1]; got {table.values[wrong][0]}")
        with self._settings.running("ppf") as run:
            points = Queries(table, False).answer(lambda q: self._distribution.ppf(q[:, 0], run))
        result = self._in_zone(self._rows.layout.columns[0].show(points))
        return result[0] if single else result

    def sample(self, n: int, *, rng: Any = None) -> Any:
        """Draw xᵢ + B·u, with row i chosen by weight and u from the kernel, folded into the bounds.

        The result is (n,) if x was, and otherwise (n, d). Dates are returned as NumPy datetimes, in
        UTC if x has a time zone. Columns of different kinds give an array of objects. The cost is
        O(n·d), plus one pass over any weights.

        Examples
        --------
        >>> draws = ps.kernel_density([0.1, 0.9], bandwidth=0.5, bounds=(0, 1)).sample(1000, rng=0)
        >>> draws.shape, bool(0 <= draws.min() < draws.max() <= 1)
        ((1000,), True)
        """
        count = check_integer(n, "n", low=0)
        # The centres, the steps and their product are held at once.
        size = 3 * 8 * count * self._rows.layout.width
        require_memory(size, f"{count:,} draws", "draw them in batches")
        points = self._blend.sample(count, private_generator(rng))
        return self._rows.layout.show(points)

    @cached
    def _profile(self) -> Profile:
        return Profile(self._blend, self._distribution, make_run(self._settings.workers))

    @cached
    def _contours(self) -> Contours:
        with self._settings.running("height") as run:
            return Contours(self._blend, run)

    def _require_resolution(self, name: str) -> None:
        # A tenth of the error that `height` allows.
        if (share := self._blend.unresolved) > 1e-4:
            raise ValueError(
                f"{name} cannot resolve the kernels of {share:.2%} of the weight, which lies over "
                "1e13 bandwidths from zero; remove those rows, or subtract their centre"
            )

    def height(self, mass: Data) -> Any:
        """The height above which the density holds a share `mass` of its mass; one, or (m,).

        So `pdf(at) >= height(0.95)` marks the smallest region with 95% of the mass. The share is
        right within 1e-3. Where the density is flat at that height, the region holds more.

        One column is integrated on a grid. For more, the first call evaluates `pdf` at the rows and
        at up to 4 million fixed draws, so that 1e-3 is four standard errors; later calls are free.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).height([0.5, 0.95]).round(3)
        array([0.318, 0.058])
        """
        masses, layout = _read_shares(mass, "mass"), self._rows.layout
        if (wrong := (masses.table.values <= 0) | (masses.table.values >= 1)).any():
            raise ValueError(f"mass must lie in (0, 1); got {masses.table.values[wrong][0]}")
        self._require_resolution("height")
        if one_column := layout.width == layout.dim == 1:
            check_few(masses.table.values, "mass")
        source = self._profile if one_column else self._contours
        with self._settings.running("height") as run:
            logs = masses.answer(lambda shares: source.log_heights(shares[:, 0], run))
        with np.errstate(over="ignore"):
            return np.exp(logs + layout.dim * math.log(layout.unit))

    def region(self, mass: float) -> Any:
        """For one column, the (k, 2) ascending intervals on which `pdf` is at least `height(mass)`.

        They are the shortest intervals that hold this share of the mass. Dates give dates. On a
        cycle, an interval that crosses 0 is split in two, and the last interval ends at the period
        itself.

        Examples
        --------
        >>> ps.kernel_density([0, 10], bandwidth=1).region(0.95).round(2)
        array([[-1.96,  1.96],
               [ 8.04, 11.96]])
        """
        self._require_one_column("region")
        self._require_resolution("region")
        share = check_fraction(mass[()] if isinstance(mass, np.ndarray) else mass, "mass")
        with self._settings.running("region") as run:
            ends = self._profile.region(share, run)
        shown = _unwrapped(self._rows.layout).columns[0].show(ends.ravel())
        return self._in_zone(shown).reshape(-1, 2)

    def _require_kernel(self, name: str, kernels: Iterable[str]) -> None:
        if self._kernel not in kernels:
            raise ValueError(
                f"{name} cannot be combined with kernel={self._kernel!r}; fit with "
                f"{' or '.join(map(repr, kernels))}"
            )

    def gradient(self, at: Data = None) -> Floats:
        """The first derivatives of `pdf`, (m, d), with no d axis if x was (n,).

        They are per second along dates, north then east on the sphere, NaN along a category, and 0
        outside the bounds. The error is within 1e-9 of the density over the bandwidth. The kernel
        must be the Gaussian, Epanechnikov's, the biweight or the triweight.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).gradient([-1, 0, 2]).round(3)
        array([ 0.242,  0.   , -0.108])
        """
        self._require_kernel("gradient", SLOPES)
        layout = self._rows.layout

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            slopes = self._blend.gradient(points, (layout.dim + 1) * math.log(layout.unit), run)
            return slopes[:, 0] if layout.flat else slopes

        result: Floats = self._answer(at, "gradient", evaluate)
        return result

    def modes(self) -> Any:
        """The local maxima of `pdf`, highest first: (k,) if x was (n,), and otherwise (k, d).

        They are found by Newton's method from points half a bandwidth apart all over the rows, at
        the cost of some dozens of calls of `gradient` there. Maxima within a fiftieth of a
        bandwidth count as one, and a flat density has none. An isolated row is a mode too, so
        compare `pdf` at the modes with `height(0.95)` to keep those that matter. Beyond two
        columns, a compact kernel has many shallow maxima between the rows, of which some are
        missed. With the Epanechnikov kernel, that can be half of them or more.

        Examples
        --------
        >>> ps.kernel_density([1, 2, 10], bandwidth=1).modes().round(3)
        array([ 1.5, 10. ])
        """
        self._require_kernel("modes", SLOPES)
        self._require_resolution("modes")
        layout = self._rows.layout
        refuse(
            layout.geometry, "modes", "take the conditional of a level", but=["period", "metric"]
        )
        with self._settings.running("modes") as run:
            return self._in_zone(layout.show(find_modes(self._blend, run)))

    def _model(self, name: str) -> fewer_columns.Model:
        self._require_kernel(name, ["gaussian"])
        return fewer_columns.Model(self._rows, self._widths, self._blend.box)

    def _of_model(self, model: fewer_columns.Model) -> "DensityFit":
        return DensityFit(model.rows, self._kernel, model.widths, model.box, self._settings)

    def marginal(self, columns: Data) -> "DensityFit":
        """The density of some columns, by name or position, with the others integrated out.

        It keeps this fit's smoothing, so it is exactly that integral, and smoother than a new fit
        to those columns. The kernel must be the Gaussian.

        Examples
        --------
        >>> ps.kernel_density([[0, 5]], bandwidth=[1, 2]).marginal(1).ppf([0.5, 0.975]).round(2)
        array([5.  , 8.92])
        """
        return self._of_model(fewer_columns.marginal(self._model("marginal"), columns))

    def conditional(self, values: Data) -> "DensityFit":
        """The density of the other columns, given a dict from column name or position to value.

        It is exactly `pdf` divided by the `marginal` density at those values. It has the same rows,
        reweighted by their kernels at those values and shifted by the kernel's correlation. The
        kernel must be the Gaussian.

        Examples
        --------
        >>> fit = ps.kernel_density([[0, 0]], bandwidth=1, correlation=[[1, 0.6], [0.6, 1]])
        >>> given = fit.conditional({0: 2.0})
        >>> given.modes().round(3), round(given.bandwidth, 3)
        (array([1.2]), 0.8)
        """
        with self._settings.running("conditional") as run:
            model = fewer_columns.conditional(self._model("conditional"), values, run)
        return self._of_model(model)

    def tabulate(self, *, tolerance: float = 1e-6, bounds: Data = None) -> "Table":
        """A piecewise polynomial that approximates `pdf`, and holds no training rows.

        It works in up to three columns, with any kernel except the uniform. It costs at most 4
        million queries, and fewer if they are slow. If those do not meet the tolerance, it warns
        and returns the table that it has. Where the density is below the error allowed, the table
        may be negative.

        Parameters
        ----------
        tolerance : the error allowed, as a share of the range of the density inside the bounds.
        bounds : (low, high) for every column, or one pair per column. None, in place of all bounds
            or of one end, means the range of the data. The table is NaN outside the bounds.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).tabulate(bounds=(-3, 3))([0, 1, 4]).round(3)
        array([0.399, 0.242,   nan])
        """
        from pysmooth._tables.source import Source
        from pysmooth._tables.tabulate import tabulate

        blend, layout = self._blend, self._rows.layout

        def evaluate(at: Floats, run: _core.Run) -> Floats:
            return blend.pdf(at, run)[:, None] * layout.unit**layout.dim

        walls, finest = None if blend.box is None else np.array(blend.box), blend.parts[0].bandwidth
        source = Source(self._rows, self._settings, evaluate, blend.kernel, finest, walls=walls)
        return tabulate(source, tolerance, bounds)

    def plot(
        self,
        ax: Any = None,
        *,
        data: bool = True,
        mass: Data = None,
        colorbar: bool = True,
        **style: Any,
    ) -> Any:
        """Draw the density on Matplotlib axes, by default those of a new figure, and return them.

        One column gives the curve over a rug (a histogram, beyond 500 rows), and categories give a
        curve for each level. Two columns give contours. Far outliers are left out of view. The cost
        is that of 2,000 queries for a curve or 26,000 for contours, plus that of `height` if shares
        of the mass are drawn. It needs the extra `pysmooth-core[plot]`.

        Three or more columns give a corner plot of the `marginal` of each column and pair. `ax` and
        the result are then a (d, d) array of axes.

        Parameters
        ----------
        data, colorbar : whether to draw the rows, and the scale of filled contours.
        mass : a share or several, which the contours enclose or which are shaded under a curve.
            Contour lines and corner plots enclose 0.5, 0.8 and 0.95 by default.
        style : for the curve or contours, such as `color`, `label` or `linestyle`. The data takes
            the curve's colour. Contours are drawn as lines, not filled, if a colour or a label is
            given, or if the axes already have contours.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> ps.kernel_density([1, 2, 4], bandwidth=1).plot(Figure().subplots()).get_ylabel()
        'density'
        """
        return self._plot(ax, read_options(style, data=data, mass=mass, colorbar=colorbar))

    def _picture(self, run: _core.Run) -> "DensityPicture":
        from pysmooth._plot.densities import DensityPicture

        blend, layout = self._blend, self._rows.layout
        lengths = blend.bandwidth
        lengths = lengths if lengths.ndim == 1 else np.linalg.norm(lengths, axis=1)

        def marginal(columns: Sequence[int]) -> DensityPicture:
            self._require_kernel("a corner plot", ["gaussian"])
            return self.marginal(columns)._picture(run)

        return DensityPicture(
            self._rows,
            lambda at: blend.pdf(at, run) * layout.unit**layout.dim,
            self.height,
            lengths * (3 if blend.kernel.gaussian else 1.05),
            blend.box,
            marginal,
        )

    @property
    def bandwidth(self) -> Any:
        """A length for one column, else one per column or the matrix. With `correlation` it
        reproduces the fit.

        An adaptive fit has one for each input row, (n,) or (n, d), which cannot be passed back. It
        is NaN for a row that does not count.
        """
        widths, layout = self._widths, self._rows.layout
        if widths.steps is None:
            return show_bandwidth(widths.bandwidth, layout)
        steps, places = np.unique(widths.steps, return_inverse=True)
        shown = [show_bandwidth(widths.at_step(step, layout), layout) for step in steps.tolist()]
        lengths = np.array(shown)[places]
        return self._rows.for_input_rows(lengths, "NaT" if lengths.dtype.kind == "m" else np.nan)

    @property
    def correlation(self) -> Floats:
        """The kernel's correlation matrix, (d, d). It is the identity if the bandwidth is a matrix,
        which then includes any correlation."""
        correlation = self._widths.correlation
        return np.eye(self._rows.layout.width) if correlation is None else correlation.copy()

    def __repr__(self) -> str:
        (rows, columns), widths = self._rows.x.shape, self._widths
        return (
            f"DensityFit(n={rows}, d={columns}, kernel={self._kernel!r}, "
            f"bandwidth={brief(self.bandwidth if widths.steps is None else 'adaptive')}"
            f"{', correlated' * (widths.correlation is not None)}"
            f"{', bounded' * (self._blend.box is not None)})"
        )

    def _state(self) -> dict[str, Any]:
        box = self._blend.box
        return (
            save_rows(self._rows)
            | self._settings.state()
            | {
                "kernel": self._kernel,
                "bandwidth": self._widths.bandwidth,
                "correlation": self._widths.correlation,
                "steps": self._widths.steps,
                "bounds": None if box is None else np.column_stack(box),
            }
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        rows = load_rows(state)
        stored = rows.layout.as_stored
        bandwidth, steps = read_bandwidth(state["bandwidth"], stored), state.get("steps")
        correlation = read_fixed_correlation(state.get("correlation"), stored, bandwidth)
        if steps is not None and bandwidth.ndim == 2:
            raise ValueError("an adaptive density has no bandwidth matrix")
        return cls(
            rows,
            check_kernel(state["kernel"]),
            Widths(
                bandwidth, correlation, None if steps is None else read_steps(steps, len(rows.x))
            ),
            read_bounds(state["bounds"], stored, rows.x),
            Settings.from_state(state),
        )
