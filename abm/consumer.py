"""A Mesa agent that views one row of the market's arrays."""

from typing import TYPE_CHECKING, Any

import mesa
import numpy as np
import pandas as pd
from mesa.agent import AgentSet

from abm.learning import Learner
from abm.rules import NOTHING
from abm.runtime.errors import InputError, positions_of
from abm.stages.base import Stage
from abm.stages.loop import Stages
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Occasions, Purchases
from abm.state.population import MAX_RATE
from abm.turns import HOOKS

if TYPE_CHECKING:
    from abm.model import MarketModel

SET_BY_SCENARIO = {"first_step", "last_step", "buy_probability", "quantity", "ideal_point"}


class Consumer(mesa.Agent):
    """Override `choose` or `step` for a rule of your own: `Loyalist(model, "17")` takes over customer 17."""

    model: "MarketModel"
    _stepped = False

    def __init__(self, model: "MarketModel", customer: str | int | None = None) -> None:
        if customer is None:
            raise InputError(
                f"A {type(self).__name__} takes over a customer of the scenario. Name them, as customer=17."
            )
        self.customer = str(customer)
        ids = model.market.population.ids
        if self.customer not in ids:
            positions_of([self.customer], ids, "customer")
        self.row: int = ids.get_loc(self.customer)
        super().__init__(model)

    @classmethod
    def create_agents(cls, model: "MarketModel", n: int, *args: Any, **kwargs: Any) -> AgentSet:
        agents = super().create_agents(model, n, *args, **kwargs)
        if len(set(agents.get("row"))) < n:
            raise InputError(f"Each agent takes over a customer of its own. Give a list of {n} customers.")
        return agents

    def __setattr__(self, name: str, value: Any) -> None:
        if name in SET_BY_SCENARIO and type(self).choose is Consumer.choose:
            raise AttributeError(f"The market does not read `{name}` from an agent. Set it in the scenario.")
        super().__setattr__(name, value)
        if name in HOOKS:
            self.model.turns.add(self, name, value)
        elif name == "choose":
            self.model.consumers.let_choose(self.row)

    def step(self) -> None:
        """The model calls it before each step's shopping."""
        if self._stepped and not self.model.steps and type(self).step is Consumer.step:
            raise InputError("Consumers shop in model.step(), not in their own step. Call that too.")
        self._stepped = True

    @property
    def purchase_rate(self) -> float:
        """Purchases per step at the regular shelf. Setting it changes this run alone."""
        return float(self.model.stages.arrivals.trip_rate[self.row]) / self._trips_per_rate()

    @purchase_rate.setter
    def purchase_rate(self, rate: float) -> None:
        if self.model.market.population.shops_daily:
            raise InputError("Arrivals are daily, whatever the purchase_rate. Set `arrivals` to random.")
        trips = rate * self._trips_per_rate()
        if not 0 <= trips <= MAX_RATE:
            raise InputError(f"Give a purchase_rate from 0 to {MAX_RATE / self._trips_per_rate():g}.")
        self.model.stages.arrivals.set_rate(self.row, trips)

    def _trips_per_rate(self) -> float:
        """The trips a day that make one purchase a step."""
        chance = self.model.stages.demand.buy_probability(np.array([self.row]), 0.0)[0]
        return 1 / float(chance * self.model.market.scenario.step_days)

    @property
    def segment(self) -> str:
        return self.model.market.segments[self.model.market.population.segment[self.row]]

    @property
    def store(self) -> str:
        return self.model.market.stores[self.model.market.home_store[self.row]]

    @property
    def last_product(self) -> str | None:
        """The latest purchase of this run."""
        product = self.model.consumers.last_product[self.row]
        return None if product == NOTHING else self.model.market.catalog.ids[product]

    @property
    def neighbours(self) -> list["Consumer"]:
        market = self.model.market
        rows = market.network[[self.row]].indices
        if market.scenario.network.kind == "complete":
            local = market.population.local
            rows = np.setdiff1d(np.flatnonzero(local == local[self.row]), self.row)
        rows = [row for row in rows if row not in self.model.stages.arrivals.removed]
        return [self.model.consumer(customer) for customer in market.population.ids[rows]]

    def options(self) -> pd.DataFrame:
        """What is on their shelf now: price, utility, probability, and each term's part of the utility."""
        return self._options(self._visit())

    def beliefs(self) -> pd.DataFrame:
        """What they expect of each local product and how unsure they are, in the units of the outcomes.

        There is a row per product and belief that their segment uses. `beta` is the chance of a win.
        """
        model, block = self.model, self._visit()
        weights, ids = (
            model.stages.choice.coefficients.beta[block.segment[0]],
            model.market.catalog.ids[block.products],
        )
        terms = [term for term, weight in zip(model.stages.choice.terms, weights, strict=True) if weight]
        rows = []
        for belief in dict.fromkeys(term.belief for term in terms if isinstance(term, Learner)):
            posterior, (origin, unit) = belief.posterior(block), belief.scale
            figures = origin + unit * posterior.means()[0], unit * posterior.spreads()[0]
            rows += [(product, belief.name, *each) for product, *each in zip(ids, *figures, strict=True)]
        return pd.DataFrame(rows, columns=["product", "belief", "mean", "uncertainty"]).set_index("product")

    def _visit(self) -> Block:
        market, row = self.model.market, np.array([self.row], np.int32)
        local = int(market.population.local[self.row])
        visit = Occasions(self.model.day, row, market.home_store[row], market.population.keys[row], local)
        return self.model.stages.block(visit)

    def _options(self, block: Block) -> pd.DataFrame:
        choice, shelf = self.model.stages.choice, block.row[0]
        columns = {
            "shelf_price": block.shelf.price[shelf],
            "utility": choice.utility(block, choice.values(block))()[0],
            "probability": choice.probabilities(block)[0],
        }
        for term, part in zip(choice.coefficients.terms, choice.contributions(block)[0], strict=True):
            columns[term.name] = columns.get(term.name, 0) + part
        ids = self.model.market.catalog.ids[block.products]
        return pd.DataFrame(columns, index=ids)[block.shelf.available[shelf]]

    def choose(self, options: pd.DataFrame, suggested: str | None) -> str | None:
        """The product to buy, or None. `suggested` is what the market's own rule picked."""
        return suggested

    def decide(self, block: Block, column: int) -> int:
        """`choose`, in the engine's terms."""
        ids, options = self.model.market.catalog.ids[block.products], self._options(block)
        product = self.choose(options, None if column == NOTHING else ids[column])
        if product is None:
            return NOTHING
        positions_of([product], options.index, "product on the shelf called")
        return ids.get_loc(product)


