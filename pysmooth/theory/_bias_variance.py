"""An estimator's error, split by simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysmooth._base.arguments import check_integer, describe, private_generator
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import read_numbers, require_complete


@exported_by("pysmooth.theory")
@dataclass(frozen=True, eq=False)
class BiasVariance:
    """The squared bias, the variance and their sum, at each query."""

    bias2: Floats
    variance: Floats
    mse: Floats


def _estimate(fit: Any, at: Data) -> Floats:
    if hasattr(fit, "predict_proba"):
        probabilities: Floats = fit.predict_proba(at)
        return probabilities[..., 1] if probabilities.shape[-1] == 2 else probabilities
    if not hasattr(fit, "predict"):
        raise TypeError(f"estimator must return a fit with predict; got {describe(fit)}")
    return np.asarray(fit.predict(at), dtype=np.float64)


@exported_by("pysmooth.theory")
def bias_variance(
    estimator: Callable[[Any, Any], Any],
    sample: Callable[["np.random.Generator"], tuple[Any, Any]],
    truth: Data,
    at: Data,
    *,
    repeats: int = 200,
    rng: Any = None,
) -> BiasVariance:
    """Refit on fresh samples, and split the error as E(η̂ − η)² = (Eη̂ − η)² + E(η̂ − Eη̂)².

    Each E is a mean over the repeats, so `bias2` is too high by about `variance / repeats`. The
    cost is `repeats` fits and predictions, and memory is O(m).

    Parameters
    ----------
    estimator : takes x and y, and returns a fit. A classifier is scored by its probabilities: of
        the second class, if there are two.
    sample : takes a NumPy generator, and returns (x, y).
    truth : η at the queries, in the shape of the estimates: (m,) or (m, r).
    at : the queries, as the fit takes them.
    repeats : the number of samples, at least 2.
    rng : anything that `numpy.random.default_rng` takes.

    Returns
    -------
    `bias2`, `variance` and `mse`, each in the shape of `truth`. They are NaN at a query whose
    window was ever empty, unless the estimator has a `fill_value`.

    Examples
    --------
    >>> def sample(rng):
    ...     x = rng.uniform(-1, 1, 500)
    ...     return x, np.abs(x) + rng.normal(0, 0.1, 500)
    >>> def estimator(x, y):
    ...     return ps.kernel_regression(x, y, bandwidth=0.4, kernel="uniform")
    >>> ps.theory.bias_variance(estimator, sample, [0, 0.5], [0, 0.5], rng=0).bias2.round(2)
    array([0.04, 0.  ])
    """
    for name, function in (("estimator", estimator), ("sample", sample)):
        if not callable(function):
            raise TypeError(f"{name} must be a function; got {describe(function)}")
    if at is None:
        raise TypeError("at must hold queries, since the rows differ between samples; got None")
    repeats, generator = check_integer(repeats, "repeats", low=2), private_generator(rng)
    check_paired(at=at, truth=truth)
    table = read_numbers([truth] if np.isscalar(truth) else truth, "truth")
    target = require_complete(table, "truth").reshape(np.shape(truth))
    # Welford's updates, which do not cancel when the bias dwarfs the noise.
    mean, squares = np.zeros(target.shape), np.zeros(target.shape)
    for count in range(1, repeats + 1):
        drawn = sample(generator)
        if not isinstance(drawn, tuple | list) or len(drawn) != 2:
            raise TypeError(f"sample must return (x, y); got {describe(drawn)}")
        estimate = _estimate(estimator(*drawn), at)
        if estimate.shape != target.shape:
            raise ValueError(
                f"truth has shape {target.shape}, but the estimates at the queries have "
                f"{estimate.shape}; they must match"
            )
        step = estimate - mean
        mean += step / count
        squares += step * step * (1 - 1 / count)
    bias2, variance = np.square(mean - target), squares / repeats
    return BiasVariance(bias2, variance, bias2 + variance)
