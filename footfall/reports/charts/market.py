"""Pictures of a market as it stands: its products and its learners.

Tables of points have the columns `label` (shown on hover) and `color`; those of products also `share`.
"""

from typing import Any

import numpy as np
import pandas as pd

from footfall.reports.charts import theme
from footfall.reports.charts.general import lines
from footfall.reports.charts.theme import Chart, axis, figure, short_text, values

NAMED_PRODUCTS = 12
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
METRIC_AXES = {
    "exploration_rate": ("Choices never tried before (%)", ".1%"),
    "mean_outcome": ("Rating or reward per choice", ""),
    "regret": ("Outcome forgone per choice", ""),
    "cumulative_regret": ("Outcome forgone per consumer", ""),
    "click_through": ("Visits with a click (%)", ".1%"),
    "conversion": ("Visits with an order (%)", ".1%"),
    "concentration": ("Chance that two choices agree (%)", ".1%"),
}
_NO_AXIS = {"visible": False, "fixedrange": True}


def sunflower(count: int) -> np.ndarray:
    """Points that fill the unit disc evenly, from the centre outward."""
    place = np.arange(count)
    turn = np.column_stack([np.cos(place * GOLDEN_ANGLE), np.sin(place * GOLDEN_ANGLE)])
    return turn * np.sqrt((place + 0.5) / max(count, 1))[:, None]


def _dots(points: pd.DataFrame, **marker: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": values(points["x"].round(4)),
        "y": values(points["y"].round(4)),
        "hovertext": values(points["label"]),
        "hoverinfo": "text",
        "marker": {"color": list(points["color"]), "line": {"color": "#fff", "width": 1}} | marker,
        "showlegend": False,
    }


def _people(consumers: pd.DataFrame, **marker: Any) -> dict[str, Any]:
    """A click on one of these points gives its `customer`."""
    return _dots(consumers, **marker) | {"customdata": list(consumers["customer"])}


def _bubbles(products: pd.DataFrame, largest: float) -> dict[str, Any]:
    """Area follows share, above a least size that keeps unsold products in view."""
    products = products.sort_values("share", ascending=False, kind="stable")
    relative = (
        products["share"] / products["share"].max() if products["share"].any() else products["share"] + 0.2
    )
    size = (largest * np.sqrt(relative)).clip(lower=largest / 5)
    return _dots(products, size=values(size.round(1)), opacity=0.9)


def product_map(products: pd.DataFrame, consumers: pd.DataFrame, x_title: str, y_title: str) -> Chart:
    """Products as bubbles among the consumers' ideal points. A few products are named by `name`."""
    few = len(products) <= NAMED_PRODUCTS
    names = [
        {"x": x, "y": y, "text": short_text(name), "showarrow": False, "yshift": 23, "font": {"size": 12}}
        for x, y, name in zip(products["x"], products["y"], products["name"], strict=True)
        if few
    ]
    return figure(
        [
            _people(consumers, size=6, opacity=0.6 if few else 0.35, symbol="diamond", line={}),
            _bubbles(products, 32 if few else 22),
        ],
        "",
        xaxis=axis(x_title, products["x"].astype(float)) | {"zeroline": False},
        yaxis=axis(y_title, products["y"].astype(float)) | {"zeroline": False},
        annotations=names,
    )


def city_map(restaurants: pd.DataFrame) -> Chart:
    """A disc of restaurants per `district`. It is a diagram, as restaurants have no coordinates."""
    districts = list(restaurants.groupby("district", dropna=False))
    across = int(np.ceil(np.sqrt(len(districts))))
    placed, shapes, names = [], [], []
    for number, (district, rows) in enumerate(districts):
        x, y = number % across, -(number // across)
        spots = 0.36 * sunflower(len(rows))
        placed.append(rows.assign(x=x + spots[:, 0], y=y - 0.04 + spots[:, 1]))
        box = {"x0": x - 0.48, "x1": x + 0.48, "y0": y - 0.48, "y1": y + 0.48}
        shapes.append({"type": "rect", "layer": "below", "fillcolor": "#f4f6f8", "line": {"width": 0}} | box)
        corner = {"x": box["x0"], "y": box["y1"], "xanchor": "left", "yanchor": "top", "showarrow": False}
        names.append(corner | {"text": short_text(district), "font": {"size": 12, "color": theme.MUTED}})
    largest = float(np.clip(320 / np.sqrt(len(restaurants)), 6, 36))
    bubbles = [_bubbles(pd.concat(placed), largest)]
    return figure(bubbles, "", xaxis=_NO_AXIS, yaxis=_NO_AXIS, shapes=shapes, annotations=names)


def grid_map(cells: pd.DataFrame) -> Chart:
    """Cells at `x` and `y`, shaded by their `quality`, with a bubble where consumers went."""
    shading = {
        "type": "heatmap",
        "x": values(cells["x"]),
        "y": values(cells["y"]),
        "z": values(cells["quality"]),
        "colorscale": [[0, "#f7f8f9"], [1, "#7b8794"]],
        "colorbar": {
            "title": {
                "text": "True mean outcome",
                "side": "right",
                "font": {"size": 13, "color": theme.MUTED},
            },
            "thickness": 12,
            "outlinewidth": 0,
        },
        "hoverinfo": "skip",
        "xgap": 2,
        "ygap": 2,
    }
    visited = cells[cells["share"] > 0]
    visited = visited.assign(color=visited["color"].replace(theme.GREY, theme.INK))
    largest = float(np.clip(190 / max(cells["x"].nunique(), cells["y"].nunique()), 5, 48))
    plain = {"showgrid": False, "zeroline": False}
    return figure(
        [shading, _bubbles(visited, largest)],
        "",
        xaxis=axis("Column", cells["x"].astype(int)) | plain,
        yaxis=axis("Row", cells["y"].astype(int)) | plain | {"visible": cells["y"].nunique() > 1},
    )


def metric_curves(metrics: pd.DataFrame, time_title: str) -> dict[str, Chart]:
    """A chart for each metric of `MarketModel.metrics()`, with a line per segment."""
    means = metrics.groupby(["metric", "segment", "step"], sort=False)["value"].mean().reset_index()
    by = "segment" if means["segment"].nunique() > 1 else None
    curves = {}
    for name, rows in means.groupby("metric", sort=False):
        title = name.replace("_", " ").capitalize()
        y_title, y_format = METRIC_AXES.get(name, (title, ""))
        curves[name] = lines(
            rows, "step", "value", by=by, x_title=time_title, y_title=y_title, y_format=y_format, title=title
        )
    return curves
