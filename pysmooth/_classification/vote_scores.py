"""The held-out Brier score of neighbours' votes, without the classes' indicators.

The rules are those of `HeldOut`, so k is the one that a regression on the indicators chooses.
"""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._classification.ballots import BATCH_ENTRIES, Ballots, Lists
from pysmooth._models.knn.means import NeighborMeans
from pysmooth._models.knn.search import count_small_k, scored_locations
from pysmooth._select.held_out import HeldOut

# Squared errors are computed by expanding the square, so values below this are rounding noise.
_NOISE = 1e-13


def _run_sums(values: Floats, starts: Flags) -> Floats:
    """Cumulative sums along the last axis, which restart wherever `starts` is true. They are built
    by doubling a stride, because differences of one long sum would lose small weights after large
    ones."""
    sums, runs, stride = values.copy(), starts.cumsum(axis=-1), 1
    while (joined := runs[..., stride:] == runs[..., :-stride]).any():
        sums[..., stride:] += joined * sums[..., :-stride]
        stride *= 2
    return sums


def _changes(values: Floats | Integers) -> Flags:
    return np.column_stack([np.ones(len(values), dtype=bool), values[:, 1:] != values[:, :-1]])


def _before(sums: Floats, starts: Flags) -> Floats:
    """For each entry, the sum that had been reached when its run started."""
    first = np.maximum.accumulate(starts * np.arange(starts.shape[1]), axis=1)
    return np.where(first > 0, np.take_along_axis(sums, first - 1, axis=1), 0)


def _class_weights(lists: Lists, codes: Integers, ties: Flags) -> tuple[Floats, Floats]:
    """For each ballot, two sums of its class's weight: over the nearer ballots, and over the
    equally distant ballots up to and including itself."""
    order = codes.argsort(axis=1, kind="stable")
    codes = np.take_along_axis(codes, order, axis=1)
    weights = np.take_along_axis(lists.weights, order, axis=1)
    groups = np.take_along_axis(ties.cumsum(axis=1), order, axis=1)
    new_class = _changes(codes)
    new_group = new_class | _changes(groups)
    earlier = np.where(new_class, 0, np.roll(_run_sums(weights, new_class), 1, axis=1))
    first = np.maximum.accumulate(new_group * np.arange(codes.shape[1]), axis=1)
    nearer, tied = np.empty((2, *codes.shape))
    np.put_along_axis(nearer, order, np.take_along_axis(earlier, first, axis=1), axis=1)
    np.put_along_axis(tied, order, _run_sums(weights, new_group), axis=1)
    return nearer, tied


