"""Varying coefficients: the public function."""

import itertools
from typing import get_args

from pysmooth._base.arguments import check_flag
from pysmooth._base.memory import require_memory
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import (
    Data,
    KernelName,
    Metric,
    NanPolicy,
    NoiseKind,
    Values,
    VaryingSelector,
)
from pysmooth._data.description import Description
from pysmooth._data.geometry import refuse
from pysmooth._data.reader import read_regression_rows, require_one_response
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import Shared
from pysmooth._models.varying.fit import VaryingCoefficientsFit
from pysmooth._models.varying.objective import CorrectedAkaike, HeldOutError
from pysmooth._models.varying.regressors import Regressors, regressor_names
from pysmooth._select.choose import choose, noise_for_search
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import MOST_TERMS, Window, read_window

# The most regressors. The sums have a column for each pair of them, so the cost is quadratic.
_MOST_REGRESSORS = 64


@public
@groupable
def varying_coefficients(
    x: Data,
    y: Data,
    z: Data,
    *,
    intercept: bool = True,
    degree: int = 0,
    bandwidth: "Values | VaryingSelector" = "auto",
    span: float | VaryingSelector | None = None,
    kernel: KernelName | None = None,
    min_neighbors: int | None = None,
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
) -> VaryingCoefficientsFit | GroupedFit[VaryingCoefficientsFit]:
    """Regress y on the columns of z, with coefficients that change smoothly with x.

    The coefficients at a are P(0), for the polynomials P that minimise
    Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·(yᵢ − zᵢ·P(xᵢ − a))². With coordinates for x this is geographically
    weighted regression, and with time a rolling one. It costs what a `local_polynomial` of about
    p²/2 responses does, for p regressors.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates, durations or categories; an array, list or data frame.
    y : (n,).
    z : (n,) or (n, p) numbers, the regressors. Give a category as columns of 0 and 1.
    intercept : whether a regressor of ones comes first.
    degree : of each coefficient's local polynomial, 0 to 5.
    bandwidth : as in `local_polynomial`, with two selectors. "auto" chooses a length for each
        column by cross-validation. "aicc" chooses one length for all columns, with the lowest
        `aicc`.
    span : instead of a bandwidth, the share of the rows in each window, "auto" or "aicc".
    kernel : as in `local_polynomial`. mgwr's "bisquare" is "biweight".
    min_neighbors : as in `local_polynomial`. By default five for each term of the regression with
        `bandwidth="auto"` and no span; otherwise 0.
    period, metric, categorical : what the columns of x mean, as in `local_polynomial`.
    noise : how the rows' errors depend on each other, as in `local_polynomial`.
    clusters : (n,) labels of rows that belong together, such as one subject's; at least 5 of them.
        "auto" holds out whole clusters, and `standard_errors` allow any correlation within one.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `coefficients`, `interval`, `standard_errors`, `predict`, `residuals`,
    `effective_df`, `aicc` and `plot`.

    References
    ----------
    Hastie and Tibshirani (1993), Varying-coefficient models, JRSS B 55. Fotheringham, Brunsdon and
    Charlton (2002), Geographically Weighted Regression.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> time, market = np.linspace(0, 6, 5000), rng.normal(size=5000)
    >>> y = (2 + np.sin(time)) * market + rng.normal(0, 0.3, 5000)
    >>> ps.varying_coefficients(time, y, market).coefficients([1.6, 4.7])[:, 1].round()
    array([3., 1.])
    """
    settings = check_settings(workers, progress)
    description = Description(period, metric, categorical)
    if z is None:
        raise TypeError("z must be an array of regressors; got None")
    rows = read_regression_rows(
        x, y, nan_policy, description, z=z, weights=weights, clusters=clusters, by=by
    )
    require_one_response(rows, "varying_coefficients")
    selectors = get_args(VaryingSelector)
    window = read_window(
        rows.layout,
        degree,
        bandwidth,
        span,
        kernel,
        min_neighbors,
        selectors,
        selectors,
        any_degree=False,
    )
    names = regressor_names(rows, check_flag(intercept, "intercept"))
    _check_size(len(names), rows, window.degree)
    if window.selector == "aicc":
        _check_aicc(window, rows)

    def fit(rows: Rows, settings: Settings) -> VaryingCoefficientsFit:
        regressors = Regressors(rows, bool(intercept))
        if lost := list(itertools.compress(names, ~regressors.kept)):
            warn(
                f"the coefficient of {', '.join(map(repr, lost))} cannot be determined and is NaN: "
                "the regressor is constant or collinear with earlier ones, which absorb its effect"
            )
        objective = (CorrectedAkaike if window.selector == "aicc" else HeldOutError)(regressors)
        assumed = noise_for_search(noise, window, rows, objective)
        chosen, curve = choose(window, rows, assumed, objective, settings)
        return VaryingCoefficientsFit(
            Shared(rows, settings, None, curve, assumed), chosen, regressors
        )

    return by_group(fit, rows, settings, by, nan_policy)


def _check_aicc(window: Window, rows: Rows) -> None:
    what = f'{"bandwidth" if window.span is None else "span"}="aicc"'
    refuse(rows.layout.geometry, what, 'use "auto"', but=["period", "metric"])
    if rows.clusters is not None:
        raise ValueError(
            f'{what} cannot be combined with clusters, as it counts every row; use "auto"'
        )
    if window.span is None and len({column.length_kind for column in rows.layout.columns}) > 1:
        raise ValueError('bandwidth="aicc" needs one length for both times and numbers; use "auto"')


def _check_size(count: int, rows: Rows, degree: int) -> None:
    terms = count * count_terms(rows.layout.dim, degree)
    if count > _MOST_REGRESSORS or terms > MOST_TERMS:
        raise ValueError(
            f"{count} regressors of degree {degree} make {terms} terms, and the limits are "
            f"{_MOST_REGRESSORS} regressors and {MOST_TERMS} terms; use fewer, or lower the degree"
        )
    size = 16 * len(rows.x) * (count + 2) ** 2
    require_memory(size, f"the products of {count} regressors", "use fewer")
