"""The default density searches its lengths beside cycles, places and categories too."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pysmooth as ps

STOPS = {
    "one country": [[48.20, 16.37], [48.23, 16.33], [48.18, 16.42], [47.07, 15.44]],
    "the date line": [[-17, 179.99], [-17, -179.95], [-18, 178], [-16, -179]],
    "four continents": [[48.2, 16.4], [-33.9, 151.2], [40.7, -74], [-23.5, -46.6]],
}


def lengths(x, **options):
    bandwidth = ps.kernel_density(x, **options).bandwidth
    return np.array(list(bandwidth.values()) if isinstance(bandwidth, dict) else bandwidth)


def clusters(rng, rows):
    a = 10 * rng.integers(0, 4, rows) + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"a": a, "b": rng.normal(size=rows)})


@pytest.mark.parametrize("decimals", [3, 12])
@pytest.mark.parametrize("stops", STOPS.values(), ids=STOPS)
def test_places_keep_their_clusters(rng, stops, decimals):
    """The stops are 0.2 km wide."""
    fixes = np.array(stops)[rng.integers(0, 4, 1000)] + rng.normal(0, 0.002, (1000, 2))
    assert 0.04 < lengths(fixes.round(decimals), metric="earth")[0] < 0.2


@pytest.mark.parametrize("decimals", [0, 12])
def test_one_broad_cloud_of_places_is_smoothed_about_as_by_scott(rng, decimals):
    x = rng.normal(0, 3, (20_000, 2)).round(decimals)
    assert_allclose(lengths(x, metric="earth"), lengths(x, metric="earth", bandwidth="scott"), 0.2)


def test_cycles_keep_their_clusters_wherever_they_start(rng):
    x = 90 * rng.integers(0, 4, (1000, 1)) * [1, 0.7] + rng.normal(0, 3, (1000, 2))
    found = lengths(x % 360, period=360)
    assert (found > 0.8).all() and (found < 2.5).all()
    assert_allclose(lengths((x + 50) % 360, period=360), found, rtol=1e-3)


def test_an_even_cycle_is_smoothed_out(rng):
    x = clusters(rng, 1000).assign(b=rng.uniform(0, 24, 1000))
    across, around = lengths(x, period={"b": 24})
    assert across < 0.2 and 4 < around <= 12 + 1e-9


@pytest.mark.parametrize("levels", [2, 30])
def test_an_idle_category_does_not_blur(rng, levels):
    x = clusters(rng, 2000)
    beside = lengths(x.assign(c=rng.integers(0, levels, 2000)), categorical="c")
    assert_allclose(beside[:2], lengths(x), rtol=0.2)


def test_rows_that_repeat_in_every_level_give_no_spikes(rng):
    x = clusters(rng, 1000)
    assert_allclose(lengths(pd.concat([x.assign(c="u"), x.assign(c="v")]))[:2], lengths(x), 0.2)


@pytest.mark.parametrize("bandwidth", ["auto", ["auto", "auto", 0]])
def test_detail_that_shows_only_within_levels_is_found(rng, bandwidth):
    level = rng.integers(0, 20, 2000)
    x = np.column_stack([rng.normal(level, 0.8), rng.normal(size=2000), level])
    assert lengths(x, categorical=2, bandwidth=bandwidth)[0] < 0.7


@pytest.mark.parametrize("rows", [500, 5000])
@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "c"]])
def test_units_and_the_order_of_rows_and_columns_do_not_matter(rng, rows, columns):
    x = clusters(rng, rows).assign(c=rng.choice(["u", "v"], rows))[columns]
    other = x.assign(a=1000 * x["a"] + 7).iloc[rng.permutation(rows), ::-1]
    assert_allclose(lengths(other)[::-1][:2], lengths(x)[:2] * [1000, 1], rtol=1e-5)


def test_one_column_beside_a_category_is_searched(rng):
    level = rng.integers(0, 20, 2000)
    shifted, idle = rng.normal(10 * level, 1), rng.random(2000)
    assert 0.2 < lengths(np.column_stack([shifted, level]), categorical=1)[0] < 0.8
    assert_allclose(lengths(np.column_stack([idle, level]), categorical=1)[0], lengths(idle))
