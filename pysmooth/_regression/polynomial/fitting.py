"""From checked data and the user's options to a local polynomial fit."""

from typing import Any

import numpy as np

from pysmooth._base.arguments import check_choice, check_fraction
from pysmooth._base.progress import Settings
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._data.lengths import read_window_size, showable_bandwidth
from pysmooth._engine.order import spread_evenly
from pysmooth._engine.space import count_axes
from pysmooth._engine.sums import count_terms
from pysmooth._local.dependence.assumption import Assumption, read_assumption
from pysmooth._local.local_bandwidths import LocalBandwidths
from pysmooth._local.smoother import ROWS_PER_TERM
from pysmooth._regression.base import Shared, check_fill_value, show_curve
from pysmooth._regression.polynomial.fit import LocalPolynomialFit
from pysmooth._regression.polynomial.selectors import SELECTORS, select_span
from pysmooth._regression.windowed import Options, check_options
from pysmooth._tuning.search import Curve


def fit_local_polynomial(
    dataset: Dataset,
    settings: Settings,
    *,
    degree: Any,
    bandwidth: Data = "auto",
    span: Any = None,
    kernel: Any = None,
    min_neighbors: Any = None,
    iterations: Any = 0,
    fill_value: Any = None,
    noise: Any = "auto",
    clusters: Data = None,
) -> LocalPolynomialFit:
    """`clusters` has a label for each input row. Those that are missing must not count."""
    assumption = read_assumption(dataset, noise, clusters)
    fill, layout = check_fill_value(fill_value), dataset.layout
    selector, given = read_window_size(bandwidth, span, layout, (*SELECTORS, "adaptive"))
    if kernel is None:
        kernel = "gaussian" if span is None else "tricube"
    given_neighbors = 0 if min_neighbors is None else min_neighbors
    options = check_options(layout.dim, degree, kernel, given_neighbors, iterations)
    if span is None and selector == "auto" and min_neighbors is None and options.degree > 0:
        terms = count_terms(count_axes(dataset.x, layout.geometry), options.degree)
        options = options._replace(min_neighbors=ROWS_PER_TERM * terms)

    def fit_as_chosen_on(rows: Dataset, assumed: Assumption) -> LocalPolynomialFit:
        chosen, lambdas, curve = _with_windows(
            options, selector, given, span, rows, assumed, settings
        )
        whole = dataset if lambdas is None else dataset.with_lambdas(lambdas)
        return LocalPolynomialFit(Shared(whole, settings, fill, curve), chosen, assumption)

    fit = fit_as_chosen_on(dataset, assumption)
    # A rare class is no outlier.
    automatic = selector == "auto" and fit._shared.curve is not None and not dataset.of_classes
    if automatic and options.iterations:
        # The outliers that the passes reject would otherwise decide a squared error.
        kept = np.ones(len(dataset.x), dtype=bool)
        for passes in fit._passes:
            kept &= passes.weights is None or passes.weights > 0
        if 0.5 <= kept.mean() < 1:
            fit = fit_as_chosen_on(dataset.some(kept), assumption.some(kept))
    if options.iterations:
        _warn_of_passes(fit, len(dataset.x))
    if automatic:
        fit._warn_if_serial("the chosen smoothing follows it")
    return fit


def fit_lowess(
    dataset: Dataset, settings: Settings, *, span: Any, iterations: Any, noise: Any, clusters: Data
) -> LocalPolynomialFit:
    if span is None:
        raise TypeError('span must be a number in (0, 1] or "auto"; got None')
    return fit_local_polynomial(
        dataset,
        settings,
        degree=1,
        span=span,
        iterations=iterations,
        noise=noise,
        clusters=clusters,
    )


def _with_windows(
    options: Options,
    selector: str | None,
    given: Floats,
    span: Any,
    dataset: Dataset,
    assumption: Assumption,
    settings: Settings,
) -> tuple[Options, Floats | None, Curve | None]:
    """Read or choose the span or bandwidth. A span among categories comes with their λ."""
    layout, curve = dataset.layout, None
    if span is not None:
        if isinstance(span, str):
            check_choice(span, "span", ("auto",))
        span = None if isinstance(span, str) else check_fraction(span, "span", include_one=True)
        if span is None or (layout.dim < layout.width and np.isnan(given).any()):
            span, given, curve = select_span(
                dataset, options.model, assumption, settings, span, given
            )
        return options.sized(None, span), given if layout.dim < layout.width else None, curve
    if selector is None:
        return options.sized(given, None), None, None
    if selector == "adaptive":
        from pysmooth._regression.polynomial.adaptive import choose_local_bandwidths

        lengths = choose_local_bandwidths(dataset, options.model, settings)
        return options.sized(LocalBandwidths(dataset.x, lengths), None), None, None
    chosen, curve = SELECTORS[selector](dataset, options.model, assumption, settings, given)
    options = options.sized(showable_bandwidth(chosen, layout), None)
    return options, None, curve and show_curve(curve, layout)


def _some_rows(rows: int) -> Integers:
    step = max(rows // 200_000, 1)
    return step * np.flatnonzero(spread_evenly(rows // step, 2000 * step / rows))


def _warn_of_passes(fit: LocalPolynomialFit, rows: int) -> None:
    faults = []
    for passes in fit._passes:
        if passes.ran_dry and np.median(fit._leverages(_some_rows(rows))) > 1 - 1e-6:
            faults.append(
                "the windows hold too few rows, so the fit passes through them and the robustness "
                "passes have no residuals to judge; widen the span or bandwidth"
            )
        elif passes.ran_dry:
            faults.append(
                f"the median residual is zero after {passes.done} robustness passes, so they "
                "stopped; if y has no noise or is mostly one value, pass iterations=0"
            )
        if passes.most_empty:
            faults.append(
                f"the robustness passes left {passes.most_empty} windows without weight, which "
                "keep their earlier values; widen the span or bandwidth"
            )
    for fault in dict.fromkeys(faults):
        warn(fault)
