"""`ps.smooth` with a given bandwidth, against its definition and on every route."""

import contextlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.array_definitions import assert_smoothed, running_quantile
from reference.definitions import KERNELS, assert_within

import pysmooth as ps
from pysmooth import _core
from pysmooth._base import runtime
from pysmooth._windows.sums import forced_route


@contextlib.contextmanager
def on_the_grid_route():
    """It must answer some slab in full."""
    before = _core.slabs_convolved()
    yield
    assert _core.slabs_convolved() > before


def every_way(call):
    """The results on each instruction set, and by the general routes, along a first axis."""
    found = []
    for name in runtime.available_instruction_sets():
        with runtime.forced_instruction_set(name):
            found.append(call())
    with forced_route("direct"):
        return np.array([*found, call()])


def check(values, x=None, **options):
    """Every way agrees with the first, and that with the definition."""
    own = options | {"period": [None] * (values.ndim - 1) + [options.get("period")]}
    found = every_way(lambda: ps.smooth(values, x=x, axis=tuple(range(values.ndim)), **own))
    assert_smoothed(found[0], values, x=x, **options)
    for other in found[1:]:
        if not np.allclose(other, found[0], 1e-11, 0, equal_nan=True):
            assert_smoothed(other, values, x=x, **options)


def noisy(rng, shape, gaps=0.0):
    values = np.sin(np.indices(np.atleast_1d(shape)).sum(axis=0) / 9) + rng.normal(0, 0.5, shape)
    values[rng.random(shape) < gaps] = np.nan
    if gaps:
        values[len(values) // 3 : len(values) // 3 + len(values) // 6] = np.nan
    return values


def uneven(rng, size):
    """With ties, and in no order."""
    return rng.permutation(np.round(rng.exponential(1, size).cumsum(), 1))


@pytest.mark.parametrize("side", ["both", "past"])
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    ("kernel", "degree"),
    [(kernel, 1) for kernel in KERNELS]
    + list(itertools.product(["gaussian", "uniform"], [0, 2, 3])),
)
def test_one_axis_equals_the_definition(rng, kernel, degree, gaps, side):
    values, bandwidth = noisy(rng, 231, gaps), 2.0 if kernel == "gaussian" else 9.0
    options = {"bandwidth": bandwidth, "kernel": kernel, "degree": degree, "side": side}
    check(values, **options)
    check(values[:130], [uneven(rng, 130)], weights=rng.uniform(0.1, 3, 130), **options)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(("degree", "derivative"), [(1, 1), (2, 1), (2, 2), (4, 3), (5, 5)])
def test_derivatives_equal_the_definition(rng, kernel, degree, derivative):
    options = {"bandwidth": 1.0 if kernel == "gaussian" else 6.0, "kernel": kernel}
    for gaps in 0, 0.1:
        x = [7 - np.arange(260) / 2]
        check(noisy(rng, 260, gaps), x, degree=degree, derivative=derivative, **options)


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize(
    ("shape", "degree", "kernel"),
    [
        *(((19, 23), degree, "gaussian") for degree in (0, 1, 2, 4)),
        *(((7, 6, 9), degree, "gaussian") for degree in (0, 1, 2)),
        ((19, 23), 1, "epanechnikov"),
        ((7, 6, 9), 0, "uniform"),
    ],
)
def test_several_axes_equal_the_definition(rng, shape, degree, kernel, gaps):
    lengths = np.array([0.5, 1.5, 1.0])[: len(shape)] + (degree > 1)
    options = {"bandwidth": lengths * (1 if kernel == "gaussian" else 4.1), "kernel": kernel}
    check(noisy(rng, shape, gaps), degree=degree, **options)
    if degree < 2:
        x, weights = [uneven(rng, size) for size in shape], rng.uniform(0.1, 3, shape[-1])
        check(noisy(rng, shape, gaps), x, degree=degree, weights=weights, **options)


@pytest.mark.parametrize(("kernel", "degree"), [("gaussian", 1), ("uniform", 0), ("biweight", 2)])
@pytest.mark.parametrize("bandwidth", [3.5, 30])
def test_cycles_equal_the_definition(rng, kernel, degree, bandwidth):
    options = {"bandwidth": bandwidth, "kernel": kernel, "degree": degree}
    check(noisy(rng, 40), period=40, **options)
    check(noisy(rng, 40, 0.2), [np.arange(-20.0, 20)], period=47, **options)
    check(noisy(rng, 60, 0.2), period=24, **options)
    check(noisy(rng, (5, 12), 0.1), period=12, **options | {"bandwidth": 3.5})


