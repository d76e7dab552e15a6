"""`kernel_density` at a given bandwidth: values, bounds, draws and input."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import KERNELS, SHAPES, assert_within, make_points
from reference.density_definitions import density, log_gaussian_density
from scipy import integrate, special, stats

import pysmooth as ps

MATRIX = np.array([[0.2, 0.07], [-0.1, 0.3]])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [[0.07], [0.2, 0.2], [0.3, 0.2, 0.4], MATRIX], ids=str)
def test_density_equals_the_definition(rng, instruction_set, kernel, bandwidth):
    dim = len(bandwidth)
    for shape in SHAPES[:4] if bandwidth is MATRIX else SHAPES:
        x, weights = make_points(rng, shape, 600, dim), rng.exponential(size=600)
        at = rng.uniform(-0.3, 1.3, (30, dim))
        fit = ps.kernel_density(x, bandwidth=bandwidth, kernel=kernel, weights=weights)
        expected = density(x, np.vstack([at, x[:9]]), np.array(bandwidth), kernel, weights)
        assert_within(np.append(fit.pdf(at), fit.pdf()[:9]), expected, expected)
        assert_within(np.exp(np.append(fit.logpdf(at), fit.logpdf()[:9])), expected, 2 * expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_one_point_integrates_to_one(kernel, dim):
    fit = ps.kernel_density(np.zeros((1, dim)), bandwidth=0.7, kernel=kernel)
    end = 7 if kernel == "gaussian" else 0.7
    radial, _ = integrate.fixed_quad(
        lambda r: r ** (dim - 1) * fit.pdf(np.outer(r, np.eye(dim)[0])), 0, end, n=50
    )
    assert radial * 2 * np.pi ** (dim / 2) / special.gamma(dim / 2) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("dim", [1, 2, 8])
def test_log_density_in_the_tails(rng, instruction_set, dim):
    x = rng.normal(size=(500, dim))
    at = rng.normal(size=(60, dim)) * np.geomspace(1, 1e6, 60)[:, None]
    expected = log_gaussian_density(x, at, 0.2)
    fit = ps.kernel_density(x, bandwidth=0.2)
    assert_within(fit.logpdf(at), expected, np.maximum(1, abs(expected)))


@pytest.mark.parametrize("unit", [1e-200, 1e-7, 1, 1e200])
def test_density_holds_until_it_underflows(unit):
    at = np.linspace(0, 60, 500)
    expected = np.exp(stats.norm.logpdf(at) - np.log(unit))
    actual = ps.kernel_density([0.0], bandwidth=unit).pdf(at * unit)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-307)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("bandwidth", "bounds"),
    [
        (0.04, [(0, 1)]),
        (0.83, [(-0.1, 1)]),
        (0.3, [(0, None)]),
        (0.3, [(None, 1.05)]),
        ([0.3, 0.6], [(0, 1), (0, 1.2)]),
        (MATRIX, [(0, 1), (None, 1)]),
    ],
    ids=str,
)
def test_bounds_sum_over_mirror_images(rng, kernel, bandwidth, bounds):
    x, at = rng.random((80, len(bounds))), rng.random((25, len(bounds)))
    at[:2] = [[0], [1]]
    weights = rng.exponential(size=80)
    fit = ps.kernel_density(x, bandwidth=bandwidth, kernel=kernel, bounds=bounds, weights=weights)
    expected = density(x, np.vstack([at, x]), np.array(bandwidth), kernel, weights, bounds, 4)
    assert_within(np.append(fit.pdf(at), fit.pdf()), expected, expected)


def test_images_count_in_a_far_tail():
    fit = ps.kernel_density([[0.0, 0.0]], bandwidth=0.01, bounds=[(0, 1), None])
    at = np.array([[0.5, 0], [1, 0], [0.5, 1e4]])
    expected = log_gaussian_density([[0, 0]], at, 0.01) + np.log([2, 4, 2])
    np.testing.assert_allclose(fit.logpdf(at), expected, rtol=1e-14)


def test_images_come_in_batches(rng, monkeypatch):
    x = rng.random((50, 2))
    fit = ps.kernel_density(x, bandwidth=0.2, bounds=(0, 1))
    whole = fit.pdf()
    monkeypatch.setattr("pysmooth._densities.bounds._BATCH", 16)
    np.testing.assert_allclose(fit.pdf(), whole, rtol=1e-12)


def test_many_walls_are_summed_axis_by_axis(rng, monkeypatch):
    x, weights = rng.random((60, 4)), rng.random(60)
    bounds, bandwidth = [(0, 1), (0, None), None, (-0.2, 1)], [0.02, 0.3, 0.2, 2]
    fit = ps.kernel_density(x, bandwidth=bandwidth, bounds=bounds, weights=weights)
    at = np.vstack([rng.random((20, 4)), [[0, 50, 9, 1], [1, 0, 0, 0]]])
    by_images = fit.logpdf(at)
    monkeypatch.setattr("pysmooth._densities.mixture._MOST_MIRRORED_AXES", 0)
    assert_within(fit.logpdf(at), by_images, np.maximum(1, abs(by_images)))


def test_twenty_bounded_columns(rng):
    point, at = rng.random((1, 20)), rng.random((9, 20))
    factors = [density(point[:, j], at[:, j], 0.3, "gaussian", bounds=[(0, 1)]) for j in range(20)]
    actual = ps.kernel_density(point, bandwidth=0.3, bounds=(0, 1)).pdf(at)
    np.testing.assert_allclose(actual, np.prod(factors, axis=0), rtol=1e-9)
    with pytest.raises(ValueError, match="mirror images"):
        ps.kernel_density(point, bandwidth=3, kernel="uniform", bounds=(0, 1)).pdf(at)


def test_bounded_support():
    fit = ps.kernel_density(np.linspace(0, 1, 1001), bounds=(0, 1))
    np.testing.assert_allclose(fit.pdf([0, 0.5, 1]), 1, rtol=0.01)
    assert fit.pdf([-1e-9, 1.5, 1e300]).tolist() == [0, 0, 0]
    assert fit.logpdf(2) == -np.inf


def test_a_kernel_far_wider_than_the_bounds():
    flat = ps.kernel_density([0.1, 0.3], bandwidth=1e12, bounds=(0, 2))
    np.testing.assert_allclose(flat.pdf([0, 1, 2]), 0.5, rtol=1e-12)
    np.testing.assert_allclose(flat.cdf([0.002, 1.5]), [0.001, 0.75], rtol=1e-12)
    compact = ps.kernel_density([0.1, 0.3], bandwidth=1e12, bounds=(0, 2), kernel="biweight")
    for method in (compact.pdf, compact.cdf, compact.ppf):
        with pytest.raises(ValueError, match="mirror images"):
            method(0.5)


def test_draws_do_not_echo_the_seed_of_the_data():
    x = np.random.default_rng(0).normal(size=2000)
    fit = ps.kernel_density([0.0], bandwidth=1)
    assert abs(np.corrcoef(x, fit.sample(2000, rng=0))[0, 1]) < 0.1
    np.testing.assert_array_equal(fit.sample(5, rng=3), fit.sample(5, rng=3))


def test_shapes(rng):
    x = rng.normal(size=(30, 2))
    flat, column, wide = (ps.kernel_density(part) for part in (x[:, 0], x[:, :1], x))
    assert [fit.sample(4).shape for fit in (flat, column, wide)] == [(4,), (4, 1), (4, 2)]
    assert flat.sample(0).shape == flat.pdf([]).shape == flat.cdf([]).shape == (0,)
    assert flat.ppf([]).shape == (0,)
    assert {np.shape(v) for v in (flat.pdf(0), flat.cdf(0), flat.ppf(0.5), wide.pdf([0, 0]))} == {
        ()
    }
    assert isinstance(column.bandwidth, float) and wide.bandwidth.shape == (2,)
    for method in (flat.pdf, flat.logpdf, flat.cdf, flat.ppf):
        assert np.isnan(method([0.5, np.nan])).tolist() == [False, True]
    assert repr(wide).startswith("DensityFit(n=30, d=2") and "\n" not in repr(wide)


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 3)), min_size=1), st.data())
def test_integer_weights_equal_repeated_rows(rows, data):
    x, counts = np.array([*rows, (0, 1)]).T
    options = {"bandwidth": 2.5, "kernel": data.draw(st.sampled_from(list(KERNELS)))}
    options["bounds"] = data.draw(st.sampled_from([None, (-9, 9), (-10, None)]))
    weighted = ps.kernel_density(x, weights=counts * 1e200, **options)
    repeated, at = ps.kernel_density(x.repeat(counts), **options), np.linspace(-12, 12, 20)
    np.testing.assert_allclose(weighted.pdf(at), repeated.pdf(at), rtol=1e-9)
    np.testing.assert_allclose(weighted.cdf(at), repeated.cdf(at), rtol=1e-9)


def test_other_containers_give_the_same_bits(rng):
    x = rng.integers(0, 200, 50).astype(float)
    expected = ps.kernel_density(x).pdf()
    others = [x.astype(dtype) for dtype in ("u1", "f4", ">f8")]
    others += [x.repeat(2)[::2], list(x), pd.Series(x, dtype="Int64"), pl.DataFrame({"x": x})]
    for other in others:
        np.testing.assert_array_equal(ps.kernel_density(other).pdf(), expected)
    masked = np.ma.array(np.append(x, 7), mask=[False] * 50 + [True])
    omitted = ps.kernel_density(masked, nan_policy="omit").pdf()
    np.testing.assert_array_equal(omitted, np.append(expected, np.nan))


def test_frames_are_matched_by_name(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    fit = ps.kernel_density(frame, bandwidth={"b": 2, "a": 1})
    assert fit.bandwidth.tolist() == [1, 2]
    np.testing.assert_allclose(fit.pdf(frame[["b", "a"]]), fit.pdf(), rtol=1e-12)


def test_dates_give_the_fit_on_day_numbers(rng):
    days, start, day = rng.integers(0, 90, 70), np.datetime64("2024-01-01"), np.timedelta64(1, "D")
    dates = np.append(start + days * day, np.datetime64("NaT", "D")).astype("datetime64[ns]")
    fit = ps.kernel_density(dates, bandwidth=3 * day, bounds=(start, None), nan_policy="omit")
    plain = ps.kernel_density(days, bandwidth=3, bounds=(0, None))
    np.testing.assert_allclose(fit.pdf()[:-1] * 86_400, plain.pdf(), rtol=1e-12)
    assert fit.cdf(start + 20 * day) == pytest.approx(plain.cdf(20), rel=1e-12)
    assert (fit.ppf(0.3) - start) / day == pytest.approx(plain.ppf(0.3), rel=1e-9)
    assert fit.ppf(0) == start and np.isnat(fit.ppf(1))
    np.testing.assert_allclose((fit.sample(9, rng=0) - start) / day, plain.sample(9, rng=0))
    chosen = ps.kernel_density(dates[:-1]).bandwidth
    assert chosen / day == pytest.approx(ps.kernel_density(days).bandwidth)
    assert pickle.loads(pickle.dumps(fit)).ppf(0.3) == fit.ppf(0.3)
    mixed = ps.kernel_density(pd.DataFrame({"when": dates[:-1], "size": days % 7}))
    assert (mixed.pdf(mixed.sample(5, rng=0)) > 0).all()


def test_a_fit_owns_its_data_and_pickles(rng):
    x, weights, at = rng.random(300), rng.random(300), np.linspace(0, 1, 7)
    fit = ps.kernel_density(x, weights=weights, bounds=(0, None), kernel="tricube")
    before = fit.pdf(at)
    x += 1000
    weights[:9] = 50
    copy = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal([fit.pdf(at), copy.pdf(at)], [before, before])
    np.testing.assert_array_equal(copy.cdf(at), fit.cdf(at))
    with pytest.raises(AttributeError, match="immutable"):
        fit.bandwidth = 1


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_threads_change_no_bit(rng, kernel):
    x, shares = rng.exponential(size=40_000), rng.random(5000)

    def results(fit):
        return np.concatenate([[fit.bandwidth], fit.pdf(), fit.cdf(x), fit.ppf(shares)])

    one, three = (ps.kernel_density(x, kernel=kernel, bounds=(0, None), workers=w) for w in (1, 3))
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(results, [three] * 2)), [results(one)] * 2)


def test_progress_shows_a_bar(rng, capsys, monkeypatch):
    monkeypatch.setattr("pysmooth._base.progress._DELAY", 0)
    ps.kernel_density(rng.normal(size=50), progress=True).pdf()
    assert "choosing the bandwidth" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"x": []}, ValueError, "empty"),
        ({"x": [1, np.nan]}, ValueError, "missing"),
        ({"x": [1, np.inf]}, ValueError, "infinite"),
        ({"weights": [1, 2]}, ValueError, "must match"),
        ({"bandwidth": 0}, ValueError, "positive"),
        ({"bandwidth": np.nan}, ValueError, "positive"),
        ({"bandwidth": 1e308}, ValueError, "at most 1e300"),
        ({"bandwidth": "plugin"}, ValueError, "'sheather-jones'"),
        ({"bandwidth": None}, TypeError, "bandwidth"),
        ({"kernel": "cosine"}, ValueError, "kernel"),
        ({"bounds": 0}, TypeError, r"\(low, high\)"),
        ({"bounds": (0, 1, 5)}, ValueError, r"\(low, high\)"),
        ({"bounds": [(0, 5), (0, 5)]}, ValueError, r"\(low, high\)"),
        ({"bounds": (5, 0)}, ValueError, "low < high"),
        ({"bounds": (np.nan, 5)}, ValueError, "one value, or None"),
        ({"bounds": ("a", 5)}, TypeError, "bounds"),
        ({"bounds": (np.datetime64("2020"), None)}, TypeError, "dates"),
        ({"bounds": (-1e308, 1e308)}, ValueError, "too large"),
        ({"bounds": (0, 3)}, ValueError, "outside the bounds .* in 1 of"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        ps.kernel_density(**{"x": [1, 2, 4]} | options)


def test_bad_queries_are_named():
    fit, wide = ps.kernel_density([1, 2, 4]), ps.kernel_density([[1, 2], [3, 5]])
    for call, error, message in [
        (lambda: wide.cdf([1, 2]), ValueError, "one column"),
        (lambda: wide.ppf(0.5), ValueError, "one column"),
        (lambda: fit.ppf([0.5, 1.5]), ValueError, r"\[0, 1\]; got 1.5"),
        (lambda: fit.ppf([[0.1, 0.2]]), ValueError, "shape"),
        (lambda: fit.ppf("half"), TypeError, "q must"),
        (lambda: fit.sample(-1), ValueError, "at least 0"),
        (lambda: fit.sample(10**15), MemoryError, "in batches"),
        (lambda: fit.sample(2.5), TypeError, "integer"),
    ]:
        with pytest.raises(error, match=message):
            call()
