"""Chooses a local polynomial's window if it is not given, and makes the fit."""

import numpy as np

from pysmooth._base.progress import Settings
from pysmooth._data.lengths import showable_bandwidth
from pysmooth._data.rows import Rows
from pysmooth._fit.regression import Shared
from pysmooth._models.polynomial.fit import LocalPolynomialFit
from pysmooth._noise.noise import Noise
from pysmooth._select.choose import choose, noise_for_search
from pysmooth._select.search import Curve
from pysmooth._select.squared_error import SquaredError
from pysmooth._windows.local_bandwidths import LocalBandwidths
from pysmooth._windows.window import Window

SELECTORS = ("auto", "cv", "plugin", "adaptive")


def _choose(
    window: Window, rows: Rows, noise: Noise, settings: Settings
) -> tuple[Window, Curve | None]:
    """The selectors "plugin" and "adaptive" have their own methods. The others use `choose`."""
    if window.selector == "plugin":
        from pysmooth._models.polynomial.plugin_bandwidth import plugin_bandwidth

        lengths = plugin_bandwidth(rows, window, settings)
        return window.sized(showable_bandwidth(lengths, rows.layout)), None
    if window.selector == "adaptive":
        from pysmooth._models.polynomial.adaptive import choose_local_bandwidths

        lengths = choose_local_bandwidths(rows, window, settings)
        return window.with_local(LocalBandwidths(rows.x, lengths)), None
    return choose(window, rows, noise, SquaredError(), settings)


def fit_local_polynomial(
    window: Window, iterations: int, fill: float | None, kind: str, rows: Rows, settings: Settings
) -> LocalPolynomialFit:
    """`kind` is the user's `noise`."""
    noise = noise_for_search(kind, window, rows, SquaredError())
    chosen, curve = _choose(window, rows, noise, settings) if window.selector else (window, None)
    fit = LocalPolynomialFit(Shared(rows, settings, fill, curve, noise), chosen, iterations)
    # A rare class is not an outlier, so a classifier does not search again.
    automatic = window.selector == "auto" and not rows.of_classes
    if automatic and iterations:
        # Search again without the outliers that the passes reject, which dominate a squared error.
        kept = np.ones(len(rows.x), dtype=bool)
        for passes in fit._passes:
            kept &= passes.weights is None or passes.weights > 0
        if 0.5 <= kept.mean() < 1:
            chosen, curve = _choose(window, rows.some(kept), noise, settings)
            fit = LocalPolynomialFit(fit._shared._replace(curve=curve), chosen, iterations)
    if iterations:
        fit._warn_of_passes()
    return fit
