"""The loop that scores what a sampler proposes, until it converges or its budget is spent."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from abm.runtime.progress import report_progress
from calibration.search.checkpoint import Checkpoint
from calibration.search.history import History
from calibration.search.settings import SearchSettings
from calibration.search.space import Dimension, Space

Loss = Callable[[np.ndarray], np.ndarray]
Reason = Literal["converged", "evaluations", "time"]
ELITE = 8  # points that a result keeps
APART = 0.25  # of some dimension's range, for two of them to be different answers; a judgement
REDRAWS = 20  # of a point that was scored before, until the space counts as exhausted


@dataclass(frozen=True)
class SearchResult:
    best: np.ndarray  # in natural units, in the order of the dimensions
    loss: float
    elite: np.ndarray  # the best few distinct points, `best` first
    history: pd.DataFrame  # a row per generation: evaluations, and the best loss so far
    evaluations: int
    stopped: Reason

    @classmethod
    def of_rounds(cls, rounds: Sequence[Self]) -> Self:
        """The last of several searches, with the history of all."""
        counts = np.cumsum([0, *(each.evaluations for each in rounds)])
        histories = [
            each.history.add({"evaluations": before, "loss": 0})
            for each, before in zip(rounds, counts, strict=False)
        ]
        return replace(
            rounds[-1], history=pd.concat(histories, ignore_index=True), evaluations=int(counts[-1])
        )

    def distinct(self, dimensions: Sequence[Dimension]) -> np.ndarray:
        """The elite, less those that are close to a better one."""
        points = Space(dimensions).unit(self.elite)
        close = np.abs(points[:, None] - points).max(axis=2, initial=0) < APART
        return self.elite[~np.tril(close, -1).any(axis=1)]


def search(
    loss: Loss,
    dimensions: Sequence[Dimension],
    settings: SearchSettings,
    *,
    seed: int,
    default_evaluations: int = 5000,
    starts: np.ndarray | None = None,
    checkpoint: Path | None = None,
    task: str = "Searching",
) -> SearchResult:
    """Minimise `loss`, which scores a generation at once: a row per candidate, in natural units.

    The rows of `starts` are scored first. No point is scored twice. An existing `checkpoint` is resumed;
    it cannot tell whether `loss` is still the same function, so the caller must.
    """
    space = Space(dimensions)
    budget = settings.evaluations or default_evaluations
    first = np.empty((0, len(dimensions))) if starts is None else np.array(starts, float, ndmin=2)
    identity = settings.model_dump() | {
        "evaluations": budget,
        "seed": seed,
        "dimensions": [asdict(each) for each in dimensions],
        "starts": first.tolist(),
    }
    run = _Run(loss, space, settings, budget, Checkpoint(checkpoint, identity))
    try:
        stopped = run.until_stopped(space.nearest(first), np.random.default_rng(seed % 2**64), task)
    finally:
        run.checkpoint.save()
    return run.result(stopped)


def _latin_hypercube(rows: int, size: int, rng: np.random.Generator) -> np.ndarray:
    return (rng.random((rows, size)).argsort(axis=0) + rng.random((rows, size))) / max(rows, 1)


class _Run:
    def __init__(
        self, loss: Loss, space: Space, settings: SearchSettings, budget: int, checkpoint: Checkpoint
    ) -> None:
        self.loss, self.space, self.settings = loss, space, settings
        self.budget, self.checkpoint = budget, checkpoint
        self.population = settings.population or min(64, max(12, 4 * (budget // 256)))
        self.history = History(space.size, self.population)
        self.scored: dict[bytes, float] = {}
        self.curve: list[tuple[int, float]] = []

    def until_stopped(self, starts: np.ndarray, rng: np.random.Generator, task: str) -> Reason:
        # pyswarms and DEAP are slow to import, and the settings are read by commands that never search.
        from calibration.search.genetic import GeneticAlgorithm
        from calibration.search.hybrid import Hybrid
        from calibration.search.libraries import seeded_globals
        from calibration.search.swarm import ParticleSwarm

        samplers: dict[str, type] = {"hybrid": Hybrid, "pso": ParticleSwarm, "ga": GeneticAlgorithm}
        sampler = None
        scattered = _latin_hypercube(max(self.population - len(starts), 0), self.space.size, rng)
        points = np.vstack([self.space.unit(starts), scattered])
        values = np.vstack([starts, self.space.natural(scattered)])
        while True:
            losses = self._score(points, values, rng)
            if losses is None:
                return "converged"
            self.history.add(points, losses)
            best = float(self.history.ranked_losses[0])
            self.curve.append((len(self.scored), best))
            if len(self.curve) >= len(self.checkpoint):
                report_progress(task, len(self.scored), self.budget, best if best < np.inf else None)
            if stopped := self._reason_to_stop():
                return stopped
            if sampler:
                sampler.observe(points, losses)
            elif best < np.inf:
                sampler = samplers[self.settings.method](self.history, self.population)
            with seeded_globals(rng):
                points = sampler.propose() if sampler else rng.random((self.population, self.space.size))
            values = self.space.natural(points)

    def _score(self, points: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """Each point's loss, or None when no new point can be found. Repeats are moved, in place."""
        fresh: dict[bytes, int] = {}
        repeats: Sequence[int] = range(len(points))
        for attempt in count(1):
            for row in repeats:
                if (key := values[row].tobytes()) not in self.scored:
                    fresh.setdefault(key, row)
            repeats = sorted(set(repeats).difference(fresh.values()))
            if not repeats or attempt > REDRAWS:
                break
            shape = (len(repeats), self.space.size)
            moved = rng.random(shape) * self.space.size < attempt
            points[repeats] = np.where(moved, rng.random(shape), points[repeats])
            values[repeats] = self.space.natural(points[repeats])
        if not fresh:
            return None
        candidates = values[list(fresh.values())[: self.budget - len(self.scored)]]
        losses = self.checkpoint.recall(len(self.curve), candidates)
        if losses is None:
            losses = np.asarray(self.loss(candidates.copy()), float).reshape(len(candidates))
            self.checkpoint.record(candidates, losses)
        self.scored.update(zip(fresh, np.where(np.isfinite(losses), losses, np.inf).tolist(), strict=False))
        return np.array([self.scored.get(row.tobytes(), np.inf) for row in values])

    def _reason_to_stop(self) -> Reason | None:
        settings, best = self.settings, self.curve[-1][1]
        if len(self.scored) >= self.budget:
            return "evaluations"
        if not self.space.size:
            return "converged"
        if len(self.curve) > settings.patience:
            gain = self.curve[-1 - settings.patience][1] - best
            if gain <= settings.tolerance * abs(best):
                return "converged"
        caught_up = len(self.curve) == len(self.checkpoint)
        if caught_up and settings.seconds and self.checkpoint.saved.seconds >= settings.seconds:
            return "time"
        return None

    def result(self, stopped: Reason) -> SearchResult:
        ranked = sorted(self.scored, key=self.scored.__getitem__)[:ELITE]
        elite = np.array([np.frombuffer(key) for key in ranked if self.scored[key] < np.inf])
        if not len(elite):
            raise InputError(
                f"None of the {len(self.scored):,} candidates had a finite loss. Check the bounds and the "
                "objective: log loss with the `max` rule, for one, needs a trembling hand above 0."
            )
        history = pd.DataFrame(self.curve, columns=["evaluations", "loss"]).replace(np.inf, np.nan)
        return SearchResult(elite[0], self.scored[ranked[0]], elite, history, len(self.scored), stopped)
