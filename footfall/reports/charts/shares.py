"""Market shares that stay legible with hundreds of products."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from footfall.reports.charts.general import lines
from footfall.reports.charts.theme import OTHER, Chart


def leaders_and_other(
    frame: pd.DataFrame, label: str, value: str, top: int = 8, keep: Iterable[str] = ()
) -> pd.Series:
    """The `label` column with all but the `top` by total `value` renamed, for grouping; `keep` comes first.

    It is an ordered categorical: the largest first, and the rest last.
    """
    codes, names = pd.factorize(frame[label], use_na_sentinel=False)
    totals = frame[value].abs().groupby(codes).sum().set_axis(names.astype(str))
    ranked = list(totals.sort_index().sort_values(ascending=False, kind="stable").index)
    if len(ranked) > top + 1:
        wanted = set(keep)
        leaders = sorted((n for n in ranked if n != OTHER), key=lambda name: name not in wanted)[:top]
        ranked = [*(name for name in ranked if name in leaders), OTHER]
    places = pd.Index(ranked).get_indexer(totals.index) % max(len(ranked), 1)  # not found is -1: the last
    return pd.Series(pd.Categorical.from_codes(places[codes], ranked, ordered=True), frame.index, name=label)


def shares_over_time(
    sales: pd.DataFrame,
    *,
    by: str = "product",
    value: str = "units",
    time: str = "step",
    time_title: str = "Week",
    title: str = "",
    top: int = 8,
    keep: Iterable[str] = (),
    events: Iterable[tuple[Any, str]] = (),
) -> Chart:
    """The leaders' shares of `value` per step, in a band that holds 90% of the replicates."""
    replicate = sales.get("replicate", pd.Series(0, sales.index, name="replicate"))
    groups = [leaders_and_other(sales, by, value, top, keep), sales[time], replicate]
    totals = sales[value].groupby(groups, observed=False).sum()
    shares = (totals / totals.groupby(level=[1, 2]).transform("sum")).groupby(level=[0, 1], observed=True)
    table = pd.DataFrame(
        {"share": shares.mean(), "low": shares.quantile(0.05), "high": shares.quantile(0.95)}
    )
    banded = replicate.nunique() > 1
    chart = lines(
        table.reset_index(),
        time,
        "share",
        by=by,
        low="low" if banded else None,
        high="high" if banded else None,
        events=events,
        title=title,
        x_title=time_title,
        y_title=f"Share of {value} (%)",
        y_format=".1%",
        from_zero=True,
    )
    means = table["share"].groupby(level=0, observed=True).mean()
    if means.get(OTHER, 0) > 2 * means.drop(OTHER, errors="ignore").max():
        # A long tail would flatten the leaders. It stays in the legend, one click away.
        for trace in chart["data"]:
            trace["visible"] = "legendonly" if trace["legendgroup"] == OTHER else True
    return chart
