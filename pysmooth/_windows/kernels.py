"""The kernels of csrc/sums/kernel.hpp, with their integrals."""

import math
from typing import Any, NamedTuple

from pysmooth import _core
from pysmooth._base.arguments import check_choice
from pysmooth._base.types import KernelName


class Kernel(NamedTuple):
    """(1 − r^power)^exponent on r ≤ 1, or the Gaussian exp(−r²/2) if `power` is 0."""

    power: int
    exponent: int

    @property
    def name(self) -> str:
        return _NAMES[self]

    @property
    def gaussian(self) -> bool:
        return self.power == 0

    def log_integral(self, dim: int, moment: int = 0) -> float:
        """The logarithm of ∫ ‖u‖^moment K(‖u‖) du in `dim` dimensions."""
        sphere = math.log(2) + dim / 2 * math.log(math.pi) - math.lgamma(dim / 2)
        order = dim + moment
        if self.gaussian:
            return sphere + (order / 2 - 1) * math.log(2) + math.lgamma(order / 2)
        a, b = order / self.power, self.exponent + 1
        return sphere + math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b) - math.log(self.power)

    def deviation(self, dim: int) -> float:
        """The standard deviation along an axis, in bandwidths."""
        return math.sqrt(math.exp(self.log_integral(dim, 2) - self.log_integral(dim)) / dim)


KERNELS = {name: Kernel(*shape) for name, shape in _core.KERNELS.items()}
_NAMES = {kernel: name for name, kernel in KERNELS.items()}
GAUSSIAN, UNIFORM = KERNELS["gaussian"], KERNELS["uniform"]


def check_kernel(name: Any) -> KernelName:
    return check_choice(name, "kernel", KERNELS)  # type: ignore[arg-type]


def _log_canonical_bandwidth(kernel: Kernel, dim: int) -> float:
    """The log of the canonical bandwidth (∫K² / σ⁴)^(1/(d + 4)). Kernels that are scaled by theirs
    have the same balance of bias and variance."""
    if kernel.gaussian:
        log_square = dim / 2 * math.log(math.pi)
    else:
        log_square = Kernel(kernel.power, 2 * kernel.exponent).log_integral(dim)
    log_roughness = log_square - 2 * kernel.log_integral(dim)
    return (log_roughness - 4 * math.log(kernel.deviation(dim))) / (dim + 4)


def equal_smoothing(kernel: Kernel, dim: int) -> float:
    """The bandwidth at which a kernel smooths as much as the Gaussian does at 1."""
    return math.exp(_log_canonical_bandwidth(kernel, dim) - _log_canonical_bandwidth(GAUSSIAN, dim))
