"""Legends that list every plot on the axes, and show names from the data as they are."""

import weakref
from typing import Any

# Artists whose labels come from the data. Matplotlib would otherwise hide "_other", and read
# "$10-$20" as a formula.
_LITERAL: "weakref.WeakSet[Any]" = weakref.WeakSet()


def name_literally(artist: Any, name: str) -> None:
    artist.set_label(name)
    _LITERAL.add(artist)


def leave_out(artist: Any) -> None:
    artist.set_label("_nolegend_")
    _LITERAL.discard(artist)


def show_legend(ax: Any, title: str | None = None, **style: Any) -> Any:
    """Draw a legend of all the labelled artists, unless there are none."""
    listed = ax.get_legend_handles_labels()[0]
    known, children = set(map(id, listed)), ax.get_children()
    handles = [artist for artist in children if id(artist) in known or artist in _LITERAL]
    # Bars and error bars are containers of artists, so they are not among the axes' children.
    handles += [handle for handle in listed if isinstance(handle, tuple)]
    if not handles:
        return None
    if title is None and (earlier := ax.get_legend()) is not None:
        title = earlier.get_title().get_text()
    blanks = [" "] * len(handles)
    legend = ax.legend(handles, blanks, title=title or None, **{"frameon": False} | style)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())
        if not isinstance(handle, tuple) and handle in _LITERAL:
            text.set_parse_math(False)
    return legend
