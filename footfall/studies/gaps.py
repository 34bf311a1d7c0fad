"""What a market cannot answer, because its consumers have no response to it."""

from dataclasses import replace
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np

from abm.day import choice_of, stages_of
from abm.events import Event, PriceChange, Promotion
from abm.events.plan import PROMOTION
from abm.market import Market
from abm.stages.census import visits
from abm.state.shelf import Shelf
from abm.values import dense
from footfall.studies.variants import PRICE_ROUNDING, differing_events, plans_differ, prices_differ, span_days

PROBED_CONSUMERS = 200  # spread evenly, so that any segment or local market above 0.5% is likely among them


class Cause(Enum):
    PRICE = auto()
    PRICE_WITHIN_CATEGORY = auto()  # a stated elasticity still answers for the category as a whole
    STEADY_PRICES = auto()  # there is a price weight, but the data's prices never moved
    PROMOTION = auto()
    KIND = auto()  # of promotion
    KIND_AGAINST_OTHERS = auto()  # promotions count, but all kinds alike
    ADDED_WEIGHT = auto()


class Gap(NamedTuple):
    cause: Cause
    fitted: bool
    """Whether the market `rests_on_data`."""
    total: bool = True
    """False where a part of the change, such as a promotion's discount, can still be answered."""
    names: tuple[str, ...] = ()
    """The kinds of promotion, or the weights."""
    discount_counts: bool = False


def size_responds(market: Market) -> bool:
    """Whether consumers start or stop buying the category as its prices and range change."""
    return market.scenario.demand.responds


def rests_on_data(market: Market) -> bool:
    """Whether it carries a fit's evidence: its uncertainty, or the prices that its data saw."""
    return market.scenario.uncertainty is not None or "lowest_price" in market.catalog.table


class Responses:
    """What a market's consumers notice on a shelf. Its terms are tried, so that a user's own count too."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self._fitted = rests_on_data(market)
        self._stages = stages_of(market, choice_of(market))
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

    def to_prices(self) -> list[Gap]:
        if not self._notices(price=2):
            if self._stages.demand.by_price_level:
                return [Gap(Cause.PRICE_WITHIN_CATEGORY, self._fitted, total=False)]
            return [Gap(Cause.PRICE, self._fitted)]
        catalog = self.market.catalog
        spread = catalog.numbers("highest_price") - catalog.numbers("lowest_price")
        return [Gap(Cause.STEADY_PRICES, self._fitted, total=False)] if np.fmax.reduce(spread) == 0 else []

    def to_promotion(self, kinds: list[str] | None, discounted: bool) -> list[Gap]:
        gaps = self.to_prices() if discounted else []
        discount_counts = discounted and not any(gap.total for gap in gaps)
        if not self._notices(promoted=True, kinds=tuple(self.market.scenario.promotion_kinds)):
            return [*gaps, Gap(Cause.PROMOTION, self._fitted, not discount_counts, (), discount_counts)]
        unseen = tuple(kind for kind in kinds or () if not self._notices(kinds=(kind,)))
        if unseen and self._notices(promoted=True):
            gaps.append(Gap(Cause.KIND_AGAINST_OTHERS, self._fitted, total=False, names=unseen))
        elif unseen:
            total = not discount_counts and list(unseen) == kinds
            gaps.append(Gap(Cause.KIND, self._fitted, total, unseen, discount_counts))
        return gaps

    def to_event(self, event: Event) -> list[Gap]:
        if isinstance(event, Promotion):
            return self.to_promotion(event.kinds, event.discount > 0)
        return self.to_prices() if isinstance(event, PriceChange) and event.change != 0 else []


def plan_gaps(market: Market) -> list[Gap]:
    if (plan := market.timeline.plan) is None:
        return []
    responses = Responses(market)
    local_price = market.by_store("price")[plan["store"].clip(0), plan["product"]]
    today = np.where(np.isnan(local_price), market.catalog.price[plan["product"]], local_price)
    repriced = "price" in plan and bool((abs(plan["price"] / today - 1) > PRICE_ROUNDING).any())
    gaps = responses.to_prices() if repriced else []
    flagged = [kind for kind in (PROMOTION, *market.promotion_kinds) if kind in plan and plan[kind].max() > 0]
    kinds = [kind for kind in flagged if kind in market.promotion_kinds]
    return gaps + (responses.to_promotion(kinds or None, repriced) if flagged else [])


def shelf_gaps(base: Market, variant: Market) -> list[Gap]:
    events = [each.event for each in differing_events(base, variant) if each.first_day < span_days(base)]
    repriced = prices_differ(base, variant)
    planned = plan_gaps(variant) if plans_differ(base, variant) else []
    if not (events or repriced):
        return planned
    responses = Responses(variant)
    gaps = [gap for event in events for gap in responses.to_event(event)]
    return planned + gaps + (responses.to_prices() if repriced else [])


def _weights(market: Market) -> dict[str, list[float]]:
    rule = market.coefficients
    columns = zip(rule.terms, rule.beta.T.tolist(), rule.used, strict=True)
    return {term.name: column for term, column, used in columns if used}


def unfitted_weights(fit: Market, one: Market, other: Market) -> list[Gap]:
    """The weights in which two markets differ, and which the fit that they come from lacks."""
    before, after = _weights(one), _weights(other)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    added = changed - {term.name for term in fit.coefficients.terms}
    return [Gap(Cause.ADDED_WEIGHT, True, names=tuple(sorted(added)))] if added and rests_on_data(fit) else []
