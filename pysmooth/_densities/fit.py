"""Kernel density estimation: the public function and its fit."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_integer, private_generator
from pysmooth._base.cached import cached
from pysmooth._base.frozen import Frozen, brief
from pysmooth._base.memory import require_memory
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.runtime import check_workers, make_run
from pysmooth._base.types import Data, Floats
from pysmooth._data.dataset import Dataset, Queries, read_at, read_dataset
from pysmooth._data.geometry import refuse
from pysmooth._data.geometry.description import Description
from pysmooth._data.lengths import (
    read_bandwidth,
    read_selector,
    require_finite,
    show_bandwidth,
    showable_bandwidth,
)
from pysmooth._data.tables import read_numbers
from pysmooth._densities.bounds import Box, read_bounds
from pysmooth._densities.distribution import Distribution
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import Mixture
from pysmooth._densities.selection.selectors import DENSITY_SELECTORS, select_density_bandwidth
from pysmooth._engine.kernels import KERNELS, check_kernel
from pysmooth._groups.fit import GroupedFit
from pysmooth._groups.hook import by_group, groupable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pysmooth._tables.table import Table


@public
@groupable
def kernel_density(
    x: Data,
    *,
    bandwidth: Data = "auto",
    kernel: str = "gaussian",
    bounds: Data = None,
    period: Data = None,
    metric: str = "euclidean",
    categorical: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: str = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> "DensityFit | GroupedFit[DensityFit]":
    """Estimate a density as f(a) = Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖) / (Σ wᵢ · |det B| · ∫K).

    Results are within 1e-9 of that definition, relatively, far tails included. With one column, or
    a Gaussian kernel in up to three, m queries cost O(n + m) whatever the bandwidth.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates or durations; an array, list or data frame. Along dates and
        durations the density is per second.
    bandwidth : a length in the units of x, one per column, a (d, d) matrix B, or a selector. It is
        the standard deviation of the Gaussian and the radius of every other kernel.

        - "auto" is "sheather-jones" for one column and "scott" for more, and never below half the
          step of rounded data. It counts the copies of a draw once, as in a resample, and chooses
          without a point mass, of which it warns.
        - "silverman" and "scott" are 0.9 and 1.06 times s·n^(−1/5), with s the lesser of the
          standard deviation and IQR/1.34. For d columns both are s·(4/((d + 2)·n))^(1/(d + 4)).
        - "sheather-jones" solves their equation, as R's `bw.SJ` does but unbinned. One column.
        - "cv" maximises the leave-one-out likelihood, not scoring rows that lie over 3s from every
          other. "lscv" minimises the estimated integrated squared error. Both search globally from
          half the typical step between values; with several columns and many rows they score a
          fixed subset of the rows.

        With weights, n is Kish's effective size (Σw)²/Σw². Every selector chooses for the Gaussian,
        and its choice is scaled to smooth equally with another kernel.
    kernel : "gaussian", "uniform", "triangular", "epanechnikov", "biweight", "triweight" or
        "tricube".
    bounds : (low, high) for every column, or one pair per column; either end may be None. The
        density is summed over the query's repeated mirror images, so that the mass inside is 1.
        Selectors ignore the bounds.
    period, metric, categorical : as in `local_polynomial`. The density integrates to 1 over one
        period, over the sphere (per km² or square degree) and over the levels, among which each
        row's factors are scaled to sum to 1. An entry of `bandwidth` may be "auto", and λ is chosen
        by the leave-one-out likelihood.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `pdf`, `logpdf`, `sample` and `bandwidth`, and for one column `cdf` and
    `ppf`.

    References
    ----------
    Silverman (1986), Density Estimation for Statistics and Data Analysis.
    Sheather and Jones (1991), A reliable data-based bandwidth selection method for kernel density
    estimation, JRSS B 53.

    Examples
    --------
    >>> fit = ps.kernel_density(np.random.default_rng(0).normal(size=100_000))
    >>> fit.pdf([0, 1]).round(1), fit.ppf([0.025, 0.975]).round(1)
    (array([0.4, 0.2]), array([-2.,  2.]))
    """
    settings, kernel = check_settings(workers, progress), check_kernel(kernel)
    dataset = read_dataset(x, None, weights, nan_policy, Description(period, metric, categorical))
    fit = by_group(fit_density, by, x, nan_policy)
    return fit(dataset, settings, bandwidth=bandwidth, kernel=kernel, bounds=bounds)


def fit_density(
    dataset: Dataset, settings: Settings, *, bandwidth: Data, kernel: str, bounds: Data
) -> "DensityFit":
    box = read_bounds(bounds, dataset.layout, dataset.x)
    selector, lengths = read_selector(bandwidth, dataset.layout, DENSITY_SELECTORS)
    require_finite(lengths, dataset.layout)
    if selector is not None:
        rows = dataset.x, dataset.weights, dataset.layout
        chosen = select_density_bandwidth(selector, *rows, KERNELS[kernel], settings, lengths)
        lengths = showable_bandwidth(chosen, dataset.layout)
    return DensityFit(dataset, kernel, lengths, box, settings)


@public
class DensityFit(Frozen, kind="kernel density"):
    """What `kernel_density` returns. It owns its data, pickles, and may be queried from threads."""

    # See `pysmooth._groups.members`.
    _stacked_by_group = ("ppf", "sample")

    def __init__(
        self, dataset: Dataset, kernel: str, bandwidth: Floats, box: Box | None, settings: Settings
    ) -> None:
        self._dataset, self._settings = dataset, settings
        self._kernel, self._bandwidth = kernel, bandwidth
        x, geometry = dataset.x, dataset.layout.geometry
        levels = geometry and Levels(x, dataset.layout)
        with settings.running("fitting") as run:
            self._mixture = Mixture(
                x, dataset.weights, KERNELS[kernel], bandwidth, box, run, geometry, levels
            )

    def pdf(self, at: Data = None) -> Floats:
        """The density at each query, (m,); 0 outside the bounds. Along times it is per second.

        `at` is (m, d), one point, or None for the rows of x in their input order. A missing query
        gives NaN.

        Examples
        --------
        >>> ps.kernel_density([0, 1], bandwidth=2, kernel="uniform").pdf([0, 2.5, 4])
        array([0.25 , 0.125, 0.   ])
        """
        if self._dataset.layout.unit != 1:
            return np.exp(self.logpdf(at))
        with self._settings.running("pdf") as run:
            result: Floats = self._dataset.answer(at, lambda at: self._mixture.pdf(at, run))
        return result

    def logpdf(self, at: Data = None) -> Floats:
        """The logarithm of `pdf`, with its shapes and cost, also where `pdf` underflows.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).logpdf([100]).round(3)
        array([-5000.919])
        """
        with self._settings.running("logpdf") as run:
            result: Floats = self._dataset.answer(at, lambda at: self._mixture.logpdf(at, run))
        layout = self._dataset.layout
        result += layout.dim * math.log(layout.unit)
        return result

    @cached
    def _distribution(self) -> Distribution:
        return Distribution(self._mixture, make_run(self._settings.workers))

    def _require_one_column(self, name: str) -> None:
        if (width := self._dataset.layout.width) > 1:
            raise ValueError(f"{name} needs a density of one column; this one has {width}")
        refuse(self._dataset.layout.geometry, name, "add up pdf over the levels", but=["period"])

    def cdf(self, at: Data) -> Floats:
        """The integral of `pdf` up to each query, (m,), for one column.

        On a cycle it counts from 0, and is 1 at the period itself.

        The mass of either tail is within 1e-9 of its own size, as far as a float can show it. The
        first call sorts the data; each costs O(m·log(n + m)).

        Examples
        --------
        >>> ps.kernel_density([0, 1], bandwidth=2, kernel="uniform").cdf([-2, 0.5, 2])
        array([0.   , 0.5  , 0.875])
        """
        self._require_one_column("cdf")

        def evaluate(points: Floats | None) -> Floats:
            return self._distribution.cdf(
                (self._dataset.x if points is None else points)[:, 0], run
            )

        with self._settings.running("cdf") as run:
            result: Floats = self._dataset.answer(at, evaluate)
        return self._finish_cdf(at, result)

    def _finish_cdf(self, at: Data, result: Floats) -> Floats:
        layout = self._dataset.layout
        if at is not None and (period := layout.columns[0].period):
            # Wrapped, the end of the cycle is its start.
            line = type(column := layout.columns[0])(column.unit, column.origin)
            unwrapped = layout._replace(columns=(line,))
            ends = read_at(at, unwrapped).answer(lambda points: points[:, 0] == period, False)
            result = np.where(ends & ~np.isnan(result), 1.0, result)[()]
        return result

    def ppf(self, q: Data) -> Any:
        """The quantiles: for each probability in `q`, one or (m,), the point whose `cdf` it is.

        0 and 1 give the ends of the support, which are infinite (or NaT) for an unbounded Gaussian.
        Dates give dates. The cost is that of a few calls of `cdf`.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).ppf([0.025, 0.5, 1]).round(2)
        array([-1.96,  0.  ,   inf])
        """
        self._require_one_column("ppf")
        single = np.ndim(q) == 0
        table = read_numbers(np.reshape(q, 1) if single else q, "q")
        if table.layout.width > 1:
            raise ValueError(f"q must be a number or have shape (m,); got {table.values.shape}")
        if (wrong := (table.values < 0) | (table.values > 1)).any():
            raise ValueError(f"q must lie in [0, 1]; got {table.values[wrong][0]}")
        with self._settings.running("ppf") as run:
            points = Queries(table, False).answer(lambda q: self._distribution.ppf(q[:, 0], run))
        result = self._dataset.layout.columns[0].show(points)
        return result[0] if single else result

    def sample(self, n: int, *, rng: Any = None) -> Any:
        """Draw xᵢ + B·u, with row i chosen by weight and u from the kernel, folded into the bounds.

        The result is (n,) if x was, and otherwise (n, d). Dates give dates, and columns of
        different kinds an array of objects. The cost is O(n·d), plus one pass over any weights.

        Examples
        --------
        >>> draws = ps.kernel_density([0.1, 0.9], bandwidth=0.5, bounds=(0, 1)).sample(1000, rng=0)
        >>> draws.shape, bool(0 <= draws.min() < draws.max() <= 1)
        ((1000,), True)
        """
        count = check_integer(n, "n", low=0)
        # The centres, the steps and their product are held at once.
        size = 3 * 8 * count * self._dataset.layout.width
        require_memory(size, f"{count:,} draws", "draw them in batches")
        points = self._mixture.sample(count, private_generator(rng))
        return self._dataset.layout.show(points)

    def tabulate(self, *, tolerance: float = 1e-6, bounds: Data = None) -> "Table":
        """A piecewise polynomial that stands in for `pdf`, and holds no training rows.

        It takes up to three columns and any kernel but the uniform. The cost is at most 4 million
        queries, and fewer if they are slow. If those do not meet the tolerance, it warns and
        returns the table that it has reached. Where the density is below the error allowed, the
        table may be negative.

        Parameters
        ----------
        tolerance : the error allowed, as a share of the range of the density inside the bounds.
        bounds : (low, high) for every column, or one pair per column. None, for all or for one
            end, means the data's. The table is NaN outside.

        Examples
        --------
        >>> ps.kernel_density([0.0], bandwidth=1).tabulate(bounds=(-3, 3))([0, 1, 4]).round(3)
        array([0.399, 0.242,   nan])
        """
        from pysmooth._tables.source import Source
        from pysmooth._tables.tabulate import tabulate

        mixture, layout = self._mixture, self._dataset.layout

        def evaluate(at: Floats, run: _core.Run) -> Floats:
            return mixture.pdf(at, run)[:, None] * layout.unit**layout.dim

        walls = None if mixture.box is None else np.array(mixture.box)
        source = Source(
            self._dataset, self._settings, evaluate, mixture.kernel, mixture.bandwidth, walls=walls
        )
        return tabulate(source, tolerance, bounds)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the density on Matplotlib axes, by default those of a new figure, and return them.

        One column gives the curve over a rug (a histogram, beyond 500 rows), and two give filled
        contours. Far strays are left out of view. The cost is that of 2,000 or 26,000 queries. It
        needs the extra `pysmooth-core[plot]`.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> ps.kernel_density([1, 2, 4], bandwidth=1).plot(Figure().subplots()).get_ylabel()
        'density'
        """
        from pysmooth._densities.plot import plot_density

        with self._settings.running("plotting") as run:
            return plot_density(self._dataset, self._mixture, ax, run)

    @property
    def bandwidth(self) -> Any:
        """A length for one column, else one per column or the matrix."""
        return show_bandwidth(self._bandwidth, self._dataset.layout)

    def __repr__(self) -> str:
        rows, columns = self._dataset.x.shape
        return (
            f"DensityFit(n={rows}, d={columns}, kernel={self._kernel!r}, "
            f"bandwidth={brief(self.bandwidth)}{', bounded' * (self._mixture.box is not None)})"
        )

    def _state(self) -> dict[str, Any]:
        box = self._mixture.box
        return self._dataset.state() | {
            "kernel": self._kernel,
            "bandwidth": self._bandwidth,
            "bounds": None if box is None else np.column_stack(box),
            "workers": self._settings.workers,
            "progress": self._settings.progress,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        dataset = Dataset.from_state(state)
        stored = dataset.layout.as_stored
        return cls(
            dataset,
            check_kernel(state["kernel"]),
            read_bandwidth(state["bandwidth"], stored),
            read_bounds(state["bounds"], stored, dataset.x),
            Settings(check_workers(state["workers"]), bool(state["progress"])),
        )
