"""The default density on point masses, repeated draws, rounded data and shapes in several columns.

bench/default_density.py and bench/density_shapes.py are the full studies.
Any warning that a test does not expect fails it.
"""

import warnings

import density_shapes as study
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pysmooth as ps

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "bimodal": lambda rng, n: rng.normal(size=n) + 5 * (rng.random(n) < 0.4),
}


def chosen(x, selector="auto", **options):
    return ps.kernel_density(x, bandwidth=selector, **options).bandwidth


def warned(x, message, **options):
    with pytest.warns(ps.SmoothingWarning, match=message) as caught:
        bandwidth = chosen(x, **options)
    assert len(caught) == 1
    return bandwidth


def peaks(x, bandwidth, **options):
    at = np.linspace(x.min() - 1, x.max() + 1, 3000)
    slopes = np.diff(ps.kernel_density(x, bandwidth=bandwidth, **options).logpdf(at))
    return np.count_nonzero(np.diff(np.sign(slopes)) < 0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [75, 400, 1150])
@pytest.mark.parametrize("values", [[0], [0, 2.7], [0, 1e-6]], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_point_masses_are_named_and_make_no_false_peaks(rng, shape, count, values, weighted):
    x, weights = SHAPES[shape](rng, 1500), rng.uniform(0.2, 2, 1500) if weighted else None
    x[:count] = np.resize(values, count)
    bandwidth = warned(x, "".join(rf"(?=.* {value} \()" for value in values), weights=weights)
    assert peaks(x, bandwidth, weights=weights) <= peaks(x, "silverman", weights=weights) + 1


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_a_point_mass_among_rounded_values(rng, digits):
    x = rng.normal(size=1500).round(digits)
    x[:200] = 0
    bandwidth = warned(x, r"at 0 \(")
    assert peaks(x, bandwidth) <= peaks(x, "silverman") + 1
    values, counts = np.unique(np.append(x, np.zeros(2000)), return_counts=True)
    assert 0.1 < warned(values, r"at 0 \(6.% of the weight", weights=counts) < 1


def test_a_far_or_small_point_mass_does_not_blur_the_rest(rng):
    x = rng.normal(size=1000)
    assert warned(np.append(x, [-999] * 600), "-999") < 1.3 * chosen(x)
    x += 20 * rng.integers(0, 5, 1000)
    assert warned(np.append(x, [0] * 20), "2% of the rows") == pytest.approx(chosen(x))


@pytest.mark.parametrize("share", [0.001, 0.003])
def test_a_tiny_point_mass_among_many_rows_is_not_taken_for_copies(rng, share):
    x = rng.normal(size=600_000)
    spiked = np.where(rng.random(len(x)) < share, 0, x)
    assert ps.kernel_density(spiked).bandwidth == pytest.approx(
        ps.kernel_density(x).bandwidth, 0.03
    )


def test_point_masses_in_dates_and_in_several_columns(rng):
    x = rng.normal(size=(1500, 2))
    x[:900, 1] = 0
    days = (x[:, 1] * 86400e6).astype("timedelta64[us]")
    in_days = warned(days + np.datetime64("2024-03-05"), "at 2024-03-05 ") / np.timedelta64(1, "D")
    assert in_days == pytest.approx(warned(x[:, 1], r"at 0 \(60% of the rows"))
    warned(days + np.timedelta64(90, "s"), "at 90 s ")
    both = warned(pd.DataFrame(x, columns=["age", "pay"]), "^column 'pay' of x has a point mass")
    np.testing.assert_allclose(both, chosen(x[900:]), rtol=1e-3)
    ruled = warned(x, "^column 1 of x has a point mass", selector=[1, "auto"])
    np.testing.assert_allclose(ruled[1], chosen(x[900:], "scott")[1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("distinct", "rows"), [(1000, 1000), (300, 1500), (10_000, 100_000)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_resample_keeps_the_bandwidth_of_its_distinct_rows(rng, shape, distinct, rows, weighted):
    x = rng.choice(SHAPES[shape](rng, distinct), rows)
    weights = rng.uniform(0.5, 2, rows) if weighted else None
    assert 1 / 1.5 < chosen(x, weights=weights) / chosen(np.unique(x)) < 1.5


@pytest.mark.parametrize(
    ("rows", "step"), [(5000, 2.4), (5000, 10), *((n, 10) for n in range(990, 1000))]
)
def test_a_metropolis_chain_does_too(rng, rows, step):
    chain = [0.0]
    for move, slack in zip(rng.normal(0, step, rows), rng.exponential(size=rows), strict=True):
        here = chain[-1]
        chain.append(here + move if (here + move) ** 2 - here**2 < 2 * slack else here)
    assert 1 / 1.5 < chosen(chain) / chosen(np.unique(chain)) < 1.5


@pytest.mark.parametrize("copies", [30, 200])
def test_copies_count_only_where_whole_rows_repeat(rng, copies):
    x = rng.normal(size=(400, 2))
    x[:, 1] = x[:, 1].round(1)
    repeated = x.repeat(copies, axis=0)
    np.testing.assert_allclose(chosen(repeated), chosen(x), rtol=0.1)
    repeated[:, 1] = rng.normal(size=len(repeated))
    np.testing.assert_allclose(chosen(repeated, [1, "auto"])[1], chosen(repeated, "scott")[1])
    np.testing.assert_allclose(chosen(repeated), chosen(repeated, "scott"), rtol=0.05)


def test_a_resample_of_rounded_values(rng):
    x = rng.normal(size=400).round(1)
    assert 1 / 1.5 < chosen(rng.choice(x, 10_000)) / chosen(x) < 1.5


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [200, 5000, 100_000])
def test_untied_and_rounded_data_get_sheather_jones(rng, shape, rows):
    x = SHAPES[shape](rng, rows)
    for rounded in x, x.round(5), x.round(3), x.round(2), np.log(x.round(2) + 9):
        assert chosen(rounded) == pytest.approx(chosen(rounded, "sheather-jones"), rel=1e-12)


def test_steep_counts_and_round_numbers_are_no_point_masses(rng):
    for counts in rng.zipf(2, 5000), rng.geometric(0.6, 50_000), rng.poisson(0.2, 5000):
        assert chosen(counts) == 0.5
    for bent in np.log1p(rng.poisson(8, 300)), rng.poisson(8, 300) ** 2:
        half_step = np.quantile(np.diff(np.unique(bent)), 0.5, method="lower") / 2
        with warnings.catch_warnings(action="ignore"):
            textbook = chosen(bent, "sheather-jones")
        assert chosen(bent) == pytest.approx(max(textbook, half_step))
    x = rng.normal(40, 6, 4000)
    x = np.where(rng.random(4000) < 0.7, x.round(), x.round(2))
    assert peaks(x, chosen(x)) <= peaks(x, "silverman") + 1


def held_out(x, held, bandwidth="auto"):
    return ps.kernel_density(x, bandwidth=bandwidth).logpdf(held).mean()


def test_correlated_normal_columns_are_fitted_as_well_as_by_scipy(rng):
    truth, errors = np.array([[1, 0.99], [0.99, 1]]), []
    for _ in range(30):
        fit = ps.kernel_density(x := study.correlated(rng, 300, 2))
        ours = fit.correlation * np.outer(fit.bandwidth, fit.bandwidth)
        kernels = ours, stats.gaussian_kde(x.T).covariance
        errors.append([study.squared_error(x, kernel, truth) for kernel in kernels])
    assert np.less_equal(*np.mean(errors, axis=0))
    assert 0.5 < np.mean(fit.pdf(study.correlated(rng, 4000, 2)) >= fit.height(0.5)) < 0.6


@pytest.mark.parametrize("shape", [study.clusters, study.crosswise, study.ridge])
@pytest.mark.parametrize("dim", [2, 3])
def test_clusters_and_ridges_are_fitted_as_well_as_by_cross_validation(rng, shape, dim):
    x, held = shape(rng, 600, dim), shape(rng, 2000, dim)
    assert held_out(x, held) > held_out(x, held, "cv") - 0.1


def test_detail_that_only_all_the_rows_show(rng):
    centres = rng.normal(size=(4000, 2))
    x = centres[rng.integers(4000, size=30_000)] + rng.normal(0, 0.003, (30_000, 2))
    assert chosen(x).max() < 0.01


def test_rounding_and_heaps_are_no_detail_in_two_columns(rng):
    x = 9 * study.correlated(rng, 4000, 2, 0.5)
    plain, heaped = chosen(x), x.round()
    np.testing.assert_allclose(chosen(heaped), plain, rtol=0.05)
    heaped[::2, 0] = 5 * (x[::2, 0] / 5).round()
    assert (chosen(heaped) > 0.8 * plain).all()
    fit = ps.kernel_density((x @ [[1, 1], [0, 0.03]]).round())
    kernel = fit.correlation * np.outer(fit.bandwidth, fit.bandwidth)
    assert np.linalg.eigvalsh(kernel)[0] > 0.25 * (1 - 1e-9)


def test_a_wall_is_no_detail(rng):
    x = rng.random((2000, 2))
    rule = chosen(x, "scott")
    assert (chosen(x) < 0.7 * rule).all()
    assert (chosen(x, bounds=(0, 1)) > rule).all()


def test_long_tails_need_an_adaptive_bandwidth(rng):
    x, held = study.student(rng, 500, 2), study.student(rng, 2000, 2)
    fit = ps.kernel_density(x, bandwidth="adaptive")
    assert fit.logpdf(held).mean() > max(held_out(x, held, h) for h in np.geomspace(0.3, 100, 12))
    assert study.islands(fit, 0.95, 100) <= 3
