"""Closed formulas for a density's Gaussian bandwidth, which several selectors share."""

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._densities.selection.marginal import Marginal

SILVERMAN, SCOTT = 0.9, 1.06


def normal_reference(marginals: list[Marginal], in_one_column: float = SCOTT) -> Floats:
    dim = len(marginals)
    factor = in_one_column if dim == 1 else (4 / (dim + 2)) ** (1 / (dim + 4))
    return np.array([factor * m.spread() * m.rows ** (-1 / (dim + 4)) for m in marginals])


def oversmoothed(marginal: Marginal) -> float:
    """Terrell's oversmoothed bandwidth: the largest optimal one for any density with this standard
    deviation."""
    return float(1.144 * marginal.deviation * marginal.rows**-0.2)


def half_step(marginal: Marginal) -> float:
    """Half the rounding step, or 0 without ties. A smaller bandwidth would give a comb of
    spikes."""
    # Unequal weights may be the counts of rounded values.
    counted = marginal.weights is not None and np.ptp(marginal.weights) > 0
    return marginal.step / 2 if marginal.tied or counted else 0.0
