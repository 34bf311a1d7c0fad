"""A choice follows one of several modes: the segment's own rule, the trembling hand, or one term alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from abm.rules import Utility, probabilities, to_probabilities
from abm.runtime.draws import uniform
from abm.state.occasions import Block
from abm.terms.base import TermKey, is_chance, term_class
from abm.values import Table, Values


class Modes(NamedTuple):
    """The segments' own rules, then the trembling hand, then each term that is followed alone."""

    beta: np.ndarray  # (modes, terms); under the trembling hand all products tie
    logit: np.ndarray
    chances: np.ndarray  # (segments, modes from the trembling hand on)


@dataclass(frozen=True)
class Coefficients:
    """A row per segment. A term has one column for each setting of its parameters that a segment uses."""

    terms: tuple[TermKey, ...]
    beta: np.ndarray  # (segments, terms)
    tremble: np.ndarray
    logit: np.ndarray
    follow: np.ndarray | None = None  # (segments, terms): the chance of following each term alone

    @cached_property
    def used(self) -> list[bool]:
        """Which terms count for any segment."""
        return [any(column) for column in self.modes.beta.T.tolist()]

    @cached_property
    def modes(self) -> Modes:
        follow = np.zeros_like(self.beta) if self.follow is None else self.follow
        alone = np.flatnonzero(follow.any(axis=0))
        beta = np.concatenate([self.beta, np.zeros((1, len(self.terms))), np.eye(len(self.terms))[alone]])
        logit = np.concatenate([self.logit, [False], np.ones(len(alone), bool)])
        return Modes(beta, logit, np.column_stack([self.tremble, follow[:, alone]]))

    @property
    def price(self) -> np.ndarray:
        """Each segment's price coefficient."""
        return self.beta[:, [term_class(term.name).is_price for term in self.terms]].sum(axis=1)

    def shifted(self, errors: Mapping[str, float]) -> Self:
        beta = self.beta + [0.0 if is_chance(t.name) else errors.get(t.name, 0.0) for t in self.terms]
        signed = np.array([term_class(term.name).signed for term in self.terms], bool)
        return replace(self, beta=np.where(signed, beta, beta.clip(0)))

    def draw_modes(self, segment: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Each occasion's row of `modes`, from one draw."""
        draw, mode = uniform(keys, "trembling hand"), segment
        limits = self.modes.chances.cumsum(axis=1).T
        for number, limit in reversed(list(enumerate(limits, len(self.beta)))):
            mode = np.where(draw < (limit[0] if len(limit) == 1 else limit.take(segment)), number, mode)
        return mode

    def by_mode(
        self, block: Block, values: Sequence[Values], segment: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each mode's chance (occasions, 1) and probabilities: the own rule, the trembling hand, the rest."""
        weighed, at_random, trembles = self._utilities(block, values, segment)
        own, *rest = ((chance[:, None], _shares(utility(), logit)) for utility, logit, chance in weighed)
        return [own, (trembles[:, None], at_random.values[at_random.row]), *rest]

    def probabilities(self, block: Block, values: Sequence[Values], segment: np.ndarray) -> np.ndarray:
        """(occasions, products): the chance of each choice, with all modes mixed."""
        weighed, at_random, trembles = self._utilities(block, values, segment)
        mixed, *rest = (_shares(utility(), logit, chance) for utility, logit, chance in weighed)
        at_random.add_to(mixed, trembles)
        return sum(rest, mixed)

    def _utilities(
        self, block: Block, values: Sequence[Values], segment: np.ndarray
    ) -> tuple[list, Table, np.ndarray]:
        """The utility, rule and chance of each mode that has one; the trembling hand's shares; its chance."""
        beta, logit, chances = self.modes
        absent, chances = block.per_shelf(block.shelf.absent), chances[segment].astype(np.float32)
        weighed = [(Utility(absent, values, beta, segment), logit[segment], 1 - chances.sum(axis=1))]
        for mode, chance in enumerate(chances.T[1:], len(self.beta) + 1):
            weighed.append((Utility(absent, values, beta, np.full(len(block), mode)), True, chance))
        return weighed, Table(_shares(absent.values.copy(), False), block.row), chances[:, 0].copy()

    def over_segments(self, values: np.ndarray, absent: np.ndarray, membership: np.ndarray) -> np.ndarray:
        """`probabilities` for consumers whose segment is not known, as (occasions, mixes, products).

        `values` is (occasions, terms, products), and `membership` (mixes, segments), or that per occasion.
        """
        chance = np.zeros((len(absent), membership.shape[-2], absent.shape[1]), np.float32)
        for logit, beta, weights in self._modes_by_rule:
            utility = beta @ values + absent[:, None]
            shares = probabilities(utility.reshape(-1, absent.shape[1]), logit).reshape(utility.shape)
            chance += membership @ weights @ shares
        return chance

    @cached_property
    def _modes_by_rule(self) -> list[tuple[bool, np.ndarray, np.ndarray]]:
        beta, logit, chances = self.modes
        weights = np.hstack([np.diag(1 - chances.sum(axis=1)), chances]).astype(np.float32)
        return [
            (bool(rule), beta[logit == rule].astype(np.float32), weights[:, logit == rule])
            for rule in np.unique(logit)
        ]


def _shares(utility: np.ndarray, logit: np.ndarray | bool, total: np.ndarray | float = 1.0) -> np.ndarray:
    to_probabilities(utility, np.full(len(utility), logit), np.full(len(utility), total, np.float32))
    return utility


def segment_posterior(prior: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
    """Bayes' rule: each consumer's chance of each segment, as (consumers, segments)."""
    with np.errstate(divide="ignore"):
        return probabilities(log_likelihood + np.log(prior), logit=True)
