"""Additive models and smoothing splines: the public functions."""

from collections.abc import Mapping
from typing import Any

from pysmooth._base.progress import Settings
from pysmooth._base.public import public
from pysmooth._base.types import Auto, Data, Direction, NanPolicy, NoiseKind, SplineFamily, Values
from pysmooth._data.reader import read_regression_rows, require_one_response
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import Shared
from pysmooth._models.additive.call import Call, read_call
from pysmooth._models.additive.fit import AdditiveFit
from pysmooth._models.additive.model import fit_model
from pysmooth._models.additive.random import RandomOption
from pysmooth._models.additive.summary import warn_of_faults
from pysmooth._models.additive.terms import read_one_term, read_requests, read_terms
from pysmooth._noise.families import per_unit
from pysmooth._splines.search import Request


@public
@groupable
def additive_model(
    x: Data,
    y: Data,
    *,
    linear: Data = (),
    interactions: Data = (),
    family: SplineFamily = "gaussian",
    degree: "int | Auto | Mapping[Any, int | Auto]" = "auto",
    df: Data = None,
    bandwidth: "Values | Auto" = "auto",
    monotone: "Direction | Mapping[Any, Direction | None] | None" = None,
    random: Data = (),
    period: Data = None,
    categorical: Data = None,
    noise: NoiseKind = "auto",
    clusters: Data = None,
    trials: Data = None,
    exposure: Data = None,
    dispersion: float | Auto = "auto",
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> AdditiveFit | GroupedFit[AdditiveFit]:
    """Fit an intercept plus an effect for each column: g(E y) = α + f₁(x₁) + … + f_d(x_d).

    A smooth effect is a cubic spline with a penalty on its roughness. The penalties maximise the
    marginal likelihood, and a term without an effect shrinks towards nothing. Beyond its rows a
    term continues as a straight line. The cost is O(n·d²) for each of a few passes over the rows,
    and a model may have 4,000 coefficients, beside those of its largest random factor.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame. A
        pandas categorical is a category, whatever its levels are.
    y : (n,). A binomial one may be text or a categorical with two levels, of which the second is
        the event.
    linear : names or positions of columns that enter as a line. So do columns of two values, and
        each level of a category, against its first.
    interactions : pairs of columns, each smoothed together as one term in place of their own. A
        number with a category gives a curve for each level. A column may be in several pairs.
    family : "gaussian"; "binomial", "poisson" or "gamma", as in `local_likelihood`;
        "negative_binomial", for over-dispersed counts; or "tweedie", for amounts that may be zero.
        The last two have log links, and their `family_parameters` are estimated.
    degree : of the polynomial that has no roughness, 0 to 5, or "auto" to choose 1 or 2. One for
        all smooth terms, or a dict by term.
    df : a term's degrees of freedom, in place of the search; one number or a dict by term. Its
        polynomial is then not shrunk, and "auto" is degree 1.
    bandwidth : the penalty as a length: that of a Gaussian local polynomial with about the same
        degrees of freedom. "auto"; one length for all smooth terms; an entry for each column; or a
        dict by term or column, where any left out is "auto". Infinity leaves one polynomial.
    monotone : a dict by column of "increasing" or "decreasing", which then holds everywhere.
    random : a list of columns whose levels get random intercepts, such as subjects. A pair
        (subject, column) in it adds random slopes. The variances are estimated by REML. A query
        with a new level, or without that column, gets the population's prediction.
    period, categorical : what the columns of x mean, as in `local_polynomial`.
    noise : "independent"; "tied", if equal rows of x share an effect; "serial", for an
        autoregression along the first column of dates, or else the first column; or "auto", which
        is serial for dates, and otherwise follows clear evidence.
    clusters : (n,) labels of rows that belong together, such as one subject's; at least 5 of them.
        The smoothing and the standard errors allow any correlation within one.
    trials, exposure : as in `local_likelihood`. The negative binomial and Tweedie take `exposure`.
    dispersion : the variance of y over that which the family implies, or "auto" to estimate it.
        For counts and trials the estimate is at least 1.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. A zero deletes the row. Only their ratios matter, except to the
        fit's `deviance`, its residuals, `aic` and `dispersion`.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `predict`, `effects`, `interval`, `contrast`, `tests`, `coefficients`,
    `summary` and `plot`. A warning names any effect that the rows cannot determine, or a failure to
    converge.

    References
    ----------
    Eilers and Marx (1996), Flexible smoothing with B-splines and penalties.
    Wood (2017), Generalized Additive Models: An Introduction with R, chapters 5 and 6.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, (5000, 3))
    >>> y = np.sin(x[:, 0]) + np.sqrt(x[:, 1]) + 2 * x[:, 2] + rng.normal(0, 0.3, 5000)
    >>> fit = ps.additive_model(x, y, linear=[2])
    >>> fit.terms, round(fit.linear["x2"].estimate, 1)
    (('x0', 'x1', 'x2'), 2.0)
    """
    call, factors = read_call("additive_model", locals()), RandomOption.read(random)
    if factors.doubtful is not None:
        factors.check_doubtful(_read(call, factors.subjects(with_doubtful=False)))
    rows = _read(call, factors.subjects(with_doubtful=True))
    # From all the rows, so that every group has the same terms.
    terms = read_terms(rows, linear, interactions, factors.slopes(rows))
    return _fit(call, rows, read_requests(rows, terms, bandwidth, degree, df, monotone))


@public
@groupable
def smoothing_spline(
    x: Data,
    y: Data,
    *,
    family: SplineFamily = "gaussian",
    df: Data = None,
    bandwidth: "Values | Auto" = "auto",
    degree: "int | Auto | Mapping[Any, int | Auto]" = "auto",
    monotone: Direction | None = None,
    period: Data = None,
    categorical: Data = None,
    noise: NoiseKind = "auto",
    clusters: Data = None,
    trials: Data = None,
    exposure: Data = None,
    dispersion: float | Auto = "auto",
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> AdditiveFit | GroupedFit[AdditiveFit]:
    """Fit a curve, a surface, or a curve for each level, as a penalised cubic spline.

    It minimises the deviance plus λ times the spline's roughness, for the λ of the greatest
    marginal likelihood. This is `additive_model` with all the columns in one term. The cost is a
    sort and a few passes over the rows. Beyond them the curve continues as a straight line on the
    link scale.

    Parameters
    ----------
    x : (n,) or (n, 2): one number, two numbers, or a number and a category. Dates and durations
        count as numbers.
    y : (n,).
    df : the fit's `effective_df`, in place of the search. For one column, 2 is a straight line.
    bandwidth : the penalty as a length, or one for each column; see `additive_model`.
    degree : of the polynomial that has no roughness, 0 to 5, or "auto" to choose 1 or 2. Degree 1
        penalises curvature, as the classical cubic smoothing spline does.
    monotone : "increasing" or "decreasing", for a curve or for each level's.
    family, period, categorical, noise, clusters, trials, exposure, dispersion : as in
        `additive_model`.
    by, weights, nan_policy, workers, progress : likewise.

    Returns
    -------
    An immutable `AdditiveFit` with `predict`, `gradient`, `interval` and `plot`.

    References
    ----------
    Eilers and Marx (1996), Flexible smoothing with B-splines and penalties.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, 2000)
    >>> y = np.sin(x) + rng.normal(0, 0.3, 2000)
    >>> ps.smoothing_spline(x, y).predict([1.5, 4.5]).round(1)
    array([ 1., -1.])
    >>> round(ps.smoothing_spline(x, y, df=5).effective_df, 3)
    5.0
    """
    call = read_call("smoothing_spline", locals())
    rows = _read(call)
    return _fit(call, rows, read_one_term(rows, bandwidth, degree, df, monotone))


def _read(call: Call, subjects: tuple[Any, ...] = ()) -> Rows:
    """`subjects` are the columns whose levels have random effects."""
    description, family = call.description._replace(random=subjects), call.assumptions.family
    rows = read_regression_rows(call.x, call.y, call.nan_policy, description, **call.by_row)
    require_one_response(rows, call.estimator)
    return rows if family == "gaussian" else per_unit(rows, family)


def _fit(call: Call, rows: Rows, requests: list[Request]) -> AdditiveFit | GroupedFit[AdditiveFit]:
    def fit_and_warn(rows: Rows, settings: Settings) -> AdditiveFit:
        with settings.searching("choosing the smoothing") as (run, tick):
            model, faults = fit_model(rows, requests, call.assumptions, run, tick)
        warn_of_faults(model, faults)
        return AdditiveFit(Shared(rows, settings), model, call.plots_mean)

    return by_group(fit_and_warn, rows, call.settings, call.by_row.get("by"), call.nan_policy)
