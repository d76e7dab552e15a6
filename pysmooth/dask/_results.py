"""Computes, in two passes, every result that a fit must store because it keeps no rows."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._models.additive.assumptions import Assumptions
from pysmooth._models.additive.likelihood import (
    Deviance,
    RowLikelihoods,
    akaike_criterion,
    shown_dispersion,
)
from pysmooth._models.additive.model import Model
from pysmooth._models.additive.rowless import Results, RowlessModel
from pysmooth._models.additive.summary import linear_columns
from pysmooth._models.additive.terms import NamedTerm
from pysmooth._splines.covariance import Covariance
from pysmooth._splines.fitting import Fitted
from pysmooth._splines.sums import column_sums
from pysmooth.dask._source import ReadChunk


def _likelihoods(chunk: ReadChunk, are_shares: bool) -> RowLikelihoods:
    return RowLikelihoods(chunk.response, chunk.links, chunk.rows, are_shares)


def _deviance(chunk: ReadChunk, are_shares: bool) -> Deviance:
    return _likelihoods(chunk, are_shares).add_deviances()


def _log_likelihood(
    chunk: ReadChunk, are_shares: bool, deviance: Deviance, dispersion: float | None
) -> float:
    return _likelihoods(chunk, are_shares).log_likelihood(deviance, dispersion)


class ModelOnChunks(Model):
    """A fitted model that can still read its chunks. `are_shares` is as in `RowLikelihoods`."""

    def __init__(
        self,
        terms: list[NamedTerm],
        assumptions: Assumptions,
        fitted: Fitted,
        are_shares: bool,
        run: _core.Run,
    ) -> None:
        super().__init__(terms, assumptions, fitted.source, fitted.solution)
        self._are_shares, rows = are_shares, self._pass(run)
        self._column_sums, self._deviance = rows.ask(column_sums), rows.ask(_deviance, are_shares)
        self._covariance = Covariance(fitted.source, fitted.solution, run, fitted.products())

    def _sum_columns(self, run: _core.Run) -> Floats:
        return self._column_sums()

    def without_rows(self, run: _core.Run) -> RowlessModel:
        deviance, means, covariance = self._deviance(), self.column_means(run), self.covariance(run)
        likelihood = self._pass(run).ask(
            _log_likelihood, self._are_shares, deviance, self.assumptions.dispersion
        )
        squares = [
            self.ask_mean_square(j, run) if term.smooth else lambda: 0.0
            for j, term in enumerate(self.terms)
        ]
        freedom = self.ask_freedom(linear_columns(self)[1], run)
        # The tests come last, so that their pass also answers the questions above.
        tests = np.array(self.tests(run))
        results = Results(
            covariance=covariance.matrix,
            freedom=covariance.freedom,
            stored_dispersion=covariance.dispersion,
            effective_df=covariance.effective_df,
            term_df=covariance.term_df,
            column_means=means,
            mean_squares=np.array([answer() for answer in squares]),
            linear_freedom=freedom(),
            tests=tests,
            deviance=deviance.total,
            dispersion=shown_dispersion(self, deviance, run),
            aic=akaike_criterion(self, likelihood(), run),
        )
        return RowlessModel(self, results)
