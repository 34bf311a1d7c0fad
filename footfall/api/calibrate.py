"""`footfall.calibrate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import pandas as pd

from abm.io.documents import Overrides, load_document, name_of, parse_overrides
from abm.runtime.errors import InputError, blame
from calibration.data import load_dataset
from calibration.data.draft import recognise
from calibration.job import Job
from calibration.matrix import MatrixJob
from footfall.api.batch import Given, batch_request
from footfall.api.command import Request, RunOptions, command, is_yaml
from footfall.api.one_job import fit_job
from footfall.reports.output import Result
from footfall.reports.output.folder import ResultFolder

JobSource: TypeAlias = str | Path | pd.DataFrame | Mapping[str, Any] | Job
AXES = {"data.category": "categories", "model": "models", "seed": "seeds"}


def load_job(source: JobSource, overrides: Overrides = (), seed: int | None = None) -> MatrixJob:
    """A job from its file or mapping. A bare table gets the default job for its kind.

    An override of the category, model or seed takes the place of a matrix's list of them.
    """
    changes = parse_overrides(overrides) | ({} if seed is None else {"seed": seed})
    if isinstance(source, str | Path | pd.DataFrame) and not is_yaml(source):
        as_log = load_document(MatrixJob, {"data": {"transactions": source}}, changes)
        source = {"data": {recognise(as_log.data).kind: source}}
    for key in AXES.keys() & changes.keys():
        if f"matrix.{AXES[key]}" in changes:
            raise InputError(
                f"--set matrix.{AXES[key]} would have no effect, as `{key}` is given too. Give one."
            )
    job = load_document(MatrixJob, source, changes)
    if job.matrix:
        job.matrix = job.matrix.model_copy(update={AXES[key]: None for key in AXES.keys() & changes.keys()})
    return job


@command
def calibrate(
    job: JobSource | list[JobSource],
    *more_jobs: JobSource,
    seed: int | None = None,
    overrides: Overrides = (),
    **options: Unpack[RunOptions],
) -> Request[Any]:
    """Fit a market to a transaction log, and score it on purchases that the fit has not seen.

    One job gives a `Calibration`. Several, a list, or a job with a `matrix` give a `Batch`, in which a job
    that fails does not stop the rest.
    """

    def read(source: JobSource) -> MatrixJob | InputError:
        try:
            return load_job(source, overrides, seed)
        except InputError as error:
            return error

    sources = [*(job if isinstance(job, list | tuple) else [job]), *more_jobs]
    specs = [read(source) for source in sources]
    if not any(isinstance(spec, MatrixJob) for spec in specs):
        raise InputError("\n".join(dict.fromkeys(map(str, specs))) or "Give at least one job.")

    if isinstance(only := specs[0], MatrixJob) and not (more_jobs or only.matrix or sources[0] is not job):

        def fit(folder: ResultFolder | None) -> Result:
            dataset = load_dataset(only.data)
            with blame(name_of(job, "The job")):
                return fit_job(dataset, only, folder.checkpoints if folder else None)

        return Request(fit, only, only.seed)

    given: list[Given] = [(_name(source, spec), spec) for source, spec in zip(sources, specs, strict=True)]
    return batch_request(given, seed, options.get("resume", False))


def _name(source: JobSource, spec: MatrixJob | InputError) -> str:
    """The file's name, or its folder's if the file is just called job.yaml."""
    if not isinstance(source, str | Path):
        return getattr(spec, "name", None) or "job"
    path = Path(source)
    return path.parent.name.strip(".") or "job" if path.stem == "job" else path.stem
