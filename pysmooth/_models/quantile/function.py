"""Local quantiles: the public function."""

from pysmooth._base.arguments import check_few
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.types import Auto, Data, KernelName, Metric, NanPolicy, NoiseKind, Values
from pysmooth._data.description import Description
from pysmooth._data.reader import read_regression_rows
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import Shared, check_fill_value
from pysmooth._models.quantile.fit import LocalQuantileFit
from pysmooth._models.quantile.model import read_levels
from pysmooth._models.quantile.objective import CheckLoss
from pysmooth._select.choose import choose, noise_for_search
from pysmooth._windows.window import read_window


@public
@groupable
def local_quantile(
    x: Data,
    y: Data,
    *,
    q: Data = 0.5,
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
) -> LocalQuantileFit | GroupedFit[LocalQuantileFit]:
    """Smooth the median or other quantiles of y, by a polynomial around each query.

    The estimate at a is P(0), for the P that minimises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·ρ(yᵢ − P(xᵢ − a)),
    where ρ(r) is q·r for a positive r and (q − 1)·r otherwise. It is an exact vertex of that linear
    programme; where several are optimal, the lowest at a. A query costs a few passes over its
    neighbours. With the Gaussian in one column, close queries share those passes; otherwise, on
    large data, predict on a grid rather than at every row.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame.
    y : (n,) or (n, r). Several responses share one bandwidth.
    q : a level in (0, 1), or a sequence of them. Results then gain a last axis in that order, share
        one bandwidth, and are sorted at each query so that the curves never cross.
    degree : 0 to 5 or "auto", as in `local_polynomial`; see `local_degree`.
    bandwidth : as in `local_polynomial`, or "auto", which aims at the least check loss on new rows.
    span : instead of a bandwidth, the share of the rows in each window, in (0, 1], or "auto".
    kernel : as in `local_polynomial`.
    min_neighbors : as in `local_polynomial`. By default it is chosen along with an automatic
        bandwidth, and is large enough that a window expects one row beyond the most extreme level.
        With a given bandwidth the default is 0.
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
    An immutable fit with `predict`, `interval`, `plot`, `local_degree`, `residuals`, `cv_score` and
    `cv_curve`. Its `effective_df` is that of least squares in the same windows.

    References
    ----------
    Yu and Jones (1998), Local linear quantile regression, JASA 93. Portnoy and Koenker (1997), The
    Gaussian hare and the Laplacian tortoise, Statistical Science 12.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 2, 5000)
    >>> fit = ps.local_quantile(x, x * rng.random(5000), q=[0.1, 0.5, 0.9])
    >>> fit.predict(1.0).round(1)
    array([0.1, 0.5, 0.9])
    """
    check_few(q, "q")
    settings, levels = check_settings(workers, progress), read_levels(q)
    description = Description(period, metric, categorical)
    rows = read_regression_rows(
        x, y, nan_policy, description, weights=weights, clusters=clusters, by=by
    )
    window = read_window(rows.layout, degree, bandwidth, span, kernel, min_neighbors)
    fill = check_fill_value(fill_value)

    def fit(rows: Rows, settings: Settings) -> LocalQuantileFit:
        objective = CheckLoss(levels, len(rows.x))
        assumed = noise_for_search(noise, window, rows, objective)
        chosen, curve = choose(window, rows, assumed, objective, settings)
        return LocalQuantileFit(Shared(rows, settings, fill, curve, assumed), chosen, levels)

    return by_group(fit, rows, settings, by, nan_policy)
