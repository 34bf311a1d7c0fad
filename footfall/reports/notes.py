"""What a reader should know before acting on a study's figures."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from abm.market import Market
from abm.state.clock import WEEK
from abm.terms import declared_parameters
from footfall.formats import price_format, some_of
from footfall.studies.costs import HOW_TO_GIVE_COSTS, Costs
from footfall.studies.gaps import Cause, Gap, size_responds
from footfall.studies.variants import (
    changed_keys,
    changed_off_shelf,
    differing_events,
    extrapolated_prices,
    own_events,
    repriced,
    span_days,
)

_UNANSWERED = {  # the change, and the weight that it would take
    Cause.PRICE: ("a price change", "a price weight"),
    Cause.PRICE_WITHIN_CATEGORY: ("a price change, beyond the category's size,", "a price weight"),
    Cause.PROMOTION: ("a promotion{beyond}", "a promotion weight"),
    Cause.KIND: ("a promotion by {names}{beyond}", "a weight for that kind"),
    Cause.KIND_AGAINST_OTHERS: ("{names}, as against any other promotion,", "a weight for that kind"),
}


class Advised(str):
    """A note whose advice names an option or a key. The app has fields for those, and shows the `fact`."""

    fact: str

    @classmethod
    def of(cls, fact: str, advice: str) -> Self:
        note = cls(f"{fact} {advice}")
        note.fact = fact
        return note


def fixed_market_note(*markets: Market) -> list[str]:
    if any(map(size_responds, markets)):
        return []
    fact = (
        "This is a fixed market: nobody starts or stops buying the category, whatever its prices and range. "
        "A general price rise then looks almost free."
    )
    return [Advised.of(fact, "Set demand.category_elasticity to let its size respond.")]


def gap_sentences(gaps: Iterable[Gap]) -> list[str]:
    return list(dict.fromkeys(map(_gap_sentence, gaps)))


def _gap_sentence(gap: Gap) -> str:
    if gap.cause is Cause.STEADY_PRICES:
        return (
            "The data cannot answer what a price change does: it shows next to no price changes. "
            "These figures take the market's price weight on trust."
        )
    if gap.cause is Cause.ADDED_WEIGHT:
        return (
            f"The data cannot answer what the weight of {some_of(gap.names)} does: the fit could not "
            "estimate it, so any effect is your assumption."
        )
    change, weight = _UNANSWERED[gap.cause]
    beyond = ", beyond its discount," if gap.discount_counts else ""
    change = change.format(names=some_of(gap.names), beyond=beyond)
    if gap.fitted:
        return f"The data cannot answer what {change} does: the fit could not estimate {weight}."
    return f"Nobody's choice responds to {change.removesuffix(',')}: the market's behavior lacks {weight}."


def cost_notes(costs: Costs, markets: list[Market]) -> list[str]:
    """What became of the costs that were given, and of those that were not."""
    catalog, given, notes = markets[0].catalog, costs.given_costs, []
    if len(unknown := given.index.difference(np.concatenate([market.catalog.ids for market in markets]))):
        notes.append(f"The costs table lists products that are not in this market: {some_of(unknown)}.")
    if len(losing := catalog.ids[given.reindex(catalog.ids).to_numpy() > catalog.price]):
        notes.append(f"The costs table puts the cost above the price of {some_of(losing)}. Check its unit.")
    known = costs.model_copy(update={"margin": None}).per_unit(markets)
    lacking = [
        product
        for market, cost in zip(markets, known, strict=True)
        for product in market.catalog.ids[np.isnan(cost) & (market.catalog.price > 0)]
    ]
    which = some_of(dict.fromkeys(lacking)) if np.isfinite(known[0]).any() else "every product"
    missing = f"A cost is missing for {which}"
    if lacking and costs.margin is None:
        notes.append(Advised.of(f"{missing}, so the market's margin is left out.", HOW_TO_GIVE_COSTS))
    elif lacking and costs.margin is not None:
        notes.append(f"{missing}, so a margin of {100 * costs.margin:g}% of the regular price is assumed.")
    elif costs.margin is not None:
        notes.append("Every product has a cost, so the assumed margin is not used.")
    return notes


def extrapolation_note(outside: dict[str, tuple[float, float, float]]) -> list[str]:
    listed = some_of(
        "{0} ({1:{4}}, seen from {2:{4}} to {3:{4}})".format(product, price, low, high, price_format(low))
        for product, (price, low, high) in outside.items()
    )
    return [f"Prices lie outside what the data saw, so their effect is extrapolated: {listed}."] * bool(
        outside
    )


def cautions(base: Market, variant: Market) -> list[str]:
    notes = extrapolation_note(extrapolated_prices(base, variant))
    if (plan := variant.timeline.plan) is not None:
        if (WEEK * plan["week"] >= span_days(base)).any():
            notes.append("The plan's weeks after the last step have no effect. Set more `steps`.")
        if "cost" in plan and plan["cost"].notna().any():
            notes.append("Only a forecast reads a plan's costs. Margins here use the products' own.")
    if len(off := changed_off_shelf(base, variant)):
        notes.append(f"These products are off the shelf, so changing them does nothing: {some_of(off)}.")
    if late := [each.event.kind for each in own_events(base, variant) if each.first_day >= span_days(base)]:
        notes.append(f"Events that start after the last step have no effect: {some_of(late)}.")
    keys = changed_keys(base.scenario, variant.scenario)
    shelves_differ = any(key.startswith(("stores", "shelves")) for key in keys)
    if (len(repriced(base, variant)) or shelves_differ) and size_responds(variant):
        notes.append(
            "Its tables give it another regular shelf than the base. That makes another market, of "
            "the same size; write the change as events to see the category respond."
        )
    return notes


def why_inert(base: Market, variant: Market) -> str:
    """The reason why a variant that has no gap changes nothing."""
    keys = changed_keys(base.scenario, variant.scenario)
    if not keys:
        return (
            "it is the same market as its base. Both take the base's seed, and any setting that is "
            "given for the whole comparison"
        )
    reasons = []
    if "events" in keys:
        late = all(each.first_day >= span_days(base) for each in differing_events(base, variant))
        reasons.append(
            "its events start after the last step"
            if late
            else "its events leave what consumers see as it was, or reach nobody who buys"
        )
    if unread := [key for key in keys if key != "events"]:
        reasons.append(nothing_responds_to(unread, variant))
    return ", and ".join(reasons)


def nothing_responds_to(keys: list[str], market: Market) -> str:
    rule = market.coefficients
    weighted = {
        name for term, used in zip(rule.terms, rule.used, strict=True) if used for name, _ in term.settings
    }
    idle = declared_parameters().keys() - weighted
    named = [f"{key} (its term has no weight)" if key.rpartition(".")[2] in idle else key for key in keys]
    return f"nothing that this market measures responds to the change in {some_of(named)}"
