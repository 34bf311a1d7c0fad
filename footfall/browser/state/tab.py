"""One browser tab. Tabs share nothing that changes."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from abm.market import Market
from abm.scenario import Scenario, ScenarioSource
from footfall.browser.state.fitting import Fitting
from footfall.browser.state.player import EXAMPLES, Player
from footfall.browser.state.what_if import WhatIf
from footfall.reports.output.manifest import MANIFEST


@dataclass(frozen=True)
class Opening:
    """What every new tab starts with."""

    scratch: Path
    scenario: Scenario | None = None
    results: Path | None = None

    @classmethod
    def of(cls, source: ScenarioSource | None, scratch: Path) -> Self:
        """A scenario is built once here, so that a mistake in it stops the command."""
        if source is None:
            return cls(scratch)
        if isinstance(source, str | Path) and ((folder := Path(source).expanduser()) / MANIFEST).is_file():
            fitted = (folder / "scenario.yaml").is_file()
            return cls(scratch, Market(folder).scenario if fitted else None, folder)
        return cls(scratch, Market(source).scenario)


class Tab:
    def __init__(self, opening: Opening) -> None:
        self.scratch = Path(mkdtemp(dir=opening.scratch))
        self.player, self.fitting = Player(self.scratch), Fitting(self.scratch)
        self.what_if = WhatIf(self.scratch, self.player)
        self.first_view = "Calibrate" if opening.results and not opening.scenario else "Market"
        self.player.open(
            opening.scenario.name if opening.scenario else next(iter(EXAMPLES)), opening.scenario
        )
        if opening.results:
            self.fitting.folder = str(opening.results)
            self.fitting.open_folder()

    def open_fitted(self) -> None:
        if self.fitting.outcome and (scenario := self.fitting.outcome.scenario):
            self.player.open(f"Fitted: {scenario.name}", scenario)

    def close(self) -> None:
        for work in (self.player, self.what_if, self.fitting):
            work.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
