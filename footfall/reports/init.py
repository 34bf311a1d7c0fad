"""What `init` wrote, and what to do next."""

import shlex
from pathlib import Path

import pandas as pd

from footfall.reports.output import Result, TextTable


class Examples(Result):
    files: pd.DataFrame
    """file, and whether it was copied. One that was already there is left as it is."""
    directory: Path

    def lead(self) -> list[str]:
        kept = self.files.loc[~self.files["copied"], "file"]
        lines = [f"Copied {len(self.files) - len(kept)} files to {self.directory.resolve()}."]
        if len(kept):
            lines.append(f"Left as they were, since they already exist: {', '.join(kept)}.")
        return [*lines, f"Next: footfall run {shlex.quote(str(self.directory / 'grocery.yaml'))}"]

    def brief(self) -> None:
        return None


class DraftedJob(Result):
    job: Path
    columns: pd.DataFrame
    """Each of our names, and the table's column that was matched to it."""
    to_do: list[str]
    notes: list[str]
    """What was chosen for you, such as the category."""

    def lead(self) -> list[str]:
        when = "Settle that in the job, then run" if self.to_do else "Check the columns below, then run"
        return [*self.notes, *self.to_do, f"{when}: footfall calibrate {shlex.quote(str(self.job))}"]

    def brief(self) -> TextTable:
        return TextTable(self.columns)
