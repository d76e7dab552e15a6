"""Smoothing along the axes of an array: the public function."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, ParamSpec, get_args

from pysmooth._arrays.axes import Axis, for_each_axis, layout_of, read_axes, read_places
from pysmooth._arrays.eager import shared_window, smooth_in_memory
from pysmooth._arrays.job import Job, Side
from pysmooth._arrays.labelled import is_lazy, read_labelled, read_weights
from pysmooth._base.arguments import check_choice, check_fraction, check_integer
from pysmooth._base.progress import check_settings
from pysmooth._base.public import public
from pysmooth._base.types import ArraySelector, Data, KernelName, Values
from pysmooth._data.containers import is_instance
from pysmooth._data.pairing import check_paired
from pysmooth._windows.kernels import check_kernel
from pysmooth._windows.space import check_turns
from pysmooth._windows.window import MOST_DEGREE, Window, read_window

Arguments = ParamSpec("Arguments")


def _screened(function: Callable[Arguments, Data]) -> Callable[Arguments, Data]:
    """Explain the mistake of calling `smooth(x, y)`, and defer calls on Polars expressions."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Data:
        if len(arguments) > 1 or "y" in options:
            raise TypeError(
                "smooth takes the values first, and all else by name: write ps.smooth(y, x=x). For "
                "a fit that predicts anywhere, use ps.local_polynomial(x, y)"
            )
        if not (arguments and is_instance(arguments[0], "polars", "Expr")):
            return function(*arguments, **options)
        names = [name for name in options if is_instance(options[name], "polars", "Expr")]

        def on_columns(columns: Sequence[Data]) -> Data:
            return call(columns[0], **options | dict(zip(names, columns[1:], strict=True)))

        expressions = [*arguments, *(options[name] for name in names)]
        return sys.modules["polars"].map_batches(expressions, on_columns)

    return call


def _read_window(
    axes: tuple[Axis, ...], bandwidths: list[Data], degree: Any, kernel: Any, derivative: int
) -> Window:
    layout, automatic = layout_of(axes), [isinstance(entry, str) for entry in bandwidths]
    if any(entry is None for entry in bandwidths):
        raise TypeError('bandwidth needs a length, or "auto", for each axis; got None')
    if degree is None:
        degree = "auto" if any(automatic) and derivative < 2 else max(derivative, 1)
    elif check_integer(degree, "degree", low=0, high=MOST_DEGREE) < derivative:
        raise ValueError(
            f"derivative={derivative} needs a degree of at least {derivative}; got degree={degree}"
        )
    window = read_window(layout, degree, bandwidths, None, check_kernel(kernel), None)
    check_turns(window.lengths, window.kernel, layout.geometry)
    return window


def _check_pairs(job: Job) -> None:
    several, past = len(job.axes) > 1, job.side == Side.PAST
    if job.derivative and several:
        raise ValueError("derivative needs one axis; smooth along the others in a second call")
    if job.derivative and job.q is not None:
        raise ValueError("derivative does not combine with q, as a quantile moves in steps")
    if past and several:
        raise ValueError('side="past" needs one axis; smooth along the others in a second call')
    if past and job.axes[0].period:
        raise ValueError('side="past" does not combine with period, as a cycle has no past')


