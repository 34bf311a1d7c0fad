"""A fitted choice model, and what it predicts."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from abm.behavior import Coefficients
from abm.choice import probabilities
from abm.executor import in_threads
from abm.terms import TermKey
from calibration.replay.panel import Panel
from calibration.replay.tape import Chunk, Tape

LEAST_PROBABILITY = 1e-12  # of a purchase that the model rules out, so that a loss stays finite


@dataclass(frozen=True)
class Fit:
    names: tuple[str, ...]
    beta: np.ndarray  # (segments, terms)
    tremble: float = 0.0
    logit: bool = True
    appeal: np.ndarray | None = None  # per product
    settings: dict[str, float] = field(default_factory=dict)  # the terms' parameters
    shares: np.ndarray = field(default_factory=lambda: np.ones(1))  # of the segments

    @property
    def keys(self) -> dict[str, TermKey]:
        return {name: TermKey.of(name, self.settings) for name in self.names}

    @property
    def mean_beta(self) -> pd.Series:
        return pd.Series(self.shares @ self.beta, list(self.names))

    def without(self, dropped: set[str]) -> "Fit":
        kept = [i for i, name in enumerate(self.names) if name not in dropped]
        return replace(self, names=tuple(self.names[i] for i in kept), beta=self.beta[:, kept])

    def pooled(self) -> "Fit":
        return replace(self, beta=(self.shares @ self.beta)[None], shares=np.ones(1))

    def coefficients(self) -> Coefficients:
        count = len(self.beta)
        return Coefficients(
            tuple(self.keys.values()), self.beta, np.full(count, self.tremble), np.full(count, self.logit)
        )

    def deliberate(self, chunk: Chunk, segment: int, dtype: type = np.float32) -> np.ndarray:
        """The chance of each product when the hand does not tremble."""
        return probabilities(chunk.utility(self.names, self.beta[segment], self.appeal, dtype), self.logit)

    def log_chances(self, tape: Tape) -> np.ndarray:
        """(purchases, segments), in the tape's order."""

        def of(chunk: Chunk) -> np.ndarray:
            chosen = np.arange(len(chunk.line)), chunk.chosen
            return np.log(
                [
                    chance_of(chunk, self.deliberate(chunk, s)[chosen], self.tremble)
                    for s in range(len(self.beta))
                ]
            ).T

        return np.concatenate([np.zeros((0, len(self.beta))), *in_threads(of, tape)])

    def memberships(self, panel: Panel, tape: Tape) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each segment: per line, given the customer's earlier days; and per consumer, given all."""
        evidence = np.zeros((len(panel), len(self.beta)))
        if len(self.beta) > 1:
            evidence[tape.lines] = self.log_chances(tape)
        days = pd.DataFrame(evidence).groupby([panel.consumer, panel.day])
        today = days.sum()
        before = (today.groupby(level=0).cumsum() - today).to_numpy()[days.ngroup()]
        return self.posterior(before), self.posterior(
            by_consumer(evidence, panel.consumer, len(panel.market.population))
        )

    def posterior(self, evidence: np.ndarray) -> np.ndarray:
        return probabilities(evidence + np.log(self.shares), logit=True)


def chance_of(chunk: Chunk, deliberate: np.ndarray, tremble: float | np.ndarray) -> np.ndarray:
    """The chance of each chosen product, from its chance when the hand does not tremble."""
    at_random = chunk.possible / np.maximum(chunk.offered, 1)
    return np.maximum((1 - tremble) * deliberate.astype(float) + tremble * at_random, LEAST_PROBABILITY)


def by_consumer(values: np.ndarray, consumer: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of each column over each consumer's rows."""
    return np.column_stack([np.bincount(consumer, column, count) for column in values.T])
