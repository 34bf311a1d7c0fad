"""Opening a result folder again."""

import json
from pathlib import Path
from shutil import copyfile
from typing import TYPE_CHECKING, Any

import pandas as pd

from abm.runtime.errors import InputError
from footfall.reports.output.manifest import RECORDED, REPORT, SUMMARY, Provenance, read_manifest
from footfall.reports.output.replacing import own_files
from footfall.reports.output.result import Result

if TYPE_CHECKING:
    from abm.scenario import Scenario


class SavedResult(Result):
    """A folder's summary and tables. Each table is also an attribute, as on the result that was saved."""

    source: Path
    manifest: dict[str, Any]
    saved_tables: dict[str, pd.DataFrame]

    def lead(self) -> list[str]:
        return self.manifest["lead"]

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.saved_tables

    @property
    def scenario(self) -> "Scenario":
        """The market that the folder holds, with any edits to it."""
        from abm.scenario import load_scenario

        if "scenario.yaml" not in self.manifest["files"]:
            raise AttributeError("scenario")
        return load_scenario(self.source)

    def html(self) -> str:
        report = self.source / REPORT
        return report.read_text(encoding="utf-8") if report.is_file() else super().html()

    def _write(self, folder: Path) -> dict[str, Any]:
        for name in own_files(self.source):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            copyfile(self.source / name, folder / name)
        return {
            key: self.manifest[key] for key in ("title", "lead", "tables", "absent") if key in self.manifest
        }

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("manifest", {}).get("absent", ()):
            return None
        if name not in vars(self).get("saved_tables", {}):
            raise AttributeError(f"This result has no table '{name}'")
        return self.saved_tables[name]


def load_result(folder: str | Path) -> SavedResult:
    """Open the tables and the summary of a finished result folder."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    try:
        return SavedResult(
            title=manifest["title"],
            summary=json.loads((folder / SUMMARY).read_bytes()),
            provenance=Provenance(**{key: manifest[key] for key in RECORDED}, spared={folder.absolute()}),
            source=folder.absolute(),
            folder=folder,
            manifest=manifest,
            saved_tables={
                name: _read(folder / f"{Path(name).name}.csv", kinds)
                for name, kinds in manifest["tables"].items()
            },
        )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{folder} is damaged: {error}") from error


def _read(path: Path, kinds: dict[str, str]) -> pd.DataFrame:
    """Columns get back the kind that they were saved with, so the product 007 stays text."""
    types = {name: str for name, kind in kinds.items() if kind not in "iufb"}
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    for name in types:
        if kinds[name] == "M":
            table[name] = pd.to_datetime(table[name], format="ISO8601")
        else:  # without the apostrophe that keeps a spreadsheet from running the text
            table[name] = table[name].str.replace(r"^'(\s*'*[-=+@])", r"\1", regex=True)
    return table
