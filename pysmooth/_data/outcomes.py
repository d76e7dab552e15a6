"""A yes-or-no response that is given as two levels, such as "no" and "yes"."""

import numpy as np

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data
from pysmooth._data.categories import is_pandas_categorical, read_categories
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.tables import Table, table_source
from pysmooth._data.text import is_text


def read_outcomes(y: Data) -> Table | None:
    """Read y with its second level as 1 and its first as 0. Return None if y holds plain numbers.

    The order is the declared one, or else the sorted one.
    """
    if isinstance(y, np.ndarray) and y.dtype.kind in "biuf":
        return None
    source = table_source(y, "y")
    if source.width != 1:
        return None
    (array,), (given,) = source.columns()
    declared = is_pandas_categorical(given)
    if not (declared or (array.dtype.kind in "OSUT" and any(map(is_text, array)))):
        return None
    read = read_categories(array, given, "y", named=True, as_declared=True)
    assert read is not None
    levels, codes = read[0].levels, read[1]
    if np.isnan(codes).all() or set(levels) <= {0, 1}:
        return None
    if len(levels) > 2:
        # An ordered categorical also lists the levels that no row has.
        used = np.unique(codes[~np.isnan(codes)])
        levels, codes = tuple(levels[int(k)] for k in used), np.sign(codes - used[0])
    if len(levels) != 2:
        if not is_text(levels[0]):
            return None
        listed = ", ".join(map(describe, levels[:4])) + ", ..." * (len(levels) > 4)
        raise ValueError(
            f"with family='binomial', y must be numbers or have two levels, and it has "
            f"{len(levels):,}: {listed}. Compare it with the level that is the event, as in "
            f"y == {describe(levels[-1])}"
        )
    layout = Layout(source.bare, source.names, (NUMBERS,), event=str(levels[1]))
    return Table(codes[:, None], layout, missing if (missing := np.isnan(codes)).any() else None)
