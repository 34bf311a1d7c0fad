"""Lines, bars, scatter plots and heat maps of tidy tables.

`x`, `y`, `by`, `low` and the like name columns. Axis titles state units. Formats are d3's, such as ".1%".
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from footfall.reports.charts import theme
from footfall.reports.charts.theme import Chart, as_text, axis, figure, short_text, values

MOST_POINTS = 5000


def _series(frame: pd.DataFrame, by: str | None) -> Iterator[tuple[pd.DataFrame, str, dict[str, Any]]]:
    """Each series' rows, its colour, and what its trace needs for the legend."""
    groups = list(frame.groupby(by, sort=False, observed=True)) if by else [("", frame)]
    colors = theme.series_colors(name for name, _ in groups)
    for name, rows in groups:
        legend = {"name": short_text(name), "legendgroup": as_text(name), "showlegend": bool(by)}
        yield rows, colors[str(name)], legend


def _error_bars(rows: pd.DataFrame, value: str, low: str, high: str, color: str) -> dict[str, Any]:
    above, below = values(rows[high] - rows[value]), values(rows[value] - rows[low])
    return {"type": "data", "array": above, "arrayminus": below, "color": color, "thickness": 1.2, "width": 3}


def _band(rows: pd.DataFrame, x: str, low: str, high: str, color: str) -> dict[str, Any]:
    rows = rows.dropna(subset=[low, high])
    return {
        "type": "scatter",
        "x": values(rows[x]) + values(rows[x])[::-1],
        "y": values(rows[high]) + values(rows[low])[::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": theme.translucent(color),
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _event_marks(events: Iterable[tuple[Any, str]]) -> dict[str, Any]:
    labels: dict[Any, list[str]] = {}
    for when, label in events:
        labels.setdefault(values(pd.Series([when]))[0], []).append(label)
    line = {"color": theme.MUTED, "width": 1, "dash": "dot"}
    shapes = [
        {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line} for x in labels
    ]
    notes = [
        {
            "x": x,
            "yref": "paper",
            "y": 1 - 0.06 * (place % 4),
            "xanchor": "left",
            "yanchor": "top",
            "showarrow": False,
            "text": short_text(texts[0]) + (f" +{len(texts) - 1}" if texts[1:] else "")
            if place < 12
            else "•",
            "hovertext": "<br>".join(map(as_text, texts[:20])),
            "font": {"size": 11, "color": theme.MUTED},
            "bgcolor": "rgba(255,255,255,0.75)",
        }
        for place, (x, texts) in enumerate(labels.items())
    ]
    return {"shapes": shapes, "annotations": notes}


def lines(
    frame: pd.DataFrame,
    x: str,
    y: str,
    *,
    x_title: str,
    y_title: str,
    title: str = "",
    by: str | None = None,
    low: str | None = None,
    high: str | None = None,
    events: Iterable[tuple[Any, str]] = (),
    x_format: str = "",
    y_format: str = "",
    from_zero: bool = False,
) -> Chart:
    """A line per value of `by`, with bands and (x, label) events."""
    bands, traces = [], []
    for rows, color, legend in _series(frame, by):
        rows = rows.sort_values(x) if rows[x].dtype.kind in "iufM" else rows
        if low and high:
            bands.append(legend | _band(rows, x, low, high, color))
        line = {"type": "scatter", "x": values(rows[x]), "y": values(rows[y])}
        mode = "lines+markers" if len(rows) <= 12 else "lines"
        traces.append(legend | line | {"mode": mode, "line": {"color": color, "width": 2}})
    return figure(
        bands + traces,
        title,
        xaxis=axis(x_title, frame[x], x_format) | {"showgrid": False, "zeroline": False},
        yaxis=axis(y_title, frame[y], y_format) | {"rangemode": "tozero" if from_zero else "normal"},
        **_event_marks(events),
    )


def bars(
    frame: pd.DataFrame,
    label: str,
    value: str,
    *,
    value_title: str,
    label_title: str = "",
    title: str = "",
    by: str | None = None,
    low: str | None = None,
    high: str | None = None,
    value_format: str = "",
    horizontal: bool = True,
    stacked: bool = False,
    color_labels: bool = False,
) -> Chart:
    """Bars in the rows' order, grouped or stacked by `by`. `color_labels` colours each label."""
    frame = frame.assign(**{label: frame[label].astype(str)})
    along, across = "xy" if horizontal else "yx"
    own_colors = theme.series_colors(frame[label].unique()) if color_labels else {}
    traces = []
    for rows, color, legend in _series(frame, by):
        trace = {
            "type": "bar",
            "orientation": "h" if horizontal else "v",
            along: values(rows[value]),
            across: values(rows[label]),
            "marker": {"color": [own_colors[name] for name in rows[label]] if color_labels else color},
        }
        if low and high:
            trace[f"error_{along}"] = _error_bars(rows, value, low, high, theme.INK)
        traces.append(legend | trace)
    layout: dict[str, Any] = {
        f"{along}axis": axis(value_title, frame[value].astype(float), value_format),
        f"{across}axis": axis(label_title, frame[label]),
    }
    if horizontal:
        layout["yaxis"]["autorange"] = "reversed"
        row_height = 14 + 14 * (1 if stacked else len(traces))
        layout["height"] = min(130 + row_height * frame[label].nunique(), 1400)
    else:  # long labels stand on end
        layout["height"] = 340 + 6 * min(max(map(len, frame[label].unique()), default=0), theme.LONGEST_LABEL)
    return figure(traces, title, barmode="relative" if stacked else "group", bargap=0.3, **layout)


def scatter(
    frame: pd.DataFrame,
    x: str,
    y: str,
    *,
    x_title: str,
    y_title: str,
    title: str = "",
    by: str | None = None,
    label: str | None = None,
    low: str | None = None,
    high: str | None = None,
    diagonal: bool = False,
    x_format: str = "",
    y_format: str = "",
) -> Chart:
    """Points, named on hover by `label`; a sample where there are very many. `diagonal` draws y = x."""
    if len(frame) > MOST_POINTS:
        title = f"{title} (a sample of {MOST_POINTS:,} of {len(frame):,})".strip()
        frame = frame.sample(MOST_POINTS, random_state=0).sort_index()
    marker = {"size": 9, "opacity": 0.85} if len(frame) < 300 else {"size": 5, "opacity": 0.45}
    traces = []
    for rows, color, legend in _series(frame, by):
        trace: dict[str, Any] = {"type": "scatter", "mode": "markers", "marker": marker | {"color": color}}
        trace |= {"x": values(rows[x]), "y": values(rows[y])}
        if label:
            trace["hovertext"] = [as_text(name) for name in rows[label]]
        if low and high:
            trace["error_y"] = _error_bars(rows, y, low, high, color)
        traces.append(legend | trace)
    if diagonal:
        ends = values(pd.concat([frame[x], frame[y]]).agg(["min", "max"]))
        line = {"color": theme.GREY, "width": 1, "dash": "dash"}
        guide = {"mode": "lines", "line": line, "hoverinfo": "skip", "showlegend": False}
        traces.insert(0, {"type": "scatter", "x": ends, "y": ends} | guide)
    return figure(
        traces, title, xaxis=axis(x_title, frame[x], x_format), yaxis=axis(y_title, frame[y], y_format)
    )


def heat_map(
    frame: pd.DataFrame,
    x: str,
    y: str,
    value: str,
    *,
    x_title: str,
    y_title: str,
    value_title: str,
    title: str = "",
    value_format: str = ".2f",
    limit: float | None = None,
) -> Chart:
    """A cell per row, in order of appearance. Signed values diverge from 0; colours saturate at `limit`."""
    columns, rows = frame[x].astype(str), frame[y].astype(str)
    grid = frame[value].groupby([rows, columns]).mean().unstack()
    grid = grid.reindex(index=rows.unique(), columns=columns.unique())
    limit = (
        limit or float(frame[value].abs().replace(np.inf, np.nan).fillna(0).to_numpy().max(initial=0)) or 1
    )
    if value_format == ".0%" and limit < 0.1:  # or every cell would read the same
        value_format = ".1%"
    signed = bool((frame[value] < 0).any())
    trace = {
        "type": "heatmap",
        "x": [as_text(name) for name in grid.columns],
        "y": [as_text(name) for name in grid.index],
        "z": [values(row) for _, row in grid.iterrows()],
        "zmin": -limit if signed else 0,
        "zmax": limit,
        "colorscale": theme.DIVERGING if signed else theme.SEQUENTIAL,
        "colorbar": {
            "title": {
                "text": as_text(value_title),
                "side": "right",
                "font": {"size": 13, "color": theme.MUTED},
            },
            "tickformat": value_format,
            "thickness": 12,
            "outlinewidth": 0,
        },
        "hovertemplate": f"%{{y}}<br>%{{x}}<br>%{{z:{value_format}}}<extra></extra>",
        "hoverongaps": False,
    }
    if max(grid.shape) <= 40:
        trace |= {"xgap": 1, "ygap": 1}
    if max(grid.shape) <= 12:
        trace["texttemplate"] = f"%{{z:{value_format}}}"
    y_axis = axis(y_title, rows) | {"autorange": "reversed"}
    height = min(240 + 26 * len(grid), 820)
    return figure([trace], title, xaxis=axis(x_title, columns), yaxis=y_axis, height=height)
