"""scikit-misc's `loess`, and its comparison of two fits."""

import dataclasses
from collections.abc import Sequence

from scipy.special import fdtrc

from pysmooth._base.public import exported_by
from pysmooth._base.types import Data
from pysmooth.compat._loess_options import (
    Family,
    Statistics,
    Surface,
    Trace,
    loess_control,
    loess_inputs,
    loess_model,
)
from pysmooth.compat._loess_results import loess_outputs, loess_prediction


@exported_by("pysmooth.compat")
class loess:
    """Local polynomials with tricube weights, in place of `skmisc.loess.loess`.

    With one column, the results are those that scikit-misc gives with `surface="direct"` and
    `statistics="exact"`. With several, they are those that R gives with the same options.

    With one column, m queries and their standard errors cost O(n + m) after a sort. With several,
    each query visits every row of its window. So the results at the rows, standard errors and
    robustness passes take quadratic time.

    The rows are in the attribute `inputs`, the options in `model` and `control`, and the results at
    the rows in `outputs`.

    Parameters
    ----------
    x : (n,) or (n, p) numbers, dates or durations.
    y : (n,).
    weights : (n,), in inverse proportion to the rows' variances. A row of weight zero still counts
        towards the span.
    family : "gaussian" for least squares, or "symmetric" for robustness passes.
    span : the share of the rows in each window. Above 1, the radius is √span times the distance of
        the farthest row, as in R.
    degree : 0, 1 or 2.
    normalize : whether to divide each of several columns by its standard deviation. The lowest and
        highest tenth of the values are left out of that standard deviation.
    parametric, drop_square : not supported; anything but False raises an error.
    surface, trace_hat, cell : they choose among approximations. Any value gives the exact result.
    statistics : how to find `two_delta`, which affects only the degrees of freedom. "exact" forms
        the n × n hat matrix. "approximate" uses a subset if there are more than 300 rows.
    iterations : the number of robustness passes. With several columns it counts the first fit too,
        as in R.

    References
    ----------
    Cleveland, Grosse and Shyu (1992), Local regression models, in Statistical Models in S.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, 10_000)
    >>> model = loess(x, np.sin(x) + rng.normal(0, 0.2, 10_000), span=0.3)
    >>> limits = model.predict([np.pi / 2], stderror=True).confidence()
    >>> limits.lower.round(1), limits.upper.round(1), round(model.outputs.residual_scale, 1)
    (array([1.]), array([1.]), 0.2)
    """

    def __init__(
        self,
        x: Data,
        y: Data,
        weights: Data = None,
        *,
        family: Family = "gaussian",
        span: float = 0.75,
        degree: int = 2,
        normalize: bool = True,
        parametric: bool | Sequence[bool] = False,
        drop_square: bool | Sequence[bool] = False,
        surface: Surface = "interpolate",
        statistics: Statistics = "approximate",
        trace_hat: Trace = "wait.to.decide",
        iterations: int = 4,
        cell: float = 0.2,
    ) -> None:
        self.inputs = loess_inputs(x, y, weights)
        self.model = loess_model(
            self.inputs.p, family, span, degree, normalize, parametric, drop_square
        )
        self.control = loess_control(surface, statistics, trace_hat, iterations, cell)
        self._check()
        self.outputs = loess_outputs(self.inputs.n, self.inputs.p, family)

    def _check(self) -> None:
        self.model._check()
        self.control._check()

    def fit(self) -> None:
        """Fit with the current options. The results are then in `outputs`."""
        self._check()
        self.outputs._activate(self.inputs, self.model, self.control)

    def predict(self, newdata: Data, stderror: bool = False) -> loess_prediction:
        """The estimates at (m,) or (m, p) queries, and their standard errors if asked for.

        It calls `fit` if that has not been done. A missing query gives NaN.
        """
        if not self.outputs.activated:
            self.fit()
        return loess_prediction(newdata, self, stderror)

    def input_summary(self) -> str:
        """The options, one to a line."""
        options = dataclasses.asdict(self.model) | dataclasses.asdict(self.control)
        return "\n".join(f"{name}: {value}" for name, value in options.items())

    def output_summary(self) -> str:
        """The number of rows, the equivalent number of parameters and the residual scale."""
        return (
            f"rows: {self.inputs.n}\n"
            f"equivalent number of parameters: {self.outputs.enp:.1f}\n"
            f"residual scale: {self.outputs.residual_scale:.4g}"
        )


@exported_by("pysmooth.compat")
class loess_anova:
    """An F test of two `loess` fits to the same rows. A small p-value favours the rougher fit.

    `F_value` is the statistic, `dfn` and `dfd` its degrees of freedom, and `Pr_F` the p-value.
    """

    def __init__(self, loess_one: loess, loess_two: loess) -> None:
        if not (isinstance(loess_one, loess) and isinstance(loess_two, loess)):
            raise ValueError("loess_one and loess_two must both be a pysmooth.compat.loess")
        smooth, rough = sorted([loess_one.outputs, loess_two.outputs], key=lambda fit: fit.enp)
        if smooth.n != rough.n or smooth.one_delta == rough.one_delta:
            raise ValueError("loess_one and loess_two must be different models of the same rows")
        sums = [fit.residual_scale**2 * fit.one_delta for fit in (smooth, rough)]
        spent = abs(smooth.one_delta - rough.one_delta)
        self.dfn = spent**2 / abs(smooth.two_delta - rough.two_delta)
        self.dfd = rough._fit.df
        self.F_value = abs(sums[0] - sums[1]) / spent / rough.residual_scale**2
        self.Pr_F = float(fdtrc(self.dfn, self.dfd, self.F_value))
