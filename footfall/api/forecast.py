"""`footfall.forecast`."""

from pathlib import Path
from typing import Unpack

import pandas as pd
from pydantic import Field

from abm.io.documents import Overrides, validate
from abm.market import Market
from abm.scenario import ScenarioSource
from abm.state.clock import MAX_STEPS
from footfall.api.command import Request, RunOptions, command
from footfall.reports.forecast import SalesForecast
from footfall.studies.costs import Costs
from footfall.studies.outlook import horizon, outlook
from footfall.studies.plans import PlanSource, with_plan
from footfall.studies.runs import scenario_for


class _Question(Costs):
    weeks: int | None = Field(None, ge=1, le=MAX_STEPS)


@command
def forecast(
    scenario: ScenarioSource,
    plan: PlanSource | None = None,
    *,
    weeks: int | None = None,
    costs: str | Path | pd.DataFrame | None = None,
    margin: float | str | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[SalesForecast]:
    """Units, revenue and margin by week, store and product, with 90% bands.

    A `plan` is a table of product and any of week, store, price, cost, available and the kinds of promotion.
    The forecast runs for `weeks`, or else to the plan's last week, or else for a quarter.
    """
    loaded, warnings = scenario_for(scenario, overrides, seed, replicates), list[str]()
    question = validate(_Question, {"weeks": weeks, "costs": costs, "margin": margin}, "forecast")
    if plan is not None:
        loaded, warnings = with_plan(Market(loaded), plan)

    def work(_: object) -> SalesForecast:
        market = Market(loaded)
        return SalesForecast.of(outlook(market, question.weeks or horizon(market), question), warnings)

    return Request(work, {"scenario": loaded, "question": question}, loaded.seed)
