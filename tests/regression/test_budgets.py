"""The numbers of rows that a search scores."""

from pysmooth._select.budgets import LEAST_SQUARES, QUANTILE


def test_costlier_columns_get_fewer_rows_but_enough_for_their_terms():
    first = {axes: LEAST_SQUARES.stages(axes, 1, 10**6, True)[0] for axes in (5, 20, 60, 250)}
    assert first[5] > first[20] > first[60] == 500
    assert first[250] > 3 * 251
    assert QUANTILE.stages(20, 1, 10**6, True) == (500,)


def test_three_columns_are_refined_on_a_share_of_their_rows():
    last = [LEAST_SQUARES.stages(3, 1, count, True)[-1] for count in (20_000, 60_000, 10**6)]
    assert last == [9000, 15_000, 25_000]
