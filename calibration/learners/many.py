"""Many small fits of one model at once: one per person, per round left out, or both.

A replay costs about the same for one person as for all, so all share a grid of the parameters. At each of
its points, every fit takes its own Newton steps on the calibrator's likelihood, in the same pass.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm.errors import InputError
from abm.executor import spread
from calibration.fitting.fit import Fit, by_consumer
from calibration.fitting.likelihood import line_information, slope
from calibration.fitting.newton import COEFFICIENT_SPREAD, MAX_TREMBLE, Prior
from calibration.fitting.problem import Problem
from calibration.learners.lab import LabPanel
from calibration.learners.scores import MEASURES, line_scores
from calibration.replay.loop import record
from calibration.replay.tape import CHUNK_CELLS, Chunk, Tape

GRID_POINTS = {1: 16, 2: 64}  # by the number of parameters
MOST_GRID_POINTS = 125
RUN = 8  # neighbouring points go to one worker, and each starts from the last one's weights
TOLERANCE = 0.01  # of log-likelihood
FLAT = 10 * TOLERANCE  # a parameter that moves a fit by less than this has no estimate
MOST_STEPS = 60
SHORTEST_STEP = 0.003  # of a full one
MOST_CELLS = 100_000_000


class Pairs(NamedTuple):
    """Which fit each line serves. A line may serve several."""

    line: np.ndarray
    fit: np.ndarray

    def on(self, tape: Tape, lines: int) -> list[tuple[Chunk, np.ndarray]]:
        pieces = []
        for chunk in tape:
            row = np.full(lines, -1)
            row[chunk.line] = np.arange(len(chunk.line))
            here = np.flatnonzero(row[self.line] >= 0)
            parts = np.array_split(here, 1 + len(here) * chunk.shape[1] // CHUNK_CELLS)
            pieces += [(chunk.take(row[self.line[part]]), self.fit[part]) for part in parts if len(part)]
        return pieces


@dataclass(frozen=True)
class _Plan:
    problem: Problem
    count: int
    training: Pairs
    held_out: Pairs


@dataclass
class _Best:
    value: np.ndarray  # (fits,)
    estimates: np.ndarray  # (fits, weights, then the hand, then the parameters)
    scores: np.ndarray  # (lines, MEASURES), NaN where a line is not scored
    tried: list[np.ndarray]  # the values at each point of the grid

    def improved_by(self, other: "_Best", held_out: Pairs) -> "_Best":
        better = other.value > self.value + TOLERANCE
        lines = held_out.line[better[held_out.fit]]
        self.value[better], self.estimates[better] = other.value[better], other.estimates[better]
        self.scores[lines] = other.scores[lines]
        self.tried += other.tried
        return self


def fit_many(problem: Problem, panel: LabPanel, task: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each person's estimates (or one row for all) from all training lines, and the held-out scores."""
    fit, line = problem.start, np.flatnonzero(panel.training)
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
    names = [*fit.names, "trembling_hand", *(each.name for each in problem.parameters)]
    scores = pd.DataFrame(best.scores, columns=MEASURES).dropna()
    estimates, tried = pd.DataFrame(best.estimates[::folds], columns=names), pd.DataFrame(best.tried)
    for name, points in pd.DataFrame(grid).items():
        profile = tried.iloc[:, ::folds].groupby(points).max().to_numpy()
        estimates.loc[np.ptp(profile, axis=0) < FLAT, name] = np.nan
    return estimates, scores


def _grid(problem: Problem) -> list[dict[str, float]]:
    parameters = problem.parameters
    points = problem.job.search.evaluations or GRID_POINTS.get(len(parameters), MOST_GRID_POINTS)
    size = max(2, int(points ** (1 / max(1, len(parameters))) + 1e-9))
    axes = [(np.geomspace if each.log else np.linspace)(*each.search_bounds, size) for each in parameters]
    return [{p.name: float(x) for p, x in zip(parameters, point, strict=True)} for point in product(*axes)]


def _fit_run(plan: _Plan, run: list[dict[str, float]]) -> _Best:
    problem, lines = plan.problem, len(plan.problem.panel)
    tape, keys, best = problem.tape, problem.start.keys, None
    weights = np.tile([*problem.start.beta[0], problem.start.tremble], (plan.count, 1))
    for settings in run:
        fit = replace(problem.start, settings=problem.start.settings | settings)
        if changed := {name: key for name, key in fit.keys.items() if key != keys[name]}:
            tape = tape.with_values(record(problem.facts, changed, np.ones(lines, bool), shelves=False))
        keys, usable = fit.keys, tape.fittable()
        weights, value = _Climb(problem, plan.training.on(usable, lines), plan.count).from_(weights)
        scores = np.full((lines, len(MEASURES)), np.nan)
        for chunk, which in plan.held_out.on(usable, lines):
            scores[chunk.line] = line_scores(_by_line(fit, weights[which]), chunk)
        estimates = np.hstack([weights, np.tile([*settings.values()], (plan.count, 1))])
        found = _Best(value.copy(), estimates, scores, [value])
        best = best.improved_by(found, plan.held_out) if best else found
    assert best is not None
    return best


