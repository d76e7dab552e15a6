"""`kernel_density`: its options, and the choices that it makes for them."""

import functools

import numpy as np

from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.types import (
    Auto,
    Data,
    DensitySelector,
    Floats,
    KernelName,
    Metric,
    NanPolicy,
    Values,
)
from pysmooth._data.description import Description
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import read_selector, require_finite, showable_bandwidth
from pysmooth._data.reader import read_rows
from pysmooth._data.rows import Rows
from pysmooth._densities.blend import Widths
from pysmooth._densities.bounds import Box, read_bounds
from pysmooth._densities.correlation import read_correlation, refuse_with_matrix
from pysmooth._densities.fit import DensityFit
from pysmooth._densities.selection.adaptive import adaptive_widths
from pysmooth._densities.selection.lines import Lines
from pysmooth._densities.selection.selectors import DENSITY_SELECTORS, select_kernel
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._windows.kernels import KERNELS, check_kernel
from pysmooth._windows.space import varying_columns


@public
@groupable
def kernel_density(
    x: Data,
    *,
    bandwidth: "Values | DensitySelector" = "auto",
    correlation: "Values | Auto | None" = None,
    kernel: KernelName = "gaussian",
    bounds: Data = None,
    period: Data = None,
    metric: Metric = "euclidean",
    categorical: Data = None,
    by: Data = None,
    weights: Data = None,
    counts: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> DensityFit | GroupedFit[DensityFit]:
    """Estimate a density as f(a) = Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖) / (Σ wᵢ · |det B| · ∫K).

    Results are within 1e-9 of that definition, relatively, far tails included. With one column, or
    a Gaussian kernel in two, m queries cost O(n + m) whatever the bandwidth. In three columns, the
    Gaussian has that cost only once the rows are dense.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates or durations; an array, list or data frame. Along dates and
        durations the density is per second.
    bandwidth : a length in the units of x, one per column, a (d, d) matrix B, or a selector. It is
        the standard deviation of the Gaussian and the radius of every other kernel.

        - "auto" is "sheather-jones" for one column. For more, it starts from the best kernel for
          normal data, and adapts to clusters and ridges as long as the held-out likelihood
          improves. It is never below half the step of rounded data. It counts repeated copies of
          one draw, as in a resample, once. It ignores point masses, and warns of them.
        - "adaptive" gives each row its own bandwidth, rounded to quarter octaves. It is that of
          "auto" divided by the square root of the density at the row, relative to the density's
          geometric mean. Use it for long tails, and for tight clusters among outlying rows, where
          "auto" would widen every kernel to reach the outliers.
        - "silverman" and "scott" are 0.9 and 1.06 times s·n^(−1/5), with s the lesser of the
          standard deviation and IQR/1.34. For d columns both are s·(4/((d + 2)·n))^(1/(d + 4)).
        - "sheather-jones" solves their equation, as R's `bw.SJ` does but unbinned. One column.
        - "cv" maximises the leave-one-out likelihood, not scoring rows that lie over 3s from every
          other. "lscv" minimises the estimated integrated squared error. Both search globally from
          half the typical step between values; with several columns and many rows they score a
          fixed subset of the rows.

        With weights, n is Kish's effective size (Σw)²/Σw². Every selector chooses for the Gaussian,
        and its choice is scaled to smooth equally with another kernel.
    correlation : the kernel's correlation, as a (d, d) matrix R or "auto". Then BBᵀ is R times the
        outer product of the lengths in `bandwidth`. The default is "auto" if `bandwidth` is "auto"
        or "adaptive" and there are no bounds, cycles, places or categories. Otherwise it is the
        identity.
    kernel : "gaussian", "uniform", "triangular", "epanechnikov", "biweight", "triweight" or
        "tricube".
    bounds : (low, high) for every column, or one pair per column; either end may be None. The
        density is summed over the query's repeated mirror images, so that the mass inside is 1.
        Only the default's search in several columns allows for them; other selectors ignore them.
    period, metric, categorical : as in `local_polynomial`. The density integrates to 1 over one
        period, over the sphere (per km² or square degree) and over the levels, among which each
        row's factors are scaled to sum to 1. An entry of `bandwidth` may be "auto", and λ is chosen
        by the leave-one-out likelihood.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    counts : (n,) whole numbers, as in a frequency table. Each row stands for that many independent
        rows, in the selectors too.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `pdf`, `logpdf`, `gradient`, `sample`, `height`, `modes`, `marginal` and
    `conditional`, and for one column `cdf`, `ppf` and `region`. Its `bandwidth` and `correlation`
    together reproduce it, unless it is adaptive.

    References
    ----------
    Silverman (1986), Density Estimation for Statistics and Data Analysis.
    Sheather and Jones (1991), A reliable data-based bandwidth selection method for kernel density
    estimation, JRSS B 53.
    Abramson (1982), On bandwidth variation in kernel estimates: a square root law, Annals of
    Statistics 10.

    Examples
    --------
    >>> fit = ps.kernel_density(np.random.default_rng(0).normal(size=100_000))
    >>> fit.pdf([0, 1]).round(1), fit.ppf([0.025, 0.975]).round(1)
    (array([0.4, 0.2]), array([-2.,  2.]))
    """
    settings = check_settings(workers, progress)
    description = Description(period, metric, categorical)
    rows = read_rows(x, None, nan_policy, description, weights=weights, counts=counts, by=by)
    fit = functools.partial(
        _fit,
        bandwidth=bandwidth,
        correlation=correlation,
        kernel=check_kernel(kernel),
        bounds=bounds,
    )
    return by_group(fit, rows, settings, by, nan_policy)


def _wanted_correlation(
    correlation: Data, bandwidth: Data, layout: Layout, box: Box | None
) -> Floats | str | None:
    """A matrix, "auto", or None for the identity."""
    if correlation is not None:
        return read_correlation(correlation, layout)
    chosen = isinstance(bandwidth, str) and bandwidth in ("auto", "adaptive")
    return "auto" if chosen and layout.width > 1 and not (layout.geometry or box) else None


def _fit(
    rows: Rows,
    settings: Settings,
    *,
    bandwidth: Data,
    correlation: Data,
    kernel: str,
    bounds: Data,
) -> DensityFit:
    layout, box = rows.layout, read_bounds(bounds, rows.layout, rows.x)
    selector, lengths = read_selector(bandwidth, layout, (*DENSITY_SELECTORS, "adaptive"))
    require_finite(lengths, layout)
    shape = _wanted_correlation(correlation, bandwidth, layout, box)
    refuse_with_matrix(shape, lengths)
    if selector is None and not isinstance(shape, str):
        return DensityFit(rows, kernel, Widths(lengths, shape), box, settings)
    if selector is None and len(varying := varying_columns(rows.x)) < layout.width:
        label = layout.label(int(np.setdiff1d(np.arange(layout.width), varying)[0]))
        raise ValueError(
            f"{label} is constant, so no correlation can be chosen; leave correlation out"
        )
    if (adaptive := selector == "adaptive") and layout.dim == 0:
        raise ValueError('bandwidth="adaptive" needs a column beside the categories; use "auto"')
    lines = Lines(rows.x, rows.weights, layout, rows.counts)
    choice = select_kernel(selector, lines, KERNELS[kernel], settings, lengths, shape, box)
    widths = Widths(showable_bandwidth(choice.lengths, layout), choice.correlation)
    if adaptive:
        with settings.running("adapting the bandwidth") as run:
            widths = adaptive_widths(rows, choice, KERNELS[kernel], box, run)
    return DensityFit(rows, kernel, widths, box, settings)
