"""Many calibrations in one go. Each log is read once, and each job is saved as soon as it is done."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from abm.io.documents import validate
from abm.runtime.errors import InputError
from abm.runtime.executor import in_processes, saving_to
from abm.runtime.files import write_atomically
from abm.runtime.progress import report_progress
from calibration.data import DataSpec, Source, load_source
from calibration.job import Job
from calibration.matrix import Matrix, MatrixJob
from footfall.api.command import Request
from footfall.api.one_job import fit_job
from footfall.reports.calibration.batch import JOBS, Batch, JobRecord
from footfall.reports.output import Provenance, Result, load_result
from footfall.reports.output.folder import WAITING, ResultFolder, is_disk_full
from footfall.reports.output.manifest import SUMMARY, Hashes, is_finished, manifest_if_any, plain

Given = tuple[str, MatrixJob | InputError]
"""A job file's name, and what came of reading it."""


@dataclass(eq=False)
class _Pending:
    record: JobRecord
    job: Job
    log: str  # the same for jobs that read the same tables in the same way
    provenance: Provenance

    @property
    def part(self) -> str:
        """Its place in the batch's folder."""
        return f"{JOBS}/{self.record.job}"


def batch_request(given: Sequence[Given], seed: int | None, resume: bool) -> Request[Batch]:
    hashes: Hashes = {}
    return Request(
        lambda folder: BatchRun(given, hashes, folder).run(resume),
        settings=[{"name": name, "job": spec if isinstance(spec, Job) else None} for name, spec in given],
        seed=seed,
        hashes=hashes,
        reopen=lambda path: BatchRun(given, hashes).reopen(path),
    )


