"""SciPy's sparse rows, checked and in the form that the core takes."""

from typing import Any, Self

import numpy as np

from pysmooth._base.types import Data, Flags, Integers, Reals


def is_single_precision(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize == 4


def as_csr(value: Data, name: str) -> Any:
    """A validated CSR array of floats, which may share the caller's memory. A vector is one row."""
    from scipy.sparse import csr_array

    if value.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers; got dtype {value.dtype}")
    if value.ndim > 2:
        raise ValueError(f"{name} must have shape (n, d); got {value.shape}")
    rows = csr_array(value.reshape(1, -1) if value.ndim == 1 else value)
    # SciPy builds a matrix from any indices, and the core would read wherever they point.
    starts, columns = rows.indptr, rows.indices
    inside = not len(columns) or 0 <= columns.min() <= columns.max() < rows.shape[1]
    if not inside or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"{name} is a damaged sparse matrix: its indices do not fit its shape")
    if rows.dtype.kind == "b" and not rows.has_canonical_format:
        # An entry that is stored twice is still True, but as floats it would add up to 2.
        rows = rows.copy()
        rows.sum_duplicates()
        starts, columns = rows.indptr, rows.indices
    values = rows.data.astype(np.float32 if is_single_precision(rows.dtype) else float, copy=False)
    return csr_array((values, columns, starts), shape=rows.shape)


class SparseRows:
    """Sparse rows with sorted columns and no stored zeros. They support `len` and the selection of
    rows, so a `Table` can hold them in place of a matrix."""

    def __init__(self, rows: Any) -> None:
        """Take over a CSR array in that form, which nothing else may refer to."""
        self.shape: tuple[int, int] = rows.shape
        self.starts: Integers = rows.indptr.astype(np.int64, copy=False)
        self.columns: Integers = rows.indices.astype(np.int64, copy=False)
        self.values: Reals = np.ascontiguousarray(rows.data)

    @classmethod
    def read(cls, value: Data, name: str) -> Self:
        """A copy of a sparse matrix, or of a dense one of floats."""
        from scipy.sparse import csr_array

        rows = as_csr(csr_array(value) if isinstance(value, np.ndarray) else value, name).copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return cls(rows)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Flags | Integers | slice) -> Self:
        from scipy.sparse import csr_array

        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        starts = np.concatenate([[0], sizes.cumsum()])
        entries = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)
        parts = self.values[entries], self.columns[entries], starts
        return type(self)(csr_array(parts, shape=(len(sizes), self.shape[1])))

    def take(self, rows: Integers, axis: int) -> Self:
        assert axis == 0
        return self[rows]

    def rows_with(self, entries: Flags) -> Flags:
        """The rows that hold any of these entries."""
        flags = np.zeros(len(self), dtype=bool)
        flags[self.starts.searchsorted(np.flatnonzero(entries), side="right") - 1] = True
        return flags

    def first_copies(self) -> Integers:
        """For each row, the first that equals it."""
        firsts: dict[tuple[bytes, bytes], int] = {}
        parts = map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist())
        keys = ((self.columns[part].tobytes(), self.values[part].tobytes()) for part in parts)
        return np.fromiter(map(firsts.setdefault, keys, range(len(self))), np.int64)

    def state(self) -> dict[str, Any]:
        """The entries that a pickle stores for x. `stored_rows` reads them back."""
        where = {"x_starts": self.starts, "x_columns": self.columns, "x_width": self.shape[1]}
        return {"x": self.values} | where


def stored_rows(state: dict[str, Any]) -> Data:
    """A pickle's x, dense or sparse, as a user would give it."""
    if "x_starts" not in state:
        return state["x"]
    from scipy.sparse import csr_array

    values, columns, starts = (np.asarray(state[key]) for key in ("x", "x_columns", "x_starts"))
    if columns.dtype.kind != "i" or starts.dtype.kind != "i":
        raise ValueError("the places of the entries must be integers")
    return csr_array((values, columns, starts), shape=(len(starts) - 1, state["x_width"]))
