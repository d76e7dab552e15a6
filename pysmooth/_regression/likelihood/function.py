"""Local likelihood: the public function."""

from typing import Any

from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.types import Data, Floats
from pysmooth._core import Run
from pysmooth._data.dataset import Dataset
from pysmooth._data.geometry.description import Description
from pysmooth._groups.fit import GroupedFit
from pysmooth._groups.hook import by_group, groupable
from pysmooth._local.dependence.clusters import number_clusters, read_clusters
from pysmooth._local.smoother import ROWS_PER_OUTCOME
from pysmooth._regression.base import Shared, check_fill_value, read_regression_data
from pysmooth._regression.iterative.search import Trial, read_request, settle
from pysmooth._regression.likelihood.families import (
    FAMILIES,
    check_family,
    check_responses,
    per_unit,
    read_sizes,
)
from pysmooth._regression.likelihood.fit import LocalLikelihoodFit
from pysmooth._regression.likelihood.model import make_rows
from pysmooth._regression.likelihood.search import begin_trial


@public
@groupable
def local_likelihood(
    x: Data,
    y: Data,
    *,
    family: str,
    trials: Data = None,
    exposure: Data = None,
    degree: int = 1,
    bandwidth: Data = "auto",
    span: float | str | None = None,
    kernel: str | None = None,
    min_neighbors: int | None = None,
    fill_value: float | None = None,
    period: Data = None,
    metric: str = "euclidean",
    categorical: Data = None,
    clusters: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: str = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> LocalLikelihoodFit | GroupedFit[LocalLikelihoodFit]:
    """Smooth a probability, a rate or a positive mean, by a polynomial on the link scale.

    The estimate at a is g⁻¹(P(0)), for the P that maximises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·ℓ(yᵢ, P(xᵢ − a)),
    where ℓ is the family's log-likelihood and g its link. Where no finite maximum exists, as when P
    can separate the outcomes, the degree is lowered until one does; at degree 0 the estimate may be
    exactly 0 or 1. With one column, m queries cost about O(n + m). With more, a query costs a few
    passes over its neighbours.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame.
    y : (n,) or (n, r). Several responses share one bandwidth.
    family : "binomial" (logit link), for 0 or 1 or successes out of `trials`; "poisson" (log), for
        counts over `exposure`; or "gamma" (log), for positive amounts. `predict` is the
        probability, the rate per unit of exposure, or the mean.
    trials, exposure : (n,) or one number, by default 1. A row where it is 0 is left out.
    degree : 0 to 5, as in `local_polynomial`; see `local_degree`.
    bandwidth : as in `local_polynomial`, or "auto", which minimises the held-out deviance.
    span : instead of a bandwidth, the share of the rows in each window, in (0, 1], or "auto".
    kernel : as in `local_polynomial`.
    min_neighbors : as in `local_polynomial`, but it counts rows with an event and, for the
        binomial, also rows with a failure. By default 10 with `bandwidth="auto"` and no span;
        otherwise 0.
    fill_value : the prediction where no point has weight. By default NaN, with a warning.
    period, metric, categorical : what the columns of x mean, as in `local_polynomial`.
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
    dataset = read_regression_data(
        x, y, weights, nan_policy, Description(period, metric, categorical)
    )
    dataset, clusters = read_clusters(dataset, clusters, nan_policy, x=x, y=y, weights=weights)
    sizes = read_sizes(dataset, family, x, y, nan_policy, trials=trials, exposure=exposure)
    assert dataset.responses is not None
    check_responses(dataset.responses.values, sizes, family)
    return by_group(fit_local_likelihood, by, x, nan_policy, per_row=("sizes", "clusters"))(
        per_unit(dataset, sizes, family),
        settings,
        family=family,
        sizes=sizes,
        degree=degree,
        bandwidth=bandwidth,
        span=span,
        kernel=kernel,
        min_neighbors=min_neighbors,
        fill_value=fill_value,
        clusters=clusters,
    )


def fit_local_likelihood(
    dataset: Dataset,
    settings: Settings,
    *,
    family: str,
    sizes: Floats | None = None,
    degree: Any,
    bandwidth: Data,
    span: Any,
    kernel: Any,
    min_neighbors: Any,
    fill_value: Any,
    clusters: Data,
) -> LocalLikelihoodFit:
    """The responses are per unit of `sizes`, which has an entry for each input row."""
    fill = check_fill_value(fill_value)
    if clusters is not None:
        clusters = number_clusters(clusters, len(dataset.table.values), dataset.kept)
    request = read_request(
        dataset,
        degree,
        bandwidth,
        span,
        kernel,
        min_neighbors,
        neighbors=lambda _: ROWS_PER_OUTCOME,
    )

    def begin(run: Run) -> Trial:
        rows = make_rows(dataset, dataset.of_kept(sizes), FAMILIES[family], clusters)[0]
        return begin_trial(rows, FAMILIES[family], request.options, run)

    whole, chosen, curve = settle(request, dataset, settings, begin)
    shared = Shared(whole, settings, fill, curve)
    return LocalLikelihoodFit(shared, chosen, family, sizes, clusters)
