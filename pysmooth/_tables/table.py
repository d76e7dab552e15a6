"""A fit as a piecewise polynomial."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag
from pysmooth._base.frozen import Frozen, brief, read_only
from pysmooth._base.public import own_error_state, public
from pysmooth._base.runtime import check_workers
from pysmooth._base.types import Data, Floats
from pysmooth._data.layout import Layout, restore_layout
from pysmooth._data.queries import read_at
from pysmooth._tables.refine import Arrays

if TYPE_CHECKING:
    from scipy.interpolate import PPoly


@public
class Table(Frozen, kind="table"):
    """What `tabulate` returns: a piecewise polynomial that stands in for a fit.

    Call it as `table(at)`, with the queries and the shapes of the fit's `predict` or `pdf`. It
    gives NaN outside its bounds. It holds no training rows, pickles, and may be queried from
    several threads.

    Examples
    --------
    >>> x = np.linspace(0, 3, 100)
    >>> table = ps.local_polynomial(x, x**2, degree=2, bandwidth=0.3).tabulate()
    >>> table([1.5, 2, 4]).round(4)
    array([2.25, 4.  ,  nan])
    """

    def __init__(
        self, arrays: Arrays, layout: Layout, errors: Floats, flat: bool, workers: int | None
    ) -> None:
        self._arrays, self._layout, self._errors = arrays, layout, errors
        self._flat, self._workers = flat, workers
        self._pieces = _core.Piecewise(*arrays, len(errors))
        self._numeric = layout.numeric

    def __call__(self, at: Data) -> Any:
        """The values at each query: (m,), or (m, r) for several responses."""
        # The general reader would take several times as long as the answer for one point.
        if self._numeric and (value := self._pieces.at_point(at, self._flat)) is not None:
            return value
        return self._answer(at)

    @own_error_state
    def _answer(self, at: Data) -> Any:
        if at is None:
            raise TypeError("a table holds no rows, so at must give the queries; got None")
        return read_at(at, self._layout).answer(self._evaluate)

    def _evaluate(self, points: Floats) -> Floats:
        values = self._pieces.evaluate(points, _core.Run(self._workers))
        return values[:, 0] if self._flat else values

    @property
    def error(self) -> Any:
        """The largest difference from the fit at points that the polynomials were not fitted to.

        It is in the units of the values, with one entry for each of several responses. It is
        infinite if the table and the fit disagree about where the windows are empty.
        """
        return float(self._errors[0]) if self._flat else read_only(self._errors)

    def to_scipy(self) -> "PPoly[np.float64]":
        """A table of one column as a `scipy.interpolate.PPoly`, which is NaN outside the bounds.

        Its argument is in seconds for durations, and in seconds since 1970 (UTC) for dates.

        Examples
        --------
        >>> table = ps.kernel_density([0.0], bandwidth=1).tabulate(bounds=(-6, 6))
        >>> print(f"{table.to_scipy().integrate(-1, 1):.4f}")
        0.6827
        """
        from pysmooth._tables.ppoly import make_ppoly

        if (width := self._layout.width) > 1:
            raise ValueError(f"to_scipy needs a table of one column; this one has {width}")
        return make_ppoly(self._arrays, self._layout.columns[0], len(self._errors), self._flat)

    def __repr__(self) -> str:
        pieces, columns = self._arrays.sizes.shape
        return f"Table(d={columns}, pieces={pieces}, error={brief(self.error)})"

    def _state(self) -> dict[str, Any]:
        arrays, layout = self._arrays, self._layout
        return {
            "box": arrays.box,
            "axes": arrays.axes,
            "children": arrays.children,
            "cuts": arrays.cuts,
            "sizes": arrays.sizes,
            "coefficients": arrays.coefficients,
            "errors": self._errors,
            "x_flat": layout.flat,
            "x_names": layout.names,
            "x_kinds": layout.kinds,
            "x_origins": layout.origins,
            "x_zoned": layout.zoned,
            "x_details": layout.details,
            "y_flat": self._flat,
            "workers": self._workers,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        def own(key: str, dtype: type) -> Any:
            return state[key].astype(dtype, order="C", casting="equiv")

        arrays = Arrays(
            own("box", np.float64),
            own("axes", np.int64),
            own("children", np.int64),
            own("cuts", np.float64),
            own("sizes", np.int64),
            own("coefficients", np.float64),
        )
        errors, flat = own("errors", np.float64), check_flag(state["y_flat"], "y_flat")
        if errors.ndim != 1 or not (errors >= 0).all() or (flat and len(errors) != 1):
            raise ValueError("there must be one error for each response")
        described = (state[key] for key in ("x_flat", "x_names", "x_kinds", "x_origins", "x_zoned"))
        layout = restore_layout(arrays.box.shape[1], *described, details=state.get("x_details"))
        return cls(arrays, layout, errors, flat, check_workers(state["workers"]))
