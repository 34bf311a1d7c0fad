"""`footfall.run`."""

from typing import Unpack

from abm.io.documents import Overrides
from abm.market import Market
from abm.scenario import ScenarioSource
from footfall.api.command import Request, RunOptions, command
from footfall.reports.simulation import Simulation
from footfall.studies.runs import scenario_for
from footfall.studies.simulation import simulate


@command
def run(
    scenario: ScenarioSource,
    *,
    transactions: bool = False,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[Simulation]:
    """Simulate a scenario. With `transactions`, keep the first replicate's log and a job that fits it."""
    loaded = scenario_for(scenario, overrides, seed, replicates)
    settings = {"scenario": loaded, "transactions": transactions}
    return Request(lambda _: Simulation.of(simulate(Market(loaded), transactions)), settings, loaded.seed)
