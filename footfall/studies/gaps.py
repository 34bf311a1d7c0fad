"""What a market cannot answer, because its consumers have no response to it."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from abm.day import choice_of, stages_of
from abm.events import Event, PriceChange, Promotion
from abm.market import Market
from abm.state.shelf import Shelf
from abm.terms import declared_parameters
from abm.values import dense
from footfall.studies.substitution import visits
from footfall.studies.variants import changed_keys, differing_events, prices_differ, span_days
from footfall.studies.wording import some_of

PROBED_CONSUMERS = 200


class Gap(NamedTuple):
    sentence: str
    total: bool = True
    """False where a part of the change, such as a promotion's discount, can still be answered."""


def rests_on_data(market: Market) -> bool:
    """Whether it carries a fit's evidence: its uncertainty, or the prices that its data saw."""
    return market.scenario.uncertainty is not None or "lowest_price" in market.catalog.table


class Responses:
    """What a market's consumers notice on a shelf. Its terms are tried, so that a user's own count too."""

    def __init__(self, market: Market) -> None:
        self.market, self._stages = market, stages_of(market, choice_of(market))
        some = np.unique(np.linspace(0, len(market.population) - 1, PROBED_CONSUMERS).astype(int))
        self._blocks = list(visits(self._stages, 0, some))
        self._notices = cache(self._try)  # a plan may hold hundreds of prices

    def _try(self, price: float = 1, promoted: bool = False, kinds: tuple[str, ...] = ()) -> bool:
        for block in self._blocks:
            plain = Shelf.plain(block.shelf.regular, block.shelf.available)
            on = np.ones_like(plain.promotion)
            new_price = plain.price * price ** np.linspace(1, 2, block.shape[1])  # a term may read only gaps
            other = Shelf(new_price, new_price, on * promoted, plain.available, dict.fromkeys(kinds, on))
            before, after = (
                self._stages.choice.revalued(replace(block, shelf=shelf)) for shelf in (plain, other)
            )
            for old, new in zip(before, after, strict=True):
                if old and not np.array_equal(dense(old, block.shape), dense(new, block.shape)):
                    return True
        return False

    def _gap(self, change: str, weight: str, total: bool = True) -> Gap:
        if rests_on_data(self.market):
            sentence = f"The data cannot answer what {change} does: the fit could not estimate {weight}."
        else:
            change = change.removesuffix(",")
            sentence = f"Nobody's choice responds to {change}: the market's behavior lacks {weight}."
        return Gap(sentence, total)

    def to_prices(self) -> list[Gap]:
        if not self._notices(price=2):
            if (
                self._stages.demand.by_price_level
            ):  # the stated elasticity still answers for the whole category
                return [
                    self._gap("a price change, beyond the category's size,", "a price weight", total=False)
                ]
            return [self._gap("a price change", "a price weight")]
        catalog = self.market.catalog
        spread = catalog.numbers("highest_price") - catalog.numbers("lowest_price")
        if np.fmax.reduce(spread) == 0:
            sentence = (
                "The data cannot answer what a price change does: it shows next to no price changes. "
                "These figures take the market's price weight on trust."
            )
            return [Gap(sentence, total=False)]
        return []

    def to_promotion(self, kinds: list[str] | None, discounted: bool) -> list[Gap]:
        gaps = self.to_prices() if discounted else []
        cut_counts = discounted and not any(gap.total for gap in gaps)
        beyond = ", beyond its discount," if cut_counts else ""
        every_kind = tuple(self.market.scenario.promotion_kinds)
        if not self._notices(promoted=True, kinds=every_kind):
            return [*gaps, self._gap(f"a promotion{beyond}", "a promotion weight", not cut_counts)]
        unseen = [kind for kind in kinds or () if not self._notices(kinds=(kind,))]
        if unseen and self._notices(promoted=True):
            change = f"{some_of(unseen)}, as against any other promotion,"
            gaps.append(self._gap(change, "a weight for that kind", total=False))
        elif unseen:
            change = f"a promotion by {some_of(unseen)}{beyond}"
            gaps.append(self._gap(change, "a weight for that kind", not cut_counts and unseen == kinds))
        return gaps

    def to_event(self, event: Event) -> list[Gap]:
        if isinstance(event, Promotion):
            return self.to_promotion(event.kinds, event.discount > 0)
        return self.to_prices() if isinstance(event, PriceChange) and event.change != 0 else []


def gaps_between(base: Market, variant: Market) -> list[str]:
    """Which of a variant's changes the market has no answer to."""
    return shelf_gaps(base, variant) + unfitted_weights(base, base, variant)


def shelf_gaps(base: Market, variant: Market) -> list[str]:
    events = [each.event for each in differing_events(base, variant) if each.first_day < span_days(base)]
    gaps, repriced = [], prices_differ(base, variant)
    if events or repriced:
        responses = Responses(variant)
        gaps = [gap for event in events for gap in responses.to_event(event)]
        gaps += responses.to_prices() if repriced else []
    return [*dict.fromkeys(gap.sentence for gap in gaps)]


def _weights(market: Market) -> dict[str, list[float]]:
    rule = market.coefficients
    columns = zip(rule.terms, rule.beta.T.tolist(), rule.used, strict=True)
    return {term.name: column for term, column, used in columns if used}


def unfitted_weights(fit: Market, one: Market, other: Market) -> list[str]:
    """About the weights in which two markets differ, and which the fit that they come from lacks."""
    before, after = _weights(one), _weights(other)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    added = changed - {term.name for term in fit.coefficients.terms}
    if not (added and rests_on_data(fit)):
        return []
    return [
        f"The data cannot answer what the weight of {some_of(sorted(added))} does: the fit could not "
        "estimate it, so any effect is your assumption."
    ]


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
