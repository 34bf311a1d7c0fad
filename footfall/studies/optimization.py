"""`footfall.optimize`: search for the best plan, then score it again on fresh luck."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter

from abm.day import Replicate
from abm.events import AnyEvent
from abm.io.documents import Overrides, name_of
from abm.io.inputs import noting_inputs
from abm.market import Market
from abm.runtime.errors import InputError, blame
from abm.runtime.executor import spread
from abm.scenario import load_scenario
from calibration.search import SearchSettings, search
from footfall.reports.comparison import level_text
from footfall.reports.optimization import Optimum
from footfall.reports.output import perform
from footfall.studies.comparison import compare_markets
from footfall.studies.costs import HOW_TO_GIVE_COSTS
from footfall.studies.decisions import Decisions, Lever, Levers, Plan, gaps_in
from footfall.studies.outcomes import EVERYONE, MEASURES, Groups, measure
from footfall.studies.percentages import Percentage, WrittenLimit, limit_for
from footfall.studies.runs import one_blas_thread, pick, threads_for
from footfall.studies.study import Study, StudySource, load_study
from footfall.studies.wording import products_called, some_of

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
    """Runs per candidate. All candidates share their luck."""


@noting_inputs()
def optimize(
    study: StudySource,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Optimum:
    """The best plan within a study's limits, and what it gains over today in `replicates` fresh runs."""
    spec = load_study(Optimization, study, overrides, seed=seed, replicates=replicates)
    scenario = load_scenario(spec.scenario, seed=spec.seed)

    def work(checkpoints: Path | None) -> Optimum:
        market = Market(scenario)
        with blame(name_of(study, "The study")), threads_for(market):
            return _Problem(spec, market).solve(checkpoints and checkpoints / "search.json")

    return perform(
        "optimize",
        work,
        settings=spec.model_dump() | {"scenario": scenario},
        seed=scenario.seed,
        workers=workers,
        scheduler=scheduler,
        out=out,
        resume=resume,
        overwrite=overwrite,
    )


_EVENTS = TypeAdapter(list[AnyEvent])


class _Problem:
    def __init__(self, spec: Optimization, market: Market) -> None:
        self.spec, self.market = spec, market
        gaps = dict.fromkeys(gaps_in(spec.decide, market))
        if any(gap.total for gap in gaps):  # the best plan would be the dearest, however false
            raise InputError(" ".join([*(gap.sentence for gap in gaps), "Leave that out of `decide`."]))
        self.gaps = [gap.sentence for gap in gaps]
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

    def _floors_text(self) -> str:
        return ", ".join(
            f"{name} {level_text(floor, name)} (today {level_text(self.today[name], name)})"
            for name, floor in self.floors.items()
        )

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
    def solve(self, checkpoint: Path | None) -> Optimum:
        spec, levers, known = self.spec, self.levers, dict[tuple[Any, ...], float]()

        def losses(candidates: np.ndarray) -> np.ndarray:
            plans = [levers.plan(row) for row in candidates]
            keys = [tuple(plan.values()) for plan in plans]
            fresh = {key: plan for key, plan in zip(keys, plans, strict=True) if key not in known}
            known.update(
                zip(fresh, map(self.loss, spread(_Problem.score, self, fresh.values())), strict=True)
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
        if self.shortfall(scores := self.score(plan)):
            nearest = ", ".join(f"{name} {level_text(scores[name], name)}" for name in spec.at_least)
            raise InputError(
                f"at_least: no plan that was tried keeps {self._floors_text()}. The nearest has {nearest}."
                + " For a part of today's share, write `98% of today`." * ("share" in self.floors)
            )
        best = self.market_of(plan)
        replicates = spec.replicates or self.market.scenario.replicates
        check = compare_markets(
            self.market, {"best": best}, spec, replicates, spec.search_replicates, self.focus
        )
        figures = pick(check.measures, level="focus", segment=EVERYONE).set_index("measure").loc[:, "base":]
        idle = [each.name for each in levers.all if self._is_idle(each, plan, scores)]
        on_limit = {
            each.name: "" if each.name in idle else each.limit_at(plan[each.name]) for each in levers.all
        }
        decisions = pd.DataFrame(
            [(each.name, each.today, plan[each.name], on_limit[each.name]) for each in levers.all],
            columns=["decision", "today", "best", "on_limit"],
            dtype=object,
        )
        history = found.history[["evaluations"]].assign(objective=-found.history["loss"])
        summary = {"objective": spec.objective, "plan": plan, "searched_value": scores[spec.objective]}
        return Optimum(
            title=spec.name or f"{self.market.scenario.name}: the best {spec.objective}",
            summary=summary
            | figures.loc[spec.objective].to_dict()
            | {"evaluations": found.evaluations, "stopped": found.stopped}
            | {"floors": self.floors, "gaps": self.gaps, "idle": idle},
            floors=self._floors_text(),
            subject=products_called(best, self.focus) if spec.focus else "the whole market",
            comparison=check,
            decisions=decisions,
            outcome=figures.reset_index(),
            effects=check.effects.drop(columns="variant"),
            history=history[history["objective"] > -self.penalty],
        )
