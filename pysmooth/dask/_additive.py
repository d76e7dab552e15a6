"""Additive models and smoothing splines on Dask collections: the public functions."""

from collections.abc import Mapping
from typing import Any, Literal

from pysmooth._base.public import exported_by
from pysmooth._base.types import Auto, Data, Direction, NanPolicy, SplineFamily, Values
from pysmooth._models.additive.call import read_call
from pysmooth._models.additive.fit import AdditiveFit
from pysmooth._models.additive.terms import listed, read_one_term, read_requests, read_terms
from pysmooth.dask._spline_fit import fit_chunks, survey_rows

# Serial noise is not supported for chunks.
_ChunkedNoise = Literal["auto", "independent", "tied"]


@exported_by("pysmooth.dask")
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
    noise: _ChunkedNoise = "auto",
    clusters: Data = None,
    trials: Data = None,
    exposure: Data = None,
    dispersion: float | Auto = "auto",
    by: None = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = 1,
    progress: bool = False,
) -> AdditiveFit:
    """`pysmooth.additive_model` for rows in chunks. It computes at once, and the fit holds no rows.

    Each step of the solver is a pass that adds up the chunks' cross-products, so a task holds one
    chunk. The fit equals the one in memory to well within its standard errors. The chunks are read
    5 to 10 times, and a few more times whenever a term needs a larger basis.

    Parameters
    ----------
    x, y : (n,) or (n, d), and (n,). Each is a Dask frame, series or array, or an xarray that holds
        a Dask array. They must give the same rows each time that they are read.
    clusters, trials, exposure, weights : (n,), in chunks like those of x. There may be 50,000
        clusters, and their number times that of the coefficients may be 4 million.
    noise : as in memory, except that serial noise is not supported. So "auto" raises wherever it
        would be serial, as for dates without `clusters`. "tied" needs x of one column.
    random, by : these are not supported, and raise `ValueError`.
    linear, interactions, family, degree, df, bandwidth, monotone : as in `pysmooth.additive_model`.
    period, categorical, dispersion, nan_policy, progress : likewise.
    workers : threads in each task. Dask already runs tasks side by side.

    Returns
    -------
    An `AdditiveFit`. Its methods need queries, and those that need the rows raise `ValueError`:
    `residuals`, `deviance_residuals`, `prediction_interval`, `plot_checks` and partial residuals.

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.random.default_rng(0).random((20_000, 2), chunks=(5000, 2))
    >>> fit = additive_model(x, x[:, 0] ** 2 + 3 * x[:, 1], linear=[1])
    >>> fit.predict([[0.5, 0.5]]).round(3), round(fit.linear["x1"].estimate, 3)
    (array([1.75]), 3.0)
    """
    if listed(random):
        raise ValueError(
            "random cannot be combined with pysmooth.dask; pass those labels as clusters, or make "
            "them a category of x"
        )
    call = read_call("additive_model", locals())
    rows = survey_rows(call)
    terms = read_terms(rows.outline, linear, interactions)
    requests = read_requests(rows.outline, terms, bandwidth, degree, df, monotone)
    return fit_chunks(call, rows, requests)


@exported_by("pysmooth.dask")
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
    noise: _ChunkedNoise = "auto",
    clusters: Data = None,
    trials: Data = None,
    exposure: Data = None,
    dispersion: float | Auto = "auto",
    by: None = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = 1,
    progress: bool = False,
) -> AdditiveFit:
    """`pysmooth.smoothing_spline` for rows in chunks. It computes at once, and the fit holds no
    rows.

    The options mean what they do in memory. The data, the cost, the limits and the result are as in
    this module's `additive_model`.

    Examples
    --------
    >>> import dask.array as da
    >>> rng = da.random.default_rng(0)
    >>> x = rng.uniform(0, 6, 20_000, chunks=5000)
    >>> y = da.sin(x) + rng.normal(0, 0.3, 20_000, chunks=5000)
    >>> smoothing_spline(x, y).predict([1.5, 4.5]).round(1)
    array([ 1., -1.])
    """
    call = read_call("smoothing_spline", locals())
    rows = survey_rows(call)
    return fit_chunks(call, rows, read_one_term(rows.outline, bandwidth, degree, df, monotone))