class BatchRun:
    def __init__(self, given: Sequence[Given], hashes: Hashes, folder: ResultFolder | None = None) -> None:
        self.folder, self.hashes = folder, hashes
        self.records: list[JobRecord] = []
        self.pending: list[_Pending] = []
        self.notes: list[str] = []
        self._sources: dict[str, Source] = {}
        self._names = Counter[str]()
        titles = [spec.name for _, spec in given if isinstance(spec, MatrixJob)]
        self.title = titles[0] if len(given) == len(titles) == 1 else None
        for name, spec in given:
            self._plan(name, spec)

    def reopen(self, path: Path) -> Batch | None:
        """The batch that is saved in `path`, unless a job remains to be fitted or its report lacks one."""
        if not all(_recall(each, path) for each in self.pending):
            return None
        batch = Batch.of(self.title, self.records, self.notes)
        saved = load_result(path)
        batch.folder, batch.provenance = saved.folder, saved.provenance
        return batch if saved.summary.get("done") == batch.summary["done"] else None

    def run(self, resume: bool) -> Batch:
        if self.folder:
            self._prepare(self.folder, resume)
        self._report_progress()
        with closing(in_processes(self._tasks(), len(self.pending), preload=__name__)) as finished:
            for each, result in finished:
                self._finish(each, result)
        self._report_progress()
        all_refused = all(each.status == "bad input" for each in self.records)
        if all_refused and self.folder and manifest_if_any(self.folder.path):  # which is worth more than this
            raise InputError("\n".join(dict.fromkeys(each.problem for each in self.records)))
        return Batch.of(self.title, self.records, self.notes)

    def _prepare(self, folder: ResultFolder, resume: bool) -> None:
        if resume:
            self.pending = [each for each in self.pending if not _recall(each, folder.path)]
        folder.check(each.part for each in self.pending)
        if resume:
            folder.waiting += [each.part for each in self.pending if _recall(each, folder.path / WAITING)]
            self.pending = [each for each in self.pending if each.record.status == "waiting"]
        # This marks the folder as work to resume, even before a search has begun.
        write_atomically(folder.checkpoints / "jobs.txt", "\n".join(each.job for each in self.records))

    def _plan(self, name: str, spec: MatrixJob | InputError) -> None:
        if isinstance(spec, InputError):
            self._record(name).fail(spec)
            return
        tables = spec.data.model_dump(exclude={"category"})
        log = json.dumps(plain(tables, lambda t: str(t.resolve()) if isinstance(t, Path) else id(t)))
        try:
            cells, notes = spec.cells(lambda: self._source(log, spec.data))
        except InputError as error:
            self._record(name).fail(error)
            return
        self.notes += notes
        matrix = spec.matrix or Matrix()
        for category, document in cells:
            model, seed = document.get("model", spec.model), document.get("seed", spec.seed)
            parts = [category or name, model if matrix.models else None]
            parts.append(f"seed {seed}" if matrix.seeds else None)
            record = self._record(" ".join(filter(None, parts)), category or spec.name or name, model, seed)
            try:
                job = validate(Job, document, name)
            except InputError as error:
                record.fail(error)
                continue
            provenance = Provenance.of("calibrate", job, seed=seed, hashes=self.hashes)
            self.pending.append(_Pending(record, job, log, provenance))

    def _record(
        self, label: str, category: str | None = None, model: str | None = None, seed: int | None = None
    ) -> JobRecord:
        """Named so that it can be a folder on any system, and differs from the others in any letter case."""
        name = (
            re.sub(r"\W+", "-", label.casefold()).encode()[:120].decode(errors="ignore").strip("-") or "job"
        )
        self._names[name] += 1
        name += f"~{self._names[name]}" if self._names[name] > 1 else ""
        self.records.append(JobRecord(name, category or label, model, seed))
        return self.records[-1]

    def _source(self, log: str, spec: DataSpec) -> Source:
        if log not in self._sources:
            self._sources[log] = load_source(spec.model_copy(update={"category": None}))
        return self._sources[log]

    def _tasks(self) -> Iterator[tuple[_Pending, Callable[[], Result]]]:
        """Made as the workers need them. The costliest go first, so that the workers finish together."""
        for log in dict.fromkeys(each.log for each in self.pending):
            jobs = [each for each in self.pending if each.log == log]
            try:
                source = self._source(log, jobs[0].job.data)
            except Exception as error:
                self._fail(jobs, error)
                continue
            del self._sources[log]
            for category, group in _by_size(jobs, source):
                try:
                    dataset = source.dataset(category)
                except Exception as error:
                    self._fail(group, error)
                    continue
                for each in sorted(group, key=lambda each: -len(each.job.wanted_terms)):
                    folder = (self.folder.checkpoints / each.record.job).resolve() if self.folder else None
                    yield each, saving_to(folder, partial(fit_job, dataset, _without_tables(each.job)))

    def _fail(self, jobs: list[_Pending], error: Exception) -> None:
        if is_disk_full(error):
            raise error
        for each in jobs:
            each.record.fail(error)

    def _finish(self, each: _Pending, result: Result | Exception) -> None:
        if isinstance(result, Exception):
            self._fail([each], result)
        else:
            result.provenance = each.provenance
            if self.folder:
                self.folder.save_part(each.part, partial(result.save, overwrite=True))
            else:
                each.record.result = result
            each.record.summary = plain(result.summary)
        self._report_progress()

    def _report_progress(self) -> None:
        done = sum(each.status != "waiting" for each in self.records)
        report_progress("Jobs", done, len(self.records))


def _recall(each: _Pending, batch: Path) -> bool:
    """Whether an earlier run finished this very job there. If so, its record is taken over."""
    with suppress(OSError, ValueError):
        if is_finished(batch / each.part, each.provenance):
            each.record.summary = json.loads((batch / each.part / SUMMARY).read_bytes())
    return each.record.summary is not None


def _by_size(jobs: list[_Pending], source: Source) -> list[tuple[Any, list[_Pending]]]:
    """Each category with its jobs, the largest first."""

    def key(each: _Pending) -> str:
        return json.dumps(each.job.data.category)

    def size(group: list[_Pending]) -> int:
        with suppress(InputError):  # `dataset` will say what is wrong
            return source.size(group[0].job.data.category)
        return 0

    groups = [list(group) for _, group in groupby(sorted(jobs, key=key), key)]
    return [(group[0].job.data.category, group) for group in sorted(groups, key=size, reverse=True)]


def _without_tables(job: Job) -> Job:
    """A worker needs its own category only, and not a whole log that was given as a DataFrame."""
    emptied = {name: table[:0] for name, table in job.data if isinstance(table, pd.DataFrame)}
    return job.model_copy(update={"data": job.data.model_copy(update=emptied)})
