"""The Mesa model, and the one loop that both simulation and replay go through."""

import gc
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import mesa
import numpy as np
import pandas as pd
from mesa.agent import AgentSet

from abm.behavior import TREMBLING_HAND, Coefficients
from abm.consumer import Consumer
from abm.io.documents import Overrides, parse_overrides
from abm.market import Market
from abm.platform.lists import Platform
from abm.rules import NOTHING, Utility, inclusive_value
from abm.runtime.draws import normal, stream, uniform
from abm.runtime.errors import InputError, blame
from abm.runtime.executor import in_threads
from abm.scenario import Behavior, ScenarioSource, load_scenario
from abm.stages.demand import CategoryDemand, cheapness
from abm.stages.metrics import COLUMNS, Metrics
from abm.stages.sales import MEASURES, Sales
from abm.state.occasions import Block, Occasions, Purchases, arrivals, occasion_keys
from abm.state.shelf import Shelf
from abm.terms import TERMS, Appeal
from abm.terms.mixture import choice_probabilities
from abm.turns import HOOKS, Turns
from abm.values import Values, as_values
from abm.worlds.outcomes import World

ARRIVAL_RANGE = 1 << 15  # consumers, whose keys and rates fit the L2 cache
BLOCK_OCCASIONS = 8192
BLOCK_CELLS = 1 << 22  # bounds what a term that returns a dense array allocates
THREADED_FROM = 1500  # occasions a day; below this, handing work to threads costs more than it saves
SMALL_SHELF = 2000  # cells, which are quicker to value than to sort out
MAX_GAIN = 1e3  # an empty shelf is worth minus infinity
COLLECT_AFTER = 500_000  # consumers in earlier models


def _setting_path(name: str) -> str:
    if name.partition(":")[0] in (*TERMS, TREMBLING_HAND):
        return f"behavior.weights.{name}"
    return f"behavior.{name}" if name in Behavior.known_keys() else name


def _seed(rng: Any, seed: int | None) -> int | None:
    if rng is None:
        return seed
    if seed is not None:
        raise InputError("Give `rng` or `seed`, not both.")
    return int(
        rng if isinstance(rng, int | float | np.number) else np.random.default_rng(rng).integers(1 << 63)
    )


def coefficient_errors(market: Market, replicate: int) -> dict[str, float]:
    """A replicate's draw of how far a fit's coefficients are from the truth."""
    spec, luck = market.scenario, stream(market.scenario.seed, replicate, "coefficients")
    return spec.uncertainty.draw(np.random.default_rng(luck)) if spec.uncertainty else {}


def appeal_errors(market: Market, replicate: int) -> np.ndarray:
    """The same for each product's appeal, in standard errors."""
    return normal(
        market.product_keys.astype(np.uint64), int(stream(market.scenario.seed, replicate, "appeal"))
    )


