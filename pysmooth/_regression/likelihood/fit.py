"""A fitted local likelihood."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.public import public
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.dataset import Dataset, check_same_rows
from pysmooth._data.tables import read_numbers
from pysmooth._engine.sums import count_terms
from pysmooth._local.inference.interval import Interval
from pysmooth._regression.base import Shared
from pysmooth._regression.iterative.fit import IterativeFit, clusters_from_state
from pysmooth._regression.likelihood.families import FAMILIES, check_family, check_responses
from pysmooth._regression.likelihood.model import (
    Extra,
    Likelihood,
    distinct_responses,
    judge,
    make_rows,
    weighted,
)
from pysmooth._regression.polynomial.fit import along_columns
from pysmooth._regression.windowed import Options, options_from_state

if TYPE_CHECKING:
    from pysmooth._regression.likelihood.limits import Dispersion
    from pysmooth._tables.source import Source


def sizes_from_state(state: dict[str, Any], dataset: Dataset) -> Floats | None:
    if state["sizes"] is None:
        return None
    sizes = read_numbers(state["sizes"], "sizes").values[:, 0]
    check_same_rows(len(dataset.table.values), len(sizes), "sizes")
    if not ((dataset.of_kept(sizes) > 0) & (dataset.of_kept(sizes) < math.inf)).all():
        raise ValueError("a row that counts has no trials or exposure")
    return sizes


@public
class LocalLikelihoodFit(IterativeFit, kind="local likelihood"):
    """What `local_likelihood` returns. Its `residuals` are per trial or unit of exposure."""

    # Made by the first call of `interval`.
    _dispersions: "Sequence[Dispersion]" = ()

    def __init__(
        self,
        shared: Shared,
        options: Options,
        family: str,
        sizes: Floats | None,
        clusters: Integers | None,
    ) -> None:
        """The responses are per unit of `sizes`, which has an entry for each input row."""
        super().__init__(shared, options)
        self._family_name, self._family, self._sizes = family, FAMILIES[family], sizes
        sizes = shared.dataset.of_kept(sizes)
        self._rows, self._units = make_rows(shared.dataset, sizes, self._family, clusters)
        with shared.settings.running("fitting") as run, np.errstate(under="ignore"):
            smoother = self._rows.smoother(options, run)
            self._models = [
                Likelihood(self._rows, c, self._family, options, smoother, run)
                for c in range(distinct_responses(self._rows, self._family))
            ]

    def _links(self, at: Floats | None, run: _core.Run, extra: Extra = Extra.NOTHING) -> Floats:
        """(m, r, results)."""
        parts = [model.evaluate(at, run, extra)[0] for model in self._models]
        if len(parts) < len(self._units):
            parts.append(-parts[0])
            if extra == Extra.LEVERAGE:
                parts[1][:, 1] *= -1
        return parts[0][:, None] if len(parts) == 1 else np.stack(parts, axis=1)

    def _means(self, links: Floats, run: _core.Run, *, slopes: bool = False) -> Floats:
        means = _core.invert_links(self._family.code, np.ascontiguousarray(links), run, slopes)
        if (self._units != 1).any():
            with np.errstate(over="ignore", under="ignore"):
                means *= self._units
        return means

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._means(self._links(at, run)[..., 0], run)

    def _degrees(self, at: Floats | None, run: _core.Run) -> NDArray[np.int8]:
        return np.minimum.reduce([model.evaluate(at, run)[1] for model in self._models])  # type: ignore[no-any-return]

    def _source(self) -> "Source":
        from pysmooth._tables.source import Source

        dataset, settings, fill, _ = self._shared
        model, bandwidth = self._options.model, self._options.bandwidth

        def evaluate(at: Floats, run: _core.Run) -> Floats:
            values = self._predict(at, run)
            return values if fill is None else np.where(np.isnan(values), fill, values)

        lengths = bandwidth if isinstance(bandwidth, np.ndarray) else None
        windows = model.kernel, lengths, self.span, self.min_neighbors
        # A query costs what several solves of these terms do.
        terms = 4 * count_terms(dataset.layout.dim, self.degree)
        return Source(dataset, settings, evaluate, *windows, terms)

    def _judged(self, links: Floats, run: _core.Run) -> Floats:
        """(4, n, r), as `judge` gives."""
        values = weighted(self._rows).reshape(-1, 2)
        return judge(self._family, links.ravel(), values, run).reshape(4, *links.shape)

    def _effective_df(self, run: _core.Run) -> Any:
        links, factors = np.moveaxis(self._links(None, run, Extra.LEVERAGE), -1, 0)
        with np.errstate(all="ignore"):
            traces = np.nansum(factors * self._judged(links, run)[2], axis=0)
        return float(traces[0]) if len(traces) == 1 else traces

    @property
    def deviance(self) -> Any:
        """Twice the log-likelihood by which `predict()` falls short of a perfect fit, under the
        weights as they were given. It is not divided by a dispersion."""
        with self._shared.settings.running("adding deviances") as run, np.errstate(all="ignore"):
            totals = self._judged(self._links(None, run)[..., 0], run)[3].sum(axis=0)
            totals = np.ldexp(totals, self._dataset.log2_weight_unit)
        return float(totals[0]) if len(totals) == 1 else totals

    @property
    def family(self) -> str:
        """The family's name."""
        return self._family_name

    def gradient(self, at: Data = None) -> Floats:
        """The local curve's first derivatives on the scale of `predict`, (m, d), per second along
        dates.

        On the sphere they are north then east, per km or degree, and along a category NaN.

        There is no d axis if x was (n,), and an r axis after m for several responses. A term that
        was dropped, as where the degree was lowered to 0, gives NaN.

        Examples
        --------
        >>> x = np.arange(10.0)
        >>> ps.local_likelihood(x, np.exp(x), family="gamma", bandwidth=2).gradient([0, 1]).round(3)
        array([1.   , 2.718])
        """
        if self.degree < 1:
            raise ValueError("gradient needs degree 1 or more; this fit has 0")
        layout = self._dataset.layout

        def find(points: Floats | None, run: _core.Run) -> Floats:
            results = self._links(points, run, Extra.GRADIENT)
            self._warn_of_empty(int(np.isnan(results[:, 0, 0]).sum()), len(results))
            slopes = self._means(results[..., 0], run, slopes=True)[..., None] * results[..., 1:]
            if layout.geometry is not None:
                slopes = along_columns(slopes, layout.geometry)
            slopes *= layout.unit
            return slopes[..., 0] if layout.flat else slopes

        result: Floats = self._answer(at, "gradient", find)
        return result

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        from pysmooth._regression.likelihood.limits import Dispersion, find_limits

        if not self._dispersions:
            self._dispersions = [
                Dispersion(m, self._rows, self._options, run) for m in self._models
            ]
        parts = [
            find_limits(model, dispersion, at, self._center_degree, tail, run)
            for model, dispersion in zip(self._models, self._dispersions, strict=True)
        ]
        if len(parts) < len(self._units):
            center, error, lower, upper = parts[0].T
            parts.append(np.column_stack([1 - center, error, 1 - upper, 1 - lower]))
        return np.stack(parts, axis=1) * self._units[:, None]

    def _band(self, at: Floats, run: _core.Run) -> Floats:
        with np.errstate(all="ignore"):
            return np.moveaxis(self._limits(at, 0.05, run)[..., 2:], -1, 0)

    def interval(self, at: Data = None, *, level: float = 0.95) -> Interval:
        """Pointwise confidence limits for the probability, rate or mean, corrected for smoothing
        bias.

        The `center` is the fit of one degree more in the same window. Its limits are found on the
        link scale, from the model's variances, and mapped back, so they stay in range. `center` and
        `standard_error` are on the scale of `predict`, and all four have its shape.

        The variance is multiplied by the dispersion that the residuals near the query show: always
        for the gamma, and for counts where it exceeds 1. With `clusters` it is their sandwich
        instead. A window without events gets an upper limit of about seven. Where the data cannot
        support an interval it is NaN, with a warning. Unless y is 0 or 1 or has clusters, the first
        call fits at every row.

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the chance that the limits hold, in (0, 1).

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 1, 5000)
        >>> fit = ps.local_likelihood(x, rng.random(5000) < x**2, family="binomial", bandwidth=0.1)
        >>> limits = fit.interval(0.5)
        >>> bool(0.2 < limits.lower < 0.25 < limits.upper < 0.3)
        True
        """
        advice = "too few rows or clusters have weight there; widen the bandwidth or span"
        return self._interval(at, level, advice)

    def _parameters(self) -> dict[str, Any]:
        return {"family": self.family} | super()._parameters()

    def _state(self) -> dict[str, Any]:
        own = {"family": self.family, "sizes": self._sizes, "clusters": self._rows.clusters}
        return super()._state() | own

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared, family = Shared.from_state(state), check_family(state["family"])
        dataset = shared.dataset
        assert dataset.y is not None
        check_responses(dataset.y, None, family)
        return cls(
            shared,
            options_from_state(state, dataset.layout),
            family,
            sizes_from_state(state, dataset),
            clusters_from_state(state, dataset),
        )
