"""The manual's tables of estimators against options are true."""

import itertools

import numpy as np
import pytest
from reference.option_tables import MARKED, REFUSED

import pysmooth as ps

ROWS = np.arange(160)
RNG = np.random.default_rng(3)
X = np.c_[RNG.uniform(0, 60, (160, 3)), RNG.integers(4, size=160)]
Y = RNG.poisson(3 + X[:, 0] / 20).astype(float)
VALUES = {
    "period": {2: 60},
    "metric": "sphere",
    "categorical": [3],
    "by": ROWS % 2,
    "clusters": ROWS // 8,
    "noise": "tied",
    "span": 0.9,
    "weights": RNG.uniform(1, 2, 160),
}


def result(name, options):
    """Numbers that show whether an option had its effect."""
    if name == "additive_model":
        return ps.additive_model(X, Y, bandwidth=25, **options).interval(X[:3]).upper
    if name == "smoothing_spline":
        own = {"period": {0: 60}, "categorical": [1]}
        options = {key: own.get(key, value) for key, value in options.items()}
        return ps.smoothing_spline(X[:, 2:], Y, df=12, **options).interval(X[:3, 2:]).upper
    if name not in ("lowess", "knn_regression") and "span" not in options:
        last = 0.5 if "categorical" in options else 2
        sized = {"bandwidth": [40, 40, 25, last]} | options
    elif {"categorical", "span"} <= options.keys() and name != "lowess":
        sized = {"bandwidth": {3: 0.5}} | options
    else:
        sized = options
    function = getattr(ps, name)
    match name:
        case "kernel_density":
            return function(X, **sized).pdf()
        case "kernel_sum":
            return function(X, **sized)
        case "local_moments":
            return function(X, Y, X[:9], **sized).solve()
        case "nearest_neighbors":
            return function(X, k=9, **options)[0]
        case "count_neighbors" | "cover":
            return function(X, radius=15, **options)
        case "NeighborIndex":
            return function(X, **options).count(radius=15)
        case "varying_coefficients":
            return function(X, Y, np.sin(ROWS), **sized).standard_errors(X[:3])
        case "knn_regression" | "histogram_regression":
            return function(X, Y, **sized).predict()
    fit = function(X, Y, **sized, **({"family": "poisson"} if name == "local_likelihood" else {}))
    return np.append(fit.predict(X[:3]), fit.interval(X[:3]).upper)


@pytest.mark.parametrize("name", MARKED)
def test_marked_options_act_and_the_others_raise(name):
    plain = result(name, {})
    for option, value in VALUES.items():
        if option not in MARKED[name]:
            with pytest.raises(TypeError, match=f"{name}.*{option}"):
                result(name, {option: value})
        elif option != "noise":
            found = result(name, {option: value})
            assert found.shape != plain.shape or not np.allclose(found, plain, 1e-6, 0), option


@pytest.mark.parametrize("name", MARKED)
def test_marked_options_combine(name):
    marked = sorted(MARKED[name])
    for chosen in {*itertools.combinations(marked, min(len(marked), 2)), tuple(marked)}:
        assert np.isfinite(result(name, {option: VALUES[option] for option in chosen})).all(), (
            chosen
        )


@pytest.mark.parametrize(("this", "other"), REFUSED)
def test_a_pair_that_is_not_built_names_both(this, other):
    width = 1 + (other == "metric" or "matrix" in this or "correlation" in this)
    x = X[:, -1:] if other == "categorical" and width == 1 else X[:, :width].round()
    options = {other: {"period": 60, "categorical": [0]}.get(other, VALUES[other])}
    word = next(
        w
        for w in (
            "matrix",
            "plugin",
            "adaptive",
            "lscv",
            "serial",
            "tabulate",
            "projection",
            "correlation",
        )
        if w in this
    )
    calls = {
        "matrix": lambda: ps.kernel_density(x, bandwidth=[[1, 0.1], [0, 1]], **options),
        "correlation": lambda: ps.kernel_density(x, correlation="auto", **options),
        "lscv": lambda: ps.kernel_density(x, bandwidth="lscv", **options),
        "serial": lambda: ps.local_polynomial(x, Y, noise="serial", **options),
        "tabulate": lambda: ps.local_polynomial(x, Y, **options).tabulate(),
        "projection": lambda: ps.nearest_neighbors(
            x, k=1, projection=ps.random_projection(width, 1), **options
        ),
    }
    with pytest.raises(ValueError, match=f"{word}.*{other[:7]}"):
        calls.get(word, lambda: ps.local_polynomial(x, Y, bandwidth=word, **options))()
