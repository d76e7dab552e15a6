"""What a `loess` returns, under scikit-misc's names."""

import copy
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pysmooth._base.arguments import check_fraction
from pysmooth._base.cached import cached
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth.compat._loess_fit import LoessFit
from pysmooth.compat._loess_options import loess_control, loess_inputs, loess_model


@exported_by("pysmooth.compat")
class loess_outputs:
    """The results of `loess.fit` at the rows. Each is computed when it is first read.

    L is the hat matrix, which takes y to the fitted values before any robustness pass.
    """

    def __init__(self, n: int, p: int, family: str) -> None:
        self.n, self.p, self.family = n, p, family
        self._arguments: tuple[loess_inputs, loess_model, loess_control] | None = None
        self._arrays: dict[str, Floats] = {}

    def _activate(self, inputs: loess_inputs, model: loess_model, control: loess_control) -> None:
        arguments = copy.deepcopy((inputs, model, control))
        vars(self)["_fit"] = LoessFit(*arguments)
        self._arguments, self._arrays, self.family = arguments, {}, model.family

    @cached
    def _fit(self) -> LoessFit:
        if self._arguments is None:
            raise ValueError("this loess has no outputs yet; call its fit() first")
        return LoessFit(*self._arguments)

    def _array(self, name: str) -> Floats:
        """A copy, so that a caller who writes to it changes no later result."""
        if name not in self._arrays:
            self._arrays[name] = getattr(self._fit, name).copy()
        return self._arrays[name]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fit"}

    @property
    def activated(self) -> bool:
        """Whether `fit` has been called."""
        return self._arguments is not None

    @property
    def fitted_values(self) -> Floats:
        """The estimates at the rows, (n,)."""
        return self._array("fitted_values")

    @property
    def fitted_residuals(self) -> Floats:
        """y minus the fitted values, (n,)."""
        return self._array("fitted_residuals")

    @property
    def pseudovalues(self) -> Floats:
        """For a robust fit, the responses from which `residual_scale` is found, (n,)."""
        if self.family != "symmetric":
            raise ValueError(f'pseudovalues need family="symmetric"; got {self.family!r}')
        return self._array("pseudovalues")

    @property
    def robust(self) -> Floats:
        """The robustness weights of the last pass, (n,)."""
        return self._array("robust")

    @property
    def diagonal(self) -> Floats:
        """The leverages, which are the diagonal of L, (n,)."""
        return self._array("diagonal")

    @property
    def divisor(self) -> Floats:
        """What `normalize` divided each column by, (p,)."""
        return self._array("divisor")

    @property
    def trace_hat(self) -> float:
        """The trace of L."""
        return self._fit.trace_hat

    @property
    def enp(self) -> float:
        """The equivalent number of parameters, which is the trace of LLᵀ."""
        return self._fit.enp

    @property
    def one_delta(self) -> float:
        """The trace of (I − L)(I − L)ᵀ, by which the residual sum of squares is divided."""
        return self._fit.one_delta

    @property
    def two_delta(self) -> float:
        """The trace of the square of (I − L)(I − L)ᵀ. See `statistics` in `loess`."""
        return self._fit.two_delta

    @property
    def residual_scale(self) -> float:
        """The estimated standard deviation of the noise in a row of weight 1."""
        return self._fit.residual_scale


@exported_by("pysmooth.compat")
class loess_prediction:
    """What `loess.predict` returns: the estimates at `m` queries, in `values`."""

    def __init__(self, newdata: Data, loess: Any, stderror: bool = False) -> None:
        # A later fit must not change this prediction's statistics.
        self._outputs: loess_outputs = copy.copy(loess.outputs)
        fit = vars(self._outputs)["_fit"] = loess.outputs._fit
        at = fit.inputs._read_queries(newdata)
        self.m, complete = len(at), ~np.isnan(at).any(axis=1)
        self.values: Floats = np.full(self.m, np.nan)
        self.values[complete] = fit.values(at[complete])
        self._stderr = None
        if stderror:
            self._stderr = np.full(self.m, np.nan)
            self._stderr[complete] = fit.standard_errors(at[complete])

    @property
    def stderr(self) -> Floats:
        """The standard errors of `values`, (m,). They make no allowance for bias."""
        if self._stderr is None:
            raise ValueError("this prediction has no standard errors; pass stderror=True")
        return self._stderr

    @property
    def residual_scale(self) -> float:
        """As in `loess_outputs`."""
        return self._outputs.residual_scale

    @property
    def df(self) -> float:
        """The degrees of freedom of Student's distribution, `one_delta`² / `two_delta`."""
        return self._outputs._fit.df

    def confidence(self, alpha: float = 0.05) -> "loess_confidence_intervals":
        """Pointwise limits of level 1 − `alpha`. As in scikit-misc, 0.95 means the same as 0.05."""
        return loess_confidence_intervals(self, alpha)


@exported_by("pysmooth.compat")
class loess_confidence_intervals:
    """What `loess_prediction.confidence` returns: `fit`, `lower` and `upper`, each (m,)."""

    def __init__(self, pred: loess_prediction, alpha: float) -> None:
        alpha = check_fraction(alpha, "alpha")
        margins = pred.stderr * -stdtrit(pred.df, min(alpha, 1 - alpha) / 2)
        self.m = pred.m
        self.fit: Floats = pred.values.copy()
        self.lower: Floats = pred.values - margins
        self.upper: Floats = pred.values + margins
