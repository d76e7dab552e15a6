"""Additive models: the public function."""

from pysmooth._base.arguments import check_choice, check_integer
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.types import Data
from pysmooth._data.description import Description
from pysmooth._data.reader import read_regression_rows, require_one_response
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._models.additive.fit import AdditiveFit, fit_terms
from pysmooth._models.additive.response import FAMILY_NAMES
from pysmooth._models.additive.summary import warn_of_faults
from pysmooth._models.additive.terms import read_bandwidths, read_terms
from pysmooth._noise.families import check_sizes, per_unit
from pysmooth._noise.noise import check_noise
from pysmooth._windows.window import MOST_DEGREE


@public
@groupable
def additive_model(
    x: Data,
    y: Data,
    *,
    linear: Data = (),
    interactions: Data = (),
    family: str = "gaussian",
    degree: int = 2,
    bandwidth: Data = "auto",
    period: Data = None,
    categorical: Data = None,
    clusters: Data = None,
    trials: Data = None,
    exposure: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: str = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> AdditiveFit | GroupedFit[AdditiveFit]:
    """Fit an intercept plus an effect for each column: g(E y) = α + f₁(x₁) + … + f_d(x_d).

    A smooth effect is the Gaussian local polynomial of what the other terms leave of y. Its global
    polynomial is fitted together with the linear terms, by least squares. Each window is widened to
    hold five rows for each term of its polynomial and, for counts, ten rows of each outcome. The
    equations are solved to about 1e-8 of y's spread, in O(n) time for each term. Unless columns
    repeat each other, their order moves the result no further, or a bandwidth by under 1%.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame.
    y : (n,).
    linear : names or positions of columns that enter as a line. So do columns of two values, and
        each level of a category, against its first.
    interactions : pairs of columns, each smoothed together as one term in place of their own. A
        number with a category gives a curve for each level. A column may be in one pair.
    family : "gaussian", or as in `local_likelihood`: "binomial", "poisson" or "gamma".
    degree : of the local polynomials, 0 to 5.
    bandwidth : "auto", by which each term chooses its own; one length for all smooth terms; an
        entry for each column; or a dict by term or column, where any left out is "auto". Infinity
        leaves one polynomial.
    period, categorical : what the columns of x mean, as in `local_polynomial`.
    clusters : (n,) labels of rows that belong together, such as one subject's; at least 5 of them.
        "auto" holds out whole clusters, and standard errors allow any correlation within one.
    trials, exposure : as in `local_likelihood`.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `predict`, `effects`, `interval`, `linear`, `summary` and `plot`. A
    warning names any effect that the rows cannot determine, or a failure to converge.

    References
    ----------
    Hastie and Tibshirani (1990), Generalized Additive Models, chapters 5 and 6.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, (5000, 3))
    >>> y = np.sin(x[:, 0]) + np.sqrt(x[:, 1]) + 2 * x[:, 2] + rng.normal(0, 0.3, 5000)
    >>> fit = ps.additive_model(x, y, linear=[2])
    >>> fit.terms, round(fit.linear["x2"].estimate, 1)
    (('x0', 'x1', 'x2'), 2.0)
    """
    settings, family = (
        check_settings(workers, progress),
        check_choice(family, "family", FAMILY_NAMES),
    )
    sizes, description = (
        check_sizes(family, trials=trials, exposure=exposure),
        Description(period, categorical=categorical),
    )
    rows = read_regression_rows(
        x, y, nan_policy, description, weights=weights, clusters=clusters, by=by, **sizes
    )
    require_one_response(rows, "additive_model")
    if family != "gaussian":
        rows = per_unit(rows, family)
    # From all the rows, so that every group has the same terms.
    terms = read_terms(rows, linear, interactions)
    bandwidths = read_bandwidths(bandwidth, terms, rows.layout)
    degree = check_integer(degree, "degree", low=0, high=MOST_DEGREE)

    def fit_and_warn(rows: Rows, settings: Settings) -> AdditiveFit:
        check_noise("auto", rows)
        fit = fit_terms(rows, settings, terms, bandwidths, degree, family)
        warn_of_faults(fit._model, fit._solution)
        return fit

    return by_group(fit_and_warn, rows, settings, by, nan_policy)
