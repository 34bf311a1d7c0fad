"""`footfall.optimize`."""

from typing import Unpack

from abm.io.documents import Overrides, name_of
from abm.market import Market
from abm.runtime.errors import InputError, blame
from abm.scenario import load_scenario
from footfall.api.command import Request, RunOptions, command
from footfall.reports.notes import gap_sentences
from footfall.reports.optimization import Optimum, unmet_floors
from footfall.reports.output.folder import ResultFolder
from footfall.studies.decisions import gaps_in
from footfall.studies.optimization import Optimization, PlanSearch
from footfall.studies.runs import threads_for
from footfall.studies.study import StudySource, load_study


@command
def optimize(
    study: StudySource,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[Optimum]:
    """The best plan within a study's limits, and what it gains over today in `replicates` fresh runs."""
    spec = load_study(Optimization, study, overrides, seed=seed, replicates=replicates)
    scenario = load_scenario(spec.scenario, seed=spec.seed)

    def work(folder: ResultFolder | None) -> Optimum:
        market = Market(scenario)
        with blame(name_of(study, "The study")), threads_for(market):
            gaps = gaps_in(spec.decide, market)
            if any(gap.total for gap in gaps):  # the best plan would be the dearest, however false
                raise InputError(" ".join([*gap_sentences(gaps), "Leave that out of `decide`."]))
            search = PlanSearch(spec, market)
            best = search.solve(folder.checkpoints / "search.json" if folder else None)
            if search.shortfall(best.scores):
                raise InputError(unmet_floors(search, best))
            return Optimum.of(search, best, search.confirm(best.plan), search.idle(best), gaps)

    return Request(work, spec.model_dump() | {"scenario": scenario}, scenario.seed)
