"""Refusing keys and events that can have no effect.

What an earlier file wrote may be left idle by a later one, as a `degree` is by `network: {kind: none}`.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from abm.events.timeline import Scheduled, Timeline
from abm.io.tables import snake_case
from abm.runtime.errors import InputError, suggest
from abm.scenario import Scenario
from abm.state.market_state import MarketState
from abm.state.products import MADE_UP_SETTINGS, PRODUCT_WAYS

DELIVERY_COLUMNS = ["first_step", "last_step", "opens_at", "closes_at"]
SETTING_OF_EVENTS = ["products", "stores", "shelves", "consumers.table"]


class Idle(NamedTuple):
    key: str
    causes: list[str]  # the keys that leave it idle
    reason: str
    may_stand_by: bool = True  # whether it may be written beside a cause, for a sweep to switch on


def refuse_idle(scenario: Scenario, market: MarketState, timeline: Timeline) -> None:
    found = chain(
        _in_products(scenario, market),
        _in_consumers(scenario, market),
        _in_demand(scenario, market),
        _in_behavior(scenario),
        _in_network(scenario),
        _in_world(scenario, market),
        _in_events(scenario, market, timeline),
    )
    for key, causes, reason, may_stand_by in found:
        written = scenario.layer_of(key)
        overruled = max(map(scenario.layer_of, causes), default=0)
        if written > overruled or (written and written == overruled and not may_stand_by):
            raise InputError(f"{key}: this has no effect, as {reason}")


def _in_products(scenario: Scenario, market: MarketState) -> Iterator[Idle]:
    table = market.catalog.table
    spec, ways = scenario.products, [f"products.{way}" for way in PRODUCT_WAYS]
    for key, made_by in MADE_UP_SETTINGS.items():
        if not any(getattr(spec, way) for way in made_by):
            reason = f"it is for products made by `{'` or `'.join(made_by)}`. Remove it."
            yield Idle(f"products.{key}", ways, reason, may_stand_by=False)
    if not scenario.delivers and not scenario.is_fitted:
        for column in table.filter(DELIVERY_COLUMNS).dropna(axis=1, how="all"):
            reason = f"only a delivery market reads their `{column}`. Add `delivery: {{}}`, or remove it."
            yield Idle("products", ["delivery", "platform"], reason)
    columns = [*table, *market.population.table]
    for name in scenario.categories:
        if snake_case(name) not in columns:
            reason = f"no table has a column '{name}'. {suggest(name, columns)}"
            yield Idle("categories", [*ways, "consumers.table"], reason, may_stand_by=False)


def _in_consumers(scenario: Scenario, market: MarketState) -> Iterator[Idle]:
    population = market.population
    defaults = {
        "purchase_rate": ["consumers.purchase_rate"],
        "quantity": ["demand.quantity"],
        "buy_probability": ["demand.buy_probability"],
        "first_step": ["delivery.newcomers"],
        "store": [f"stores.{name}.share" for name in scenario.stores],
        "segment": [f"segments.{name}.share" for name in scenario.segments],
    }
    for name in scenario.segments:
        defaults[snake_case(f"segment {name}")] = [f"segments.{name}.share"]
    for column, keys in defaults.items():
        if population.all_have(column):
            reason = f"every consumer has a `{column}` of their own. Change that column of their table."
            yield from (Idle(key, ["consumers.table"], reason) for key in keys)
    if scenario.consumers.arrivals == "daily":
        for key in ("consumers.purchase_rate", "consumers.rate_spread"):
            yield Idle(key, ["consumers.arrivals"], "arrivals are daily. Set `consumers.arrivals` to random.")


def _in_demand(scenario: Scenario, market: MarketState) -> Iterator[Idle]:
    demand = scenario.demand
    if scenario.is_fitted and scenario.layer_of("demand") == 1:
        return  # a fit stores its job's `demand` as that was stated
    if demand.attraction is None and demand.category_elasticity is None and not demand.responds:
        yield Idle(
            "demand.buy_probability",
            ["demand.attraction", "demand.category_elasticity"],
            "the market's size is fixed. Give a `category_elasticity` or an `attraction` too.",
        )
    for key in ("stock_half_life", "stock_size") if not demand.stock_weight else ():
        yield Idle(
            f"demand.{key}", ["demand.stock_weight"], "nobody keeps a stock. Give a `stock_weight` too."
        )
    if demand.category_elasticity is not None and demand.lasting_attraction:
        reason = "`category_elasticity` sets it. Remove one of them."
        yield Idle("demand.lasting_attraction", ["demand.category_elasticity"], reason, may_stand_by=False)
    if demand.quantity_elasticity and demand.quantity == 1 and "quantity" not in market.population.table:
        yield Idle(
            "demand.quantity_elasticity",
            ["demand.quantity", "consumers.table"],
            "it moves the units beyond the first, and nobody buys any. Give a `quantity` above 1 too.",
        )


def _in_behavior(scenario: Scenario) -> Iterator[Idle]:
    if not scenario.segments:
        return
    own_keys = [
        {*segment.model_dump(exclude_unset=True), *(f"weights.{name}" for name in segment.weights)}
        for segment in scenario.segments.values()
    ]
    for key in sorted(set.intersection(*own_keys) - {"weights"}):
        causes = [f"segments.{name}.{key}" for name in scenario.segments]
        yield Idle(f"behavior.{key}", causes, f"every segment has its own. Change theirs, as `{causes[0]}`.")


def _in_network(scenario: Scenario) -> Iterator[Idle]:
    network, causes = scenario.network, ["network.kind", "network.edges"]
    used = {
        "degree": network.is_generated,
        "rewire": network.kind == "small_world",
        "columns": network.kind == "similarity",
    }
    for key in (key for key in used if not used[key]):
        yield Idle(
            f"network.{key}", causes, f"the network's kind is {network.kind}. Give another `kind` too."
        )


def _in_world(scenario: Scenario, market: MarketState) -> Iterator[Idle]:
    world, delivery, platform = scenario.world, scenario.delivery, scenario.platform
    if world and world.outcomes != "rating":
        yield Idle("world.share_rated", ["world.outcomes"], "nothing is rated. Set `outcomes` to rating.")
    if world and world.outcomes == "bernoulli":
        yield Idle("world.noise", ["world.outcomes"], "a win or a loss has no further noise. Remove it.")
    if world and world.regrowth and not world.depletion:
        yield Idle("world.regrowth", ["world.depletion"], "nothing is used up. Give a `depletion` too.")
    if world and not (world.correlation or world.taste):
        reason = "nothing is smooth over the attributes. Give a `correlation` or a `taste` too."
        yield Idle("world.length_scale", ["world.correlation", "world.taste"], reason)
    if delivery and delivery.travellers and len(market.catalog.markets) == 1:
        yield Idle("delivery.travellers", ["products"], "there is no other market to visit. Remove it.")
    # A stated ranking may be a user's own, or one side of a comparison whose other side reads these.
    if platform and "ranking" not in platform.model_fields_set:
        for key in ("order", "local_orders", "area_strength", "consumer_strength", "by_day_part"):
            yield Idle(
                f"platform.{key}", [], "the ranking is by popularity. Name the `ranking` that it is for."
            )


def _in_events(scenario: Scenario, market: MarketState, timeline: Timeline) -> Iterator[Idle]:
    keys = scenario.event_keys()
    for scheduled, reason in _unseen(market, timeline):
        if key := keys.get(id(scheduled.event)):
            yield Idle(key, SETTING_OF_EVENTS, reason, may_stand_by=False)


def _unseen(market: MarketState, timeline: Timeline) -> Iterator[tuple[Scheduled, str]]:
    population = market.population
    for scheduled in timeline.without_products():
        where = "" if scheduled.stores is None else " in its stores"
        yield scheduled, f"its products are off the shelf{where}. Launch them too, or remove it."
    for column, own in (("store", market.home_store), ("segment", population.segment)):
        if population.all_have(column):
            peopled = np.unique(own)
            for scheduled in timeline.events:
                named = getattr(scheduled, f"{column}s")
                if named is not None and not np.isin(named, peopled).any():
                    yield scheduled, f"no consumer has a {column} that it names. Name another, or remove it."