class ConsumerAgents(Stage):
    """The agents that have been made so far. Those with a `choose` of their own have the last word."""

    def __init__(self, market: MarketState, stages: Stages) -> None:
        self._stages = stages
        self.by_row: dict[int, Consumer] = {}
        self.last_product = np.full(len(market.population), NOTHING, np.int32)
        self._choosers: set[int] = set()
        stages.replace(agents=self)

    def seat(self, agent: Consumer) -> None:
        """It takes the place of its customer's earlier agent."""
        row, earlier = agent.row, self.by_row.get(agent.row)
        agent.unique_id, self.by_row[row] = row + 1, agent
        if earlier is not None:
            earlier.remove()
        self._stages.arrivals.removed.discard(row)
        self._choosers.discard(row)
        if type(agent).choose is not Consumer.choose:
            self.let_choose(row)

    def unseat(self, agent: Consumer) -> None:
        if self.by_row.get(agent.row) is agent:
            del self.by_row[agent.row]
            self._choosers.discard(agent.row)
            self._stages.arrivals.removed.add(agent.row)

    def let_choose(self, row: int) -> None:
        """A user's code sees every trip, and one at a time."""
        self._choosers.add(row)
        self._stages.demand.followed = 1.0
        self._stages.threaded = False

    def shop(self, block: Block) -> Block:
        if self._choosers:
            chosen = block.chosen = np.array(block.chosen)
            for i in np.flatnonzero(np.isin(block.consumer, list(self._choosers))):
                if agent := self.by_row.get(block.consumer[i]):  # an earlier choice may have removed it
                    chosen[i] = agent.decide(block.take(slice(i, i + 1)), chosen[i])
        return block

    def observe(self, purchases: Purchases) -> None:
        self.last_product.put(purchases.consumer, purchases.product)
