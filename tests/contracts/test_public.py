"""What the package shows: its names, its version, the classes of its results, and its imports."""

import functools
import importlib.metadata
import inspect
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from reference.public_names import CLASSES, EXPORTS, FUNCTIONS, MODULES, members

import pysmooth as ps

X = np.random.default_rng(0).random((60, 1))
Y = np.sin(5 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.2, 60)
LABELS = Y > 0.3
WIDE = np.random.default_rng(2).normal(size=(8, 6))


def given(*arguments, **options):
    return arguments, options


# Arguments for every public function, and for every class that users call themselves.
CALLS = {
    "NeighborIndex": given(X),
    "additive_model": given(np.c_[X, LABELS], Y),
    "smoothing_spline": given(X, Y),
    "count_neighbors": given(X, radius=0.1),
    "cover": given(X, radius=0.1),
    "distortion": given(WIDE, WIDE[:, :3]),
    "get_include": given(),
    "gram_schmidt": given(WIDE),
    "histogram_regression": given(X, Y),
    "jl_dimension": given(10, 0.5),
    "kernel_density": given(X),
    "kernel_regression": given(X, Y),
    "kernel_sum": given(X, bandwidth=0.1),
    "knn_regression": given(X, Y),
    "local_likelihood": given(X, LABELS, family="binomial"),
    "local_moments": given(X, Y, X, bandwidth=0.1),
    "local_polynomial": given(X, Y, degree=2),
    "local_quantile": given(X, Y),
    "lowess": given(X, Y),
    "nearest_neighbors": given(X, k=2),
    "plugin_classifier": given(X, LABELS),
    "project": given(WIDE, np.eye(6, 2)),
    "random_projection": given(1, 1, rng=0),
    "random_subspace": given(3, 2, rng=0),
    "sample_sphere": given(3, 2, rng=0),
    "show_config": given(),
    "smooth": given(Y),
    "varying_coefficients": given(X, Y, LABELS, bandwidth=1),
    "compat.lowess": given(Y, X[:, 0]),
    "compat.plotnine_smooth": given(pd.DataFrame({"x": X[:, 0], "y": Y}), [0.5]),
    "dask.additive_model": given(np.c_[X, LABELS], Y),
    "dask.smoothing_spline": given(X, Y),
    "dask.count_neighbors": given(X, X, radius=0.1),
    "dask.kernel_density": given(X, X, bandwidth=0.1),
    "dask.local_polynomial": given(X, Y, X, bandwidth=0.1),
    "theory.bias_variance": given(
        functools.partial(ps.kernel_regression, bandwidth=0.1),
        lambda rng: (X, rng.normal(size=60)),
        np.zeros(60),
        X,
        repeats=2,
        rng=0,
    ),
    "theory.classification_exponent": given(1, smoothness=1, margin=1),
    "theory.excess_risk": given(X[:, 0], LABELS),
    "theory.margin_exponent": given(X[:, 0]),
    "theory.rate_bandwidth": given(100, 1, smoothness=1),
    "theory.regression_exponent": given(1, smoothness=1),
}
# Arguments for the methods that need some.
METHOD_CALLS = {
    "contrast": given({"x0": 0.6}, {"x0": 0.4}),
    "cdf": given(X),
    "count": given(radius=0.1),
    "decision_function": given(X),
    "fit": given(X, LABELS),
    "fit_transform": given(X),
    "height": given(0.5),
    "inverse_transform": given(X),
    "nearest": given(k=2),
    "ppf": given(0.5),
    "predict": given(X),
    "predict_log_proba": given(X),
    "predict_proba": given(X),
    "region": given(0.5),
    "sample": given(2),
    "score": given(X),
    "score_samples": given(X),
    "tabulate": given(tolerance=1e-3),
    "transform": given(X),
    "within": given(radius=0.1),
}
# Methods that refuse the fit above or the arguments above, as where its degree is too low.
REFUSED = {
    "additive_model": {"gradient", "predict", "tabulate"},
    "histogram_regression": {"tabulate"},
    # These need more columns, and each gives a density again.
    "kernel_density": {"conditional", "marginal"},
    "kernel_regression": {"gradient", "hessian"},
    "knn_regression": {"tabulate"},
    "local_likelihood": {"prediction_interval"},
    "local_quantile": {"prediction_interval", "tabulate"},
    "lowess": {"hessian"},
    "smoothing_spline": {"tabulate"},
    "varying_coefficients": {"predict", "prediction_interval", "tabulate"},
}
NEEDING_ROWS = {
    *("deviance_residuals", "effects", "gradient", "interval", "plot_checks"),
    *("prediction_interval", "residuals", "to_frame"),
}
for function in "additive_model", "smoothing_spline":
    REFUSED[f"dask.{function}"] = REFUSED[function] | NEEDING_ROWS
