"""Type aliases shared by the package."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
# float32 or float64.
Reals: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Arrays, lists, data frames, series: no common type covers what the input checker accepts.
Data: TypeAlias = Any
# The libraries whose data frames can be returned.
Backend: TypeAlias = Literal["pandas", "polars", "pyarrow"]
