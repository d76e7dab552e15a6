"""`gradient`, `modes`, `height`, `region`, `marginal` and `conditional`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._densities.answers import modes as climbing

R = [[1, 0.6], [0.6, 1]]
# All hold rows in the unit square.
PLANES = {
    "plain": {"bandwidth": [0.07, 0.1]},
    "correlated": {"bandwidth": [0.07, 0.1], "correlation": R},
    "matrix": {"bandwidth": [[0.05, 0.06], [-0.1, 0.03]]},
    "biweight": {"bandwidth": [0.3, 0.25], "kernel": "biweight"},
    "bounded": {"bandwidth": [0.07, 0.1], "bounds": [(0, 1), (0, None)]},
    "bounded and correlated": {"bandwidth": 0.1, "bounds": (0, 1), "correlation": R},
    "cycle": {"bandwidth": [0.07, 0.1], "period": [1, None]},
    "adaptive": {"bandwidth": "adaptive"},
    "adaptive and bounded": {"bandwidth": "adaptive", "bounds": (0, 1)},
}


def plane(rng, name):
    x, weights = rng.beta(0.8, 2, (60, 2)), rng.uniform(0.5, 2, 60)
    return ps.kernel_density(x, weights=weights, **PLANES[name])


def support(name, axis, count):
    """Midpoints that cover one axis, and their spacing."""
    options = PLANES[name]
    walled = "bounds" in options and (axis == 0 or options["bounds"] == (0, 1))
    low, high = (0, 1) if walled or ("period" in options and axis == 0) else (-1.5, 2.5)
    low = 0 if "bounds" in options else low
    return low + (np.arange(count) + 0.5) * (high - low) / count, (high - low) / count


def mesh(name, count):
    (first, width), (second, depth) = (support(name, axis, count) for axis in (0, 1))
    return np.stack(np.meshgrid(first, second, indexing="ij"), -1), width * depth


def differences(fit, at, step=1e-4):
    def slope(offset):
        near, far = (fit.pdf(at + k * offset) - fit.pdf(at - k * offset) for k in (1, 2))
        return (8 * near - far) / (12 * step)

    return np.column_stack([slope(step * axis) for axis in np.eye(at.shape[1])])


@pytest.mark.parametrize("name", PLANES)
def test_gradient(rng, name):
    fit, at = plane(rng, name), rng.uniform(0.01, 0.99, (300, 2))
    step = 1e-7 if name == "biweight" else 1e-4
    assert_allclose(fit.gradient(at), differences(fit, at, step), atol=1e-6)
    assert fit.gradient().shape == (60, 2)
    assert fit.gradient(np.zeros((3, 4, 2))).shape == (3, 4, 2)


@pytest.mark.parametrize(
    ("kernel", "power"), [("gaussian", 0), ("epanechnikov", 1), ("triweight", 3)]
)
def test_gradient_equals_its_formula(rng, instruction_set, kernel, power):
    x, at = rng.normal(size=500), np.linspace(-9, 9, 301)
    fit, u = ps.kernel_density(x, bandwidth=0.3, kernel=kernel), (x - at[:, None]) / 0.3
    peak = ps.kernel_density([0], bandwidth=0.3, kernel=kernel).pdf(0)
    inside = 2 * power * (abs(u) < 1) * (1 - u**2) ** max(power - 1, 0)
    terms = (inside if power else np.exp(-(u**2) / 2)) * u * peak / 0.3
    errors = abs(fit.gradient(at) - terms.mean(axis=1))
    assert (errors <= 1e-9 * np.maximum(abs(terms).mean(axis=1), fit.pdf(at) / 0.3)).all()


def test_gradient_on_the_sphere_along_dates_and_beside_categories(rng):
    places = rng.uniform(40, 70, (50, 2))
    fit = ps.kernel_density(places, bandwidth=500, metric="earth")
    km = np.radians(6371.0088) * np.c_[np.ones(50), np.cos(np.radians(places[:, 0]))]
    assert_allclose(fit.gradient(), differences(fit, places, 1e-2) / km, rtol=1e-5, atol=1e-17)
    seconds = rng.integers(100, size=30)
    plain = ps.kernel_density(seconds, bandwidth=9)
    dated = ps.kernel_density(seconds.astype("M8[s]"), bandwidth=np.timedelta64(9, "s"))
    assert_allclose(dated.gradient(), plain.gradient(), rtol=1e-9)
    assert_allclose(dated.height(0.5), plain.height(0.5), rtol=1e-4)
    rows = np.c_[seconds % 2, seconds]
    mixed = ps.kernel_density(rows, bandwidth=[0.3, 9], categorical=[0])
    assert np.isnan(mixed.gradient()[:, 0]).all()
    up, down = mixed.pdf(rows + np.r_[0, 1e-4]), mixed.pdf(rows - np.r_[0, 1e-4])
    assert_allclose(mixed.gradient()[:, 1], (up - down) / 2e-4, atol=1e-11)
    assert ps.kernel_density(seconds, bounds=(0, 100)).gradient(-1) == 0


@pytest.mark.parametrize("name", [name for name in PLANES if name != "biweight"])
def test_summed_hessians_are_the_slopes_of_the_gradient(rng, name):
    fit, at, step = plane(rng, name), rng.uniform(0.01, 0.99, (300, 2)), 1e-6
    found = fit._blend.scaled(at, 2, make_run(1)) / np.exp(fit._blend.log_volume)
    assert_allclose(found[:, :3], np.c_[fit.pdf(at), fit.gradient(at)], atol=1e-7)
    slopes = [fit.gradient(at + offset) - fit.gradient(at - offset) for offset in step * np.eye(2)]
    assert_allclose(found[:, 3:], np.hstack(slopes) / (2 * step), atol=1e-4)


@pytest.mark.parametrize(("dim", "bandwidth"), [(3, 0.4), (8, 0.8)])
@pytest.mark.parametrize("unit", [1.0, 2.0**-400])
def test_modes_are_where_mean_shift_ends(rng, monkeypatch, dim, bandwidth, unit):
    """In the small unit the Hessian comes from differences. The climbers go in several batches."""
    monkeypatch.setattr(climbing, "_ENTRIES", 25 * dim**2)
    ends = x = rng.normal(size=(80, dim))
    for _ in range(1000):
        weights = np.exp(-np.square((ends[:, None] - x) / bandwidth).sum(axis=2) / 2)
        ends = weights @ x / weights.sum(axis=1, keepdims=True)
    modes = ps.kernel_density(x * unit, bandwidth=bandwidth * unit).modes() / unit
    distances = np.linalg.norm(ends[:, None] - modes, axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-6


@pytest.mark.parametrize("name", PLANES)
def test_modes_are_the_peaks_of_a_grid(rng, name):
    fit = plane(rng, name)
    modes = fit.modes()
    heights, turns = fit.pdf(modes), np.linspace(0, 2 * np.pi, 16)
    assert (np.diff(heights) <= 0).all()
    around = modes[:, None] + 1e-4 * np.c_[np.cos(turns), np.sin(turns)]
    assert (fit.pdf(around) < heights[:, None]).all()
    assert_allclose(fit.gradient(modes), 0, atol=1e-6)
    values = fit.pdf(grid := mesh(name, 300)[0])
    edges = ("wrap" if name == "cycle" else "nearest", "nearest")
    peaks = grid[(values == ndimage.maximum_filter(values, 9, mode=edges)) & (values > 1e-3)]
    distances = np.linalg.norm((peaks[:, None] - modes + 0.5) % 1 - 0.5, axis=2)
    assert distances.min(axis=1).max() < 0.03
    assert len(modes) <= len(peaks) + 3


@given(
    st.lists(st.integers(0, 99), min_size=1, max_size=12), st.floats(1.1, 20), st.floats(0.01, 0.99)
)
def test_one_column_against_a_fine_grid(x, bandwidth, mass):
    fit = ps.kernel_density(x, bandwidth=bandwidth)
    grid = np.arange(-5 * bandwidth, 100 + 5 * bandwidth, bandwidth / 100)
    logs = fit.logpdf(grid)
    peaks = grid[1:-1][(logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:])]
    assert_allclose(np.sort(fit.modes()), peaks, atol=bandwidth / 100)
    region, height = fit.region(mass), fit.height(mass)
    assert np.diff(fit.cdf(region)).sum() == pytest.approx(mass, abs=1e-4)
    assert_allclose(fit.pdf(region), height, rtol=1e-8)
    inside = ((region[:, :1] <= grid) & (grid <= region[:, 1:])).any(axis=0)
    assert_array_equal(inside, logs >= np.log(height))


def test_flat_tops_walls_seams_and_poles():
    assert_allclose(ps.kernel_density([0, 2], bandwidth=1).modes(), [1], atol=1e-3)
    assert ps.kernel_density(np.arange(20), bandwidth=5, period=20).modes().shape == (0,)
    assert_allclose(ps.kernel_density([0.3], bandwidth=1, bounds=(0, 9)).modes(), [0], atol=1e-8)
    assert_allclose(ps.kernel_density([22.5, 0.5], bandwidth=2, period=24).modes(), [23.5])
    places = [[88, 0], [88, 120], [88, -120], [10, 179], [10, -178]]
    modes = ps.kernel_density(places, bandwidth=4, metric="sphere").modes()
    assert_allclose([*modes[:, 0], modes[1, 1]], [90, 10.003, -179.5], atol=1e-3)


@pytest.mark.parametrize("name", ["correlated", "biweight", "cycle", "adaptive"])
def test_heights_hold_their_mass(rng, name):
    fit, (grid, cell), masses = plane(rng, name), mesh(name, 700), [0.1, 0.5, 0.9, 0.99]
    values = fit.pdf(grid)
    held = [values[values >= height].sum() * cell for height in fit.height(masses)]
    assert_allclose(held, masses, atol=1e-3)
    assert fit.height(0.5) == fit.height(masses)[1]


def test_heights_of_one_kernel_in_three_columns_and_on_the_sphere():
    masses = np.array([0.2, 0.5, 0.95])
    fit = ps.kernel_density(np.zeros((1, 3)), bandwidth=1)
    assert_allclose(
        stats.chi2.cdf(2 * np.log(fit.pdf() / fit.height(masses)), 3), masses, atol=1e-3
    )
    fit = ps.kernel_density([[80, 10]], bandwidth=1500, metric="earth")
    assert_allclose(1 - fit.height(masses) / fit.pdf(), masses, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "epanechnikov"},
        {"kernel": "triangular", "bounds": (0, 24)},
        {"kernel": "tricube", "period": 24},
        {"bandwidth": "adaptive", "period": 24},
    ],
    ids=str,
)
def test_regions(rng, options):
    fit = ps.kernel_density(rng.normal(0, 3, 80) % 24, weights=rng.random(80), **options)
    for mass in 0.01, 0.6, 0.999:
        region = fit.region(mass)
        assert (np.diff(region.ravel()) > 0).all()
        assert np.diff(fit.cdf(region)).sum() == pytest.approx(mass, abs=1e-4)
        assert_allclose(fit.pdf(region[(region > 0) & (region != 24)]), fit.height(mass), rtol=1e-6)


@pytest.mark.parametrize("mass", [1e-6, 1e-9])
def test_the_region_of_a_tiny_mass_is_one_interval_around_the_mode(rng, mass):
    fit = ps.kernel_density(rng.normal(size=80))
    assert_allclose(fit.region(mass), [[fit.modes()[0]] * 2], rtol=0, atol=1e-5)


def test_a_column_may_be_named_by_an_array_without_axes():
    assert ps.kernel_density([[0, 5]], bandwidth=[1, 2]).marginal(np.array(1)).bandwidth == 2


def test_a_plateau_is_taken_whole_and_dates_give_dates():
    fit = ps.kernel_density([0, 1], bandwidth=2, kernel="uniform")
    assert_allclose([fit.region(0.3), fit.region(0.8)], [[[-1, 2]], [[-2, 3]]], atol=1e-8)
    assert_allclose(fit.height([0.3, 0.8]), [0.25, 0.125])
    noon, hour = np.datetime64("2024-03-01T12"), np.timedelta64(1, "h")
    fit = ps.kernel_density([noon], bandwidth=hour)
    assert_allclose((fit.region(0.95) - noon) / hour, [[-1.96, 1.96]], atol=1e-4)
    assert abs(fit.modes()[0] - noon) < np.timedelta64(1, "ms")


@pytest.mark.parametrize("name", [name for name in PLANES if name != "biweight"])
@pytest.mark.parametrize("axis", [0, 1])
def test_marginals_and_conditionals(rng, name, axis):
    fit, (others, step) = plane(rng, name), support(name, 1 - axis, 400)
    if name == "adaptive":
        others = np.arange(-8, 9, step)
    points = np.c_[np.full(len(others), 0.13), others][:, :: 1 - 2 * axis]
    joint, marginal = fit.pdf(points), fit.marginal(axis)
    assert type(marginal) is ps.DensityFit
    assert marginal.pdf(0.13) == pytest.approx(joint.sum() * step, rel=1e-8)
    if name == "bounded and correlated":
        with pytest.raises(ValueError, match=r"conditional.*bounds.*correlation"):
            fit.conditional({axis: 0.13})
    else:
        given = pickle.loads(pickle.dumps(fit.conditional({axis: 0.13})))
        assert_allclose(given.pdf(others) * marginal.pdf(0.13), joint, rtol=1e-8, atol=1e-200)
    assert_allclose(fit.marginal([1, 0]).pdf(points[:, ::-1]), joint, rtol=1e-8, atol=1e-200)


@pytest.mark.parametrize("bandwidth", ["scott", "adaptive"])
@pytest.mark.parametrize(
    "known",
    [["when"], ["kind"], ["lon", "lat"], ["size", "lat", "lon", "kind"], ["when", "size"]],
    ids=str,
)
def test_every_kind_of_column_splits_into_marginal_and_conditional(rng, bandwidth, known):
    when = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rng.random(40), unit="D")
    frame = pd.DataFrame(rng.normal(50, 9, (40, 3)), columns=["lat", "lon", "size"])
    frame["kind"], frame["when"] = pd.Categorical(rng.choice([*"abc"], 40), ordered=True), when
    frame.loc[7, "size"] = np.nan
    options = {"metric": "earth", "period": {"when": pd.Timedelta(days=1)}, "nan_policy": "omit"}
    fit = ps.kernel_density(frame, bandwidth=bandwidth, **options)
    values = {name: frame[name][0] for name in known}
    parts = fit.marginal([name for name in frame if name in known]), fit.conditional(values)
    at = frame.dropna().assign(**values)
    marginal, conditional = (pickle.loads(pickle.dumps(part)) for part in parts)
    product = marginal.pdf(at[[n for n in frame if n in known]]) * conditional.pdf(
        at.drop(columns=known)
    )
    assert_allclose(product, fit.pdf(at), rtol=1e-8)
    assert len(marginal.pdf()) == len(conditional.pdf()) == 40


def test_a_conditional_far_from_the_rows_in_three_columns(rng):
    fit = ps.kernel_density(rng.normal(size=(200, 3)) @ np.tri(3))
    given = fit.conditional({1: 60.0})
    at = np.insert(rest := given.sample(9, rng=0), 1, 60, axis=1)
    assert_allclose(given.logpdf(rest), fit.logpdf(at) - fit.marginal(1).logpdf(60), atol=1e-7)


def test_kernels_that_floats_cannot_trace():
    fit = ps.kernel_density([0, 1, 1e20], bandwidth=1)
    for call in fit.modes, lambda: fit.height(0.5), lambda: fit.region(0.5):
        with pytest.raises(ValueError, match=r"33\.33% of the weight"):
            call()


def test_groups(rng):
    fits = ps.kernel_density(x := rng.normal(size=60), by=np.arange(60) % 2)
    alone = ps.kernel_density(x[1::2])
    assert_array_equal(fits.height([0.5, 0.9])[1], alone.height([0.5, 0.9]))
    assert_array_equal(fits.gradient()[1::2], alone.gradient())
    assert_array_equal(fits.modes()[1], alone.modes())
    assert_array_equal(fits.region(0.5)[1], alone.region(0.5))


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({}, lambda fit: fit.height(95), r"mass must lie in \(0, 1\)"),
        ({}, lambda fit: fit.region(0.5), "region needs a density of one column"),
        ({}, lambda fit: fit.marginal(0).region(1), "mass must lie in"),
        ({}, lambda fit: fit.marginal([]), "at least one column"),
        ({}, lambda fit: fit.marginal([0, -2]), "column 0 of x twice"),
        ({}, lambda fit: fit.marginal("age"), "names the column 'age'"),
        ({}, lambda fit: fit.conditional({0: 1, 1: 1}), "must leave a column"),
        ({}, lambda fit: fit.conditional({0: [1, 2]}), "a single one"),
        ({}, lambda fit: fit.conditional({0: np.nan}), "is missing"),
        ({"bounds": (0, 9)}, lambda fit: fit.conditional({0: -1}), "density is 0"),
        ({"categorical": [0]}, lambda fit: fit.conditional({0: 7}), "density is 0"),
        ({"categorical": [0]}, lambda fit: fit.modes(), "modes.*categories"),
        ({"metric": "earth"}, lambda fit: fit.marginal(0), "metric.*marginal"),
        ({"kernel": "tricube"}, lambda fit: fit.gradient(), "gradient.*tricube"),
        ({"kernel": "uniform"}, lambda fit: fit.modes(), "modes.*uniform"),
        ({"kernel": "biweight"}, lambda fit: fit.marginal(0), "marginal.*biweight"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:no row has the level")
def test_errors(options, call, message):
    with pytest.raises(ValueError, match=message):
        call(ps.kernel_density([[1, 2], [2, 4], [1, 5]], bandwidth=1, **options))


@pytest.mark.parametrize("kernel", ["biweight", "epanechnikov"])
@pytest.mark.parametrize("seed", range(8))
def test_every_turn_of_the_slope_is_a_mode(kernel, seed):
    x = np.random.default_rng(seed).normal(size=200)
    fit = ps.kernel_density(x, kernel=kernel, bandwidth=0.3 if kernel == "biweight" else "auto")
    grid = np.linspace(x.min() - 1, x.max() + 1, 40_000)
    slopes, modes = fit.gradient(grid), fit.modes()
    turns = grid[:-1][(slopes[:-1] > 0) & (slopes[1:] <= 0)]
    # Maxima within a fiftieth of a bandwidth count as one.
    assert np.abs(turns[:, None] - modes).min(axis=1).max() < 0.021 * fit.bandwidth


@pytest.mark.parametrize("dim", [2, 3, 5])
def test_a_mode_between_rows_that_lie_on_none_of_its_slopes(dim):
    x = np.pad([[-0.57, 0], [0.57, 0], [0, 5]], [(0, 0), (0, dim - 2)])
    fit = ps.kernel_density(x, kernel="epanechnikov", bandwidth=1)
    assert len(modes := fit.modes()) == 4 and np.abs(modes[0]).max() < 1e-6


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((600, 3), {}),
        ((1500, 2), {"bandwidth": 0.1}),
        ((500, 2), {"bandwidth": 0.15, "period": 3.0}),
        ((500, 2), {"bandwidth": 20.0, "metric": "earth"}),
        ((300, 2), {"bandwidth": "adaptive"}),
    ],
)
def test_climbers_that_hand_over_save_steps_and_lose_no_mode(rng, monkeypatch, shape, options):
    fit, steps, climb = ps.kernel_density(rng.normal(size=shape), **options), [], climbing._climb

    def counted(land, climbers, relay):
        steps[-1] += len(climbers.points)
        return climb(land, climbers, relay if len(steps) == 1 else None)

    def modes():
        steps.append(0)
        return fit.modes()

    monkeypatch.setattr(climbing, "_climb", counted)
    assert_allclose(modes(), modes(), rtol=0, atol=1e-9)
    assert steps[0] < 0.8 * steps[1]
