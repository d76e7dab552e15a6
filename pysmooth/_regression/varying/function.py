"""Varying coefficients: the public function."""

import itertools
from typing import Any

import numpy as np

from pysmooth._base.arguments import check_choice, check_flag
from pysmooth._base.memory import require_memory
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._data.dataset import Dataset
from pysmooth._data.geometry import refuse
from pysmooth._data.geometry.description import Description
from pysmooth._data.layout import Layout
from pysmooth._data.tables import read_numbers
from pysmooth._engine.sums import count_terms
from pysmooth._groups.fit import GroupedFit
from pysmooth._groups.hook import by_group, groupable
from pysmooth._local.dependence.clusters import number_clusters, read_clusters
from pysmooth._local.smoother import ROWS_PER_TERM
from pysmooth._regression.base import Shared, read_regression_data, require_one_response
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.iterative.search import read_request, settle
from pysmooth._regression.varying.fit import VaryingCoefficientsFit
from pysmooth._regression.varying.regressors import Regressors, read_regressors, regressor_names
from pysmooth._regression.varying.search import begin_trial, minimise_aicc
from pysmooth._regression.windowed import MOST_TERMS
from pysmooth._tuning.search import Curve

# The sums have a column for each product of two regressors.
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
    bandwidth: Data = "auto",
    span: float | str | None = None,
    kernel: str | None = None,
    min_neighbors: int | None = None,
    period: Data = None,
    metric: str = "euclidean",
    categorical: Data = None,
    clusters: Data = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: str = "raise",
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
    bandwidth : as in `local_polynomial`; "auto", a length for each column with the least held-out
        error; or "aicc", one length for all with the lowest `aicc`.
    span : instead of a bandwidth, the share of the rows in each window, "auto" or "aicc".
    kernel : as in `local_polynomial`. mgwr's "bisquare" is "biweight".
    min_neighbors : as in `local_polynomial`. By default five for each term of the regression with
        `bandwidth="auto"` and no span; otherwise 0.
    period, metric, categorical : what the columns of x mean, as in `local_polynomial`.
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
    An immutable fit with `coefficients`, `standard_errors`, `predict`, `residuals`, `effective_df`,
    `aicc` and `plot`.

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
    dataset = read_regression_data(
        x, y, weights, nan_policy, Description(period, metric, categorical)
    )
    require_one_response(dataset, "varying_coefficients")
    dataset, table = read_regressors(dataset, z, x, y, nan_policy)
    dataset, clusters = read_clusters(dataset, clusters, nan_policy, x=x, y=y, weights=weights)
    return by_group(_fit, by, x, nan_policy, per_row=("z", "clusters"))(
        dataset,
        settings,
        z=table.values,
        z_layout=table.layout,
        intercept=check_flag(intercept, "intercept"),
        degree=degree,
        bandwidth=bandwidth,
        span=span,
        kernel=kernel,
        min_neighbors=min_neighbors,
        clusters=clusters,
    )


def _asks_for_aicc(bandwidth: Data, span: Any, dataset: Dataset, clusters: Data) -> bool:
    named = {"bandwidth": bandwidth, "span": span}
    chosen = [
        name
        for name, value in named.items()
        if isinstance(value, str) and check_choice(value, name, ("auto", "aicc")) == "aicc"
    ]
    if not chosen:
        return False
    if span is not None and (chosen != ["span"] or not isinstance(bandwidth, str)):
        raise ValueError('give span or bandwidth, not both, where either is "aicc"')
    what = f'{chosen[0]}="aicc"'
    refuse(dataset.layout.geometry, what, 'use "auto"', but=["period", "metric"])
    if clusters is not None:
        raise ValueError(
            f'{what} cannot be combined with clusters, as it counts every row; use "auto"'
        )
    return True


def _check_size(count: int, dataset: Dataset, degree: int) -> None:
    terms = count * count_terms(dataset.layout.dim, degree)
    if count > _MOST_REGRESSORS or terms > MOST_TERMS:
        raise ValueError(
            f"{count} regressors of degree {degree} make {terms} terms, and the limits are "
            f"{_MOST_REGRESSORS} regressors and {MOST_TERMS} terms; use fewer, or lower the degree"
        )
    size = 16 * len(dataset.x) * (count + 2) ** 2
    require_memory(size, f"the products of {count} regressors", "use fewer")


def _fit(
    dataset: Dataset,
    settings: Settings,
    *,
    z: Floats,
    z_layout: Layout,
    intercept: bool,
    degree: Any,
    bandwidth: Data,
    span: Any,
    kernel: Any,
    min_neighbors: Any,
    clusters: Data,
) -> VaryingCoefficientsFit:
    assert dataset.y is not None
    if by_aicc := _asks_for_aicc(bandwidth, span, dataset, clusters):
        bandwidth, span = "auto", span and "auto"
    if clusters is not None:
        clusters = number_clusters(clusters, len(z), dataset.kept)
    names = regressor_names(z_layout, intercept)
    each = 0 if by_aicc else ROWS_PER_TERM * len(names)
    request = read_request(
        dataset,
        degree,
        bandwidth,
        span,
        kernel,
        min_neighbors,
        neighbors=lambda terms: each * terms,
    )
    _check_size(len(names), dataset, request.options.degree)
    with settings.running("fitting") as run:
        regressors = Regressors(
            dataset.of_kept(z), dataset.y[:, 0], dataset.weights, intercept, run
        )
    if lost := list(itertools.compress(names, ~regressors.kept)):
        warn(
            f"the coefficient of {', '.join(map(repr, lost))} cannot be determined and is NaN: the "
            "regressor is constant or repeats earlier ones, which take its part"
        )
    rows = Rows(dataset.layout, dataset.x, regressors.values, dataset.weights, clusters)
    curve: Curve | None
    if by_aicc:
        with settings.searching("minimising AICc") as (run, tick), np.errstate(all="ignore"):
            options, curve = minimise_aicc(regressors, rows, request.options, bool(span), run, tick)
    else:
        dataset, options, curve = settle(
            request, dataset, settings, lambda run: begin_trial(regressors, rows, request, run)
        )
        with np.errstate(over="ignore"):
            curve = curve and Curve(
                curve.candidates, curve.scores * regressors.y_unit * regressors.y_unit
            )
    table = read_numbers(z, "z", copy=False)._replace(layout=z_layout)
    return VaryingCoefficientsFit(
        Shared(dataset, settings, None, curve), options, table, regressors, clusters
    )