class MarketModel(mesa.Model):
    """A market of consumers, stepped a week or a day at a time.

    `rng` or `seed` replaces the scenario's seed, and `replicate` changes the luck alone. Further keywords set
    a weight, a parameter or a key of the scenario: `MarketModel("grocery.yaml", price=0.4, steps=10)`.
    With `uncertain`, each replicate also draws its own coefficients from a fitted market's uncertainty.
    """

    def __init__(
        self,
        scenario: ScenarioSource | Market,
        rng: int | np.random.Generator | np.random.SeedSequence | None = None,
        *,
        replicate: int = 0,
        uncertain: bool = False,
        overrides: Overrides = (),
        coefficients: Coefficients | None = None,
        **kwargs: Any,  # SolaraViz accepts further keywords under this name only
    ) -> None:
        seed = _seed(rng, kwargs.pop("seed", None))  # Mesa 3.5's batch_run overwrites a named `seed`
        changes = parse_overrides(overrides) | {_setting_path(name): value for name, value in kwargs.items()}
        if not isinstance(scenario, Market) or changes or seed is not None:
            source = scenario.scenario if isinstance(scenario, Market) else scenario
            scenario = Market(load_scenario(source, changes, seed))
        self.market = market = scenario
        _free_finished_models(len(market.population))
        self.replicate, self.day = replicate, 0
        self.step = self._whole_step  # type: ignore[method-assign]  # Mesa takes this as the model's step
        super().__init__(rng=int(self.luck("mesa")))
        self._scenario = None  # else Mesa 3.5's SolaraViz resets with a `scenario` of its own kind
        errors = coefficient_errors(market, replicate) if uncertain else {}
        self.coefficients = (coefficients or market.coefficients).shifted(errors)
        self.demand = CategoryDemand(market, errors)
        self.terms = market.terms(self.coefficients.terms)
        for term in self.terms:
            if uncertain and isinstance(term, Appeal):
                term.miss_by(appeal_errors(market, replicate))
        self.sales = Sales(market)
        self.recorders: list[Callable[[Purchases], None]] = [self.sales.record]
        """Each is called with every day's purchases."""
        spec = market.scenario
        self.world = World(market, spec.world) if spec.world else None
        with blame(f"{spec.origin}: platform"):
            self.platform = Platform(market, spec.platform) if spec.platform else None
        self._metrics = Metrics(market) if self.world or self.platform else None
        if self._metrics:
            self.recorders.append(self._metrics.record)
        self.last_product = np.full(len(market.population), NOTHING, np.int32)
        self.views: dict[int, Consumer] = {}
        self.own_choosers: set[int] = set()
        self.turns = Turns()
        self.removed: set[int] = set()
        self._further_agents = 0
        self._all_viewed = False
        totals = {name: partial(_latest_total, measure=i) for i, name in enumerate(MEASURES)}
        self.datacollector = mesa.DataCollector({"step": "current_step", **totals})

    def luck(self, *purpose: int | str) -> np.uint64:
        return stream(self.market.scenario.seed, self.replicate, *purpose)

    @property
    def current_step(self) -> int:
        """How many steps have run."""
        return len(self.sales.totals)

    def _whole_step(self, *args: Any, **kwargs: Any) -> None:
        type(self).step(self, *args, **kwargs)
        self.turns.end_step()
        if self.running and not self.day:
            raise InputError(f"{type(self).__name__}.step must call super().step(), where consumers shop.")

    def step(self) -> None:
        spec = self.market.scenario
        for term in self.terms if spec.world is None and spec.history is None else ():
            if term.learns and not term.across_customers:
                raise InputError(
                    f"{spec.origin}: `{term.name}` has no outcomes to learn from. Add a `world`."
                )
        self.turns.take(self.random)
        self.sales.open_step()
        for _ in range(self.market.scenario.step_days):
            self.run_day()
        if self.current_step >= spec.steps:
            self.running = False
        self.datacollector.collect(self)

    def metrics(self) -> pd.DataFrame:
        """Step, segment, metric and value: how learners fare and a platform performs. Otherwise empty."""
        if self._metrics is None or not self.sales.totals:
            return pd.DataFrame(columns=COLUMNS)
        return self._metrics.table(np.array([step[..., 0] for step in self.sales.totals]))

    def run_day(self) -> None:
        """Events, occasions, utility, choice and outcome; then all observe, so a day never sees itself."""
        occasions = self.occasions()
        busy = sum(map(len, occasions)) >= THREADED_FROM and not self.own_choosers
        each = in_threads if busy else _in_turn
        blocks = [part for some in occasions for part in self._split(some)]
        if blocks:
            bought = Purchases.join(each(lambda part: self.shop(self.block(part)), blocks))
            if self.world:
                self.world.settle(bought)
            each(lambda observe: observe(bought), self.observers())
        if self.world:
            self.world.regrow()
        self.day += 1

    def occasions(self) -> list[Occasions]:
        """Who shops today, by local market."""
        market, population = self.market, self.market.population
        luck = self.luck("day", self.day)
        if market.scenario.consumers.arrivals == "daily":
            consumer = np.arange(len(population), dtype=np.int32)
            key = occasion_keys(population.keys, consumer, np.zeros(len(consumer), np.uint64), luck)
        else:
            arrive = partial(arrivals, population.keys, self.demand.trip_rate, self.demand.no_trip, luck)
            count = len(population)
            if count <= ARRIVAL_RANGE:
                consumer, key = arrive(0, count)
            else:
                firsts = range(0, count, ARRIVAL_RANGE)
                parts = in_threads(lambda first: arrive(first, min(first + ARRIVAL_RANGE, count)), firsts)
                consumer, key = map(np.concatenate, zip(*parts, strict=True))
        consumer, key = self.of_those_present(consumer, key)
        if market.delivery:
            rows, where = market.delivery.whereabouts(self.day, consumer, self.luck("journeys"))
            consumer, key = consumer[rows], key[rows]
            edges = where.searchsorted(range(len(population.edges))).tolist()
        else:
            edges = consumer.searchsorted(population.edges.astype(np.int32)).tolist()
        store = _of_consumers(market.home_store, len(market.stores), consumer)
        return [
            Occasions(self.day, consumer[first:last], store[first:last], key[first:last], local)
            for local, (first, last) in enumerate(pairwise(edges))
            if first < last
        ]

    def of_those_present(self, consumer: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The occasions of consumers who have joined the market, and not left it."""
        stays = self.market.population.stays
        if stays is None and not self.removed:
            return consumer, key
        present = ~np.isin(consumer, np.fromiter(self.removed, np.int32))
        if stays is not None:
            joins, leaves = stays.take(consumer, axis=0).T
            present &= (joins <= self.day) & (self.day < leaves)
        return consumer[present], key[present]

    def _split(self, occasions: Occasions) -> list[Occasions]:
        products = self.market.catalog.slices[occasions.local]
        most = max(1, min(BLOCK_OCCASIONS, BLOCK_CELLS // (products.stop - products.start)))
        if len(occasions) <= min(most, THREADED_FROM):
            return [occasions]
        parts = 2 * -(-len(occasions) // (2 * most))  # even, so that threads finish together
        size = -(-len(occasions) // parts)
        return [occasions.take(slice(first, first + size)) for first in range(0, len(occasions), size)]

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        """Today's shelves, and the row of them that each occasion sees."""
        timeline, delivery = self.market.timeline, self.market.delivery
        shelf = timeline.on(occasions.day, occasions.local)
        row = timeline.rows(occasions.local, occasions.store, segment)
        return delivery.open_shelves(shelf, row, occasions) if delivery else (shelf, row)

    def block(self, occasions: Occasions) -> Block:
        segment = _of_consumers(self.market.population.segment, len(self.market.segments), occasions.consumer)
        shelf, row = _narrowed(*self.shelf(occasions, segment))
        products = self.market.catalog.slices[occasions.local]
        block = Block(**vars(occasions), products=products, segment=segment, shelf=shelf, row=row)
        if self.platform:
            block.position = self.platform.positions(block)
        return block

    def values(self, block: Block) -> list[Values]:
        """Each term's values, in the order of `terms`. A term that has no weight is not asked."""
        used = self.coefficients.used
        return [
            as_values(t.values(block), block.shape) if on else []
            for t, on in zip(self.terms, used, strict=True)
        ]

    def utility(self, block: Block, values: list[Values]) -> Utility:
        return Utility(block.per_shelf(block.shelf.absent), values, self.coefficients.beta, block.segment)

    def shop(self, block: Block) -> Purchases:
        """Draw what each occasion buys. A replay takes that from its log."""
        if self.demand.responds and not (self.platform or self.own_choosers):
            tempted = self.may_buy(block)
            tempted[0] = True  # no block is empty
            block = block.take(np.flatnonzero(tempted))
        values = self.values(block)
        column = liked = self.choose(block, values)
        if self.demand.responds:
            buys = self.demand.buys(block.consumer, self.gain(block, values), block.key)
            column = np.where(buys, liked, np.int32(NOTHING))
        for i in (
            np.flatnonzero(np.isin(block.consumer, list(self.own_choosers))) if self.own_choosers else ()
        ):
            if agent := self.views.get(block.consumer[i]):  # an earlier choice of today may have removed it
                column[i] = agent.decide(block.take(slice(i, i + 1)), column[i])
        if self.platform and self._metrics:
            self._metrics.record_visits(block, liked, column, self.platform.spec.slots)
        if column.min() == NOTHING:
            block, column = block.take(column != NOTHING), column[column != NOTHING]
        product = column + np.int32(block.products.start)
        price = block.shelf.price.take(block.row * block.shape[1] + column)
        quantity = self.demand.quantity(block.consumer, product, price, block.key)
        bought = Purchases(block.day, block.consumer, block.store, block.key, product, quantity, price)
        if self.world:
            bought.outcome, bought.regret = self.world.appraise(block, column)
        return bought

    def choose(self, block: Block, values: list[Values]) -> np.ndarray:
        """Each occasion's column. One draw decides its mode: the trembling hand, copying, or its own rule."""
        beta, logit, chances = self.coefficients.modes
        draw, mode = uniform(block.key, "trembling hand"), block.segment
        for number, limit in reversed(list(enumerate(chances.cumsum(axis=1).T, len(chances)))):
            mode = np.where(draw < _by_segment(limit, block.segment), number, mode)
        utility = Utility(block.per_shelf(block.shelf.absent), values, beta, mode)
        return utility.pick(logit.take(mode), block.key, self.market.product_keys[block.products])

    def may_buy(self, block: Block) -> np.ndarray:
        """False for trips that end in nothing whatever the tastes, as most trips to a whole store do."""
        regular, most = self._at_regular_shelf(block), np.zeros(1)
        if regular is not block and self.demand.by_price_level:
            return np.ones(len(block), bool)
        if regular is not block:
            nothing: list[Values] = [[] for _ in self.terms]
            today, before = (self.utility(b, self.revalued(b, nothing)) for b in (block, regular))
            most = today.greatest_lead(before).clip(-MAX_GAIN, MAX_GAIN) + 1e-3  # beyond any rounding
        return self.demand.buys(block.consumer, most, block.key)

    def gain(self, block: Block, values: list[Values]) -> np.ndarray | float:
        """How much more today's shelf is worth to each shopper than the regular shelf."""
        regular = self._at_regular_shelf(block)
        if regular is block:
            return 0.0
        if self.demand.by_price_level:
            shares = choice_probabilities(regular, self.revalued(regular, values), self.coefficients)
            return cheapness(block, regular, shares)
        today, before = self.utility(block, values), self.utility(regular, self.revalued(regular, values))
        logit = self.coefficients.logit[block.segment]
        gains = [
            inclusive_value(today(r), logit[r]) - inclusive_value(before(r), logit[r]) for r in today.pieces()
        ]
        return np.concatenate(gains).clip(-MAX_GAIN, MAX_GAIN)

    def _at_regular_shelf(self, block: Block) -> Block:
        market = self.market
        shelf = market.timeline.regular(block.local)
        if block.shelf is shelf:
            return block
        segment = _of_consumers(market.population.segment, len(market.segments), block.consumer)
        shelf, row = _narrowed(shelf, market.timeline.rows(block.local, block.store, segment))
        return replace(block, shelf=shelf, row=row, position=None)

    def revalued(self, block: Block, values: list[Values]) -> list[Values]:
        """`values` of the same occasions, with those that depend on the shelf worked out for this one."""
        return [
            as_values(term.values(block), block.shape) if term.reads_shelf and used else forms
            for term, used, forms in zip(self.terms, self.coefficients.used, values, strict=True)
        ]

    def observers(self) -> list[Callable[[Purchases], None]]:
        """Stable terms estimate what a promotion cannot change, so they learn from real purchases only."""
        observers = [*(term.observe for term in self.terms if not term.stable), self._record]
        return [*observers, self.platform.observe] if self.platform else observers

    def _record(self, bought: Purchases) -> None:
        self.last_product.put(bought.consumer, bought.product)
        for record in self.recorders:
            record(bought)

    def consumer(self, customer: str | int) -> Consumer:
        """The agent with this id."""
        row = int(self.market.population.rows([str(customer)])[0])
        if row in self.removed:
            raise InputError(f"Customer '{customer}' has been removed from this market.")
        return self.views.get(row) or Consumer(self, customer)

    def register_agent(self, agent: mesa.Agent) -> None:
        super().register_agent(agent)
        getattr(mesa.Agent, "_ids", {}).pop(self, None)  # Mesa 3.3 would keep the model alive for ever
        if isinstance(agent, Consumer):
            self._seat(agent)
        else:
            self._further_agents += 1
            agent.unique_id = len(self.market.population) + self._further_agents
        for name in HOOKS:
            if getattr(type(agent), name) not in (getattr(mesa.Agent, name), getattr(Consumer, name)):
                self.turns.add(agent, name, getattr(agent, name))

    def _seat(self, agent: Consumer) -> None:
        """It takes the place of its customer's earlier agent."""
        row, earlier = agent.row, self.views.get(agent.row)
        agent.unique_id, self.views[row] = row + 1, agent
        if earlier is not None:
            earlier.remove()
        self.removed.discard(row)
        self.own_choosers.discard(row)
        if type(agent).choose is not Consumer.choose:
            self.own_choosers.add(row)

    def deregister_agent(self, agent: mesa.Agent) -> None:
        super().deregister_agent(agent)
        self.turns.remove(agent)
        if isinstance(agent, Consumer) and self.views.get(agent.row) is agent:
            del self.views[agent.row]
            self.own_choosers.discard(agent.row)
            self.removed.add(agent.row)

    def remove_all_agents(self) -> None:
        self._view_everyone()
        super().remove_all_agents()

    def _view_everyone(self) -> None:
        if not getattr(self, "_all_viewed", True):
            self._all_viewed = True
            for row, customer in enumerate(self.market.population.ids):
                if row not in self.views and row not in self.removed:
                    Consumer(self, customer)

    @property
    def agents(self) -> AgentSet:
        """Made when first asked for, so that a run which never asks costs no objects."""
        self._view_everyone()
        return super().agents

    @property
    def agents_by_type(self) -> dict[type, AgentSet]:
        self._view_everyone()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        return list(self.agents_by_type)


_uncollected = 0


def _free_finished_models(consumers: int) -> None:
    """A Mesa model refers to itself, and Python's collector cannot see how large its arrays are."""
    global _uncollected
    if _uncollected >= COLLECT_AFTER:
        _uncollected = 0
        gc.collect()
    _uncollected += consumers


def _narrowed(shelf: Shelf, row: np.ndarray) -> tuple[Shelf, np.ndarray]:
    return shelf.narrowed(row) if shelf.price.size > SMALL_SHELF else (shelf, row)


def _by_segment(values: np.ndarray, segment: np.ndarray) -> np.ndarray:
    return values[0] if len(values) == 1 else values.take(segment)


def _of_consumers(codes: np.ndarray, kinds: int, consumer: np.ndarray) -> np.ndarray:
    """`codes[consumer]`, without the cache misses where there is only one kind."""
    return codes.take(consumer) if kinds > 1 else np.zeros(len(consumer), codes.dtype)


def _latest_total(model: MarketModel, measure: int) -> float:
    return float(model.sales.totals[-1][..., measure].sum()) if model.sales.totals else 0.0


def _in_turn(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [function(item) for item in items]
