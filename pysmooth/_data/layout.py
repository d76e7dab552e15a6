"""What the columns of x hold, and in which units."""

import operator
from typing import Any, NamedTuple

NUMBER, DATE, DURATION = "numbers", "dates", "durations"


class Layout(NamedTuple):
    """What the columns of `x` were, so that queries can be read the same way.

    Times are held as nanoseconds, so that regular samples are whole numbers and fall exactly on
    edges. Beside a column of numbers they are seconds, as distances there mix the two. Dates count
    from a whole second near the data (`origins`, from 1970).
    """

    flat: bool
    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    origins: tuple[int, ...]
    # Whether dates have a time zone; None if there are none, or their type could not have one.
    zoned: bool | None = None

    @property
    def width(self) -> int:
        return len(self.kinds)

    @property
    def second(self) -> float:
        """A second in the units of the time columns."""
        return 1.0 if NUMBER in self.kinds else 1e9

    @property
    def plain(self) -> "Layout":
        """For values that are in the columns' own units already."""
        return self._replace(kinds=(NUMBER,) * self.width)


def restore_layout(
    width: int, flat: Any, names: Any, kinds: Any, origins: Any, zoned: Any = None
) -> Layout:
    """Check a pickled layout."""
    labels = None if names is None else tuple(map(str, names))
    zoned = None if zoned is None else bool(zoned)
    layout = Layout(bool(flat), labels, tuple(kinds), tuple(map(operator.index, origins)), zoned)
    sizes = {len(part) for part in layout[1:4] if part is not None} | {1 if flat else width}
    if sizes != {width} or set(layout.kinds) - {NUMBER, DATE, DURATION}:
        raise ValueError("the description of the columns does not match the data")
    return layout
