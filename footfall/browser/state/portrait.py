"""One consumer as charts: why they chose as they did, what they hold in mind, and what comes next."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from footfall.browser.state.sliders import term_label
from footfall.browser.state.watching import WatchedModel
from footfall.reports import charts

MOST_BARS = 8
UNDECIDED = "#d9dee4"


@dataclass(frozen=True)
class Card:
    title: str
    caption: str
    chart: charts.Chart | None = None


def portrait(model: WatchedModel, customer: str, looks: pd.DataFrame) -> list[Card]:
    """`looks` holds each product's `name` and `color`, by its id."""

    def largest(rows: pd.DataFrame, value: str, title: str, **more: Any) -> charts.Chart:
        rows = rows.nlargest(MOST_BARS, value)
        own = looks.loc[rows.index]
        chart = charts.bars(rows.assign(product=own["name"]), "product", value, value_title=title, **more)
        chart["data"][0]["marker"]["color"] = list(own["color"])
        return chart

    consumer = model.consumer(customer)
    options, beliefs = consumer.options(), consumer.beliefs()
    title = f"Consumer {customer}" + f", segment {consumer.segment}" * (len(model.market.segments) > 1)
    panels = [Card(title, *_why(model, consumer.row, options, looks))]
    if len(beliefs):
        held = beliefs[beliefs["belief"] == (kind := beliefs["belief"].iloc[0])]
        held = held.assign(low=held["mean"] - held["uncertainty"], high=held["mean"] + held["uncertainty"])
        title = "Chance of a win" if kind == "beta" else "Expected rating or reward"
        caption = "The products they expect most of, give or take one standard deviation."
        panels.append(
            Card("What they believe", caption, largest(held, "mean", title, low="low", high="high"))
        )
    if "memory" in options and len(held := options[options["memory"] > 0]):
        caption = "Memory rises with each purchase, and then fades."
        panels.append(Card("What they remember", caption, largest(held, "memory", "Utility from memory")))
    chances = largest(options, "probability", "Chance (%)", value_format=".1%")
    return [*panels, Card("Their next choice", "If they shopped now.", chances)]


def _why(
    model: WatchedModel, row: int, options: pd.DataFrame, looks: pd.DataFrame
) -> tuple[str, charts.Chart | None]:
    """The latest choice of this run, or else the likeliest next one, beside its likeliest rival."""
    if choice := model.choices.get(row):
        reasons, role, scenario = model.reasons(row), "chosen", model.market.scenario
        what, when = looks["name"][reasons.columns[0]], choice.day // scenario.step_days + 1
        caption = f"Chose {what} ({scenario.step} {when}), with a chance of {choice.probability[0]:.1%}. "
        caption += "It had the most utility." if choice.had_best_utility else "Another had more utility."
    else:
        parts = options.sort_values("probability", ascending=False).iloc[:, 3:]
        reasons, role = (parts - parts.mean()).T.iloc[:, :2], "likeliest"
        caption = "No purchase in this run yet. This is what would sway their next one."
    if reasons.empty:
        return caption, None
    reasons = reasons.loc[reasons.abs().max(axis=1).nlargest(MOST_BARS).index]
    names, colors = looks.loc[reasons.columns, ["name", "color"]].to_numpy().T
    reasons = reasons.rename(term_label).set_axis(names, axis=1).rename_axis(index="term", columns="product")
    rows, axis = reasons.stack().rename("utility").reset_index(), "Utility, against the average product"
    chart = charts.bars(rows, "term", "utility", by="product", value_title=axis, value_format="+.2f")
    for place, (trace, color) in enumerate(zip(chart["data"], colors, strict=True)):
        trace["name"] += f" ({'closest rival' if place else role})"
        trace["marker"]["color"] = UNDECIDED if place and color == colors[0] else color
    return caption, chart
