"""The reader gives the same table for an array that the core can take as it is, and for any
other."""

import numpy as np
import pytest

from pysmooth._data.tables import read_table

VIEWS = {
    "plain": lambda x: x,
    "by column": np.asfortranarray,
    "strided": lambda x: x.repeat(2, axis=0)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape),
    "read-only": lambda x: np.frombuffer(x.tobytes()).reshape(x.shape),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("shape", [(1,), (9,), (9, 1), (1, 3), (9, 3)])
def test_the_table_holds_the_values_and_marks_missing_rows(rng, view, shape):
    x = rng.random(shape)
    for missing in None, np.arange(len(x)) == len(x) - 1:
        if missing is not None:
            x.flat[-1] = np.nan
        for copy in False, True:
            table = read_table(given := view(x), "x", copy=copy)
            np.testing.assert_array_equal(table.values, x.reshape(len(x), -1), strict=True)
            np.testing.assert_equal(table.missing, missing)
            assert table.values.flags.c_contiguous and table.values.flags.aligned
            assert table.layout.flat == (x.ndim == 1)
            assert not (copy and np.shares_memory(table.values, given))
