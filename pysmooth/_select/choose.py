"""The search for a window, which every kernel regression uses."""

from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import Noise, read_noise
from pysmooth._select.closest import Choice, closest_on_line, closest_on_plane
from pysmooth._select.cross_validation import HeldOutSearch
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective
from pysmooth._select.pilots import Target
from pysmooth._select.search import Curve
from pysmooth._select.unknowns import WindowUnknowns, shown
from pysmooth._windows.space import count_axes, varying_columns
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import Window


def noise_for_search(kind: str, window: Window, rows: Rows, objective: Objective) -> Noise:
    """Read the user's `noise`. Only the default search tests for serial noise at this point."""
    noise = read_noise(kind, rows)
    return noise.examined(rows, objective.stabilised) if window.selector == "auto" else noise


def choose(
    window: Window, rows: Rows, noise: Noise, objective: Objective, settings: Settings
) -> tuple[Window, Curve | None]:
    """Fill in what the window leaves open. The curve holds the candidates that were scored last,
    and is None if there was nothing to search."""
    if window.selector is None:
        return window, None
    layout, lengths = rows.layout, window.lengths
    order = _column_order(window, rows, objective)
    if order.tolist() == list(range(layout.width)):
        window, curve = _choose(window, rows, rows, noise, objective, settings)
    else:
        part, ordered = window._replace(lengths=lengths[order]), rows.with_columns(order)
        window, curve = _choose(part, ordered, rows, noise, objective, settings)

        def whole(own: Floats) -> Floats:
            # Any length serves a constant column.
            full = np.where(np.isnan(lengths), 1, lengths) * np.ones((*own.shape[:-1], 1))
            full[..., order] = own
            return full

        window = window._replace(lengths=whole(window.lengths))
        if curve.candidates.ndim > 1 and window.span is None:
            curve = Curve(whole(curve.candidates), curve.scores)
    return window, shown(curve, layout) if window.span is None else curve


def _column_order(window: Window, rows: Rows, objective: Objective) -> Integers:
    """The order in which to search the columns.

    Subsets of rows and sweeps over columns depend on that order. So that the user's order does not
    matter, "auto" sorts the columns by their correlation with the first response. It also drops
    constant columns if there is no geometry.
    """
    geometry, given = rows.layout.geometry, np.arange(rows.layout.width)
    on_sphere = geometry is not None and geometry.radius > 0
    if window.selector != "auto" or len(given) == 1 or on_sphere or window.lengths.ndim > 1:
        return given
    if not objective.any_order:
        return given
    bounds = _core.column_bounds(rows.x)
    with np.errstate(all="ignore"):
        x, y = rows.x / np.abs(bounds).max(axis=0), rows.y[:, 0] / np.abs(rows.y[:, 0]).max()
        x -= np.einsum("ij->j", x) / len(x)
        sizes = np.abs(np.einsum("ij,i->j", x, y - y.mean())) / np.sqrt(np.einsum("ij,ij->j", x, x))
        order = np.argsort(-np.nan_to_num(sizes / len(x) ** 0.5 / y.std()).round(9), kind="stable")
    varying = order[np.isin(order, varying_columns(rows.x))]
    searched = window.span is not None or np.isnan(window.lengths[varying]).any()
    return varying if geometry is None and len(varying) and searched else order


def _by_pilot(
    windows: list[Window],
    data: HeldOut,
    hold_out: Callable[[HeldOut, Window], Choice],
    objective: Objective,
    run: _core.Run,
    tick: Callable[[], object],
) -> list[Choice]:
    """For one plain column: each window's choice against a pilot, or an empty list if there is
    none."""
    line = objective.reduce_line(data)
    if len(line.locations) < _core.FEWEST_POINTS or not (pilots := objective.pilots(line, run)):
        return []
    # A pilot assumes independent rows. With clusters, the cross-validated window is a lower bound.
    floors = [hold_out(data, one).window if data.clustered else None for one in windows]
    return [
        closest_on_line(one, floor, line, Target.of(pilots, line, one), objective, run, tick)
        for one, floor in zip(windows, floors, strict=True)
    ]


def _choose(
    window: Window, rows: Rows, given: Rows, noise: Noise, objective: Objective, settings: Settings
) -> tuple[Window, Curve]:
    """`given` is the same rows with the user's order of columns, which decides the column of
    time."""
    axes, automatic = count_axes(rows.x, rows.layout.geometry), window.selector == "auto"
    windows = [window._replace(degree=1), window] if window.free_degree else [window]
    if window.free_neighbors:
        windows = [
            one._replace(min_neighbors=objective.fewest_rows(count_terms(axes, one.degree)))
            for one in windows
        ]
    label = "choosing the bandwidth" if window.span is None else "choosing the span"
    with settings.searching(label) as (run, tick), np.errstate(all="ignore"):

        def hold_out(data: HeldOut, one: Window) -> Choice:
            search = HeldOutSearch(
                one, window.degree, data.without_masses(), objective, max(axes, 1), run, tick
            )
            best, curve = search.run()
            sizes = search.unknowns.sizes(curve)
            return Choice(curve.scores.min(), search.unknowns.chosen(best, rows.layout), sizes)

        found = []
        on_line = rows.layout.width == 1 and rows.layout.geometry is None
        if automatic and on_line and objective.has_pilots:
            found = _by_pilot(windows, HeldOut(rows, run, noise), hold_out, objective, run, tick)
        if not found:
            if automatic and noise.kind == "serial":
                # Serial noise would let a row's neighbours predict it, so blocks of time are held
                # out.
                blocks = noise.timeline(objective.stabilised(given), run).blocks()
                rows = rows if blocks is None else rows.with_y(rows.y).replaced(clusters=blocks)
            data = HeldOut(rows, run, noise, ordinary=not automatic)
            found = [hold_out(data, one) for one in windows]
            on_plane = data.core.varying_columns == rows.layout.width == 2
            if automatic and on_plane and objective.has_plane_pilot:
                found = closest_on_plane(window, found, data, objective, run, tick)
    best = found[-1] if _core.beats(found[-1].score, found[0].score) else found[0]
    return best.window, best.curve


def for_more_rows(
    window: Window, rows: Rows, share: float, objective: Objective, run: _core.Run
) -> Floats:
    """Scale a window's lengths to the whole data, of which `rows` are this `share`."""
    axes = max(count_axes(rows.x, rows.layout.geometry), 1)
    searched = window._replace(lengths=np.full(rows.layout.width, np.nan))
    unknowns = WindowUnknowns(searched, HeldOut(rows, run), axes, objective)
    best = unknowns.of_lengths(window.lengths)
    return unknowns.window(unknowns.scaled(best, best, share)).lengths
