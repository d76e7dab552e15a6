"""What the distance of η from ½ says about a problem of two classes."""

import math

import numpy as np

from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import read_numbers, require_complete

# The larger of the two margins at which `margin_exponent` counts points. It is well below ½, where
# clipped estimates pile up.
_WIDE_MARGIN = 0.3


def _read_column(value: Data, name: str) -> Floats:
    value = [value] if np.isscalar(value) else value
    values = require_complete(read_numbers(value, name, copy=False), name)
    if values.shape[1] != 1 or len(values) == 0:
        raise ValueError(f"{name} must have shape (m,), with m at least 1; got {np.shape(value)}")
    return values[:, 0]


def _read_probabilities(eta: Data) -> Floats:
    values = _read_column(eta, "eta")
    if (wrong := (values < 0) | (values > 1)).any():
        raise ValueError(f"eta must lie in [0, 1]; got {values[wrong][0]}")
    return values


@exported_by("pysmooth.theory")
def excess_risk(eta: Data, predicted: Data) -> float:
    """The mean of |2η − 1| over the points where a rule differs from Bayes' rule, η ≥ ½.

    `eta` holds the true P(Y = 1 | X) at m points drawn as X is, and `predicted` the rule's 0 or 1
    there; both are (m,). The result is the rule's error rate less the lowest possible, without the
    noise of counting mistakes. The cost is O(m).

    Examples
    --------
    >>> ps.theory.excess_risk([0.1, 0.25, 0.75, 0.9], [0, 1, 1, 1])
    0.125
    """
    check_paired(eta=eta, predicted=predicted)
    truth, rule = _read_probabilities(eta), _read_column(predicted, "predicted")
    if len(rule) != len(truth):
        raise ValueError(
            f"eta has {len(truth)} rows but predicted has {len(rule)}; they must match"
        )
    if (wrong := (rule != 0) & (rule != 1)).any():
        raise ValueError(f"predicted must hold 0 or 1; got {rule[wrong][0]}")
    return float(np.mean(np.abs(2 * truth - 1) * (rule != (truth >= 0.5))))


def _hill(margins: Floats) -> float:
    if len(margins) < 3:
        raise ValueError(f"eta needs at least 3 values other than ½; got {len(margins)}")
    k = math.floor(len(margins) ** (2 / 3) + 1e-7)
    smallest = np.partition(margins, k)[: k + 1]
    spread = float(np.log(smallest[k] / smallest[:k]).sum())
    return (k - 1) / spread if spread else math.inf


def _between_thresholds(margins: Floats, narrow: float) -> float:
    near, wide = (np.count_nonzero(margins <= limit) for limit in (narrow, _WIDE_MARGIN))
    return math.log(wide / near) / math.log(_WIDE_MARGIN / narrow) if near else math.inf


@exported_by("pysmooth.theory")
def margin_exponent(eta: Data, *, standard_error: Data = None) -> float:
    """Estimate the α of the low-noise condition P(0 < |η − ½| ≤ t) ≤ C·t^α, in O(m).

    `eta` is (m,), at points drawn as X is. For the true η this is Hill's estimate
    (k − 1) / Σᵢ≤ₖ ln(t₍ₖ₊₁₎/t₍ᵢ₎), from the k = n^(2/3) smallest of the n positive margins t.

    On an estimated η, noise makes Hill's estimate about 1 whatever α is, so give its
    `standard_error`: a number, or (m,) of which the median is used. The result is then
    ln(F(0.3)/F(t₀)) / ln(0.3/t₀), where F is the margins' distribution and t₀ three standard
    errors. Treat that as a diagnostic, since it falls short for large α.

    The result is infinite where the margins keep away from 0.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-1, 1, 100_000)
    >>> round(ps.theory.margin_exponent(0.5 + 0.5 * np.sign(x) * np.abs(x) ** 0.5))
    2
    """
    # A local polynomial's estimate may leave [0, 1].
    values = _read_probabilities(eta) if standard_error is None else _read_column(eta, "eta")
    margins = np.abs(values[values != 0.5] - 0.5)
    if standard_error is None:
        return _hill(margins)
    check_paired(eta=eta, standard_error=standard_error)
    errors = _read_column(standard_error, "standard_error")
    if len(errors) not in (1, len(values)):
        raise ValueError(
            f"standard_error must be a number or have shape ({len(values)},); got {errors.shape}"
        )
    typical = float(np.median(errors))
    if errors.min() < 0 or not 0 < 3 * typical < _WIDE_MARGIN:
        raise ValueError(
            f"standard_error must be above 0 and typically below {_WIDE_MARGIN / 3:.1f}, for the "
            f"margins to show through the noise; got {min(errors.min(), 0) or typical}"
        )
    if len(margins) == 0:
        raise ValueError("eta needs values other than ½; got none")
    return _between_thresholds(margins, 3 * typical)
