"""A pilot spline on the link scale, by Fisher scoring."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._noise.families import Family, likelihood_terms, stabilised, sufficient_statistics
from pysmooth._select.held_out import HeldOut
from pysmooth._select.pilots import Pilot, fit_pilot

_MOST_STEPS = 12
# Scoring ends once a step's squared length, in standard errors, is below this for each degree of
# freedom.
_TOLERANCE = 0.1


def likelihood_pilot(data: HeldOut, response: int, family: Family, run: _core.Run) -> Pilot | None:
    """The pilot's `curve` gives the mean, and its `noise` is the expected deviance of a new row.
    Returns None if the response is the same in every row."""
    rows, x, whole = data.rows, data.locations.x[:, 0], (data.source or data).rows
    if not np.ptp(rows.y[:, response]):
        return None
    statistics, units = sufficient_statistics(rows, family)
    by_row = statistics[:, response] * (1 if rows.weights is None else rows.weights[:, None])
    if data.source:
        # A cell's weight is its number of rows, so its original scale is restored.
        by_row = np.ldexp(by_row, rows.log2_weight_unit)
    totals = data.locations.total(np.ascontiguousarray(by_row))
    shares = totals / totals.sum(axis=0)
    overall = math.log(totals[:, 1].sum()) - math.log(totals[:, 0].sum())
    # Each location starts halfway between its own mean and the overall one.
    both = shares.sum(axis=1) if family.bounded else shares[:, 0]
    links = overall + np.log((shares[:, 1] + both) / (shares[:, 0] + both))
    reach = math.log(100 * len(whole.x))
    ends = links.min() - reach - 50 * (not family.counts), links.max() + reach

    # Without weights, the dispersion of counts is at least 1.
    least, known = float(family.counts and whole.weights is None), False
    sizes = totals.sum(axis=1) if family.bounded else totals[:, 0]
    means = stabilised(family, totals[:, 1:] / sizes[:, None])
    series = data.noise.series(data.locations.x, means, sizes, run)
    if series and series.spectra[0]:
        plain = whole.weights is None and whole.sizes is None
        binary = family.bounded and plain and np.isin(whole.y[:, response], (0, 1)).all()
        dispersion = 1 if binary else np.square(series.sizes).sum() / sizes.sum()
        least, known = max(dispersion, least) * max(series.restrained_inflation(0), 1), True

    within = 0.0, 0, False
    for _ in range(_MOST_STEPS):
        scores, _, weights, _ = likelihood_terms(family, links, totals, run)
        weights = np.maximum(weights, 1e-12 * weights.max())
        if not data.by_location:
            own, _, information, _ = likelihood_terms(
                family, data.locations.by_row(links), by_row, run
            )
            squares = np.nansum(own**2 / information) - np.sum(scores**2 / weights)
            within = max(float(squares), 0), len(by_row) - len(x), False
        pilot = fit_pilot(
            x, links + scores / weights, weights, series, within=within, least=least, known=known
        )
        last, links = links, pilot.curve(x).clip(*ends)
        if weights @ np.square(links - last) < _TOLERANCE * pilot.dispersion * pilot.freedom:
            break

    def mean(at: Floats) -> Floats:
        return _core.invert_links(family.code, pilot.curve(at).clip(*ends), run) * float(
            units[response]
        )

    given, given_units = sufficient_statistics(whole, family)
    links = pilot.curve(np.ascontiguousarray(whole.x[:, 0])).clip(*ends)
    links += math.log(units[response] / given_units[response])
    deviances = likelihood_terms(family, links, given[:, response], run)[3]
    weight = len(deviances) if whole.weights is None else whole.weights.sum()
    optimism = 2 * pilot.freedom * pilot.dispersion / weight
    return Pilot(
        mean,
        pilot.freedom,
        pilot.dispersion,
        np.average(deviances, weights=whole.weights) + optimism,
    )
