"""What type checkers know of the members that a `GroupedFit` takes from its fits."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from pysmooth._base.types import Data, Floats, Integers, KernelName, NoiseKind

if TYPE_CHECKING:
    import pysmooth as ps
    from pysmooth._fit.windowed import LocalCurveFit, WindowedFit

Owner = TypeVar("Owner", contravariant=True)
Result = TypeVar("Result", covariant=True)

ByLabel: TypeAlias = dict[Any, Result]


class ByQuery(Protocol[Result]):
    """A method that takes `at`, and so also takes the queries' groups."""

    def __call__(
        self, at: Data = None, *arguments: Data, by: Data = None, **options: Any
    ) -> Result: ...


class Member(Protocol[Owner, Result]):
    """One that exists only if the groups' fits are of the class `Owner`."""

    def __get__(self, fits: Mapping[Any, Owner], kind: object = None) -> Result: ...


class Members:
    """Empty at run time. tests/contracts/test_types.py keeps it in step with the fits."""

    if TYPE_CHECKING:
        predict: Member[ps.RegressionFit, ByQuery[Floats]]
        prediction_interval: Member[ps.RegressionFit, ByQuery[ps.PredictionInterval]]
        residuals: Member[ps.RegressionFit, Floats]
        effective_df: Member[ps.RegressionFit, ByLabel[Any]]
        cv_curve: Member[ps.RegressionFit, ByLabel[ps.Curve | None]]
        cv_score: Member[ps.RegressionFit, ByLabel[float | None]]

        span: Member[WindowedFit, ByLabel[float | None]]
        kernel: Member[WindowedFit, ByLabel[KernelName]]
        min_neighbors: Member[WindowedFit, ByLabel[int]]
        local_degree: Member[LocalCurveFit, ByQuery[Integers]]
        hessian: Member[ps.LocalPolynomialFit, ByQuery[Floats]]
        q: Member[ps.LocalQuantileFit, ByLabel[Any]]
        k: Member[ps.NeighborsFit, ByLabel[int]]
        cells: Member[ps.HistogramFit, Callable[[], ByLabel[ps.HistogramCells]]]

        standard_errors: Member[ps.VaryingCoefficientsFit, ByQuery[Floats]]
        aicc: Member[ps.VaryingCoefficientsFit, ByLabel[float]]
        names: Member[ps.VaryingCoefficientsFit, ByLabel[tuple[str, ...]]]

        effects: Member[ps.AdditiveFit, ByQuery[Floats]]
        contrast: Member[ps.AdditiveFit, ByQuery[ps.Interval]]
        deviance_residuals: Member[ps.AdditiveFit, Floats]
        terms: Member[ps.AdditiveFit, ByLabel[tuple[str, ...]]]
        intercept: Member[ps.AdditiveFit, ByLabel[float]]
        linear: Member[ps.AdditiveFit, ByLabel[dict[str, ps.Coefficient]]]
        aic: Member[ps.AdditiveFit, ByLabel[float]]
        dispersion: Member[ps.AdditiveFit, ByLabel[float]]
        family_parameters: Member[ps.AdditiveFit, ByLabel[dict[str, float]]]
        summary: Member[ps.AdditiveFit, Callable[[], ByLabel[str]]]
        tests: Member[ps.AdditiveFit, Callable[..., ByLabel[Any]]]
        plot_checks: Member[ps.AdditiveFit, Callable[..., ByLabel[Any]]]

        pdf: Member[ps.DensityFit, ByQuery[Floats]]
        logpdf: Member[ps.DensityFit, ByQuery[Floats]]
        cdf: Member[ps.DensityFit, ByQuery[Floats]]
        ppf: Member[ps.DensityFit, Callable[..., Any]]
        height: Member[ps.DensityFit, Callable[..., Any]]
        sample: Member[ps.DensityFit, Callable[..., Any]]
        region: Member[ps.DensityFit, Callable[..., ByLabel[Any]]]
        modes: Member[ps.DensityFit, Callable[[], ByLabel[Any]]]
        marginal: Member[ps.DensityFit, Callable[..., ByLabel[ps.DensityFit]]]
        conditional: Member[ps.DensityFit, Callable[..., ByLabel[ps.DensityFit]]]
        correlation: Member[ps.DensityFit, ByLabel[Floats]]

        # These belong to several classes that have no base of their own.
        interval: Member[WindowedFit | ps.AdditiveFit, ByQuery[ps.Interval]]
        noise: Member[WindowedFit | ps.AdditiveFit, ByLabel[NoiseKind]]
        degree: Member[WindowedFit | ps.AdditiveFit, ByLabel[Any]]
        family: Member[ps.LocalLikelihoodFit | ps.AdditiveFit, ByLabel[Any]]
        deviance: Member[ps.LocalLikelihoodFit | ps.AdditiveFit, ByLabel[Any]]
        coefficients: Member[ps.VaryingCoefficientsFit | ps.AdditiveFit, Callable[..., Any]]
        tabulate: Member[ps.RegressionFit | ps.DensityFit, Callable[..., ByLabel[ps.Table]]]
        gradient: Member[
            ps.LocalPolynomialFit | ps.LocalLikelihoodFit | ps.AdditiveFit | ps.DensityFit,
            ByQuery[Floats],
        ]
        bandwidth: Member[
            WindowedFit | ps.AdditiveFit | ps.HistogramFit | ps.DensityFit, ByLabel[Any]
        ]
