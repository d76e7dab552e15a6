"""Matrix products that Ctrl-C can stop."""

from typing import Any

import numpy as np

from pysmooth._base.types import Reals

# Multiplications in one call of BLAS, or of SciPy's slower sparse loop: about a tenth of a second.
_DENSE_WORK, _SPARSE_WORK = 2**31, 2**26
# With fewer rows BLAS would spend its time packing the matrix.
_FEWEST_ROWS = 128


def multiply(rows: Any, matrix: Reals) -> Reals:
    """`rows @ matrix` for dense or sparse rows, in pieces so that Ctrl-C works between them."""
    count, dense = rows.shape[0], isinstance(rows, np.ndarray)
    # The size of sparse rows is their number of entries.
    pieces = rows.size * matrix.shape[1] // (_DENSE_WORK if dense else _SPARSE_WORK)
    step = max(count // (pieces + 1), _FEWEST_ROWS)
    result = np.empty((count, matrix.shape[1]), np.result_type(rows.dtype, matrix.dtype))
    # SciPy would otherwise copy a transposed matrix for every piece.
    matrix = matrix if dense else np.ascontiguousarray(matrix)
    for start in range(0, count, step):
        part = slice(start, start + step)
        if dense:
            np.matmul(rows[part], matrix, out=result[part])
        else:
            result[part] = rows[part] @ matrix
    return result
