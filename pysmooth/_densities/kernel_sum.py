"""Plain kernel sums."""

import numpy as np

from pysmooth._base.public import public
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, KernelName, Metric, Values
from pysmooth._core import Locations, Sample
from pysmooth._data.description import Description
from pysmooth._data.lengths import read_bandwidth
from pysmooth._data.pairing import check_paired
from pysmooth._data.queries import read_at
from pysmooth._data.reader import check_same_rows, read_points
from pysmooth._data.tables import read_numbers, require_complete
from pysmooth._windows.kernels import KERNELS, check_kernel
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import Windows


@public
def kernel_sum(
    x: Data,
    at: Data = None,
    *,
    values: Data = None,
    bandwidth: "Values",
    kernel: KernelName = "gaussian",
    period: Data = None,
    metric: Metric = "euclidean",
    categorical: Data = None,
    workers: int | None = None,
) -> Floats:
    """Σᵢ K(‖B⁻¹(xᵢ − a)‖)·valuesᵢ at each query a, with K(0) = 1.

    The error is at most 1e-9 of ΣK·|values|. For the Gaussian in two columns, and for any
    kernel in one, the cost is O(n + m) whatever the bandwidth. In three columns, the Gaussian has
    that cost only once the rows are dense.

    Parameters
    ----------
    x : (n,) or (n, d)
    at : (m, d), one point, or None for the rows of `x`. A missing query gives NaN.
    values : (n,) or (n, r), of any sign; ones by default.
    bandwidth : a length, one per column, or a (d, d) matrix B. It is the standard deviation of the
        Gaussian, and the radius of every other kernel.
    kernel : "gaussian", "uniform", "triangular", "epanechnikov", "biweight", "triweight" or
        "tricube".
    period, metric, categorical : as in `local_polynomial`. Each category needs its λ.
    workers : the number of threads, which never changes the result.

    Returns
    -------
    (m,) or (m, r)

    Examples
    --------
    >>> ps.kernel_sum([0, 1, 3], [0, 2], values=[10, 20, 40], bandwidth=2, kernel="triangular")
    array([20., 30.])
    """
    profile, run = KERNELS[check_kernel(kernel)], make_run(workers)
    table = read_points(x, Description(period, metric, categorical), copy=False)
    locations = Locations(require_complete(table, "x"), run)
    lengths = read_bandwidth(bandwidth, table.layout, infinite=True)
    space = make_space(locations.x, lengths, profile, table.layout.geometry)
    if values is None:
        sample, flat = Sample(space, *locations.pool(None)), True
    else:
        given = read_numbers(values, "values", copy=False)
        check_paired(x=x, values=values)
        check_same_rows(locations.rows, len(given.values), "values")
        totals = locations.total(require_complete(given, "values"))
        if totals is not given.values and not np.isfinite(totals).all():
            raise ValueError("the sum of values at one location overflows; scale them down")
        sample, flat = Sample(space, None, totals, weighted=False), given.layout.flat

    def evaluate(points: Floats | None) -> Floats:
        windows = Windows.of_bandwidth(profile, space, points)
        return sample.moments(windows, run)[:, 0 if flat else slice(None), 0]

    result: Floats = (
        locations.by_row(evaluate(None))
        if at is None
        else read_at(at, table.layout).answer(evaluate)
    )
    return result
