"""A fitted choice model, and what it predicts."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from abm.rules import probabilities
from abm.runtime.executor import in_threads
from abm.terms import TermKey, term_class
from abm.terms.mixture import Coefficients
from calibration.replay.panel import Panel
from calibration.replay.tape import Chunk, Tape

LEAST_PROBABILITY = 1e-12  # of a purchase that the model rules out, so that a loss stays finite


@dataclass(frozen=True)
class Fit:
    names: tuple[str, ...]
    beta: np.ndarray  # (segments, terms); for a term that is followed alone, the chance of following it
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
        count, follow = len(self.beta), self.beta * np.isin(range(len(self.names)), self.alone)
        rules = np.full(count, self.tremble), np.full(count, self.logit)
        return Coefficients(
            tuple(self.keys.values()), self.beta - follow, *rules, follow if self.alone else None
        )

    @property
    def alone(self) -> list[int]:
        """The places of the terms that are followed alone, such as copying."""
        return [k for k, name in enumerate(self.names) if term_class(name).followed_alone]

    def modes(self, chunk: Chunk, segment: int, dtype: type = np.float32) -> list[np.ndarray]:
        """The chance of each product under the own rule, and then under each term that is followed alone."""
        beta, alone = self.beta[segment].copy(), self.alone
        beta[alone] = 0
        own = probabilities(chunk.utility(self.names, beta, self.appeal, dtype), self.logit)
        followed = (chunk.utility([self.names[k]], np.ones(1), None, dtype) for k in alone)
        return [own, *(probabilities(utility, logit=True) for utility in followed)]

    def mixed(self, modes: list[np.ndarray], segment: int) -> np.ndarray:
        """`modes`, or their columns for the chosen products, as one chance when the hand does not tremble."""
        shares = own = modes[0]
        for chance, followed in zip(self.beta[segment][self.alone], modes[1:], strict=True):
            shares = shares + ((followed - own).T * (chance / (1 - self.tremble)).astype(own.dtype)).T
        return shares

    def deliberate(self, chunk: Chunk, segment: int, dtype: type = np.float32) -> np.ndarray:
        """The chance of each product when the hand does not tremble."""
        return self.mixed(self.modes(chunk, segment, dtype), segment)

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
        """Each segment's chance: per line, from the customer's earlier days; per consumer, from all."""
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