def _by_line(fit: Fit, weights: np.ndarray) -> Fit:
    """The fit with other weights on each line of a chunk."""
    return replace(fit, beta=weights.T[None, :-1], tremble=weights[:, -1])  # type: ignore[arg-type]


class _Climb:
    """Newton steps within bounds, for all the fits that have not yet converged."""

    def __init__(self, problem: Problem, pieces: list[tuple[Chunk, np.ndarray]], count: int) -> None:
        fit, job = problem.start, problem.job
        self.fit, self.pieces, self.chances = fit, pieces, [*fit.alone, len(fit.names)]
        choices = np.bincount(np.concatenate([which for _, which in pieces]), minlength=count)
        self.low = np.tile([*Prior(signs=job.shrinkage).floors(fit.names), 0.0], (count, 1))
        self.high = np.full(self.low.shape, np.inf)
        self.high[:, self.chances] = MAX_TREMBLE
        # So many choices cannot show that the hand trembles less than once among them.
        self.low[:, -1], self.high[:, -1] = problem.tremble_bounds(1 / (choices + 2))  # type: ignore[arg-type]
        self.precision = np.full(self.low.shape[1], COEFFICIENT_SPREAD**-2 if job.shrinkage else 1e-8)

    def _inside(self, weights: np.ndarray) -> np.ndarray:
        weights = weights.clip(self.low, self.high)
        spare = weights[:, self.chances] - self.low[:, self.chances]
        room = (MAX_TREMBLE - self.low[:, -1:]).clip(1e-9)
        spare *= room / np.maximum(spare.sum(axis=1, keepdims=True), room)
        weights[:, self.chances] = self.low[:, self.chances] + spare
        return weights

    def _summed(self, measure: Callable, weights: np.ndarray, active: np.ndarray) -> np.ndarray:
        """`measure(fit, chunk)` gives a row per line. This sums them for each active fit."""
        parts = [
            (chunk.take(rows), which[rows]) for chunk, which in self.pieces if (rows := active[which]).any()
        ]
        measured = ((measure(_by_line(self.fit, weights[which]), chunk), which) for chunk, which in parts)
        return sum((by_consumer(rows, which, len(weights)) for rows, which in measured), np.zeros((1, 1)))

    def _evaluate(self, weights: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The penalised log-likelihood and its slope."""
        sums = self._summed(lambda f, c: np.column_stack(slope(f, c, 0, np.ones(1))[:2]), weights, active)
        return sums[:, 0] - weights**2 @ self.precision / 2, sums[:, 1:] - weights * self.precision

    def _information(self, weights: np.ndarray, active: np.ndarray) -> np.ndarray:
        size = weights.shape[1]
        sums = self._summed(lambda *on: line_information(*on).reshape(-1, size**2), weights, active)
        return (sums + np.diag(self.precision).ravel()).reshape(-1, size, size)

    def _step(self, weights: np.ndarray, rise: np.ndarray, information: np.ndarray) -> np.ndarray:
        """A weight on a bound stays there if its slope, or else the joint step, points beyond it."""
        free, move = np.ones(rise.shape, bool), rise
        for _ in range(rise.shape[1]):
            free &= ~((weights <= self.low + 1e-9) & (move < 0) | (weights >= self.high - 1e-9) & (move > 0))
            held = np.eye(rise.shape[1]) * (1 + 1e-9) - np.eye(rise.shape[1]) * free[:, None]
            matrix = information * (free[:, None] & free[:, :, None]) * (1 + 1e-7 * np.eye(rise.shape[1]))
            move = np.linalg.solve(matrix + held, (rise * free)[..., None])[..., 0]
        return move

    def from_(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, active, length = self._inside(start), np.ones(len(start), bool), np.ones(len(start))
        value, rise = self._evaluate(weights, active)
        information = self._information(weights, active)
        for _ in range(MOST_STEPS):
            move = self._step(weights, rise, information) * length[:, None]
            promised = (rise * move).sum(axis=1) / 2
            if not (active := active & (promised > TOLERANCE * length) & (length > SHORTEST_STEP)).any():
                break
            # Stop at the first bound: clipping would bend a step whose parts offset each other.
            room = np.where(move < 0, weights - self.low, self.high - weights)
            reach = np.divide(room, np.abs(move), np.ones(move.shape), where=np.abs(move) > room).min(axis=1)
            trial = self._inside(weights + reach[:, None] * move)
            new_value, new_rise = self._evaluate(trial, active)
            better = active & (new_value > value - 1e-4 * (reach < 1))
            # Information is the costly part, so it is kept for as long as its steps deliver.
            stale = better & (np.abs(new_value - value - promised) > 0.3 * promised)
            weights[better], value[better], rise[better] = trial[better], new_value[better], new_rise[better]
            if stale.any():
                information[stale] = self._information(weights, stale)[stale]
            length = np.where(better, np.minimum(2 * length, 1), length / 3)
        return weights, value