class VoteScorer:
    """The responses of `data` are the codes of the classes."""

    def __init__(self, data: HeldOut, run: _core.Run) -> None:
        self._data, self._run, self.chosen = data, run, scored_locations(data)
        codes = (data.y[:, 0] * data.unit).astype(np.int64)
        self._ballots = ballots = Ballots(data.locations, data.geometry, codes, data.weights, run)
        self._totals = np.bincount(ballots.locations, ballots.weights).astype(np.float64)
        shares = ballots.weights / self._totals[ballots.locations]
        # The sum of the squared class shares at each location.
        self._purity = np.bincount(ballots.locations, shares**2)

    def _score(self, total_errors: Floats) -> Floats:
        """The Brier score. `total_errors` is the weighted sum of squared distances between the
        predicted and the observed class shares at the chosen locations."""
        within = np.average(1 - self._purity, weights=self._totals)
        score: Floats = total_errors / self._totals[self.chosen].sum() + within
        return score / self._ballots.classes

    def _total_errors(self, own: Integers, squares: Floats, products: Floats) -> Floats:
        """Each candidate's weighted sum of ‖p − s‖², for predicted shares p and observed shares s.
        `squares` holds ‖p‖² and `products` holds p·s, both as (locations, candidates)."""
        errors = squares - 2 * products + self._purity[own, None]
        return np.asarray(np.einsum("i,ik->k", self._totals[own], errors * (errors > _NOISE)))

    def _errors_by_rank(self, lists: Lists, most: int) -> Floats:
        """The total error for each k up to `most`. The votes are N + s·T, where N comes from the
        ballots nearer than the k-th row, T from those tied with it, and s is the share of T
        needed."""
        own, ties = self.chosen[lists.queries], _changes(lists.squared_distances)
        codes, weights = self._ballots.codes[lists.ballots], lists.weights
        # Only ratios matter, and tiny weights would underflow when squared.
        weights = weights / weights.max(axis=1, keepdims=True)
        lists = lists._replace(weights=weights)
        nearer, tied = _class_weights(lists, codes, ties)
        agreeing = weights * self._ballots.weight_of(codes, own[:, None]) / self._totals[own, None]

        # For each k, the last ballot that is as far as the k-th row.
        counts, width = lists.rows.cumsum(axis=1), weights.shape[1]
        ranks = np.minimum(np.arange(1, most + 1), counts[:, -1:])
        offsets = np.arange(len(own))[:, None] * (counts.max() + 1)
        places = (counts + offsets).ravel().searchsorted(ranks + offsets)
        ends = np.append(np.flatnonzero(ties)[1:], len(own) * width) - 1
        places = ends[ties.ravel().cumsum()[places] - 1]

        def of_nearer(values: Floats) -> Floats:
            return np.asarray(_before(values.cumsum(axis=1), ties).take(places))

        def of_tied(values: Floats) -> Floats:
            return np.asarray(_run_sums(values, ties).take(places))

        rows = lists.rows.astype(np.float64)
        share = (ranks - of_nearer(rows)) / of_tied(rows)
        total = of_nearer(weights) + share * of_tied(weights)
        crossed, squared = 2 * weights * nearer, weights * (2 * tied - weights)
        squares = of_nearer(crossed + squared) + share * (
            of_tied(crossed) + share * of_tied(squared)
        )
        products = of_nearer(agreeing) + share * of_tied(agreeing)
        return self._total_errors(own, squares / np.maximum(total**2, 1e-300), products / total)

    def _leaving_out_rows(self, k: int) -> float:
        """The score when single rows are held out. This happens only with at most a dozen
        locations, so an array of locations × classes is small."""
        data, ballots, run = self._data, self._ballots, self._run
        shares = np.zeros((len(self._totals), ballots.classes))
        shares[ballots.locations, ballots.codes] = ballots.weights / self._totals[ballots.locations]
        means = NeighborMeans(data.locations, data.geometry, self._totals, shares)
        total, votes, own = means.totals(means.windows(None, k + 1, run), k, run, spare=1)
        places, codes = ballots.locations[ballots.of_row], ballots.codes[ballots.of_row]
        votes = votes / total
        own = (own / total[:, 0])[places] * (1 if data.weights is None else data.weights)
        # Removing a row divides its errors by 1 minus its own share of the votes.
        mine = votes[places, codes]
        errors = np.square(votes).sum(axis=1)[places] - mine**2 + (1 - mine) ** 2
        errors = np.clip(errors / np.maximum(1 - own, 1e-15) ** 2, 0, 2)
        return float(np.average(errors * (errors > _NOISE), weights=data.weights)) / ballots.classes

    def of_k(self, k: int) -> float:
        if not self._data.by_location:
            return self._leaving_out_rows(k)
        ballots, total = self._ballots, np.zeros(1)
        step = BATCH_ENTRIES // ballots.classes + 1
        order = ballots.locations.argsort(kind="stable")
        order = order[np.isin(ballots.locations[order], self.chosen)]
        sorted_locations = ballots.locations[order]
        for start in range(0, len(self.chosen), step):
            own = self.chosen[start : start + step]
            votes = ballots.probabilities(self._data.locations.x[own], k, own, self._run)
            here = order[slice(*sorted_locations.searchsorted([own[0], own[-1] + 1]))]
            queries = own.searchsorted(ballots.locations[here])
            agreeing = votes[queries, ballots.codes[here]] * ballots.weights[here]
            products = np.bincount(queries, agreeing) / self._totals[own]
            squares = np.einsum("ic,ic->i", votes, votes)
            total += self._total_errors(own, squares[:, None], products[:, None])
        return float(self._score(total)[0])

    def of_small_k(self) -> Floats:
        most = count_small_k(self._data, self.chosen)
        if not self._data.by_location:
            return np.array([self.of_k(k) for k in range(1, most + 1)])
        total, at = np.zeros(most), self._data.locations.x[self.chosen]
        for lists in self._ballots.lists(at, most, self.chosen, self._run):
            total += self._errors_by_rank(lists, most)
        return self._score(total)
