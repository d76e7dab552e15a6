"""The one search for a window, on which every kernel regression rests."""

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
    """From the user's `noise`. Only the default search needs to know at once if it is serial."""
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
    rows = _in_blocks(window, rows, noise, objective, len(order))
    if order.tolist() == list(range(layout.width)):
        window, curve = _choose(window, rows, noise, objective, settings)
    else:
        part = window._replace(lengths=lengths[order])
        window, curve = _choose(part, rows.with_columns(order), noise, objective, settings)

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
    """Subsets and sweeps follow the order of the columns. So "auto" takes them from the one most
    correlated with the first response, and leaves out plain ones that are constant."""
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


def _has_pilots(window: Window, rows: Rows, objective: Objective, columns: int) -> bool:
    plain = columns == 1 and rows.layout.geometry is None
    return window.selector == "auto" and plain and objective.has_pilots


def _in_blocks(
    window: Window, rows: Rows, noise: Noise, objective: Objective, columns: int
) -> Rows:
    """Correlated noise would let its neighbours foretell a held-out row. So a search without a
    pilot takes blocks of time as clusters."""
    if (
        window.selector != "auto"
        or noise.kind != "serial"
        or _has_pilots(window, rows, objective, columns)
    ):
        return rows
    blocks = noise.timeline(objective.stabilised(rows), _core.Run(1)).blocks()
    return rows if blocks is None else rows.with_y(rows.y).replaced(clusters=blocks)


def _choose(
    window: Window, rows: Rows, noise: Noise, objective: Objective, settings: Settings
) -> tuple[Window, Curve]:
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

        data, target = HeldOut(rows, run, noise, ordinary=not automatic), None
        if (
            _has_pilots(window, rows, objective, rows.layout.width)
            and len(data.locations) >= _core.FEWEST_POINTS
        ):
            line = objective.reduce_line(data)
            enough = len(line.locations) >= _core.FEWEST_POINTS
            if enough and (pilots := objective.pilots(line, run)):
                target = Target.of(pilots, line)
        if target is not None:
            # A pilot takes the rows as independent. Clusters can only ask for a wider window.
            floors = [hold_out(data, one).window if data.clustered else None for one in windows]
            found = [
                closest_on_line(one, floor, line, target, objective, rows.layout, run)
                for one, floor in zip(windows, floors, strict=True)
            ]
            for _ in range(sum(len(choice.curve.scores) for choice in found)):
                tick()
        else:
            found = [hold_out(data, one) for one in windows]
            if (
                automatic
                and objective.has_plane_pilot
                and data.core.varying_columns == rows.layout.width == 2
            ):
                found = closest_on_plane(window, found, data, objective, run)
    best = found[-1] if _core.beats(found[-1].score, found[0].score) else found[0]
    return best.window, best.curve


def for_more_rows(
    window: Window, rows: Rows, share: float, objective: Objective, run: _core.Run
) -> Floats:
    """Lengths for all of some data, from a window that suits this share of its rows."""
    axes = max(count_axes(rows.x, rows.layout.geometry), 1)
    searched = window._replace(lengths=np.full(rows.layout.width, np.nan))
    unknowns = WindowUnknowns(searched, HeldOut(rows, run), axes, objective)
    best = unknowns.of_lengths(window.lengths)
    return unknowns.window(unknowns.scaled(best, best, share)).lengths