ESTIMATORS = [name for name in CLASSES if name.startswith("pysmooth.sklearn.")]


def classes_reached(value, skipped=()):
    """The class of a result, and those of all that its items, attributes and methods give."""
    yield type(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from classes_reached(item)
    if type(value) not in CLASSES.values():
        return
    own = members(type(value))
    for name in {*own, *getattr(value, "__dict__", ())}.difference(skipped):
        if name.startswith("_"):
            continue
        result = getattr(value, name)
        if inspect.ismethod(result):
            arguments, options = METHOD_CALLS.get(name, given())
            result = result(*arguments, **options)
        if result is not value:
            yield from classes_reached(result, skipped)


def private_classes(value, skipped=()):
    reached = set(classes_reached(value, skipped))
    plt.close("all")
    ours = {cls for cls in reached if cls.__module__.partition(".")[0] == "pysmooth"}
    return ours - set(CLASSES.values())


def test_every_public_function_is_called_here():
    assert set(FUNCTIONS) - {f"pysmooth.{name}" for name in CALLS} == set()


@pytest.mark.parametrize("name", CALLS)
def test_results_are_of_public_classes(name):
    arguments, options = CALLS[name]
    result = EXPORTS[f"pysmooth.{name}"](*arguments, **options)
    assert private_classes(result, REFUSED.get(name, ())) == set()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_estimators_hold_and_return_public_classes(name):
    estimator = CLASSES[name]().fit(X, LABELS)
    skipped = {"gradient", "hessian", "prediction_interval", "tabulate"} | REFUSED["kernel_density"]
    assert private_classes(estimator, skipped) == set()


def test_a_loess_holds_and_returns_public_classes():
    model = CLASSES["pysmooth.compat.loess"](X, Y, family="symmetric")
    assert private_classes(model.predict(X, stderror=True)) == set()
    assert private_classes(model, {"fit", "predict"}) == set()


def test_public_things_name_the_module_that_exports_them():
    assert [f"{thing.__module__}.{thing.__qualname__}" for thing in EXPORTS.values()] == [*EXPORTS]


def test_only_the_documented_names_are_public():
    subpackages = {module.__name__.rpartition(".")[2] for module in MODULES if module is not ps}
    assert {name for name in dir(ps) if not name.startswith("_")} == {*ps.__all__, *subpackages}


def test_the_version_is_the_distributions():
    assert ps.__version__ == importlib.metadata.version("pysmooth-core")


@pytest.mark.unsanitized
def test_importing_loads_no_subject_and_no_library_but_numpy():
    source = (
        "import sys, numpy; before = set(sys.modules); import pysmooth\n"
        "new = [sys.modules[name] for name in set(sys.modules) - before]\n"
        "print(*(module.__name__ for module in new if hasattr(module, '__file__')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    # threadpoolctl can limit only the libraries that have registered with it.
    libraries = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert libraries - {"numpy"} == {"pysmooth", "threadpoolctl"}
    # The old module names that pickles use all stand for the small module `_moved`.
    parts = {name.split(".")[1] for name in loaded if name.startswith("pysmooth.")}
    assert parts == {"_base", "_core", "_moved"}
