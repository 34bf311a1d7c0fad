"""The sections of a calibration's report."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from abm.terms import declared_parameters, meaning
from calibration.validation.customers import HABITUAL, LEAST_PURCHASES
from footfall.reports import charts
from footfall.reports.calibration.tables import CalibrationTables
from footfall.reports.calibration.verdict import BASELINES, Summary, sizes
from footfall.reports.output import Section, TextTable

LEADING_GROUPS = 4
BEYOND_CHANCE = 3  # standard errors, as many traits are compared
ENDINGS = {"converged": "converged", "evaluations": "spent its budget", "time": "ran out of time"}
LOSSES = {
    "hit_rate": "Share of purchases missed",
    "log_loss": "Log loss (nats)",
    "shares": "Error in weekly shares",
}


def of(result: CalibrationTables) -> list[Section]:
    parts = {
        "The next purchase": _micro,
        "The market, left to run freely": _macro,
        "What drives a choice": _weights,
        "What each term is worth": _worth,
        "Who is predictable, and what comes before a switch": _customers,
        "The search": _search,
        "The data": _data,
    }
    return [Section(title, blocks) for title, part in parts.items() if (blocks := part(result))]


def score_table(scores: pd.DataFrame) -> TextTable:
    named = scores.assign(model=scores["model"].str.replace("_", " "))
    return TextTable(named, {"hit_rate": ".1%", "top_5": ".1%", "log_loss": ".3f"})


def _micro(result: CalibrationTables) -> list[Any]:
    if result.scores is None:
        return []
    scores = result.scores.replace({"model": BASELINES})
    overall = scores[scores["kind"] == "all"]
    by_kind = scores[scores["kind"] != "all"].sort_values("kind", kind="stable")
    bars = partial(charts.bars, overall, "model", color_labels=True)
    with charts.shared_colors(dict.fromkeys(BASELINES.values(), charts.GREY)):
        pair = [
            bars("hit_rate", title="Hit rate", value_title="Held-out purchases named", value_format=".0%"),
            bars("log_loss", title="Log loss", value_title="Nats per purchase (lower is better)"),
        ]
    return [
        "Each held-out purchase is predicted from earlier days only. A tie among k products scores 1/k.",
        pair,
        "A repeat is of a product that the customer bought on their last visit, and a switch of any other.",
        score_table(by_kind[["kind", "model", "purchases", "hit_rate", "top_5", "log_loss"]]),
        charts.scatter(
            result.reliability,
            "confidence",
            "hit_rate",
            low="low",
            high="high",
            diagonal=True,
            title="Reliability: on the diagonal, a probability means what it says",
            x_title="Probability given to the top prediction",
            y_title="Share of those that were right",
            x_format=".0%",
            y_format=".0%",
        ),
    ]


def _macro(result: CalibrationTables) -> list[Any]:
    groups = result.backtest_groups
    if groups is None:
        return []
    by = result.summary["backtest"]["by"]
    total = groups.groupby("week")["actual"].transform("sum")
    shares = groups.assign(
        **{name: groups[name] / total for name in ("actual", "simulated", "naive", "low", "high")}
    )
    shares = shares[total >= total.median() / 3]  # a stub of a week has no share to speak of
    sold = groups.groupby("group")["actual"].sum().nlargest(LEADING_GROUPS)
    leaders = sold.index[sold >= sold.max() / 20]
    lines = partial(charts.lines, by="series", low="low", high="high", y_format=".0%", from_zero=True)
    figures = []
    for leader in leaders:
        rows = shares[shares["group"] == leader].melt(
            ["week", "low", "high"], ["simulated", "actual", "naive"], "series", "share"
        )
        rows.loc[rows["series"] != "simulated", ["low", "high"]] = np.nan
        title = f"{by.capitalize()} {leader}"
        with charts.shared_colors({"actual": charts.INK, "naive": charts.GREY}):
            figures.append(
                lines(rows, "week", "share", title=title, x_title="Week", y_title="Share of the category")
            )
    blocks: list[Any] = [
        "From the hold-out date the market runs on its own choices, given the real shopping occasions, "
        "prices and promotions. Bands hold 90% of the sampling noise. The naive forecast is the previous "
        "13 weeks' shares.",
        *(figures[first : first + 2] for first in range(0, len(figures), 2)),
    ]
    if result.reach is not None:
        reach = result.reach.nlargest(8, "penetration_actual")
        reach = reach[["group", *sorted(reach.columns[1:])]].rename(columns={"group": by})
        caption = (
            "Penetration is the share of buyers who bought it; repeat rate, the share of those who did "
            "so again."
        )
        blocks.append(TextTable(reach, dict.fromkeys(reach.columns[1:], ".1%"), caption))
    return blocks


def _interval(figures: dict[str, float]) -> str:
    return f"{figures['estimate']:.2f} ({figures['low']:.2f} to {figures['high']:.2f})"


def _weights(result: CalibrationTables) -> list[Any]:
    summary, weights = result.summary, result.weights
    smooth = weights["low"].notna().any()
    facts = ["Weights sum to 1 with the trembling hand, and a coefficient is a weight times the sharpness."]
    facts.append(
        "Intervals are 90%." if smooth else "This objective is not smooth, so the weights have no intervals."
    )
    for name in sorted(declared_parameters().keys() & summary.keys()):
        parameter = declared_parameters()[name]
        ends = summary["parameter_intervals"].get(name)
        if ends or parameter.fit:
            value = f"{summary[name]:.3g}" + " days" * bool(parameter.half_life_of)
            facts.append(
                f"The fitted {name} is {value}{f' ({ends[0]:.3g} to {ends[1]:.3g})' if ends else ''}."
            )
    if unclear := summary["cannot_be_told_from_zero"]:
        facts.append(f"The data cannot tell these from zero: {', '.join(unclear)}.")
    weights = weights.sort_values("weight", ascending=False, kind="stable")
    bounds: dict[str, Any] = {"low": "weight_low", "high": "weight_high"} if smooth else {}
    filled = weights.replace("", np.nan).dropna(axis=1, how="all")
    blocks: list[Any] = [
        " ".join(facts),
        charts.bars(weights.dropna(subset="weight"), "term", "weight", value_title="Weight", **bounds),
        TextTable(filled, dict.fromkeys(weights.columns[1:-1], ".3f")),
    ]
    families = weights["term"].str.partition(":")[0].drop_duplicates()
    meanings = families.map(meaning).str.replace("`", "")
    blocks.append(pd.DataFrame({"term": families, "meaning": meanings}))
    if price := summary.get("unconstrained_price"):
        shelves = (
            "the prices that you supplied"
            if summary["prices_supplied"]
            else "shelves rebuilt from other customers' lines of the same week"
        )
        blocks.append(
            f"Without its sign constraint the price coefficient is {_interval(price)}, fitted on "
            f"{shelves}. A product with a small share loses about that many percent of its purchases when "
            "its price rises by 1%."
        )
    demand = summary["demand"]
    if "attraction" in demand:
        blocks.append(
            f"The log odds that a trip ends in a purchase rise by {_interval(demand['attraction'])} "
            "per unit of the shelf's utility."
        )
    if "quantity_elasticity" in demand:
        blocks.append(
            f"Units beyond the first have a price elasticity of {_interval(demand['quantity_elasticity'])}."
        )
    if summary["fixed_market"]:
        blocks.append(
            "Nothing tells how the whole category responds, so what-ifs are shares of a fixed market. To "
            "change that, fit one category of a whole store's log, or assume a category elasticity."
        )
    if result.segments is not None:
        table = result.segments.set_index("segment").T.add_prefix("segment ")
        caption = "Latent segments: their shares and coefficients."
        blocks.append(TextTable(table.reset_index(names="term"), dict.fromkeys(table, ".2f"), caption))
    return blocks


def _worth(result: CalibrationTables) -> list[Any]:
    dropped = result.dropped_terms
    if dropped is None or dropped.empty:
        return []
    refitted = result.weights["low"].notna().any()
    blocks: list[Any] = [
        "Each term is left out in turn, "
        f"{'the others are refitted' if refitted else 'the others stay as they are'}, "
        "and held-out purchases are scored again. Terms that overlap cover for each other.",
        [
            charts.bars(
                dropped, "term", "log_loss_rise", value_title="Nats per purchase", title="Rise in log loss"
            ),
            charts.bars(
                dropped,
                "term",
                "hit_rate_fall",
                value_title="Share of purchases",
                title="Fall in hit rate",
                value_format=".1%",
            ),
        ],
    ]
    if result.placebo is not None:
        rise = result.placebo["log_loss_rise"]
        finding = (
            "the real links predict better than any shuffle"
            if rise.min() > 0.001
            else "the real links do no better than shuffled ones"
        )
        blocks.append(
            f"Placebo for the social term: with the network shuffled {len(rise)} times, log loss changes by "
            f"{rise.min():+.4f} to {rise.max():+.4f}, so {finding}. At most this shows association, "
            "and not cause: "
            "neighbours also share stores and tastes."
        )
    return blocks


def _customers(result: CalibrationTables) -> list[Any]:
    if result.customers is None or result.habitual_traits is None or result.switch_triggers is None:
        return []
    people = result.customers[result.customers["purchases"] >= LEAST_PURCHASES]
    blocks = list[Any]()
    if len(people):
        tenth = np.bincount((people["hit_rate"] * 10 + 1e-9).clip(upper=9).astype(int), minlength=10)
        spread = pd.DataFrame(
            {"hit_rate": [f"{10 * i}–{10 * i + 10}%" for i in range(10)], "customers": tenth}
        )
        blocks += [
            f"Of the {len(people):,} customers with {LEAST_PURCHASES} or more held-out purchases, "
            f"{(people['hit_rate'] >= HABITUAL).mean():.0%} are habitual: the model names at least "
            f"{HABITUAL:.0%} of "
            f"their purchases. For {(people['hit_rate'] <= 1 - HABITUAL).mean():.0%} it names next to none.",
            charts.bars(
                spread,
                "hit_rate",
                "customers",
                value_title="Customers",
                label_title="Own purchases predicted",
                horizontal=False,
            ),
        ]
    traits = result.habitual_traits
    if len(traits):
        clear = traits[traits["z"].abs() >= BEYOND_CHANCE]
        said = [
            f"{row.trait} ({row.habitual:.2f} against {row.others:.2f})" for row in clear.head(4).itertuples()
        ]
        apart = (
            f"Before the hold-out they already differed from the others in {', '.join(said)}."
            if said
            else "Nothing known of them sets them apart beyond chance."
        )
        blocks += [
            apart,
            TextTable(traits, caption="Means by group. A z beyond ±3 is unlikely to be chance.", max_rows=8),
        ]
    if len(triggers := result.switch_triggers):
        blocks.append(
            charts.bars(
                triggers.assign(condition=triggers["condition"].str.removeprefix("the ")),
                "condition",
                "change",
                low="low",
                high="high",
                title="How much more often the same customer switches when:",
                value_title="Change in the share of purchases that are switches",
                value_format="+.0%",
            )
        )
    return blocks


def _search(result: CalibrationTables) -> list[Any]:
    search, objective = result.summary["search"], result.summary["objective"]
    ended = ENDINGS[search["stopped"]]
    text = f"The {search['method']} search {ended} after {search['evaluations']:,} evaluations."
    if objective == "shares":
        text += " It began from a first fit by Newton steps, and ran the market freely for each candidate."
    if search["newton_passes"]:
        text += (
            " It searched the terms' parameters, with Newton steps on the weights inside. The winner's "
            "weights were then fitted on all training purchases."
        )
    axes: dict[str, Any] = {"x_title": "Evaluations", "y_title": LOSSES[objective]}
    curve = charts.lines(result.convergence, "evaluations", "loss", title="Best loss", **axes)
    if result.trials is None:
        return [text, curve]
    caption = "Settings tried on the last quarter of the training period."
    return [text, curve, TextTable(result.trials, {"value": "g", "validation_log_loss": ".4f"}, caption)]


def _data(result: CalibrationTables) -> list[Any]:
    return data_blocks(result.summary, result.ledger, result.side_ledger)


def data_blocks(summary: Summary, ledger: pd.DataFrame, side_ledger: pd.DataFrame | None) -> list[Any]:
    blocks: list[Any] = [sizes(summary)] if "size_check" in summary else []
    blocks.append(TextTable(ledger, caption="The rows below the first add up to it."))
    if side_ledger is not None:
        blocks.append(TextTable(side_ledger, caption="The same account of the other tables."))
    return [*blocks, *summary["notes"]]
