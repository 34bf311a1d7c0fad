"""Which purchases and which customers a fit predicts, and what comes before a switch."""

import numpy as np
import pandas as pd

from calibration.objectives.predictions import scores_of
from calibration.objectives.statistics import Z_90, clustered_error
from calibration.replay.shelves import ShelfFacts

HABITUAL = 0.9  # the hit rate from which a customer counts as habitual, as in Andrei 2013
# These three are judgements.
LEAST_PURCHASES = 3  # held out, for a customer's hit rate to count
LEAST_GROUP = 10
DISCOUNT = 0.05  # off the regular price, from which a purchase counts as a deal


def line_context(facts: ShelfFacts) -> pd.DataFrame:
    """Each line's kind (repeat, switch or new customer), and what the customer's last visit was like."""
    panel = facts.panel
    regular = panel.market.catalog.price[panel.product]
    lines = pd.DataFrame(
        {"consumer": panel.consumer, "day": panel.day, "product": panel.product, "store": panel.store}
    )
    lines["deal"] = (facts.promoted > 0) | (panel.price < (1 - DISCOUNT) * regular)
    by_product = lines.groupby(["consumer", "product"])["day"]
    lines["trial"] = lines["day"] == by_product.transform("min")
    visits = lines.drop_duplicates(["consumer", "day"]).set_index(["consumer", "day"], drop=False)
    last = (
        visits.groupby(level="consumer").shift().reindex(pd.MultiIndex.from_frame(lines[["consumer", "day"]]))
    )
    last = last.reset_index(drop=True)
    size = len(panel.market.catalog) * len(panel.market.population)
    bought = lines["consumer"].astype(np.int64) * len(panel.market.catalog) + lines["product"]
    repeat = (last["day"] * size + bought).isin(lines["day"] * size + bought)
    lines["kind"] = np.where(last["day"].isna(), "new customer", np.where(repeat, "repeat", "switch"))
    return lines.join(last[["day", "product", "store", "deal", "trial"]].add_prefix("last_"))


def scores_by_kind(predictions: dict[str, pd.DataFrame], context: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for model, lines in predictions.items():
        kinds = context["kind"][lines.index]
        parts = {"all": lines} | {kind: lines[kinds == kind] for kind in ("repeat", "switch", "new customer")}
        rows += [
            {"model": model, "kind": kind, **scores_of(part)} for kind, part in parts.items() if len(part)
        ]
    return pd.DataFrame(rows)


def reliability(predictions: pd.DataFrame) -> pd.DataFrame:
    """How often the top prediction is right, by how sure of it the model is."""
    bins = predictions.groupby((predictions["confidence"] * 10).clip(upper=9).astype(int))
    table = bins.agg(confidence=("confidence", "mean"), hit_rate=("hit", "mean"), purchases=("hit", "size"))
    reach = Z_90 * np.sqrt(
        (table["hit_rate"] * (1 - table["hit_rate"]) + 1 / table["purchases"]) / table["purchases"]
    )
    table = table.assign(
        low=(table["hit_rate"] - reach).clip(0), high=(table["hit_rate"] + reach).clip(upper=1)
    )
    return table.reset_index(drop=True)


def customer_table(facts: ShelfFacts, predictions: pd.DataFrame, context: pd.DataFrame) -> pd.DataFrame:
    """Each customer's held-out hit rate, beside how they shopped before the hold-out."""
    panel = facts.panel
    scored = predictions.groupby(context["consumer"])["hit"].agg(purchases="size", hit_rate="mean")
    before = context[panel.training].groupby("consumer")
    traits = pd.DataFrame(
        {
            "earlier_purchases": before.size(),
            "products_tried": before["product"].nunique(),
            "share_of_favourite": before["product"].value_counts(normalize=True).groupby("consumer").max(),
            "share_on_deal": before["deal"].mean(),
            "stores_visited": before["store"].nunique(),
        }
    )
    table = scored.join(traits.loc[:, traits.nunique() > 1])
    return table.set_index(panel.market.population.ids[table.index]).reset_index()


def habitual_traits(facts: ShelfFacts, customers: pd.DataFrame) -> pd.DataFrame:
    """Means among the habitual customers and the others, the most telling first."""
    people = customers[customers["purchases"] >= LEAST_PURCHASES].set_index("customer")
    habitual = people.pop("hit_rate") >= HABITUAL
    traits = people.drop(columns="purchases")
    if (known := facts.panel.dataset.consumers) is not None:
        known = known.set_index("customer").reindex(people.index)
        for name in known.columns[
            known.nunique().between(2, 20) | known.dtypes.map(pd.api.types.is_float_dtype)
        ]:
            column = known[name]
            levels = (
                column.to_frame()
                if column.dtype.kind == "f"
                else pd.get_dummies(column, name, ": ", dtype=float)
            )
            traits = pd.concat([traits, levels.where(column.notna(), axis=0)], axis=1)
    rows = []
    for name, values in traits.items():
        ours, theirs = values[habitual].dropna(), values[~habitual].dropna()
        if min(len(ours), len(theirs)) >= LEAST_GROUP and values.std() > 0:
            z = (ours.mean() - theirs.mean()) / (values.std() * np.sqrt(1 / len(ours) + 1 / len(theirs)))
            rows.append((str(name).replace("_", " "), ours.mean(), theirs.mean(), z))
    table = pd.DataFrame(rows, columns=["trait", "habitual", "others", "z"])
    return table.sort_values("z", key=abs, ascending=False, ignore_index=True)


def switch_triggers(facts: ShelfFacts, context: pd.DataFrame) -> pd.DataFrame:
    """How much more often the same customer switches when each condition holds, with a 90% interval.

    It is a linear probability model with a constant per customer, and errors clustered by customer.
    """
    lines = context[context["kind"] != "new customer"]
    gap = lines["day"] - lines["last_day"]
    conditions = {
        "the last product was a first try": lines["last_trial"],
        "the last product was bought on a deal": lines["last_deal"],
        "the store is not last time's": lines["store"] != lines["last_store"],
        "the gap since last time is longer than usual": gap
        > gap.groupby(lines["consumer"]).transform("median"),
    }
    if calendar := facts.promotions.get(""):
        running = calendar.at(
            lines["day"].to_numpy(), lines["store"].to_numpy(), lines["last_product"].to_numpy(int)
        )
        conditions["the last product is on promotion now"] = pd.Series(running > 0, lines.index)
    switched, rows = (lines["kind"] == "switch").to_numpy(float), []
    consumer = lines["consumer"].to_numpy()
    for condition, holds in conditions.items():
        x = holds.to_numpy(float)
        dx, dy = (
            v - (np.bincount(consumer, v) / np.bincount(consumer).clip(1))[consumer] for v in (x, switched)
        )
        if dx @ dx >= LEAST_GROUP:
            change = dx @ dy / (dx @ dx)
            reach = Z_90 * clustered_error(dx * (dy - change * dx) / (dx @ dx), consumer)
            rows.append(
                (condition, int(x.sum()), switched[x > 0].mean(), change, change - reach, change + reach)
            )
    table = pd.DataFrame(rows, columns=["condition", "purchases", "switch_rate", "change", "low", "high"])
    return table.sort_values("change", ascending=False, ignore_index=True)
