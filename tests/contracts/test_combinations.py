"""Random estimators and options on awkward data: each equals its definition, or is refused as
docs/options.md says."""

import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import combinations as define
from reference.option_tables import MARKED, OPTIONS, REFUSED
from scipy import special

import pysmooth as ps
from pysmooth._base import runtime

pytestmark = pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")

Q, K = 0.31, 7
# Each estimator's definition. The additive model's is checked by its equations, below.
DEFINITIONS = {
    "local_polynomial": define.polynomial,
    "kernel_regression": define.polynomial,
    "lowess": define.polynomial,
    "local_moments": define.polynomial,
    "local_likelihood": define.link,
    "local_quantile": functools.partial(define.quantile, q=Q),
    "varying_coefficients": define.coefficients,
    "knn_regression": functools.partial(define.neighbor_mean, k=K),
    "histogram_regression": define.cell_mean,
    "kernel_density": define.density_ratio,
    "kernel_sum": define.kernel_sum,
    "nearest_neighbors": functools.partial(define.nearest_distances, k=K),
}
# smoothing_spline takes at most two columns, and is otherwise additive_model.
FITS = [name for name in MARKED if "by" in MARKED[name] and name != "smoothing_spline"]


def draw(name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    problem = define.draw_problem(rng, MARKED[name])
    fixed = {
        "kernel_regression": {"degree": 0},
        "lowess": {"degree": 1, "kernel": "tricube", "span": problem.span or 0.5},
    }
    return rng, dataclasses.replace(problem, **fixed.get(name, {}))


def call(name, problem, searching=False, **options):
    """The fit, or the result of an estimator that has none."""
    columns, y = problem.columns, problem.y
    x, at = columns.given(problem.x), columns.given(problem.at)
    kinds = columns.options() | {"period": columns.options()["period"] if columns.cycles else None}
    given = {"span": problem.span, "weights": problem.weights, "clusters": problem.clusters} | kinds
    options = {key: v for key, v in given.items() if v is not None and np.size(v)} | options
    if searching:
        sizes = {"span": "auto"} if problem.span and name != "lowess" else {}
    elif problem.span:
        lambdas = {j: problem.bandwidth[j] for j in columns.of_kind("category", "ordered")}
        sizes = {"bandwidth": lambdas} if lambdas else {}
    else:
        sizes = {"bandwidth": problem.bandwidth}
    local = sizes | {"kernel": problem.kernel, "degree": problem.degree}
    smooth = [j for j in columns.measured if len(np.unique(problem.x[:, j])) > 3]
    terms = {} if searching else {"bandwidth": {j: problem.bandwidth[j] for j in smooth}}
    data, own = {
        "local_polynomial": ((x, y), local),
        "kernel_regression": ((x, y), sizes | {"kernel": problem.kernel}),
        "lowess": ((x, y), {"iterations": 2 * searching}),
        "local_moments": ((x, y, at), local),
        "local_likelihood": ((x, define.outcomes(problem)), local | {"family": problem.family}),
        "local_quantile": ((x, y), local | {"q": Q}),
        "varying_coefficients": ((x, y, problem.z), local),
        "additive_model": ((x, define.outcomes(problem)), terms | {"family": problem.family}),
        "knn_regression": ((x, y), {} if searching else {"k": K}),
        "histogram_regression": ((x, y), sizes | {"origin": 0.01, "fill_value": np.nan}),
        "kernel_density": ((x,), sizes | {"kernel": problem.kernel}),
        "kernel_sum": ((x, at), sizes | {"kernel": problem.kernel, "values": y}),
        "nearest_neighbors": ((x, at), {"k": K}),
    }[name]
    return getattr(ps, name)(*data, **options | own)


def entangle(rng, name, problem):
    """The problem among missing rows and another group, and the options that set those apart. The
    last item tells which rows are the problem's own."""
    n, options = len(problem.x), {}
    own = np.ones(n, dtype=bool) if problem.weights is None else problem.weights > 0
    if "weights" in MARKED[name] and rng.random() < 0.4:
        missing, x = rng.random(n) < 0.1, problem.x.copy()
        x[missing, rng.integers(x.shape[1])] = np.nan
        problem, own = dataclasses.replace(problem, x=x), own & ~missing
        options["nan_policy"] = "omit"
    if "by" in MARKED[name] and rng.random() < 0.4:
        options["by"] = rng.choice(["ours", "theirs"], n, p=[0.7, 0.3])
        own &= options["by"] == "ours"
    return problem, options | {"workers": int(rng.integers(1, 4))}, own


def answers(name, result, problem, **label):
    at = problem.columns.given(problem.at)
    match name:
        case "kernel_sum":
            return result
        case "nearest_neighbors":
            return result[0]
        case "local_moments":
            return result.solve()
        case "varying_coefficients":
            return result.coefficients(at, **label)
        case "kernel_density":
            with np.errstate(invalid="ignore", divide="ignore"):
                return result.pdf(at, **label) / result.pdf(at, **label)[0]
        case "local_likelihood":
            with np.errstate(divide="ignore"):
                link = special.logit if problem.family == "binomial" else np.log
                return link(result.predict(at, **label))
    return result.predict(at, **label)


def compare_with_definition(name, seed):
    """How many queries the definition could judge."""
    rng, problem = draw(name, seed)
    tangled, options, own = entangle(rng, name, problem)
    label = {"by": "ours"} if "by" in options else {}
    with runtime.forced_instruction_set(rng.choice(runtime.available_instruction_sets())):
        result = pickle.loads(pickle.dumps(call(name, tangled, **options)))
        found = answers(name, result, problem, **label)
    if name == "lowess":
        # It takes no bandwidth, and has searched for the categories' factors.
        for j, factor in ((result["ours"] if label else result).bandwidth or {}).items():
            problem.bandwidth[int(str(j).lstrip("c"))] = factor
    expected = [DEFINITIONS[name](problem.only(own), a) for a in problem.at]
    judged = [i for i, value in enumerate(expected) if value is not None]
    for i in judged:
        assert_allclose(found[i], expected[i], 1e-9, 1e-9, err_msg=f"seed {seed}, query {i}")
    return len(judged)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_any_options_give_the_definition(name):
    assert sum(compare_with_definition(name, seed) for seed in range(40)) >= 60


def compare_with_equations(name, seed):
    rng, problem = draw(name, seed)
    problem = dataclasses.replace(problem.only(slice(130)), bandwidth=1.5 * problem.bandwidth)
    tangled, options, own = entangle(rng, name, problem)
    fit = pickle.loads(pickle.dumps(call(name, tangled, **options)))
    means, single = fit.predict()[own], fit["ours"] if "by" in options else fit
    if not 1e-6 < means.min() <= means.max() < (1 - 1e-6 if problem.family == "binomial" else 1e6):
        return False
    links = special.logit(means) if problem.family == "binomial" else np.log(means)
    if (expected := define.additive_links(problem.only(own), single, links)) is not None:
        assert_allclose(links, expected, rtol=0, atol=1e-6, err_msg=f"seed {seed}")
    return expected is not None


def test_any_options_solve_the_additive_equations():
    assert sum(compare_with_equations("additive_model", seed) for seed in range(40)) >= 8


def uncertainty(name, fit, problem, **label):
    at = problem.columns.given(problem.at)
    if name == "varying_coefficients":
        return fit.standard_errors(at, **label)
    if name in ("knn_regression", "histogram_regression"):
        return fit.prediction_interval(at, **label).upper
    return fit.pdf(at, **label) if name == "kernel_density" else fit.interval(at, **label).upper


def compare_with_clean_call(name, seed):
    rng, problem = draw(name, seed)
    problem = problem.only(slice(130))
    tangled, options, own = entangle(rng, name, problem)
    label = {"by": "ours"} if "by" in options else {}
    fit = pickle.loads(pickle.dumps(call(name, tangled, searching=True, **options)))
    clean = call(name, problem.only(own), searching=True)
    for ask in answers, uncertainty:
        found, expected = ask(name, fit, problem, **label), ask(name, clean, problem)
        assert_allclose(found, expected, 1e-7, 1e-7, err_msg=f"seed {seed}")
    return np.isfinite(expected[:3]).all()


@pytest.mark.parametrize("name", FITS)
def test_searches_and_intervals_see_only_a_groups_own_rows(name):
    assert sum(compare_with_clean_call(name, seed) for seed in range(6)) >= 3


@pytest.mark.parametrize("seed", range(60))
def test_what_is_not_built_is_refused_by_name(seed):
    name = [*DEFINITIONS, "additive_model"][seed % (len(DEFINITIONS) + 1)]
    rng, problem = draw(name, seed)
    tangled, options, _ = entangle(rng, name, problem)
    for option in set(OPTIONS) - MARKED[name]:
        with pytest.raises(TypeError, match=f"{name}.*{option}"):
            call(name, tangled, **options | {option: 1})
    name, columns = "local_polynomial", problem.columns
    present = {
        "period": columns.cycles,
        "metric": columns.on_sphere,
        "categorical": columns.of_kind("category", "ordered"),
        "clusters": problem.clusters is not None,
    }
    for this, extra in {
        '`bandwidth="plugin"`': {"bandwidth": "plugin"},
        'a regression\'s `bandwidth="adaptive"`': {"bandwidth": "adaptive"},
        '`noise="serial"`': {"noise": "serial"},
    }.items():
        others = [other[:7] for row, other in REFUSED if row == this and present[other]]
        if "noise" in extra and columns.kinds[0] is None:
            # Only the column of time needs an order.
            others = [other for other in others if other == "cluster"]
        if others:
            pattern = f"{next(iter(extra.values()))}.*({'|'.join(others)})"
            with pytest.raises(ValueError, match=pattern):
                plain = dataclasses.replace(tangled, span=None, degree=1)
                call(name, plain, searching=True, **options | extra)
