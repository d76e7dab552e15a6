"""Local likelihood: the public function."""

from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.types import (
    Auto,
    Data,
    KernelName,
    LocalFamily,
    Metric,
    NanPolicy,
    NoiseKind,
    Values,
)
from pysmooth._data.description import Description
from pysmooth._data.reader import read_regression_rows
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import Shared, check_fill_value
from pysmooth._models.likelihood.fit import LocalLikelihoodFit
from pysmooth._models.likelihood.objective import Deviance
from pysmooth._noise.families import (
    FAMILIES,
    check_family,
    check_sizes,
    per_unit,
)
from pysmooth._select.choose import choose, noise_for_search
from pysmooth._windows.window import read_window


@public
@groupable
def local_likelihood(
    x: Data,
    y: Data,
    *,
    family: LocalFamily,
    trials: Data = None,
    exposure: Data = None,
    degree: int | Auto = 1,
    bandwidth: "Values | Auto" = "auto",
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
) -> LocalLikelihoodFit | GroupedFit[LocalLikelihoodFit]:
    """Smooth a probability, a rate or a positive mean, by a polynomial on the link scale.

    The estimate at a is g⁻¹(P(0)), for the P that maximises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·ℓ(yᵢ, P(xᵢ − a)),
    where ℓ is the family's log-likelihood and g its link. Where no finite maximum exists, as when P
    can separate the outcomes, the degree is lowered until one does; at degree 0 the estimate may be
    exactly 0 or 1. With one column, or the Gaussian in two, many queries cost about O(n + m).
    Otherwise a query costs a few passes over its neighbours.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame.
    y : (n,) or (n, r). Several responses share one bandwidth. A binomial one may be text or a
        categorical with two levels, of which the second is the event.
    family : "binomial" (logit link), for 0 or 1 or successes out of `trials`; "poisson" (log), for
        counts over `exposure`; or "gamma" (log), for positive amounts. `predict` is the
        probability, the rate per unit of exposure, or the mean.
    trials, exposure : (n,) or one number, by default 1. A row where it is 0 is left out.
    degree : 0 to 5 or "auto", as in `local_polynomial`; see `local_degree`.
    bandwidth : as in `local_polynomial`, or "auto", which aims at the least deviance on new rows.
    span : instead of a bandwidth, the share of the rows in each window, in (0, 1], or "auto".
    kernel : as in `local_polynomial`.
    min_neighbors : as in `local_polynomial`, but it counts rows with an event and, for the
        binomial, also rows with a failure. A window stops widening once it would hold 25 times that
        many at the overall rate. By default it is chosen along with an automatic bandwidth, and is
        otherwise 0.
    fill_value : the prediction where no point has weight. By default NaN, with a warning.
    period, metric, categorical : what the columns of x mean, as in `local_polynomial`.
    noise : how the rows' errors depend on each other, as in `local_polynomial`.
    clusters : (n,) labels of rows that belong together, such as one subject's; at least 5 of them.
        "auto" holds out whole clusters, and `interval` allows any correlation within one.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `predict`, `interval`, `plot`, `gradient`, `local_degree`, `residuals`,
    `deviance`, `effective_df`, `tabulate`, `cv_score` and `cv_curve`.

    References
    ----------
    Tibshirani and Hastie (1987), Local likelihood estimation, JASA 82. Loader (1999), Local
    Regression and Likelihood.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, 10_000)
    >>> fit = ps.local_likelihood(x, rng.poisson(3 + 2 * np.sin(x)), family="poisson")
    >>> fit.predict([np.pi / 2, 3 * np.pi / 2]).round()
    array([5., 1.])
    """
    settings, family = check_settings(workers, progress), check_family(family)
    sizes = check_sizes(family, trials=trials, exposure=exposure)
    description = Description(period, metric, categorical, with_outcomes=family == "binomial")
    rows = read_regression_rows(
        x, y, nan_policy, description, weights=weights, clusters=clusters, by=by, **sizes
    )
    window = read_window(rows.layout, degree, bandwidth, span, kernel, min_neighbors)
    fill = check_fill_value(fill_value)

    def fit(rows: Rows, settings: Settings) -> LocalLikelihoodFit:
        objective = Deviance(FAMILIES[family])
        assumed = noise_for_search(noise, window, rows, objective)
        chosen, curve = choose(window, rows, assumed, objective, settings)
        return LocalLikelihoodFit(Shared(rows, settings, fill, curve, assumed), chosen, family)

    return by_group(fit, per_unit(rows, family), settings, by, nan_policy)