@pytest.mark.parametrize("side", ["both", "past"])
@pytest.mark.parametrize(
    ("kernel", "degree"), [("gaussian", 0), ("gaussian", 1), ("uniform", 0), ("uniform", 2)]
)
@pytest.mark.parametrize("trap", ["huge value", "zeros", "near overflow", "steep weights"])
def test_nothing_distant_spoils_a_window(rng, kernel, degree, side, trap):
    values, weights = rng.normal(size=300), None
    if trap == "huge value":
        values[120] = 1e60
    elif trap == "zeros":
        values[40:260] = 0
    elif trap == "near overflow":
        values = rng.uniform(1e307, 4e307, 300)
    else:
        weights = np.exp(-np.arange(300) / 2)
    options = {"bandwidth": 2.0 if kernel == "gaussian" else 7.0, "kernel": kernel, "side": side}
    if trap == "near overflow":
        found = every_way(lambda: ps.smooth(values, degree=degree, **options))
        small = ps.smooth(values / 1e300, degree=degree, **options)
        assert_allclose(found / 1e300, np.broadcast_to(small, found.shape), 1e-9)
    else:
        check(values, degree=degree, weights=weights, **options)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((9000,), {"bandwidth": 3}),
        ((9000,), {"bandwidth": 20, "degree": 2, "derivative": 1}),
        ((9000,), {"bandwidth": 5, "degree": 2, "kernel": "uniform"}),
        ((9000,), {"bandwidth": 700, "degree": 0, "kernel": "uniform"}),
        ((9000,), {"bandwidth": 2, "period": 9000}),
        ((9000,), {"bandwidth": 0.002, "x": np.arange(9000) * 0.001}),
        ((9000,), {"bandwidth": 0.002, "x": 300 + np.arange(9000) * 0.001, "degree": 0}),
        ((9000,), {"bandwidth": 0.5, "x": np.arange(9000) * 0.1, "kernel": "uniform"}),
        ((3000,), {"bandwidth": 1.5, "x": np.arange(3000) + np.sin(np.arange(3000)) / 3}),
        ((140, 150), {"bandwidth": 1.0, "degree": 0}),
        ((140, 150), {"bandwidth": [1.5, 0.8], "degree": 1}),
        ((35, 4, 131), {"bandwidth": 0.7, "degree": 0}),
    ],
)
@pytest.mark.parametrize("trap", [None, "gaps", "spike"])
def test_many_slabs_equal_the_general_routes(rng, shape, options, trap):
    values, axis = 3 + noisy(rng, shape), tuple(range(len(shape)))
    if trap == "gaps":
        values[(rng.random(shape) < 0.1) | (np.indices(shape)[-1] % 2040 < 12)] = np.nan
    elif trap == "spike":
        values[(-1,) * (len(shape) - 1) + (2040 % shape[-1] if len(shape) == 1 else 118,)] = 1e40
    with on_the_grid_route():
        found = every_way(lambda: ps.smooth(values, axis=axis, **options))
    assert_array_equal(np.isnan(found), np.isnan(found[[-1] * len(found)]))
    sizes = ps.smooth(np.abs(values), axis=axis, **options | {"degree": 0, "derivative": 0})
    known = ~np.isnan(found[-1])
    assert_within(found[:-1, known], found[-1, known], sizes[known] + np.abs(found[-1, known]))


