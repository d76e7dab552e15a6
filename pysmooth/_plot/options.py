"""The options of `plot`, which every fit reads in the same way."""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_few, check_flag, check_fraction, describe
from pysmooth._base.extras import require
from pysmooth._base.types import Data

_SWITCHES = ("data", "band", "colorbar")
# Styles that turn contours into lines, styles that fill them, and all styles of contours.
_OF_OUTLINES = ("color", "linewidth", "linestyle")
_OF_FILLS = ("cmap", "norm", "vmin", "vmax")
_OF_CONTOURS = (*_OF_OUTLINES, *_OF_FILLS, "levels", "alpha", "zorder")
# Matplotlib's contours take these in the plural.
_SINGULAR = {"colors": "color", "linewidths": "linewidth", "linestyles": "linestyle"}
_DASHES = ("-", "--", ":", "-.")


def _of_curves(key: str) -> bool:
    return hasattr(require("matplotlib.lines", "plot").Line2D, f"set_{key}")


def dashes(place: int) -> str:
    return _DASHES[place % len(_DASHES)]


class PlotOptions(NamedTuple):
    data: bool
    band: bool
    # In descending order.
    mass: tuple[float, ...] | None
    colorbar: bool
    label: str | None
    # By Matplotlib's full names, and without the label.
    style: dict[str, Any]
    # Those of `data`, `band`, `mass` and `colorbar` that the user is known to have passed.
    given: frozenset[str]

    def check(
        self, picture: str, takes: Collection[str], *, curves: bool = False, contours: bool = False
    ) -> None:
        """Raise if an option or style does not apply to this picture."""
        unused = sorted(self.given.difference(takes)) + [
            key
            for key in self.style
            if not ((curves and _of_curves(key)) or (contours and key in _OF_CONTOURS))
        ]
        if unused:
            raise ValueError(f"{unused[0]} does not apply to {picture}; leave it out")

    def refuse(self, picture: str, *keys: str) -> None:
        """Refuse some styles."""
        if unused := [key for key in keys if key in self.style]:
            raise ValueError(f"{unused[0]} does not apply to {picture}; leave it out")

    def refuse_fills(self, picture: str) -> None:
        self.refuse(picture, *_OF_FILLS)

    def for_curve(self, **defaults: Any) -> dict[str, Any]:
        own = {key: value for key, value in self.style.items() if _of_curves(key)}
        return {"linewidth": 1.8} | defaults | own

    def for_contours(self, **defaults: Any) -> dict[str, Any]:
        return defaults | {key: value for key, value in self.style.items() if key in _OF_CONTOURS}

    def with_defaults(self, **style: Any) -> "PlotOptions":
        return self._replace(style=style | self.style)

    @property
    def colored(self) -> bool:
        """Whether all curves have one colour, so that only dashes can tell them apart."""
        return "color" in self.style

    @property
    def overlaid(self) -> bool:
        """Whether the plot is styled as one among several."""
        return self.colored or self.label is not None

    def fills(self, crowded: bool) -> bool:
        """Whether to fill the contours. By default they are not filled if the axes are `crowded`
        with earlier contours, which a fill would hide."""
        fill = [key for key in _OF_FILLS if key in self.style]
        outline = [key for key in _OF_OUTLINES if key in self.style]
        if fill and outline:
            raise ValueError(
                f"{fill[0]} fills the contours and {outline[0]} draws them as lines; pass only one"
            )
        return bool(fill) or not (outline or crowded or self.label is not None)

    def name(self, part: str) -> str:
        """What the legend calls one of several curves."""
        return part if self.label is None else f"{self.label}, {part}"


class Picture(Protocol):
    """What a fit hands over to be drawn: its rows, and functions that evaluate it."""

    def draw(self, ax: Any, options: PlotOptions, run: _core.Run) -> Any:
        """Draw on these axes, or on those of a new figure, and return them."""


def _read_mass(mass: Data) -> tuple[float, ...] | None:
    if mass is None:
        return None
    check_few(mass, "mass")
    shares = np.ravel(np.asarray(mass, dtype=object)).tolist()
    if not shares or np.ndim(mass) > 1:
        raise ValueError(f"mass must be a share or a flat sequence of them; got {describe(mass)}")
    return tuple(sorted({check_fraction(share, "mass") for share in shares}, reverse=True))


def read_options(style: dict[str, Any], **own: Any) -> PlotOptions:
    """`own` are the options in a method's signature. Any others arrive among the `style`."""
    strays = {key: style[key] for key in (*_SWITCHES, "mass") if key in style}
    values = dict.fromkeys(_SWITCHES, True) | {"mass": None} | own | strays
    data, band, colorbar = (check_flag(values[key], key) for key in _SWITCHES)
    mass = _read_mass(values["mass"])
    given = {*strays, *(key for key in _SWITCHES if not values[key]), *["mass"] * bool(mass)}
    line = require("matplotlib.lines", "plot").Line2D
    rest = {k: v for k, v in style.items() if k not in strays and v is not None}
    rest = require("matplotlib.cbook", "plot").normalize_kwargs(rest, line)
    for plural in _SINGULAR.keys() & rest.keys():
        if (single := _SINGULAR[plural]) in rest:
            raise TypeError(f"{plural} and {single} mean the same; pass only one")
        rest[single] = rest.pop(plural)
    label = str(rest.pop("label")) if "label" in rest else None
    if unknown := [key for key in rest if not (_of_curves(key) or key in _OF_CONTOURS)]:
        raise TypeError(f"plot has no option {unknown[0]!r}, nor is it a style of curve or contour")
    if "color" in rest and not require("matplotlib.colors", "plot").is_color_like(rest["color"]):
        raise ValueError(f"color must be one Matplotlib colour; got {describe(rest['color'])}")
    return PlotOptions(data, band, mass, colorbar, label, rest, frozenset(given))
