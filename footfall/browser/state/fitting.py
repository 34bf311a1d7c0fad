"""The Calibrate view's state: from files to a job, from the job to a fit, and saved results."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pandas as pd

from abm.io.documents import Document, as_files, parse_yaml, read_document
from abm.io.schema import confined_to
from abm.runtime.errors import InputError
from abm.runtime.progress import Progress
from abm.scenario import Scenario, load_scenario
from calibration.data import DataSpec, draft_job, load_dataset, load_source
from calibration.data.draft import recognise
from calibration.data.spec import LOGS, SIDE_TABLES
from calibration.data.spellings import ROLES
from footfall.api.calibrate import calibrate, load_job
from footfall.api.command import is_yaml
from footfall.api.run import run
from footfall.browser.state.transfers import Uploads, zipped, zipped_tables
from footfall.browser.state.work import Work, number
from footfall.examples import examples_folder
from footfall.formats import counted
from footfall.reports.calibration.batch import Batch
from footfall.reports.output import Report, Result, Section, TextTable, load_result
from footfall.reports.output.manifest import MANIFEST

SIMULATED = "A simulated grocery log"
PREVIEW_ROWS = 6


def example_jobs() -> dict[str, Path]:
    jobs = sorted(examples_folder().glob("calibrate_*.yaml"))
    return {f"Complete Journey: {read_document(job).get('name', job.stem)}": job for job in jobs}


@dataclass(frozen=True)
class ShownFit:
    """A calibration that has just run, or a result that was saved earlier."""

    result: Result
    scenario: Scenario | None
    body: str = ""
    job: Document | None = None
    saved_report: str = ""


class Fitting(Work):
    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self.uploads = Uploads(scratch)
        self.examples = [SIMULATED, *example_jobs()]
        self.example: str | None = None
        self.job: Document = {}
        """The job as it stands, but for `holdout`."""
        self.holdout = ""
        """A percentage as typed, in place of the job's own hold-out."""
        self.tables: dict[str, Path] = {}
        self.headers: list[str] = []
        """The log's headers, where the job was drafted here and its columns are the user's to confirm."""
        self.guessed: dict[str, str] = {}
        """The header that was matched to each role, also where the job does not state it."""
        self.categories: dict[str, list[str]] = {}
        """The column and its values, where that log holds more than one category."""
        self.ledger = ""
        self.losses: list[Progress] = []
        self.outcome: ShownFit | None = None
        self.folder = ""
        self.saved: dict[str, Path] = {}
        self.saved_name = ""
        self._job_file: Path | None = None

    @property
    def log(self) -> str:
        return next((name for name in LOGS if name in self.job.get("data", {})), LOGS[0])

    @property
    def roles(self) -> list[str]:
        return ROLES[self.log].split()

    def _start(self, job: Document, headers: list[str] | None = None, holdout: str = "") -> None:
        self.job, self.headers, self.holdout = job, headers or [], holdout
        self.outcome, self.saved, self.ledger, self.errors = None, {}, "", {}
        self.submit("data", self._read, "Reading the data")

    def take_example(self, name: str) -> None:
        def take() -> None:
            if name == SIMULATED:
                folder, few = Path(mkdtemp(dir=self.scratch)), {"consumers.count": 1500}
                run(examples_folder() / "grocery.yaml", transactions=True, overrides=few, out=folder)
            job = folder / "job.yaml" if name == SIMULATED else example_jobs()[name]
            self.example, self.tables, self._job_file = name, {}, None
            self._start(read_document(load_job(job)))

        self.cancel()
        self.submit("source", take, "Preparing the example")

    def uploaded(self) -> None:
        self.cancel()
        self.submit("source", self._take_upload, "Reading the upload")

    def _take_upload(self) -> None:
        """Results are opened, a job is taken as written, and tables get a job drafted for them."""
        arrived, folder = self.uploads.finish(), self.uploads.folder
        if manifests := [path for path in arrived if path.name == MANIFEST]:
            top = min(manifests, key=lambda path: len(path.parts)).parent
            if not (top / "job.yaml").is_file():
                return self._list_saved(top)
        self.example = None
        sides = {role: path for path in arrived for role in SIDE_TABLES if path.stem.lower() == role}
        logs = [path for path in arrived if path not in sides.values()]
        if jobs := [path for path in arrived if is_yaml(path)]:
            self._job_file = max(jobs, key=lambda path: path.name == "job.yaml").relative_to(folder)
        if file := self._job_file:
            self._job_file = None  # a job that cannot be read must not stand in the way of the next upload
            with confined_to(folder):  # every file that a job can name is located as it loads
                job = read_document(load_job(folder / file))
            if jobs or set(arrived) & {each for each in job["data"].values() if isinstance(each, Path)}:
                self.tables, self._job_file = {}, file
                return self._start(job)
        if self.job and not logs:  # further tables for the job at hand
            self.tables = self.tables | {path.name: path for path in arrived}
            return self._start(self.job | {"data": self.job["data"] | sides}, self.headers, self.holdout)
        if not arrived:
            raise InputError("There is no file in this upload.")
        log = max(logs or arrived, key=lambda path: (path.stem.lower() in LOGS, path.stat().st_size))
        draft = draft_job(log, folder)
        drafted, self.guessed = parse_yaml(draft.text), draft.matched
        table = recognise(DataSpec(transactions=log)).table
        self.categories = {
            column: list(table.labels(table.require(column)).value_counts().index)
            for column in drafted["data"].get("category", {})
        }
        self.tables = {path.name: path for path in arrived if path != log}
        drafted["data"] |= {kind: log for kind in LOGS if kind in drafted["data"]}
        drafted["data"] |= {role: path for role, path in sides.items() if path != log}
        return self._start(drafted | {"name": log.name}, list(table.headers.values()))

    def set_data(self, key: str, value: Any) -> None:
        """Change one key of the job's `data`, and read the ledger again."""
        data = {name: each for name, each in (self.job["data"] | {key: value}).items() if each is not None}
        self.job = self.job | {"data": data}
        self.cancel()
        self.changed()
        self.submit("data", self._read, "Reading the data")

    def set_column(self, role: str, header: str | None) -> None:
        """A header plays one role, and a role without a header is ignored."""
        columns = {r: None if h == header else h for r, h in self.job["data"].get("columns", {}).items()}
        self.set_data("columns", columns | {role: header})

    def set_table(self, role: str, name: str | None) -> None:
        self.set_data(role, self.tables.get(name or ""))

    def set_category(self, column: str, value: str | None) -> None:
        self.set_data("category", {column: value} if value else None)

    def choose_model(self, model: str) -> None:
        """It replaces whatever else in the job would decide the model."""
        job = {key: value for key, value in self.job.items() if key not in ("terms", "choice", "objective")}
        if job.get("matrix"):
            job["matrix"] = job["matrix"] | {"models": None}
        self.job = job | {"model": model}
        self.changed()

    def back(self) -> None:
        self.outcome, self.saved = None, {}
        self.changed()

    def _read(self) -> None:
        self.ledger, self.outcome = "", None
        job = load_job(self.job)
        cells, _ = job.cells(lambda: load_source(job.data.model_copy(update={"category": None})))
        category, first = cells[0]
        dataset = load_dataset(load_job(first).data)
        kept = dataset.purchases if dataset.sales is None else dataset.sales
        counts = [f"{kept[noun].nunique():,} {noun}s" for noun in ("customer", "product") if noun in kept]
        dates = kept.select_dtypes("datetime").iloc[:, :1].stack()
        period = f", from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}" if len(dates) else ""
        ledger = TextTable(dataset.ledger, dict.fromkeys(["units", "revenue"], ",.0f"))
        sections = [
            Section(
                "The ledger", ["Each row that was read is either kept, or left out for a reason.", ledger]
            ),
            Section("The rows as they were understood", [TextTable(kept, max_rows=PREVIEW_ROWS)]),
        ]
        lead = [f"{len(kept):,} rows are kept, with {' and '.join(counts)}{period}."]
        lead += [*dataset.warnings, *dataset.notes]
        if category:
            lead.insert(
                1, f"This is {category}, the first category of a batch of {counted(len(cells), 'job')}."
            )
        self.ledger = Report(self.job.get("name") or "The data", lead, sections=sections).body()

    def note(self, progress: Progress) -> None:
        super().note(progress)
        if progress.loss is not None:
            goes_on = (
                self.losses
                and self.losses[-1].task == progress.task
                and self.losses[-1].done <= progress.done
            )
            self.losses = [*self.losses, progress] if goes_on else [progress]

    def convergence(self) -> pd.DataFrame:
        return pd.DataFrame([(each.done, each.loss) for each in self.losses], columns=["evaluations", "loss"])

    def calibrate(self) -> None:
        def fit() -> None:
            job, self.losses, self.errors = self.job, [], {}
            if self.holdout.strip():
                job = job | {"holdout": {"fraction": number("holdout", self.holdout, 0, 90) / 100}}
            job = read_document(load_job(job))
            result = calibrate(job)
            if isinstance(result, Batch):  # its report links to those of its jobs
                self._list_saved(result.save(mkdtemp(dir=self.scratch)))
                self.outcome = self.outcome and replace(self.outcome, job=job)
            else:
                fitted = getattr(result, "scenario", None)
                self.outcome, self.saved = ShownFit(result, fitted, result.report().body(), job), {}

        self.submit("calibrate", fit, "Calibrating")

    def open_folder(self) -> None:
        self.submit("folder", lambda: self._list_saved(Path(self.folder.strip()).expanduser()), "Opening")

    def _list_saved(self, folder: Path) -> None:
        """The folder's own result, and those of the jobs of a batch."""
        found = [
            path.parent for depth in ("", "*/", "*/*/") for path in sorted(folder.glob(depth + MANIFEST))
        ]
        if not found:
            raise InputError(f"{folder} holds no finished result. Give the folder that a command wrote.")
        saved = {
            "Overview" if each == folder else each.relative_to(folder).as_posix(): each for each in found
        }
        self._show_saved(saved, next(iter(saved)))

    def _show_saved(self, saved: dict[str, Path], name: str) -> None:
        folder, scenario = saved[name], None
        result = load_result(folder)
        if (folder / "scenario.yaml").is_file():
            with confined_to(folder):
                scenario = load_scenario(folder / "scenario.yaml")
        report = (folder / "report.html").read_text(encoding="utf-8", errors="replace")
        self.saved, self.saved_name = saved, name
        self.outcome = ShownFit(result, scenario, saved_report=report)

    def show_saved(self, name: str) -> None:
        self.submit("folder", lambda: self._show_saved(self.saved, name), "Opening")

    def follow_link(self, target: str) -> None:
        """A batch's report links to those of its jobs."""
        if (name := target.removesuffix("/report.html")) in self.saved:
            self.show_saved(name)

    def download_scenario(self) -> None:
        if self.outcome and (scenario := self.outcome.scenario):
            self.offer("fitted_market.zip", lambda: zipped(as_files(scenario, "scenario.yaml")))

    def download_job(self) -> None:
        if self.outcome and (job := self.outcome.job):
            self.offer("job.zip", lambda: zipped(as_files(job, "job.yaml")))

    def download_tables(self) -> None:
        if outcome := self.outcome:
            self.offer("tables.zip", lambda: zipped_tables(outcome.result))

    def download_report(self) -> None:
        if outcome := self.outcome:
            self.offer("report.html", lambda: (outcome.saved_report or outcome.result.html()).encode())
