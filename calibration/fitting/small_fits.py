"""Many small fits of one model at once: one per person, per round left out, or both.

A replay costs about the same for one person as for all, so all share a grid of the parameters. At each of
its points, every fit takes its own Newton steps on the calibrator's likelihood, in the same pass.
"""

from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from abm.runtime.executor import spread
from abm.terms.base import TREMBLING_HAND
from calibration.fitting.batched_newton import TOLERANCE, BatchedNewton, by_line
from calibration.fitting.points import grid_of
from calibration.fitting.problem import LogProblem
from calibration.objectives.predictions import MEASURES, line_scores
from calibration.replay.lab import LabPanel
from calibration.replay.recording import CHUNK_CELLS, Chunk, Recording

GRID_POINTS = {1: 16, 2: 64}  # budgets, by the number of parameters
MOST_GRID_POINTS = 125
RUN = 8  # neighbouring points go to one worker, and each starts from the last one's weights
FLAT = 10 * TOLERANCE  # a parameter that moves a fit by less than this has no estimate
MOST_CELLS = 100_000_000  # a budget of choices x products x rounds


class Pairs(NamedTuple):
    """Which fit each line serves. A line may serve several."""

    line: np.ndarray
    fit: np.ndarray

    def on(self, recording: Recording, lines: int) -> list[tuple[Chunk, np.ndarray]]:
        pieces = []
        for chunk in recording:
            row = np.full(lines, -1)
            row[chunk.line] = np.arange(len(chunk.line))
            here = np.flatnonzero(row[self.line] >= 0)
            parts = np.array_split(here, 1 + len(here) * chunk.shape[1] // CHUNK_CELLS)
            pieces += [(chunk.take(row[self.line[part]]), self.fit[part]) for part in parts if len(part)]
        return pieces


@dataclass(frozen=True)
class _Plan:
    problem: LogProblem
    count: int
    training: Pairs
    held_out: Pairs


@dataclass
class _Best:
    value: np.ndarray  # (fits,)
    estimates: np.ndarray  # (fits, weights, then the trembling hand, then the parameters)
    scores: np.ndarray  # (lines, MEASURES), NaN where a line is not scored
    tried: list[np.ndarray]  # the values at each point of the grid

    def improved_by(self, other: "_Best", held_out: Pairs) -> "_Best":
        better = other.value > self.value + TOLERANCE
        lines = held_out.line[better[held_out.fit]]
        self.value[better], self.estimates[better] = other.value[better], other.estimates[better]
        self.scores[lines] = other.scores[lines]
        self.tried += other.tried
        return self


def fit_separately(problem: LogProblem, panel: LabPanel, task: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each person's estimates (or one row for all) from all training lines, and the held-out scores."""
    fit = problem.start
    line = np.flatnonzero(panel.training)
    group = panel.person if problem.job.per_person else np.zeros(len(panel), int)
    folds = 1 + (panel.round.max() + 1) * panel.leaves_one_out  # the first leaves nothing out
    if fit.appeal is not None or problem.training.cells * folds > MOST_CELLS:
        raise InputError(
            "`per_person` and `holdout.rounds: each` make many fits, so they take no `appeal` term, and at "
            f"most {MOST_CELLS:,} choices × products × rounds. Fit a learner, on part of the log, or pooled."
        )
    fold, at = np.nonzero(np.arange(folds)[:, None] != panel.round[line] + 1)
    scored = np.flatnonzero(panel.scored)
    held_out = Pairs(scored, group[scored] * folds + (panel.round[scored] + 1) * panel.leaves_one_out)
    plan = _Plan(
        problem, (group.max() + 1) * folds, Pairs(line[at], group[line[at]] * folds + fold), held_out
    )
    grid = _grid(problem)
    runs = np.array_split(np.array(grid), min(len(grid), max(2, len(grid) // RUN)))
    best, *others = spread(_fit_run, plan, map(list, runs), task)
    for other in others:
        best.improved_by(other, held_out)
    names = [*fit.names, TREMBLING_HAND, *(each.name for each in problem.parameters)]
    scores = pd.DataFrame(best.scores, columns=MEASURES).dropna()
    estimates = pd.DataFrame(best.estimates[::folds], columns=names)
    tried = pd.DataFrame(best.tried)
    for name, points in pd.DataFrame(grid).items():
        profile = tried.iloc[:, ::folds].groupby(points).max().to_numpy()
        estimates.loc[np.ptp(profile, axis=0) < FLAT, name] = np.nan
    return estimates, scores


def _grid(problem: LogProblem) -> list[dict[str, float]]:
    parameters = problem.parameters
    points = problem.job.search.evaluations or GRID_POINTS.get(len(parameters), MOST_GRID_POINTS)
    size = max(2, int(points ** (1 / max(1, len(parameters))) + 1e-9))
    axes = [grid_of(each, size) for each in parameters]
    return [{p.name: float(x) for p, x in zip(parameters, point, strict=True)} for point in product(*axes)]


def _fit_run(plan: _Plan, run: list[dict[str, float]]) -> _Best:
    problem, lines = plan.problem, len(plan.problem.panel)
    replay = copy(problem.replay)  # other runs share the problem
    best = None
    weights = np.tile([*problem.start.beta[0], problem.start.tremble], (plan.count, 1))
    for settings in run:
        fit = problem.start.with_settings(settings)
        usable = replay.update(fit.keys).fittable()
        weights, value = BatchedNewton(problem, plan.training.on(usable, lines), plan.count).polish(weights)
        scores = np.full((lines, len(MEASURES)), np.nan)
        for chunk, which in plan.held_out.on(usable, lines):
            scores[chunk.line] = line_scores(by_line(fit, weights[which]), chunk)
        estimates = np.hstack([weights, np.tile([*settings.values()], (plan.count, 1))])
        found = _Best(value.copy(), estimates, scores, [value])
        best = best.improved_by(found, plan.held_out) if best else found
    assert best is not None
    return best
