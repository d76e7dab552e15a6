"""The kernels of csrc/sums/kernel.hpp, with their integrals."""

import math
from typing import Any, NamedTuple

from pysmooth import _core
from pysmooth._base.arguments import check_choice


class Kernel(NamedTuple):
    """(1 − r^power)^exponent on r ≤ 1, or the Gaussian exp(−r²/2) if `power` is 0."""

    power: int
    exponent: int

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
GAUSSIAN, UNIFORM = KERNELS["gaussian"], KERNELS["uniform"]


def check_kernel(name: Any) -> str:
    return check_choice(name, "kernel", KERNELS)
