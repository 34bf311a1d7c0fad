"""A fitted choice model, and what it predicts."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from abm.rules import probabilities
from abm.runtime.executor import in_threads
from abm.terms import TermKey, term_class
from abm.terms.base import plain_terms
from abm.terms.mixture import Coefficients, segment_posterior
from calibration.objectives.statistics import sums_by
from calibration.replay.panel import Panel
from calibration.replay.recording import Chunk, Recording

MAX_TREMBLE = 0.99  # so that the weights keep some say
LEAST_PROBABILITY = 1e-12  # of a purchase that the model rules out, so that a loss stays finite


@dataclass(frozen=True)
class Fit:
    names: tuple[str, ...]
    beta: np.ndarray  # (segments, terms); for a term that is a mode of choice, the chance of that mode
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

    def with_settings(self, settings: dict[str, float]) -> "Fit":
        return replace(self, settings=self.settings | settings)

    @property
    def price_term(self) -> str | None:
        return next(iter(plain_terms(self.names, lambda kind: kind.is_price)), None)

    @property
    def mode_terms(self) -> list[int]:
        """The places of the terms that are modes of choice, such as copying."""
        return [k for k, name in enumerate(self.names) if term_class(name).is_choice_mode]

    def coefficients(self) -> Coefficients:
        """The same model, as a market takes it."""
        chances = self.beta * np.isin(range(len(self.names)), self.mode_terms)
        tremble = np.full(len(self.beta), self.tremble)
        logit = np.full(len(self.beta), self.logit)
        keys = tuple(self.keys.values())
        return Coefficients(keys, self.beta - chances, tremble, logit, chances if self.mode_terms else None)

    def modes(self, chunk: Chunk, segment: int, dtype: type = np.float32) -> list[np.ndarray]:
        """The chance of each product under the own rule, and then under each of `mode_terms`."""
        beta = self.beta[segment].copy()
        beta[self.mode_terms] = 0
        own = probabilities(chunk.utility(self.names, beta, self.appeal, dtype), self.logit)
        others = (chunk.utility([self.names[k]], np.ones(1), None, dtype) for k in self.mode_terms)
        return [own, *(probabilities(utility, logit=True) for utility in others)]

    def mixed(self, modes: list[np.ndarray], segment: int) -> np.ndarray:
        """`modes`, or their columns for the chosen products, as one chance given that nobody trembles."""
        shares = own = modes[0]
        for chance, other in zip(self.beta[segment][self.mode_terms], modes[1:], strict=True):
            weight = (chance / (1 - self.tremble)).astype(own.dtype)
            shares = shares + ((other - own).T * weight).T
        return shares

    def untrembled(self, chunk: Chunk, segment: int, dtype: type = np.float32) -> np.ndarray:
        """The chance of each product, given that the choice is not made at random."""
        return self.mixed(self.modes(chunk, segment, dtype), segment)

    def over_segments(self, chunk: Chunk, membership: np.ndarray | None = None) -> np.ndarray:
        """`untrembled`, mixed by each line's `membership`, or else by the segments' shares."""
        weights = self.shares[None] if membership is None else membership[chunk.line]
        return np.sum([weights[:, [s]] * self.untrembled(chunk, s, float) for s in range(len(self.beta))], 0)

    def log_chances(self, recording: Recording) -> np.ndarray:
        """(purchases, segments), in the recording's order."""

        def of(chunk: Chunk) -> np.ndarray:
            chosen = np.arange(len(chunk.line)), chunk.chosen
            by_segment = [self.untrembled(chunk, s)[chosen] for s in range(len(self.beta))]
            return np.log(chance_of(chunk, np.array(by_segment), self.tremble)).T

        return np.concatenate([np.zeros((0, len(self.beta))), *in_threads(of, recording)])

    def line_membership(self, panel: Panel, recording: Recording) -> np.ndarray:
        """(lines, segments): each segment's posterior chance, from the customer's earlier days."""
        if len(self.beta) == 1:
            return np.ones((len(panel), 1))
        evidence = np.zeros((len(panel), len(self.beta)))
        evidence[recording.lines] = self.log_chances(recording)
        days = pd.DataFrame(evidence).groupby([panel.consumer, panel.day])
        today = days.sum()
        before = today.groupby(level=0).cumsum() - today
        return segment_posterior(self.shares, before.to_numpy()[days.ngroup()])

    def membership(self, panel: Panel, recording: Recording) -> np.ndarray:
        """(consumers, segments): the same, from all of a customer's recorded lines."""
        consumer = panel.consumer[recording.lines]
        count = len(panel.market.population)
        if len(self.beta) == 1:
            return np.ones((count, 1))
        return segment_posterior(self.shares, sums_by(self.log_chances(recording), consumer, count))


def chance_of(chunk: Chunk, untrembled: np.ndarray, tremble: float | np.ndarray) -> np.ndarray:
    """The chance of each chosen product, with the trembling hand mixed in."""
    at_random = chunk.possible / np.maximum(chunk.offered, 1)
    return np.maximum((1 - tremble) * untrembled.astype(float) + tremble * at_random, LEAST_PROBABILITY)
