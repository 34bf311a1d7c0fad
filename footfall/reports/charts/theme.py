"""The one look of every chart, and the way that data and users' names get into it."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd

Chart = dict[str, Any]

# From Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255")
INK, MUTED, GRID, GREY = "#1f2933", "#616e7c", "#eceef1", "#a5adb6"
SEQUENTIAL = [[0, "#f5f9fc"], [0.5, "#56b4e9"], [1, "#023858"]]
DIVERGING = [[0, "#d55e00"], [0.5, "#fafafa"], [1, "#0072b2"]]
OTHER = "All others"
CONFIG = {"responsive": True, "displaylogo": False, "modeBarButtons": [["toImage", "resetScale2d"]]}
LONGEST_LABEL = 40

_remembered: ContextVar[dict[str, str] | None] = ContextVar("colors", default=None)


@contextmanager
def shared_colors(colors: dict[str, str] | None = None) -> Iterator[None]:
    """In charts made here a name keeps its colour. Pass the same dict again to keep it for longer."""
    token = _remembered.set({} if colors is None else colors)
    try:
        yield
    finally:
        _remembered.reset(token)


def series_colors(names: Iterable[object]) -> dict[str, str]:
    """A colour for each series of one chart, all different for as long as the palette lasts."""
    remembered = _remembered.get()
    remembered = {} if remembered is None else remembered
    uses = Counter(remembered.values())
    colors: dict[str, str] = {}
    for name in sorted(map(str, names), key=lambda name: name not in remembered):
        free = [color for color in PALETTE if color not in colors.values()] or list(PALETTE)
        if name in (OTHER, ""):
            colors[name] = GREY if name else PALETTE[0]
        elif name in remembered and (remembered[name] in free or remembered[name] not in PALETTE):
            colors[name] = remembered[name]
        else:
            colors[name] = min(free, key=uses.__getitem__)
            uses[remembered.setdefault(name, colors[name])] += 1
    return colors


def translucent(color: str, opacity: float = 0.16) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def as_text(name: object) -> str:
    """Plotly reads tags in labels, legends and tooltips."""
    return html.escape(str(name), quote=False)


def short_text(name: object) -> str:
    text, half = str(name), LONGEST_LABEL // 2
    return as_text(text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}")


def values(column: pd.Series) -> list[Any]:
    """A column as JSON values: finite numbers or null, dates as ISO text, and anything else as safe text."""
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)).tolist()
    return [None if pd.isna(value) else as_text(value) for value in column]


def axis(title: str, column: pd.Series, number_format: str = "") -> dict[str, Any]:
    """An axis whose type follows the column's, so that an id like 007 is never read as a number."""
    kind = "linear" if column.dtype.kind in "iuf" else "date" if column.dtype.kind == "M" else "category"
    spec: dict[str, Any] = {
        "type": kind,
        "title": {"text": as_text(title), "standoff": 10, "font": {"size": 13, "color": MUTED}},
        "automargin": True,
        "showgrid": kind != "category",
        "gridcolor": GRID,
        "zerolinecolor": GREY,
        "ticklabelstandoff": 4,
    }
    if kind == "linear":
        spec["hoverformat"] = number_format or ",.6~r"
        spec["tickformat"] = ",.2~%" if number_format.endswith("%") else ",~r"
        if column.abs().dropna().gt(20_000).any():
            spec["tickformat"] = "~s"
        if column.dtype.kind in "iu" and column.nunique() and column.max() - column.min() < 8:
            spec["dtick"] = 1
    elif kind == "category":
        names = column.dropna().unique()
        spec |= {"categoryorder": "array", "categoryarray": [as_text(name) for name in names]}
        if len(names) <= 60:
            spec |= {"tickvals": spec["categoryarray"], "ticktext": [short_text(name) for name in names]}
    return spec


def figure(traces: list[dict[str, Any]], title: str, **layout: Any) -> Chart:
    legend_length = sum(len(trace["name"]) + 8 for trace in traces if trace.get("showlegend"))
    theme = {
        "template": {"layout": {"colorway": list(PALETTE)}},
        "title": {"text": as_text(title), "x": 0, "y": 1, "pad": {"t": 8}, "yanchor": "top"},
        "height": 380 + 30 * min(legend_length // 70, 5),
        "font": {"family": "system-ui, Segoe UI, Roboto, Arial, sans-serif", "size": 13, "color": INK},
        "paper_bgcolor": "#fff",
        "plot_bgcolor": "#fff",
        "margin": {"l": 8, "r": 16, "t": 72 if title else 16, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": -1},
        "hovermode": "closest",
    }
    return {"data": traces, "layout": theme | layout}
