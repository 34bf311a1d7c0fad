"""`footfall.compare`."""

from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from abm.io.documents import Overrides, validate
from abm.market import Market
from abm.runtime.errors import InputError
from abm.scenario import ScenarioSource
from footfall.api.command import Request, RunOptions, command
from footfall.reports.comparison import Comparison
from footfall.studies.comparison import compare_markets
from footfall.studies.costs import Costs
from footfall.studies.plans import PlanSource, is_plan, with_plan
from footfall.studies.runs import scenario_for
from footfall.studies.variants import Variant, departing_from, load_variants


@command
def compare(
    base: ScenarioSource,
    *variants: Variant | PlanSource,
    costs: str | Path | pd.DataFrame | None = None,
    margin: float | str | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[Comparison]:
    """What each variant changes against the base, with 90% intervals for the expected effect.

    A variant is a scenario, a mapping of changes to the base, a list of events, or a plan as `forecast`
    takes it. `overrides` apply to all.
    `costs` (a table of product and cost) or an assumed `margin` stand in where products have no cost.
    """
    if not variants:
        raise InputError("Give at least one variant to compare with the base.")
    scenario = scenario_for(base, overrides, seed, replicates)
    warnings: list[str] = []

    def as_variant(source: Any, number: int) -> Variant:
        if not is_plan(source):
            return source
        planned, left_out = with_plan(Market(scenario), source)
        name = f"Plan {number}" if isinstance(source, pd.DataFrame) else Path(source).name.partition(".")[0]
        warnings.extend(f"{name}: {warning}" for warning in left_out)
        return planned.model_copy(update={"name": name})

    written = [as_variant(source, number) for number, source in enumerate(variants, 1)]
    others = load_variants(base, scenario, written, overrides)
    pricing = validate(Costs, {"costs": costs, "margin": margin}, "compare")
    count = scenario.replicates or max(other.replicates or 0 for other in others.values())

    def work(_: object) -> Comparison:
        market = Market(scenario)
        markets = {name: departing_from(market, other) for name, other in others.items()}
        return Comparison.of(compare_markets(market, markets, pricing, count), warnings)

    return Request(work, {"base": scenario, "variants": others, "costs": pricing}, scenario.seed)