@public
@_screened
def smooth(
    values: Data,
    *,
    x: Data = None,
    axis: int | str | Sequence[int | str] = 0,
    bandwidth: "Values | ArraySelector" = "auto",
    degree: int | None = None,
    kernel: KernelName = "gaussian",
    derivative: int = 0,
    q: float | None = None,
    side: Literal["both", "past"] = "both",
    period: Data = None,
    weights: Data = None,
    workers: int | None = None,
    progress: bool = False,
) -> Data:
    """Smooth every series of an array: a signal, the columns of a table, an image or a cube.

    Each series becomes `local_polynomial(x, series, ...).predict(x)`, fitted to its own values that
    are not missing, to within 1e-9·ΣK|y|/ΣK. So nothing is padded or mirrored at the edges. A
    missing entry is filled if a value lies within its window (three bandwidths for the Gaussian),
    and otherwise stays NaN. On evenly spaced coordinates the work is a few convolutions.

    Parameters
    ----------
    values : an array or list, a series or frame of pandas, Polars or Arrow, a Polars expression or
        an xarray. A Dask array stays lazy, also inside an xarray.
    x : the coordinates along the axis: numbers, dates or durations, evenly spaced or not. For
        several axes, a sequence or dict of them. By default they are an xarray's coordinates or a
        pandas index of times or floats, and otherwise 0, 1, 2, ….
    axis : a number or the name of a dimension; or two or three of them, for an image or a volume.
    bandwidth : a length in the units of x, or a sequence or dict with one for each axis. It is the
        standard deviation of the Gaussian and the radius of every other kernel. "auto" chooses for
        each series as `local_polynomial` does, and "shared" chooses once, for up to 64 of them.
    degree : 0 to 5. By default it is chosen along with an automatic bandwidth, and is otherwise 1,
        or `derivative` if that is more.
    kernel : as in `local_polynomial`. On several axes a window is a disc or a ball.
    derivative : the order of a derivative along one axis, per unit of x, or per second for times.
        It is NaN where the window holds too few values.
    q : a level in (0, 1), for the results of `local_quantile` instead. With `kernel="uniform"` and
        `degree=0` that is a running quantile, and of two middle values it takes the lower.
    side : "past" gives weight only to the values at or before each point, along one axis. With a
        given bandwidth, later values then never change an earlier result. An automatic one
        minimises the error one step ahead, on the latest 5,000 values (500 with `q`).
    period : the length of a cycle; for several axes, a sequence with None for a line, or a dict.
    weights : not negative, and broadcast against `values`. A zero or NaN makes a value missing.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An array of the same kind, shape and labels. float32 stays float32, and all else is float64.

    References
    ----------
    Savitzky and Golay (1964), Smoothing and differentiation of data by simplified least squares
    procedures, Analytical Chemistry 36.

    Examples
    --------
    >>> ps.smooth([1, 2, np.nan, 4, 5], bandwidth=1).round(6)
    array([1., 2., 3., 4., 5.])
    >>> ps.smooth(np.arange(5) ** 2, bandwidth=2, degree=2, derivative=1).round(6) + 0
    array([0., 2., 4., 6., 8.])
    >>> ps.smooth([3, 5, 10, 0], bandwidth=1, kernel="uniform", degree=0, side="past")
    array([3. , 4. , 7.5, 5. ])
    """
    settings, source = check_settings(workers, progress), read_labelled(values)
    array, places = source.array, read_places(axis, source)
    if any(map(math.isnan, array.shape)):
        raise ValueError("values has chunks of unknown size; call its compute_chunk_sizes() first")
    if x is not None and places == (0,):
        check_paired(values=values, x=x)
    axes = read_axes(x, period, places, source)
    selector = None
    if isinstance(bandwidth, str):
        selector, bandwidth = check_choice(bandwidth, "bandwidth", get_args(ArraySelector)), "auto"
    shared = selector == "shared"
    bandwidths = for_each_axis(bandwidth, "bandwidth", places, source)
    derivative = check_integer(derivative, "derivative", low=0, high=MOST_DEGREE)
    job = Job(
        axes,
        _read_window(axes, bandwidths, degree, kernel, derivative),
        bandwidths,
        derivative,
        None if q is None else check_fraction(q, "q"),
        Side[check_choice(side, "side", ("both", "past")).upper()],
        settings,
    )
    _check_pairs(job)
    if weights is not None:
        weights = read_weights(weights, values, array, places[0])
    if is_lazy(array):
        from pysmooth._arrays.lazy import smooth_lazily

        return source.wrap(smooth_lazily(job, array, weights, places, shared=shared))
    window = shared_window(job, array, weights, places) if shared and array.size else job.window
    return source.wrap(smooth_in_memory(job, window, array, weights, places))
