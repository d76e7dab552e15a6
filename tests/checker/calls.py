"""What a type checker makes of calls. mypy reads this file in `make lint`, and nothing runs it.

Each `type: ignore` marks a mistake that must be caught, since mypy reports one that is not needed.
"""

import datetime
import functools
from typing import Any, assert_type

import numpy as np
import polars as pl

import pysmooth as ps
import pysmooth.dask as psd
import pysmooth.sklearn as pss
from pysmooth._base.types import Floats
from pysmooth.seaborn import Density, Smooth


def by_decides_the_result(x: Floats, unknown: Any, perhaps: list[str] | None) -> None:
    assert_type(ps.lowess(x, x), ps.LocalPolynomialFit)
    assert_type(ps.lowess(x, x, by=None), ps.LocalPolynomialFit)
    assert_type(ps.lowess(unknown, unknown, weights=unknown), ps.LocalPolynomialFit)
    assert_type(ps.lowess(x, x, by=["a"]), ps.GroupedFit[ps.LocalPolynomialFit])
    assert_type(ps.kernel_density(x, by=x), ps.GroupedFit[ps.DensityFit])
    assert_type(ps.kernel_density(x, by=pl.Series([1])), ps.GroupedFit[ps.DensityFit])
    assert_type(ps.additive_model(unknown, unknown, by=unknown), ps.GroupedFit[ps.AdditiveFit])
    assert_type(ps.kernel_density(x, by=perhaps), ps.DensityFit | ps.GroupedFit[ps.DensityFit])


def options_in_a_dict_are_not_taken_for_groups(x: Floats, options: dict[str, Any]) -> None:
    fit: ps.LocalPolynomialFit = ps.local_polynomial(x, x, **options)
    ps.plugin_classifier(x, x, functools.partial(ps.local_polynomial, degree=fit.degree))


def groups_have_the_members_of_their_fits(fits: ps.GroupedFit[ps.AdditiveFit]) -> None:
    assert_type(fits["a"], ps.AdditiveFit)
    assert_type(fits.predict([1], by=["a"]), Floats)
    assert_type(fits.interval(level=0.9), ps.Interval)
    assert_type(fits.residuals, Floats)
    assert_type(fits.aic, dict[Any, float])
    assert_type(fits.summary(), dict[Any, str])
    fits.predcit()  # type: ignore[attr-defined]
    fits.pdf()  # type: ignore[arg-type]


def a_fits_options_can_be_passed_back(x: Floats, fit: ps.LocalLikelihoodFit) -> None:
    ps.local_likelihood(
        x, x, family=fit.family, kernel=fit.kernel, noise=fit.noise, bandwidth=fit.bandwidth
    )


def a_bandwidth_has_many_forms(x: Floats) -> None:
    for bandwidth in 1, 0.5, np.float32(1), x, [1, "auto"], (1, 2), {"a": 1}, pl.Series([1]):
        ps.local_polynomial(x, x, bandwidth=bandwidth)
    ps.local_polynomial(x, x, bandwidth=np.timedelta64(1, "D"))
    ps.local_polynomial(x, x, bandwidth=datetime.timedelta(1))


def misspelt_words_are_caught(x: Floats) -> None:
    ps.local_polynomial(x, x, kernel="gausian")  # type: ignore[arg-type]
    ps.local_polynomial(x, x, kernel="gausian", by=x)  # type: ignore[arg-type]
    ps.local_polynomial(x, x, bandwith=1, by=x)  # type: ignore[call-arg]
    ps.local_polynomial(x, x, bandwidth="scott")  # type: ignore[arg-type]
    ps.local_likelihood(x, x, family="tweedie")  # type: ignore[arg-type]
    ps.additive_model(x, x, monotone={"a": "rising"})  # type: ignore[dict-item]
    ps.kernel_density(x, metric="cosine")  # type: ignore[arg-type]
    ps.plugin_classifier(x, x, kernel="gausian")  # type: ignore[arg-type]
    ps.smooth(x, bandwidth="common")  # type: ignore[arg-type]
    ps.NeighborIndex(x, metric="cosinus")  # type: ignore[arg-type]
    ps.lowess(x, x).to_frame(backend="arrow")  # type: ignore[arg-type]
    psd.kernel_density(x, x, nan_policy="drop")  # type: ignore[arg-type]
    pss.AdditiveClassifier(noise="seriel")  # type: ignore[arg-type]
    pss.LocalPolynomialRegressor(kernel="gausian")  # type: ignore[arg-type]
    Smooth(degree="automatic")  # type: ignore[arg-type]
    Density(kernel="gausian")  # type: ignore[arg-type]
