"""`footfall.sweep`."""

from typing import Unpack

from abm.io.documents import Overrides, name_of, validate
from abm.market import Market
from abm.runtime.errors import InputError, blame
from footfall.api.command import Request, RunOptions, command
from footfall.reports.notes import cost_notes
from footfall.reports.output.folder import ResultFolder
from footfall.reports.sweep import Sweep
from footfall.studies.runs import threads_for
from footfall.studies.study import StudySource, load_study
from footfall.studies.sweeps import SweepStudy, run_sweep
from footfall.studies.varied_keys import in_numbers


@command
def sweep(
    study: StudySource,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[Sweep]:
    """Run a study's scenario at each of its points. All points share their random draws."""
    spec = load_study(SweepStudy, study, overrides, seed=seed, replicates=replicates)
    scenario = spec.scenario_at({})
    with blame(name_of(study, "The study")):
        vary = {key: in_numbers(key, values, spec.scenario_at) for key, values in spec.vary.items()}
    settled = {"vary": vary, "replicates": spec.replicates or scenario.replicates}
    spec = validate(SweepStudy, dict(spec) | settled, name_of(study, "The study"))

    def work(folder: ResultFolder | None) -> Sweep:
        base = Market(scenario)
        with threads_for(base), blame(name_of(study, "The study")):
            found = run_sweep(spec, base, folder.checkpoints if folder else None)
            if found.leading not in found.tables["runs"]:
                advice = cost_notes(spec, [base]) if found.leading == "margin" else []
                raise InputError(
                    " ".join([f"measure: this market has no figures for {found.leading}.", *advice])
                )
            return Sweep.of(found)

    return Request(work, spec.model_dump() | {"scenario": scenario}, scenario.seed)
