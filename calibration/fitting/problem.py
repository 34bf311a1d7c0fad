"""What every way of fitting starts from, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from abm.runtime.draws import uniform
from abm.runtime.errors import InputError
from calibration.fitting.fit import Fit
from calibration.fitting.terms import free_parameters, starting_settings, terms_for, varies
from calibration.replay.loop import record
from calibration.replay.panel import Panel
from calibration.replay.shelves import ShelfFacts
from calibration.replay.tape import Tape
from calibration.search import Dimension, SearchResult, search
from calibration.search.loop import Loss

STARTING_TREMBLE = 0.02


@dataclass
class Estimate:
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


class Problem:
    """A panel with its terms recorded. Fitting sees `training` alone."""

    def __init__(self, panel: Panel, checkpoints: Path | None = None) -> None:
        self.panel, self.job, self.facts, self._checkpoints = panel, panel.job, ShelfFacts(panel), checkpoints
        names = terms_for(panel)
        appeal = np.zeros(len(panel.market.catalog)) if "appeal" in self.job.wanted_terms else None
        tremble = self.job.fixed.get("trembling_hand", STARTING_TREMBLE)
        logit, settings = self.job.rule == "logit", starting_settings(panel, names)
        settings |= {
            p.name: float(np.clip(p.default, *p.search_bounds)) for p in free_parameters(panel, names)
        }
        start = Fit(tuple(names), np.zeros((1, len(names))), tremble, logit, appeal, settings)
        self.tape = record(self.facts, start.keys, np.ones(len(panel), bool))
        self._recorded = start.keys
        if not (training := self.training):
            raise InputError(
                "No purchase before the hold-out had a second product on its shelf to choose from."
            )
        self.silent = [name for name in names if not varies(training, name)]
        """Terms that never set one product apart from another, so that no weight can be estimated."""
        self.start = start.without(set(self.silent))
        self.parameters = free_parameters(panel, self.start.names)
        if not self.start.names:
            raise InputError(
                "No term sets one product apart from another before the hold-out, so there is "
                "nothing to fit. "
                "Give a log of several days, with prices or product attributes."
            )

    @property
    def training(self) -> Tape:
        return self.tape.select(self.panel.training).fittable()

    def retune(self, fit: Fit) -> None:
        """Record again the terms whose parameters the fit has changed."""
        if changed := {name: key for name, key in fit.keys.items() if key != self._recorded[name]}:
            for chunk in self.tape:  # free the old values first: a learner's are most of the memory
                for name in changed:
                    chunk.values[name].clear()
            self.tape = self.tape.with_values(
                record(self.facts, changed, np.ones(len(self.panel), bool), shelves=False)
            )
            self._recorded = self._recorded | changed

    def sample(self, cells: int, whole_customers: bool = False) -> np.ndarray:
        """A mask of training lines that make at most about so many lines x products."""
        panel = self.panel
        share = cells / np.bincount(panel.market.catalog.local)[panel.local[panel.training]].sum()
        keys = panel.market.population.keys[panel.consumer]
        keys = keys if whole_customers else keys + np.arange(len(panel), dtype=np.uint64)
        draws = np.where(panel.training, uniform(keys, self.job.seed, "sample"), np.inf)
        return (
            draws <= max(share, np.sort(draws)[: panel.training.sum()][:50][-1])
            if share < 1
            else panel.training
        )

    def search(
        self, loss: Loss, dimensions: list[Dimension], evaluations: int, starts: np.ndarray | None = None
    ) -> SearchResult:
        checkpoint = self._checkpoints and self._checkpoints / "search.json"
        settings, seed = self.job.search, self.job.seed
        return search(
            loss,
            dimensions,
            settings,
            seed=seed,
            default_evaluations=evaluations,
            starts=starts,
            checkpoint=checkpoint,
        )

    def tremble_bounds(self, least: float = 0.0) -> tuple[float, float]:
        held = self.job.fixed.get("trembling_hand")
        return (least, 0.99) if held is None else (held, held)
