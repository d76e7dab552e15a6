"""The summary of the rows that a spline needs before its first step. Its size is bounded, and two
can be added."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.types import Data, Floats
from pysmooth._data.layout import Layout
from pysmooth._data.rows import Rows, as_responses
from pysmooth._data.tables import Table
from pysmooth._models.additive.likelihood import has_whole_counts
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.totals import Totals
from pysmooth.dask._pools import hashes
from pysmooth.dask._reader import Reader
from pysmooth.dask._sketch import Sample, chunk_generator

# The most values of a column, or rows of the sample, that are kept.
_MOST_KEPT = 1 << 16
# With many columns fewer are kept, so that the total stays within this many numbers.
_MOST_NUMBERS = 1 << 22
# The fewest that are kept. It exceeds the most levels that a category may have.
_FEWEST_KEPT = 1 << 12
# The number of points in an outline, unless a category has more levels.
_OUTLINE_POINTS = 2048
_MOST_CLUSTERS = 50_000


@dataclass(frozen=True)
class Values:
    """A column's distinct values. If there are more than `most`, those with the lowest hashes are
    kept, which is a random choice on which all chunks agree."""

    # In ascending order.
    kept: Floats
    most: int
    complete: bool
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Floats, most: int) -> "Values":
        ordered = np.sort(values)
        kept = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        if not (complete := len(kept) <= most):
            keys = hashes(kept[:, None])
            kept = kept[keys < np.partition(keys, most)[most]]
        return cls(kept, most, complete, ordered[0], ordered[-1])

    def __add__(self, other: "Values") -> "Values":
        both = Values.of(np.append(self.kept, other.kept), self.most)
        complete = both.complete and self.complete and other.complete
        bounds = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Values(both.kept, self.most, complete, *bounds)

    @property
    def distinct(self) -> int:
        """The number of distinct values. If only some are kept, it is estimated from their largest
        hash."""
        if self.complete:
            return len(self.kept)
        return round(len(self.kept) * 2.0**64 / float(hashes(self.kept[:, None]).max()))

    @property
    def with_bounds(self) -> Floats:
        return np.union1d(self.kept, [self.lowest, self.highest])


@dataclass(frozen=True)
class RowSample:
    """A random sample of rows. The last two columns of its x are the responses and the sizes."""

    sample: Sample
    most: int

    def __add__(self, other: "RowSample") -> "RowSample":
        return RowSample(self.sample.joined(other.sample).lowest(self.most), self.most)


@dataclass(frozen=True)
class Labels:
    """The distinct labels of the clusters."""

    found: frozenset[Any]

    def __post_init__(self) -> None:
        if len(self.found) > _MOST_CLUSTERS:
            raise ValueError(
                f"clusters may mark at most {_MOST_CLUSTERS:,} clusters for data in chunks; merge "
                "them into larger ones, which is just as valid"
            )

    def __add__(self, other: "Labels") -> "Labels":
        return Labels(self.found | other.found)


class Survey(NamedTuple):
    totals: Totals
    columns: tuple[Values, ...]
    # The number of chunks whose counts are not whole numbers, but shares or rates.
    with_shares: int
    clusters: Labels | None
    # Only for a family that is fitted in several steps.
    sample: RowSample | None

    def outline(self, layout: Layout, outcomes: Layout | None) -> Rows:
        """Made-up rows that stand in for the real ones. Each column spans its values and has every
        level, and the columns are shuffled independently. The responses are all 1, which every
        family allows."""
        levels = [len(self.columns[j].kept) for j in layout.categories]
        count, rng = max([_OUTLINE_POINTS, *levels]), np.random.default_rng(0)
        x = np.empty((count, layout.width))
        for j, column in enumerate(self.columns):
            values = column.with_bounds
            ranks = np.linspace(0, len(values) - 1, count).round().astype(np.int64)
            x[:, j] = rng.permutation(values[ranks])
        ones = as_responses(np.ones((count, 1)))
        responses = ones._replace(layout=outcomes or ones.layout._replace(flat=True))
        return Rows(Table(x, layout, None), responses)


def take_survey(reader: Reader, number: int, parts: dict[str, Data]) -> Survey | None:
    if (part := reader.read(parts)) is None:
        return None
    rows, weights, family = part.rows, part.weights, FAMILIES[reader.family]
    most = min(max(_MOST_NUMBERS // rows.layout.width, _FEWEST_KEPT), _MOST_KEPT)
    clusters = sample = None
    if part.places is not None:
        clusters = Labels(frozenset(part.labels[k] for k in np.unique(part.places)))
    if family.iterative:
        ones = np.ones(len(rows.x))
        table = np.column_stack([rows.x, rows.y, ones if rows.sizes is None else rows.sizes])
        whole = Sample(
            chunk_generator(number).random(len(ones)), table, ones if weights is None else weights
        )
        sample = RowSample(whole.lowest(most), most)
    return Survey(
        Totals.of(rows.y[:, 0], weights, rows.sizes, family.name),
        tuple(Values.of(column, most) for column in rows.x.T),
        int(family.counts and not has_whole_counts(rows)),
        clusters,
        sample,
    )
