"""The search for the best plan, which is then scored again on fresh random draws."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter

from abm.day import Replicate
from abm.events import AnyEvent
from abm.market import Market
from abm.runtime.errors import InputError, blame
from abm.runtime.executor import spread
from calibration.search import SearchSettings, search
from footfall.formats import some_of
from footfall.studies.comparison import Differences, compare_markets
from footfall.studies.costs import HOW_TO_GIVE_COSTS
from footfall.studies.decisions import Decisions, Lever, Levers, Plan
from footfall.studies.measures import MEASURES, Groups, measure
from footfall.studies.percentages import Percentage, WrittenLimit, limit_for
from footfall.studies.runs import one_blas_thread
from footfall.studies.study import Study

Objective = Literal["margin", "revenue", "units", "share"]


class Optimization(Study):
    """A search for the best prices, promotion, product design or range."""

    objective: Objective
    """What to maximise for the `focus` over the scenario's steps."""
    decide: Decisions
    """What may change, and within which limits."""
    at_least: dict[Objective, WrittenLimit] = {}  # noqa: RUF012
    """Floors that the `focus` must keep. {units: 98%} is 98% of today's; {share: 30%} is a share of 0.3."""
    extrapolate: bool = False
    """Whether prices may leave the range that a fitted market's data saw."""
    search: SearchSettings = Field(default_factory=lambda: SearchSettings())
    """The method and its budget; by default 40 evaluations per thing to decide, from 120 to 400."""
    search_replicates: int = Field(1, ge=1, le=1000)
    """Runs per candidate. All candidates share their random draws."""


@dataclass
class Solution:
    plan: Plan
    scores: dict[str, float]
    """In the search's own runs."""
    evaluations: int
    stopped: str
    history: pd.DataFrame


_EVENTS = TypeAdapter(list[AnyEvent])


class PlanSearch:
    def __init__(self, spec: Optimization, market: Market) -> None:
        self.spec, self.market = spec, market
        self.levers = Levers(spec.decide, market, spec.extrapolate)
        self.start = np.array([lever.number(lever.today) for lever in self.levers.all], float)
        example = self.market_of(self.levers.plan(self.start))
        with blame("focus"):
            chosen = spec.focus.ids(example) if spec.focus else example.catalog.ids
        self.focus = chosen.union(example.catalog.ids.difference(market.catalog.ids))
        self.groups = Groups([market, example], {("focus", "focus"): self.focus})
        wanted = {spec.objective, *spec.at_least}
        if "share" in wanted and example.catalog.ids.isin(self.focus).all():
            raise InputError("the whole market's share is always 1. Name your products in `focus`.")
        priced = example.catalog.ids.isin(self.focus) & np.isfinite(example.catalog.price)
        unknown = example.catalog.ids[priced & np.isnan(spec.per_unit([market, example])[1])]
        if "margin" in wanted and len(unknown):
            raise InputError(f"margin needs the cost of {some_of(unknown)}. {HOW_TO_GIVE_COSTS}")
        new = self.levers.new_product()
        if "margin" in wanted and new and "cost" not in new and "price" in spec.decide.design.vary:  # type: ignore[union-attr]
            raise InputError(
                "decide.design.product: give the new product's `cost`, since its price may vary."
            )
        self.today = self.score(None)
        self.floors = {name: self._floor(name, limit) for name, limit in spec.at_least.items()}
        self.penalty = 100 * (1 + np.nanmax(np.abs([*self.today.values()])))  # worse than any plan

    def _floor(self, name: str, limit: float | Percentage) -> float:
        if name == "share" and isinstance(limit, Percentage) and not (limit.signed or limit.names_today):
            return limit.share
        floor = limit_for(limit, self.today[name])
        if name == "share" and floor > 1:
            raise InputError("at_least.share: give a share below 1, such as 0.35 or 35%, or `98% of today`.")
        return floor

    @one_blas_thread
    def idle(self, best: Solution) -> list[str]:
        return [each.name for each in self.levers.all if self._is_idle(each, best.plan, best.scores)]

    def _is_idle(self, lever: Lever, plan: Plan, scores: dict[str, float]) -> bool:
        """Whether the plan does just the same at every level, or both ends, of this decision."""
        if lever.low == lever.high or isinstance(plan[lever.name], bool):
            return False
        others = (lever.value(end) for end in (range(len(lever.levels)) or (lever.low, lever.high)))
        return all(
            np.array_equal([*self.score(plan | {lever.name: value}).values()], [*scores.values()], True)
            for value in others
            if value != plan[lever.name]
        )

    def market_of(self, plan: Plan) -> Market:
        return self.market.with_events(_EVENTS.validate_python(self.levers.events(plan)))

    def score(self, plan: Plan | None) -> dict[str, float]:
        market = self.market if plan is None else self.market_of(plan)
        cost = self.spec.per_unit([self.market, market])[1]
        runs = measure(market, self.groups, cost, [*map(Replicate, range(self.spec.search_replicates))])
        return dict(zip(MEASURES, np.mean([run.totals[0, 1] for run in runs], axis=0), strict=True))

    def shortfall(self, scores: dict[str, float]) -> float:
        return sum(max(0, floor - scores[name]) / (abs(floor) or 1) for name, floor in self.floors.items())

    def loss(self, scores: dict[str, float]) -> float:
        """Plans that keep every floor come first. The others are led towards the floors."""
        shortfall = self.shortfall(scores)
        return self.penalty * (1 + shortfall) if shortfall else -scores[self.spec.objective]

    @one_blas_thread
    def solve(self, checkpoint: Path | None) -> Solution:
        spec, levers = self.spec, self.levers
        known: dict[tuple[Any, ...], float] = {}

        def losses(candidates: np.ndarray) -> np.ndarray:
            plans = [levers.plan(row) for row in candidates]
            keys = [tuple(plan.values()) for plan in plans]
            fresh = {key: plan for key, plan in zip(keys, plans, strict=True) if key not in known}
            known.update(
                zip(fresh, map(self.loss, spread(PlanSearch.score, self, fresh.values())), strict=True)
            )
            return np.array([known[key] for key in keys])

        free = sum(lever.low < lever.high for lever in levers.all)
        found = search(
            losses,
            [lever.dimension for lever in levers.all],
            spec.search,
            seed=self.market.scenario.seed,
            default_evaluations=int(np.clip(40 * free, 120, 400)),
            starts=self.start,
            checkpoint=checkpoint,
        )
        plan = levers.plan(found.best)
        history = found.history[["evaluations"]].assign(objective=-found.history["loss"])
        feasible = history[history["objective"] > -self.penalty]
        return Solution(plan, self.score(plan), found.evaluations, found.stopped, feasible)

    def confirm(self, plan: Plan) -> Differences:
        """The plan against today, in runs that the search never saw, which removes the winner's curse."""
        spec, best = self.spec, {"best": self.market_of(plan)}
        replicates = spec.replicates or self.market.scenario.replicates
        return compare_markets(self.market, best, spec, replicates, spec.search_replicates, self.focus)
