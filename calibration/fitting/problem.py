"""What every way of fitting starts from, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm.runtime.draws import uniform
from abm.runtime.errors import InputError
from abm.terms import Parameter
from abm.terms.base import TREMBLING_HAND
from calibration.fitting.terms import free_parameters, starting_settings, terms_for, varies
from calibration.job import Job
from calibration.objectives.fit import MAX_TREMBLE, Fit
from calibration.replay.loop import Replay
from calibration.replay.panel import Panel
from calibration.replay.recording import Recording
from calibration.replay.shelves import ShelfFacts
from calibration.search import Dimension, SearchResult, search
from calibration.search.loop import Loss

STARTING_TREMBLE = 0.02  # small, but clear of zero, where its information explodes
LEAST_SAMPLE = 50  # lines; a judgement


@dataclass
class Solution:
    fit: Fit
    search: SearchResult
    loss: float  # of the objective on the training lines
    appeal_spread: float = 0.0
    covariance: pd.DataFrame | None = None  # of the segments' mean coefficients and the trembling hand
    appeal_error: np.ndarray | None = None
    unconstrained_price: tuple[float, float] | None = None  # the coefficient and its standard error
    parameter_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    trials: pd.DataFrame | None = None  # the settings that were tried on the validation lines
    newton_passes: int = 0


class FitProblem:
    """A job's terms on its data, of whichever kind."""

    start: Fit
    parameters: list[Parameter]  # those to fit
    silent: list[str]  # terms that never set one product apart from another, so that they have no weight

    def __init__(self, job: Job, checkpoints: Path | None) -> None:
        self.job, self._checkpoints = job, checkpoints

    def search(
        self,
        loss: Loss,
        dimensions: list[Dimension],
        evaluations: int,
        starts: np.ndarray | None = None,
        name: str = "search",
        most: int | None = None,
    ) -> SearchResult:
        """`evaluations` is the budget unless the job gives one. `most` takes the place of either."""
        return search(
            loss,
            dimensions,
            self.job.search.model_copy(update={"evaluations": most} if most else {}),
            seed=self.job.seed,
            default_evaluations=evaluations,
            starts=starts,
            checkpoint=self._checkpoints and self._checkpoints / f"{name}.json",
        )

    def tremble_bounds(self, least: Any = 0.0) -> tuple[Any, float]:
        held = self.job.fixed.get(TREMBLING_HAND)
        return (least, MAX_TREMBLE) if held is None else (held, held)


class LogProblem(FitProblem):
    """A panel with its terms recorded. Fitting sees `training` alone."""

    def __init__(self, panel: Panel, checkpoints: Path | None = None) -> None:
        super().__init__(job := panel.job, checkpoints)
        self.panel, self.facts = panel, ShelfFacts(panel)
        names = terms_for(panel)
        start = Fit(
            tuple(names),
            np.zeros((1, len(names))),
            job.fixed.get(TREMBLING_HAND, STARTING_TREMBLE),
            job.rule == "logit",
            np.zeros(len(panel.market.catalog)) if job.wants(lambda kind: kind.is_appeal) else None,
            starting_settings(panel, names),
        )
        self.replay = Replay(self.facts, start.keys, np.ones(len(panel), bool))
        if not (training := self.training):
            raise InputError(
                "No purchase before the hold-out had a second product on its shelf to choose from."
            )
        self.silent = [name for name in names if not varies(training, name)]
        self.start = start.without(set(self.silent))
        self.parameters = free_parameters(panel, self.start.names)
        if not self.start.names:
            raise InputError(
                "No term sets one product apart from another before the hold-out, so there is "
                "nothing to fit. Give a log of several days, with prices or product attributes."
            )

    @property
    def training(self) -> Recording:
        return self.recording.select(self.panel.training).fittable()

    @property
    def recording(self) -> Recording:
        return self.replay.recording

    def sample(self, cells: int, whole_customers: bool = False) -> np.ndarray:
        """A mask of training lines that make at most about so many lines x products."""
        panel = self.panel
        share = cells / np.bincount(panel.market.catalog.local)[panel.local[panel.training]].sum()
        if share >= 1:
            return panel.training
        keys = panel.market.population.keys[panel.consumer]
        keys = keys if whole_customers else keys + np.arange(len(panel), dtype=np.uint64)
        draws = uniform(keys, self.job.seed, "sample")
        enough = np.sort(draws[panel.training])[:LEAST_SAMPLE][-1]
        return panel.training & (draws <= max(share, enough))
