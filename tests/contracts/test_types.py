"""The annotations agree with what runs. `make lint` has mypy check the calls in tests/checker."""

import ast
import inspect
import re
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
import pytest
from reference.public_names import CLASSES, FUNCTIONS, MEMBERS, members

import pysmooth as ps
import pysmooth.dask as psd
import pysmooth.seaborn as pso
import pysmooth.sklearn as pss
from pysmooth._classification import fit as classification
from pysmooth._fit.groups import members as grouped
from pysmooth.seaborn._statistic import _REFUSED

X = np.random.default_rng(0).random(30)
# Each function that has words among its options, with the arguments that it needs.
CALLS = {
    ps.additive_model: {"y": X},
    ps.count_neighbors: {"radius": 1},
    ps.cover: {"radius": 1},
    ps.histogram_regression: {"y": X},
    ps.kernel_density: {},
    ps.kernel_regression: {"y": X},
    ps.kernel_sum: {"bandwidth": 1},
    ps.knn_regression: {"y": X},
    ps.local_likelihood: {"y": X, "family": "gamma"},
    ps.local_moments: {"y": X, "at": X, "bandwidth": 1},
    ps.local_polynomial: {"y": X},
    ps.local_quantile: {"y": X},
    ps.lowess: {"y": X},
    ps.nearest_neighbors: {"k": 1},
    ps.smooth: {},
    ps.smoothing_spline: {"y": X},
    ps.varying_coefficients: {"y": X, "z": X**2},
    psd.count_neighbors: {"at": X, "radius": 1},
}
WRAPPED = {
    pss.AdditiveClassifier: ps.additive_model,
    pss.AdditiveRegressor: ps.additive_model,
    pss.HistogramRegressor: ps.histogram_regression,
    pss.KernelDensity: ps.kernel_density,
    pss.LocalLikelihoodRegressor: ps.local_likelihood,
    pss.LocalPolynomialRegressor: ps.local_polynomial,
    pss.LocalQuantileRegressor: ps.local_quantile,
    pss.NeighborsRegressor: ps.knn_regression,
}
# The options that are no parameters in scikit-learn. Most have an entry for each row.
NO_PARAMETERS = {"by", "clusters", "counts", "exposure", "trials", "weights"}
NO_PARAMETERS |= {"nan_policy", "progress"}


def words(hint):
    if get_origin(hint) is Literal:
        return set(get_args(hint))
    return set().union(*map(words, get_args(hint)))


def options(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def test_an_option_whose_default_is_a_word_has_a_literal_type():
    constructors = {name: cls.__init__ for name, cls in CLASSES.items()}
    untyped = [
        f"{name}({option})"
        for name, function in (FUNCTIONS | MEMBERS | constructors).items()
        # Those signatures are other libraries'.
        if inspect.isfunction(function) and not name.startswith("pysmooth.compat.")
        for option, parameter in inspect.signature(function).parameters.items()
        if isinstance(parameter.default, str) and parameter.annotation in (str, Any, "str", "Data")
    ]
    assert untyped == []


@pytest.mark.parametrize("function", CALLS, ids=lambda f: f"{f.__module__}.{f.__name__}")
def test_the_words_of_a_type_are_those_that_the_function_accepts(function):
    # Dask is imported only for type checkers.
    hints = get_type_hints(function, localns={"Array": Any})
    typed = {name: words(hints[name]) for name in options(function) if words(hints[name])}
    assert typed
    for name, expected in typed.items():
        with pytest.raises(ValueError, match="must be one of") as error:
            function(X, **CALLS[function] | {name: "misspelt"})
        accepted = re.findall(r"'([\w-]+)'", str(error.value).partition("must be one of")[2])
        assert set(accepted) - {"misspelt"} == expected, name


@pytest.mark.parametrize("estimator", WRAPPED)
def test_an_estimator_has_the_options_of_its_function(estimator):
    function, found = WRAPPED[estimator], estimator().get_params()
    expected = {key: value for key, value in options(function).items() if key not in NO_PARAMETERS}
    if estimator is pss.AdditiveClassifier:
        del expected["family"]
    assert found.keys() == expected.keys()
    # NaN cannot be scored, so `fill_value` has words of its own.
    for name in expected.keys() - {"fill_value"}:
        assert expected[name] in (found[name], inspect.Parameter.empty), name
        assert words(get_type_hints(estimator)[name]) == words(get_type_hints(function)[name]), name
    takes_clusters = "clusters" in inspect.signature(estimator.fit).parameters
    assert takes_clusters == ("clusters" in options(function))


def test_the_plugin_classifiers_have_the_options_of_their_estimators():
    expected = {}
    for function in classification._ESTIMATORS:
        for name in classification._with_defaults(function, {}):
            expected.setdefault(name, set()).update(words(get_type_hints(function)[name]))
    expected["family"] = {"binomial"}
    hints = get_type_hints(classification.EstimatorOptions)
    assert {name: words(hint) for name, hint in hints.items()} == expected
    passed = expected.keys() - {"clusters", "family", "fill_value"}
    assert pss.PluginClassifier().get_params().keys() == passed | {"estimator", "priors", "workers"}
    hints = get_type_hints(pss.PluginClassifier)
    assert [name for name in passed if words(hints[name]) != expected[name]] == []


@pytest.mark.parametrize(
    ("declared", "function"),
    [(pso.SmoothOptions, ps.local_polynomial), (pso.DensityOptions, ps.kernel_density)],
)
def test_seaborns_statistics_have_the_options_of_their_functions(declared, function):
    hints, names = get_type_hints(function), options(function).keys() - _REFUSED.keys()
    assert get_type_hints(declared) == {name: hints[name] for name in names}


def test_every_member_of_a_grouped_fit_is_declared_in_the_form_that_it_has():
    declared = {
        node.target.id: ast.unparse(node.annotation)
        for node in ast.walk(ast.parse(inspect.getsource(grouped.Members)))
        if isinstance(node, ast.AnnAssign)
    }
    fits = [cls for cls in CLASSES.values() if issubclass(cls, ps.RegressionFit | ps.DensityFit)]
    found = {
        (cls, name) for cls in fits for name in members(cls) if name not in vars(ps.GroupedFit)
    }
    assert {name for _, name in found} == declared.keys()
    for cls, name in found:
        owners = re.findall(r"\w+Fit", declared[name].partition(",")[0])
        assert {base.__name__ for base in cls.__mro__} & set(owners), (cls, name)
        # A varying fit's coefficients go by query, and an additive fit's by label.
        if name != "coefficients":
            gathered = name in cls._by_query + cls._by_row + cls._stacked
            assert ("ByQuery" in declared[name]) == (name in cls._by_query), name
            assert ("ByLabel" in declared[name]) != gathered, name
