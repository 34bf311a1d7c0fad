"""The base of every command's return value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from shutil import copyfile
from typing import Any, ClassVar, dataclass_transform

import pandas as pd

from abm.io.tables import write_csv, write_workbook
from footfall.reports.charts import shared_colors
from footfall.reports.output.folder import ResultFolder, claim_folder
from footfall.reports.output.manifest import REPORT, SUMMARY, Provenance, json_text, versions
from footfall.reports.output.report import KeyFigure, Report, Section, render
from footfall.reports.output.table import TextTable

BRIEF_ROWS = 12


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class _Declared:
    """Subclasses are keyword-only dataclasses without saying so."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)


class Result(_Declared):
    """Labelled tables, a summary and a report.

    A subclass declares its tables as fields (`sales: pd.DataFrame` is saved as sales.csv, without its index)
    and overrides `lead`, `key_figures`, `sections` and `brief`. `title` and `summary` are passed in.
    """

    workbook: ClassVar[str | None] = None
    """The file name under which the tables are also saved for Excel, if they are."""

    title: str = "Footfall"
    summary: dict[str, Any] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    folder: Path | None = None
    """Where this was last saved."""
    notice: str = ""
    """What the user should know of that folder."""

    def lead(self) -> Sequence[str]:
        """The answer, in a few plain sentences."""
        return []

    def key_figures(self) -> Sequence[KeyFigure]:
        return []

    def sections(self) -> Sequence[Section]:
        return [Section(name.replace("_", " ").capitalize(), [t]) for name, t in self.tables().items()]

    def brief(self) -> TextTable | pd.DataFrame | None:
        """The short table that ends the command and shows in a notebook."""
        return next(iter(self.tables().values()), None)

    def tables(self) -> dict[str, pd.DataFrame]:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, pd.DataFrame)}

    def sheets(self) -> dict[str, pd.DataFrame]:
        """What the workbook holds."""
        return self.tables()

    def write_extras(self, folder: Path) -> None:
        """Write any further files into `folder`. It is a draft that moves, so use relative paths in them."""

    def exit_status(self) -> int:
        """Not 0 when part of the work failed, as one job of a batch may."""
        return 0

    def brief_table(self) -> TextTable | None:
        brief = self.brief()
        return None if brief is None else TextTable.of(brief, BRIEF_ROWS)

    def report(self, colors: dict[str, str] | None = None) -> Report:
        """`colors` holds those that names already have elsewhere."""
        seed = "" if self.provenance.seed is None else f", seed {self.provenance.seed}"
        footer = f"Made with Footfall {versions()['footfall']}{seed}."
        with shared_colors(colors):
            return Report(self.title, self.lead(), self.key_figures(), self.sections(), footer)

    def html(self) -> str:
        return self.report().html()

    def save(self, folder: str | Path | ResultFolder, *, overwrite: bool = False) -> Path:
        """Write the tables, summary.json, report.html and, last, manifest.json."""
        if not isinstance(folder, ResultFolder):
            with claim_folder(folder, self.provenance, overwrite=overwrite) as claimed:
                return self.save(claimed)
        aside = folder.publish(self._write)
        self.folder, self.notice = folder.path, ""
        if aside:
            self.notice = f"The earlier result does not tell whether it was edited, so it is kept in {aside}."
        return folder.path

    def _write(self, folder: Path) -> dict[str, Any]:
        tables = self.tables()
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        (folder / SUMMARY).write_text(json_text(self.summary), encoding="utf-8")
        if self.workbook:
            write_workbook(self.sheets(), folder / self.workbook)
        self.write_extras(folder)
        (folder / REPORT).write_text(self.html(), encoding="utf-8")
        kinds = {name: {c: kind.kind for c, kind in table.dtypes.items()} for name, table in tables.items()}
        absent = [item.name for item in fields(self) if item.default is getattr(self, item.name) is None]
        absent = [name for name in absent if name not in vars(Result)]
        return {"title": self.title, "lead": list(self.lead()), "tables": kinds, "absent": absent}

    def __repr__(self) -> str:
        tables = ", ".join(f"{name} ({len(table):,} rows)" for name, table in self.tables().items())
        kind = f"{type(self).__name__}: "
        lines = [kind + self.title.removeprefix(kind), *self.lead(), f"Tables: {tables}", self.notice]
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str:
        return render("notebook.html", result=self)


def write_files(files: Mapping[str, str | pd.DataFrame | Path], folder: Path) -> None:
    """Save what `abm.io.documents.as_files` returns."""
    for name, content in files.items():
        if isinstance(content, str):
            (folder / name).write_text(content, encoding="utf-8")
        elif isinstance(content, Path):
            copyfile(content, folder / name)
        else:
            write_csv(content, folder / name)
