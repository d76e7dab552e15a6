"""Kernel-weighted moments at fixed queries, which add up over chunks of rows."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._windows.sums import count_terms


def count_moments(dim: int, degree: int, responses: int) -> int:
    return count_terms(dim, 2 * degree) + responses * count_terms(dim, degree)


class Summary(NamedTuple):
    """The arrays of csrc/models/summary.hpp, which the core fills, merges and solves."""

    centres: Floats
    units: Floats
    moments: Floats
    log2_factors: Floats
    response_exponents: Integers

    @classmethod
    def blank(cls, at: Floats, degree: int, responses: int) -> "Summary":
        """The summary of no rows."""
        count, dim = at.shape
        moments = np.empty((count, count_moments(dim, degree, responses)))
        exponents = np.empty(responses, dtype=np.int64)
        summary = cls(np.empty(at.shape), np.empty(dim), moments, np.empty(count), exponents)
        _core.clear_summary(summary, degree, at)
        return summary

    def by_response(self, degree: int) -> list["Summary"]:
        """Split into one summary for each response. The weights' moments come first in `moments`,
        followed by those of each response."""
        first = count_terms(len(self.units), 2 * degree)
        shared, exponents = self.moments[:, :first], self.response_exponents
        return [
            self._replace(moments=np.hstack([shared, own]), response_exponents=exponents[[c]])
            for c, own in enumerate(np.hsplit(self.moments[:, first:], len(exponents)))
        ]
