"""The charts of the reports and the app: functions from DataFrames to Plotly figures.

A figure is a plain dict that is ready for JSON; `plotly.graph_objects.Figure(chart)` makes it an object.
"""

from footfall.reports.charts.general import bars, heat_map, lines, scatter
from footfall.reports.charts.market import city_map, grid_map, metric_curves, product_map
from footfall.reports.charts.shares import leaders_and_other, shares_over_time
from footfall.reports.charts.theme import CONFIG, GREY, INK, OTHER, Chart, series_colors, shared_colors

__all__ = [
    "CONFIG",
    "GREY",
    "INK",
    "OTHER",
    "Chart",
    "bars",
    "city_map",
    "grid_map",
    "heat_map",
    "leaders_and_other",
    "lines",
    "metric_curves",
    "product_map",
    "scatter",
    "series_colors",
    "shared_colors",
    "shares_over_time",
]
