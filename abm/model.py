"""The Mesa model: a market's stages, stepped a week or a day at a time, and agents for its consumers."""

import gc
from functools import partial
from typing import Any

import mesa
import numpy as np
import pandas as pd
from mesa.agent import AgentSet

from abm.behavior import Behavior
from abm.consumer import Consumer, ConsumerAgents
from abm.day import Replicate, choice_of, stages_of
from abm.io.documents import Overrides, parse_overrides
from abm.market import Market
from abm.runtime.draws import stream
from abm.runtime.errors import InputError
from abm.scenario import ScenarioSource, load_scenario
from abm.stages.metrics import metric_table
from abm.stages.sales import MEASURES, Sales
from abm.terms import TERMS
from abm.terms.base import TREMBLING_HAND
from abm.turns import HOOKS, Turns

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


class MarketModel(mesa.Model):
    """A market of consumers, stepped a week or a day at a time.

    `rng` or `seed` replaces the scenario's seed, and `replicate` changes the random draws alone.
    Further keywords set a weight, a parameter or a key: `MarketModel("grocery.yaml", price=0.4, steps=10)`.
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
        super().__init__(rng=int(stream(market.seed, replicate, "mesa")))
        self._scenario = None  # else Mesa 3.5's SolaraViz resets with a `scenario` of its own kind
        run = Replicate(replicate, uncertain)
        errors = run.coefficient_errors(market)
        choice = choice_of(market, market.coefficients.shifted(errors))
        for term in choice.terms if uncertain else ():
            term.draw_errors([run.error_key(market)])
        self.stages = stages_of(market, choice, [replicate], errors)
        self.consumers = ConsumerAgents(market, self.stages)
        self.sales: Sales = self.stages["sales"]
        self.turns = Turns()
        self._further_agents = 0
        self._all_viewed = False
        totals = {name: partial(_latest_total, measure=i) for i, name in enumerate(MEASURES)}
        self.datacollector = mesa.DataCollector({"step": "current_step", **totals})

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
        self.market.require_outcomes()
        self.turns.take(self.random)
        self.sales.open_step()
        for _ in range(self.market.clock.step_days):
            self.stages.run_day(self.day)
            self.day += 1
        if self.current_step >= self.market.clock.steps:
            self.running = False
        self.datacollector.collect(self)

    def metrics(self) -> pd.DataFrame:
        """Step, segment, metric and value: how learners fare and a platform performs. Otherwise empty."""
        return metric_table(self.stages["metrics"], self.sales)

    def consumer(self, customer: str | int) -> Consumer:
        """The agent with this id."""
        row = int(self.market.population.rows([str(customer)])[0])
        if row in self.stages.arrivals.removed:
            raise InputError(f"Customer '{customer}' has been removed from this market.")
        return self.consumers.by_row.get(row) or Consumer(self, customer)

    def register_agent(self, agent: mesa.Agent) -> None:
        super().register_agent(agent)
        getattr(mesa.Agent, "_ids", {}).pop(self, None)  # Mesa 3.3 would keep the model alive for ever
        if isinstance(agent, Consumer):
            self.consumers.seat(agent)
        else:
            self._further_agents += 1
            agent.unique_id = len(self.market.population) + self._further_agents
        for name in HOOKS:
            if getattr(type(agent), name) not in (getattr(mesa.Agent, name), getattr(Consumer, name)):
                self.turns.add(agent, name, getattr(agent, name))

    def deregister_agent(self, agent: mesa.Agent) -> None:
        super().deregister_agent(agent)
        self.turns.remove(agent)
        if isinstance(agent, Consumer):
            self.consumers.unseat(agent)

    def remove_all_agents(self) -> None:
        self._view_everyone()
        super().remove_all_agents()

    def _view_everyone(self) -> None:
        if not getattr(self, "_all_viewed", True):
            self._all_viewed = True
            for row, customer in enumerate(self.market.population.ids):
                if row not in self.consumers.by_row and row not in self.stages.arrivals.removed:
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


def _latest_total(model: MarketModel, measure: int) -> float:
    return float(model.sales.totals[-1][..., measure].sum()) if model.sales.totals else 0.0