@pytest.mark.parametrize(
    "options",
    [{"bandwidth": 90}, {"bandwidth": 400, "kernel": "tricube"}, {"bandwidth": np.inf}],
)
def test_wide_windows_equal_local_polynomial(rng, options):
    x, values = np.arange(70_000), 3 + noisy(rng, 70_000)
    values[rng.random(len(x)) < 0.1] = np.nan
    expected = ps.local_polynomial(x, values, nan_policy="omit", **options).predict()
    assert_allclose(ps.smooth(values, **options), expected, 1e-9)


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("derivative", [0, 1])
def test_windows_of_too_few_values_drop_terms_as_local_polynomial_does(rng, degree, derivative):
    values, options = noisy(rng, 300, 0.6), {"bandwidth": 2, "kernel": "uniform", "degree": degree}
    fit = ps.local_polynomial(np.arange(300), values, nan_policy="omit", **options)
    with pytest.warns(ps.SmoothingWarning):
        expected = fit.gradient() if derivative else fit.predict()
    assert_allclose(ps.smooth(values, derivative=derivative, **options), expected, 0, 1e-9)


def test_a_gap_is_filled_as_far_as_three_bandwidths():
    values = np.full(40, np.nan)
    values[20] = 5
    for found in every_way(lambda: ps.smooth(values, bandwidth=2)):
        assert_array_equal(np.flatnonzero(~np.isnan(found)), np.arange(14, 27))
        assert_allclose(found[14:27], 5)
    for found in every_way(lambda: ps.smooth(values, bandwidth=2, side="past")):
        assert_array_equal(np.flatnonzero(~np.isnan(found)), np.arange(20, 27))


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 3},
        {"bandwidth": 3, "degree": 0},
        {"bandwidth": 40, "degree": 2, "derivative": 1, "kernel": "epanechnikov"},
        {"bandwidth": 100, "degree": 0, "kernel": "uniform"},
        {"bandwidth": 30, "degree": 0, "kernel": "uniform", "q": 0.9},
    ],
)
def test_later_values_change_no_bit_of_an_earlier_result(rng, instruction_set, options, even):
    values = noisy(rng, 2600)
    x = np.arange(2600.0) if even else rng.exponential(1, 2600).cumsum()
    whole = ps.smooth(values, x=x, side="past", **options)
    for cut in 7, 45, 1000, 2050:
        for later in np.nan, 1e200:
            changed = np.where(np.arange(2600) < cut, values, later)
            assert_array_equal(ps.smooth(changed, x=x, side="past", **options)[:cut], whole[:cut])
        assert_array_equal(ps.smooth(values[:cut], x=x[:cut], side="past", **options), whole[:cut])


@given(
    seed=st.integers(0, 99),
    size=st.integers(1, 1300),
    bandwidth=st.sampled_from([0.5, 1, 2.5, 10, 49, 2000]),
    q=st.sampled_from([0.01, 0.1, 0.5, 0.7, 0.999]),
    kind=st.sampled_from(["even", "uneven", "past", "uneven past", "cycle"]),
    gaps=st.sampled_from([0, 0.3]),
)
def test_running_quantiles_equal_the_definition(seed, size, bandwidth, q, kind, gaps):
    rng = np.random.default_rng(seed)
    values = noisy(rng, size, gaps).round(seed % 3)
    options = {"x": [uneven(rng, size)] if "uneven" in kind else None, "bandwidth": bandwidth}
    options["side"] = "past" if "past" in kind else "both"
    if kind == "cycle" and bandwidth < size:
        options["period"] = size
    found = ps.smooth(values, q=q, degree=0, kernel="uniform", **options)
    assert_array_equal(found, running_quantile(values, q, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 0, "kernel": "uniform", "q": 0.5},
        {"degree": 0, "kernel": "uniform", "q": 0.1},
        {"degree": 0, "kernel": "uniform", "q": 0.5, "weights": np.arange(120) % 3},
        {"degree": 1, "q": 0.3},
        {"degree": 2, "kernel": "tricube", "q": 0.8},
    ],
)
def test_quantiles_equal_local_quantile(rng, options):
    x, values = np.arange(120), noisy(rng, 120)
    values[5::7] = np.nan

    def fit(stop):
        own = options | ({"weights": options["weights"][:stop]} if "weights" in options else {})
        return ps.local_quantile(x[:stop], values[:stop], bandwidth=12, nan_policy="omit", **own)

    assert_allclose(ps.smooth(values, bandwidth=12, **options), fit(120).predict(x), 0, 1e-9)
    past = ps.smooth(values, bandwidth=12, side="past", **options)
    assert_allclose(past[1::9], [fit(i + 1).predict(i) for i in x[1::9]], 0, 1e-9)


