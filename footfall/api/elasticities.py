"""`footfall.elasticities`."""

from typing import Unpack

from abm.io.documents import Overrides, validate
from abm.market import Market
from abm.scenario import ScenarioSource
from footfall.api.command import Request, RunOptions, command
from footfall.reports.elasticities import Elasticities
from footfall.studies.elasticity import PriceQuestion, price_effects
from footfall.studies.runs import scenario_for


@command
def elasticities(
    scenario: ScenarioSource,
    *,
    products: list[str] | None = None,
    change: float | str | None = None,
    after: int = 0,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[Elasticities]:
    """Own and cross price elasticities, and diversion, as the market stands once `after` steps have run.

    `change` is the price rise that is tried: 1%, or 5% under the `max` rule, where few choices flip.
    `replicates` counts the draws from a fit's uncertainty.
    """
    loaded = scenario_for(scenario, overrides, seed, replicates)
    if change is None:
        change = 0.01 if loaded.behavior.choice == "logit" else 0.05
    question = validate(
        PriceQuestion, {"products": products, "change": change, "after": after}, "elasticities"
    )
    return Request(
        lambda _: Elasticities.of(price_effects(Market(loaded), question)),
        settings={"scenario": loaded, "question": question},
        seed=loaded.seed,
    )
