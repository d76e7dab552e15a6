"""`Rows` as a pickle holds them."""

from typing import Any

import numpy as np

from pysmooth._base.arguments import check_choice, check_flag
from pysmooth._data.description import for_neighbors
from pysmooth._data.geometry import NORMS
from pysmooth._data.layout import restore_layout
from pysmooth._data.reader import check_same_rows, read_extras, read_points
from pysmooth._data.rows import Rows
from pysmooth._data.sparse import stored_rows
from pysmooth._data.tables import Table, read_numbers, with_gaps


def _save_numbers(table: Table | None, name: str) -> dict[str, Any]:
    return {
        name: table and table.values,
        f"{name}_flat": bool(table and table.layout.flat),
        f"{name}_names": table and table.layout.names,
        **(
            {f"{name}_event": table.layout.event}
            if table and table.layout.event is not None
            else {}
        ),
    }


def _load_numbers(state: dict[str, Any], name: str, count: int) -> Table | None:
    if state[name] is None:
        return None
    table = read_numbers(state[name], name)
    check_same_rows(count, len(table.values), name)
    own, flat, names = (
        table.layout,
        check_flag(state[f"{name}_flat"], f"{name}_flat"),
        state[f"{name}_names"],
    )
    layout, event = restore_layout(own.width, flat, names, own.kinds, own.origins), f"{name}_event"
    return table._replace(
        layout=layout._replace(event=str(state[event]) if event in state else None)
    )


def save_rows(rows: Rows) -> dict[str, Any]:
    layout, extras = rows.layout, rows.extras
    x: Any = rows.table.values
    optional = {"sizes": extras.sizes, "clusters": rows.clusters, "counts": extras.counts}
    return {
        **(x.state() if layout.sparse_width else {"x": x}),
        "x_norm": layout.norm.name.lower(),
        "x_flat": layout.flat,
        "x_names": layout.names,
        "x_kinds": layout.kinds,
        "x_origins": layout.origins,
        "x_zoned": layout.zoned,
        "x_zones": layout.zones if layout.zoned else None,
        "x_details": layout.details,
        **_save_numbers(rows.responses, "y"),
        **(_save_numbers(extras.z, "z") if extras.z else {}),
        **({"y_gaps": True} if rows.has_gaps else {}),
        "weights": extras.weights,
        **{name: array for name, array in optional.items() if array is not None},
    }


def _load_points(state: dict[str, Any], with_singles: bool) -> Table:
    norm = check_choice(state.get("x_norm", "euclidean"), "x_norm", NORMS)
    table = read_points(stored_rows(state), for_neighbors(None, norm, with_singles=with_singles))
    described = (state[key] for key in ("x_flat", "x_names", "x_kinds", "x_origins", "x_zoned"))
    layout = restore_layout(table.layout.width, *described, details=state.get("x_details"))
    layout = layout._replace(norm=table.layout.norm, sparse_width=table.layout.sparse_width)
    if (zones := state.get("x_zones")) is not None:
        layout = layout.with_zones(zones)
    for j, column in enumerate(layout.columns):
        if column.role[0] and not column.holds(table.values[~np.isnan(table.values[:, j]), j]):
            raise ValueError(f"x does not hold the {column.kind} that it describes")
    return table._replace(layout=layout)


def load_rows(state: dict[str, Any], *, with_singles: bool = False) -> Rows:
    """Check the state as if it were a user's input. With `with_singles`, float32 is kept.

    Rounding is not removed again, since the stored bandwidth was chosen for these very values.
    """
    table = _load_points(state, with_singles)
    count = len(table.values)
    extras = read_extras(count, False, {"weights": state["weights"], "sizes": state.get("sizes")})
    if "counts" in state:
        # The stored weights include them already.
        extras = extras._replace(
            counts=read_extras(count, False, {"counts": state["counts"]}).counts
        )
    if "z" in state:
        extras = extras._replace(z=_load_numbers(state, "z", count))
    responses = _load_numbers(state, "y", count)
    # Without this key, a row that lacks one response was left out of them all.
    if responses is not None and state.get("y_gaps"):
        responses = with_gaps(responses)
    rows = Rows(table, responses, extras).require_some()
    if rows.sizes is not None and not (rows.sizes > 0).all():
        raise ValueError("a row that counts has no trials or exposure")
    counted = slice(None) if rows.kept is None else rows.kept
    if extras.counts is not None and not extras.counts[counted].all():
        raise ValueError("a row that counts has a count of zero")
    if state.get("clusters") is None:
        return rows
    # Clusters are stored only for the rows that count.
    clusters: Any = read_extras(len(rows.x), True, {"clusters": state["clusters"]}).clusters
    return rows.replaced(clusters=rows.for_input_rows(clusters, 0))