def test_the_median_of_an_image_is_that_of_a_disc(rng):
    image = noisy(rng, (15, 20), 0.1)
    found = ps.smooth(image, axis=(0, 1), bandwidth=2, q=0.5, degree=0, kernel="uniform")
    assert_allclose(found.ravel(), running_quantile(image, 0.5, bandwidth=2), 0, 1e-12)


@given(
    seed=st.integers(0, 99),
    size=st.integers(1, 70),
    kernel=st.sampled_from(list(KERNELS)),
    bandwidth=st.sampled_from([0.3, 1, 2, 7.5, 100]),
    side=st.sampled_from(["both", "past"]),
)
def test_short_series_and_vector_tails(seed, size, kernel, bandwidth, side):
    values = noisy(np.random.default_rng(seed), size, 0.2 * (seed % 2))
    check(values, bandwidth=bandwidth, kernel=kernel, degree=0, side=side)


@pytest.mark.parametrize(
    ("shape", "indexing"), [((700,), "ij"), ((20, 30), "ij"), ((20, 30), "xy"), ((7, 8, 9), "ij")]
)
def test_local_polynomial_finds_the_grid(rng, instruction_set, shape, indexing):
    axes = [np.arange(size) * (j + 1.0) for j, size in enumerate(shape)]
    x = np.stack(np.meshgrid(*axes, indexing=indexing), axis=-1).reshape(-1, len(shape))
    y, weights = 3 + rng.normal(size=(len(x), 2)), rng.uniform(1, 2, len(x))

    def compare(**options):
        fit = ps.local_polynomial(x, y, **options)

        def ask():
            return fit.predict(), fit.predict(x), fit.gradient(), fit.local_degree()

        with forced_route("direct"):
            expected = ask()
        for found, wanted in zip(ask(), expected, strict=True):
            assert_allclose(found, wanted, 0, 1e-9)

    for own in weights, None:
        with on_the_grid_route():
            compare(bandwidth=np.arange(2.0, 2 + len(shape)), weights=own)
    # The ends of a line have too few rows for a quadratic, and are left to the general routes.
    compare(bandwidth=1, degree=2, kernel="uniform")


def test_rows_that_only_resemble_a_grid_take_the_general_routes(rng):
    x = np.stack(np.meshgrid(np.arange(20.0), np.arange(30.0), indexing="ij"), -1).reshape(-1, 2)
    moved, before = x.copy(), _core.slabs_convolved()
    moved[-2, 1] += 0.01
    for rows in moved, x[:-1], x[::-1], np.delete(np.arange(600.0), 400), np.arange(600.0)[::-1]:
        ps.local_polynomial(rows, rng.normal(size=len(rows)), bandwidth=2).predict()
    assert _core.slabs_convolved() == before


@pytest.mark.threaded
@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 2},
        {"bandwidth": 1, "axis": (0, 1)},
        {"bandwidth": 2, "axis": 1, "kernel": "uniform", "degree": 2},
        {"bandwidth": 9, "axis": 1, "kernel": "uniform", "degree": 0, "q": 0.5},
        {"bandwidth": 400, "axis": 1, "kernel": "tricube"},
    ],
)
def test_threads_change_no_bit(rng, options):
    values = noisy(rng, (20, 2500), 0.2)
    assert_array_equal(*(ps.smooth(values, workers=workers, **options) for workers in (1, 5)))


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("unit", [3e307, 1e-305])
def test_huge_and_tiny_values_under_faint_weights_keep_their_digits(rng, degree, unit):
    values, weights = rng.normal(size=601), np.append(1e3, 10 ** rng.uniform(-14, -8, 600))
    options = {"weights": weights, "degree": degree, "bandwidth": 3}
    for found in every_way(lambda: ps.smooth(values * unit, **options)):
        assert_allclose(found / unit, ps.smooth(values, **options), atol=1e-8)


def test_a_window_narrower_than_a_step_has_the_degree_of_the_other_routes(rng):
    x, y = np.arange(601.0), rng.normal(size=601)
    found = every_way(lambda: ps.local_polynomial(x, y, bandwidth=0.05).local_degree())
    assert (found == found[-1]).all()


def test_a_short_cycle_with_a_narrow_window(rng):
    check(rng.normal(size=33), period=33, bandwidth=0.5)
