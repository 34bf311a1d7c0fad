"""Newton steps for thousands of small fits in one pass.

The likelihood, its gradient, its information and the prior are the calibrator's. `Newton`
takes one fit at a time, which at a few dozen choices a fit is nearly all overhead.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from calibration.fitting.newton import COEFFICIENT_SPREAD, FLAT, Prior
from calibration.fitting.problem import LogProblem
from calibration.fitting.steps import ascend
from calibration.objectives.fit import MAX_TREMBLE, Fit
from calibration.objectives.likelihood import gradient, line_information
from calibration.objectives.statistics import sums_by
from calibration.replay.recording import Chunk

TOLERANCE = 0.01  # of log-likelihood
MOST_STEPS = 60  # a budget
MOST_DELIVERED = 1.3  # of a promised gain: a small fit's information changes fast; a judgement
ROUNDING = 1e-4  # of log-likelihood, which a step onto a bound may seem to lose


def by_line(fit: Fit, weights: np.ndarray) -> Fit:
    """The fit with other weights on each line of a chunk."""
    return replace(fit, beta=weights.T[None, :-1], tremble=weights[:, -1])  # type: ignore[arg-type]


class BatchedNewton:
    """The `Ascent` of many fits, each within its bounds by an active set."""

    def __init__(self, problem: LogProblem, pieces: list[tuple[Chunk, np.ndarray]], count: int) -> None:
        fit, job = problem.start, problem.job
        self.fit, self.pieces = fit, pieces
        self.chances = [*fit.mode_terms, len(fit.names)]
        choices = np.bincount(np.concatenate([which for _, which in pieces]), minlength=count)
        self.low = np.tile([*Prior(signs=job.shrinkage).floors(fit.names), 0.0], (count, 1))
        self.high = np.full(self.low.shape, np.inf)
        self.high[:, self.chances] = MAX_TREMBLE
        # Laplace's rule: n choices cannot show a chance below 1 / (n + 2).
        self.low[:, -1], self.high[:, -1] = problem.tremble_bounds(1 / (choices + 2))
        self.precision = np.full(self.low.shape[1], COEFFICIENT_SPREAD**-2 if job.shrinkage else FLAT)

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
        measured = ((measure(by_line(self.fit, weights[which]), chunk), which) for chunk, which in parts)
        return sum((sums_by(rows, which, len(weights)) for rows, which in measured), np.zeros((1, 1)))

    def _evaluate(self, weights: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The penalised log-likelihood and its gradient."""
        sums = self._summed(lambda f, c: np.column_stack(gradient(f, c, 0, np.ones(1))[:2]), weights, active)
        return sums[:, 0] - weights**2 @ self.precision / 2, sums[:, 1:] - weights * self.precision

    def _information(self, weights: np.ndarray, active: np.ndarray) -> np.ndarray:
        size = weights.shape[1]
        sums = self._summed(lambda *on: line_information(*on).reshape(-1, size**2), weights, active)
        return (sums + np.diag(self.precision).ravel()).reshape(-1, size, size)

    def _step(self, weights: np.ndarray, rise: np.ndarray, information: np.ndarray) -> np.ndarray:
        """A weight on a bound stays there if its gradient, or else the joint step, points beyond it."""
        free, move = np.ones(rise.shape, bool), rise
        for _ in range(rise.shape[1]):
            free &= ~((weights <= self.low + 1e-9) & (move < 0) | (weights >= self.high - 1e-9) & (move > 0))
            held = np.eye(rise.shape[1]) * (1 + 1e-9) - np.eye(rise.shape[1]) * free[:, None]
            matrix = information * (free[:, None] & free[:, :, None]) * (1 + 1e-7 * np.eye(rise.shape[1]))
            move = np.linalg.solve(matrix + held, (rise * free)[..., None])[..., 0]
        return move

    def polish(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's weights, and its penalised log-likelihood."""
        count, size = start.shape
        self.weights = self._inside(start)
        self.value, self.rise = self._evaluate(self.weights, np.ones(count, bool))
        self.information = np.zeros((count, size, size))
        ascend(self, TOLERANCE, MOST_STEPS, count, MOST_DELIVERED)
        return self.weights, self.value

    def propose(self, stale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if stale.any():
            self.information[stale] = self._information(self.weights, stale)[stale]
        self.move = move = self._step(self.weights, self.rise, self.information)
        # Stop at the first bound: clipping would bend a step whose parts offset each other.
        room = np.where(move < 0, self.weights - self.low, self.high - self.weights)
        self.reach = np.divide(room, np.abs(move), np.ones(move.shape), where=np.abs(move) > room).min(axis=1)
        return (self.rise * move).sum(axis=1) / 2, self.reach

    def attempt(self, length: np.ndarray, trying: np.ndarray) -> np.ndarray:
        trial = self._inside(self.weights + length[:, None] * self.move)
        value, rise = self._evaluate(trial, trying)
        gain = value - self.value + ROUNDING * (self.reach < 1)
        taken = trying & (gain >= 0)
        self.weights[taken], self.value[taken], self.rise[taken] = trial[taken], value[taken], rise[taken]
        return gain
