"""Local polynomial regression: the public functions."""

import functools

from pysmooth._base.progress import check_settings
from pysmooth._base.public import public
from pysmooth._base.types import (
    Auto,
    Data,
    KernelName,
    Metric,
    NanPolicy,
    NoiseKind,
    PolynomialSelector,
    Values,
)
from pysmooth._data.description import Description
from pysmooth._data.reader import read_regression_rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import check_fill_value
from pysmooth._models.polynomial.batch import PolynomialBatch
from pysmooth._models.polynomial.fit import LocalPolynomialFit, check_iterations
from pysmooth._models.polynomial.fitting import SELECTORS, fit_local_polynomial
from pysmooth._windows.window import read_window


@public
@groupable
def local_polynomial(
    x: Data,
    y: Data,
    *,
    degree: int | Auto = 1,
    bandwidth: "Values | PolynomialSelector" = "auto",
    span: float | Auto | None = None,
    kernel: KernelName | None = None,
    min_neighbors: int | None = None,
    iterations: int = 0,
    fill_value: float | None = None,
    period: Data = None,
    metric: Metric = "euclidean",
    categorical: Data = None,
    noise: NoiseKind = "auto",
    clusters: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> LocalPolynomialFit | GroupedFit[LocalPolynomialFit]:
    """Fit a polynomial around each query by weighted least squares.

    The estimate at a is P(0), for the P that minimises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·(yᵢ − P(xᵢ − a))². It
    is within 1e-9·ΣK|y|/ΣK of that definition. With one column, or a Gaussian kernel in two, m
    queries cost O(n + m) whatever the bandwidth. In three columns, the Gaussian has that cost only
    once the rows are dense.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame.
    y : (n,) or (n, r). Several responses share one pass and one bandwidth.
    degree : 0 to 5, cross terms included, up to 252 terms. A term that the points near a query
        cannot determine is dropped there; see `local_degree`. "auto" chooses 1 or 2 along with the
        window.
    bandwidth : a length in the units of x, one per column, a (d, d) matrix B, or a selector. It is
        the standard deviation of the Gaussian and the radius of every other kernel. Lengths per
        column may be given as a dict by name, and each may be "auto" or `inf`. A category's
        bandwidth is λ in [0, 1], which multiplies the weight of a row of another level. It is
        searched unless it is given.

        - "auto", for one plain column, picks the window whose fit is closest to a pilot spline, at
          the rows and between them. Otherwise it cross-validates, leaving out all rows at the
          query's location. Its rule may improve between versions, but a fit's `bandwidth`,
          `min_neighbors` and `degree` always reproduce it.
        - "cv" is ordinary least-squares leave-one-row-out.
        - "plugin" is Ruppert, Sheather and Wand's formula, as in R's `dpill` but unbinned, on all
          but the outer 1% of the rows at each end. One column, one response and degree 1.
        - "adaptive", for one column, gives each location its own bandwidth by Lepski's method, in
          O(n log n). It suits jumps and spikes, and loses to "auto" on evenly smooth curves.

        The first two search from a quarter of the typical step between values to twice the range.
        With several columns and many rows they score a fixed subset of the rows.
    span : instead of a bandwidth, the share of the rows in each window, in (0, 1], or "auto".
        Distances are on the unscaled columns, as in loess. `bandwidth` may then be a dict of λ.
    kernel : "gaussian" (the default), "uniform", "triangular", "epanechnikov", "biweight",
        "triweight" or "tricube" (the default with `span`).
    min_neighbors : widen sparse windows until this many rows lie within 1 + √d bandwidths
        (Gaussian) or 0.9 of the radius. They also widen until a row at the query would have a
        leverage of at most 1 + 2g, where g is its leverage in an infinite window. The default is 0,
        except with `bandwidth="auto"` and no span. It is then chosen with the bandwidth in one or
        two plain columns, and is otherwise five per term, or 0 at degree 0. With a bandwidth in one
        column, local lines also give way to a monotone cubic in wide gaps.
    iterations : Cleveland's robustness passes, which discount rows with large residuals.
    fill_value : the prediction where no point has weight. By default NaN, with a warning.
    period : the length of a cycle (a duration for dates); one per column with None for the others;
        or a dict by name. The fit is that to the data repeated at every multiple of it.
    metric : "earth" or "sphere" if the first two columns of numbers are latitude and longitude in
        degrees. They share one bandwidth, in km or in degrees along a great circle.
    categorical : names or positions of columns to read as categories, beside those of text.
    noise : how the rows' errors depend on each other.

        - "independent": not at all, tied rows included.
        - "tied": rows at one location share as much of an effect as the data shows.
        - "serial": they are correlated along the first column of dates, or else the first column,
          and within the series of a panel. This affects `interval`, `bandwidth="auto"` and
          `span="auto"`. The other selectors ignore it.
        - "auto": "serial" if x has dates without `period` and there are no `clusters`, or if the
          noise along a single column of numbers is clearly correlated. Otherwise it is "tied".
          `fit.noise` tells which was used.
    clusters : (n,) labels of rows that belong together, such as one subject's; at least 5 of them.
        "auto" and "cv" hold out whole clusters, and `interval` allows any correlation within one.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `predict`, `interval`, `prediction_interval`, `plot`, `gradient`,
    `hessian`, `local_degree`, `residuals`, `effective_df`, `noise`, `cv_score` and `cv_curve`.

    References
    ----------
    Fan and Gijbels (1996), Local Polynomial Modelling and Its Applications.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, 10_000)
    >>> fit = ps.local_polynomial(x, np.sin(x) + rng.normal(0, 0.2, 10_000))
    >>> fit.predict([np.pi / 2, 3 * np.pi / 2]).round(1)
    array([ 1., -1.])
    """
    settings = check_settings(workers, progress)
    description = Description(period, metric, categorical)
    rows = read_regression_rows(
        x, y, nan_policy, description, weights=weights, clusters=clusters, by=by
    )
    window = read_window(rows.layout, degree, bandwidth, span, kernel, min_neighbors, SELECTORS)
    iterations, fill = check_iterations(iterations), check_fill_value(fill_value)
    if by is None and nan_policy == "raise":
        return fit_local_polynomial(window, iterations, fill, noise, rows, settings)
    fit = functools.partial(fit_local_polynomial, window, iterations, fill, noise)
    batch = functools.partial(PolynomialBatch.attempt, window, noise)
    return by_group(fit, rows, settings, by, nan_policy, batch)


@public
@groupable
def kernel_regression(
    x: Data,
    y: Data,
    *,
    bandwidth: "Values | PolynomialSelector" = "auto",
    span: float | Auto | None = None,
    kernel: KernelName | None = None,
    min_neighbors: int | None = None,
    fill_value: float | None = None,
    period: Data = None,
    metric: Metric = "euclidean",
    categorical: Data = None,
    noise: NoiseKind = "auto",
    clusters: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> LocalPolynomialFit | GroupedFit[LocalPolynomialFit]:
    """The Nadaraya-Watson estimate Σ wᵢKᵢyᵢ / Σ wᵢKᵢ, which never leaves the range of y.

    This is `local_polynomial` of degree 0, with the same arguments, shapes and cost.

    Examples
    --------
    >>> fit = ps.kernel_regression([0, 1, 2], [10, 20, 60], bandwidth=1, kernel="uniform")
    >>> fit.predict()
    array([15., 30., 40.])
    """
    return local_polynomial(
        x,
        y,
        degree=0,
        bandwidth=bandwidth,
        span=span,
        kernel=kernel,
        min_neighbors=min_neighbors,
        fill_value=fill_value,
        period=period,
        metric=metric,
        categorical=categorical,
        noise=noise,
        clusters=clusters,
        by=by,
        weights=weights,
        nan_policy=nan_policy,
        workers=workers,
        progress=progress,
    )


@public
@groupable
def lowess(
    x: Data,
    y: Data,
    *,
    span: float | Auto = 2 / 3,
    iterations: int = 3,
    period: Data = None,
    metric: Metric = "euclidean",
    categorical: Data = None,
    noise: NoiseKind = "auto",
    clusters: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> LocalPolynomialFit | GroupedFit[LocalPolynomialFit]:
    """Cleveland's robust local lines, with tricube weights on the nearest `span` of the rows.

    This is `local_polynomial` of degree 1, with the same arguments and shapes. It equals R's
    `lowess` with `delta=0`, except that it keeps the slope in a narrow window, does not reject the
    bends of a curve without noise, and warns where the robustness passes break down. With one
    column each pass costs O(n), whatever the span.

    The passes discount the long tail of skewed noise, so the curve then follows something near the
    median of y, not its mean: 0.64 of the mean for a standard lognormal. For the mean, pass
    `iterations=0`.

    References
    ----------
    Cleveland (1979), Robust locally weighted regression and smoothing scatterplots, JASA 74.

    Examples
    --------
    >>> x = np.arange(40.0)
    >>> y = 2 * x + np.sin(x)
    >>> y[20] = 100
    >>> ps.lowess(x, y).predict([20]).round()
    array([40.])
    """
    if span is None:
        raise TypeError('span must be a number in (0, 1] or "auto"; got None')
    return local_polynomial(
        x,
        y,
        span=span,
        iterations=iterations,
        period=period,
        metric=metric,
        categorical=categorical,
        noise=noise,
        clusters=clusters,
        by=by,
        weights=weights,
        nan_policy=nan_policy,
        workers=workers,
        progress=progress,
    )
