"""Terms that turn beliefs into utility. With the choice rules they make the usual strategies.

Greedy is a mean under `max`, epsilon-greedy adds the trembling hand, softmax is `logit`, and UCB adds the
uncertainty. Each is linear in its weights, so that they can be fitted like any other.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from abm.learning.beliefs import WIN_ABOVE, Belief, BetaCounts, DeltaRule, MeanTracker, standard_outcomes
from abm.learning.gaussian_process import GaussianProcess
from abm.learning.social import Latest, ShapedValues
from abm.state.occasions import Block, Purchases
from abm.terms.base import SeenChoices, Term
from abm.terms.habit import owner_of
from abm.values import Form, Sparse


class Learner(Term):
    """A term whose values come from a belief. Terms with the same belief and settings share one."""

    kind: ClassVar[type[Belief]]
    reads_shelf = False
    learns = is_learner = True

    @classmethod
    def reads_ratings(cls, settings: Mapping[str, float]) -> bool:
        return cls.kind.reads_ratings(settings)

    def watch(self, seen: SeenChoices) -> None:
        self.belief.seen = seen
        self.across_customers = False  # it now learns from the consumer's own lines alone

    def prepare(self) -> None:
        self.belief, self._keeps_belief = self.kind(self.market, vars(self)), True

    def share(self, earlier: Sequence[Term]) -> None:
        for term in earlier:
            if isinstance(term, Learner) and (term.kind, term.belief.settings) == (
                self.kind,
                self.belief.settings,
            ):
                self.belief, self._keeps_belief = term.belief, False

    def observe(self, purchases: Purchases) -> None:
        if self._keeps_belief:
            self.belief.observe(purchases)


class Mean(Learner):
    """The outcome that the consumer expects."""

    def values(self, block: Block) -> Form:
        posterior = self.belief.posterior(block)
        return posterior.form(posterior.mean, posterior.untried_mean)


class Uncertainty(Learner):
    """The standard deviation of that belief. A negative weight avoids the unknown."""

    signed = is_uncertainty = True

    def values(self, block: Block) -> Form:
        posterior = self.belief.posterior(block)
        return posterior.form(posterior.spread, posterior.untried_spread)


class Thompson(Learner):
    """A fresh draw from the belief in each product. Under `max` this is Thompson sampling."""

    draws = True

    def values(self, block: Block) -> np.ndarray:
        return self.belief.sample(block)


class Confidence(Learner):
    """The mean over the total uncertainty: Thompson sampling in a form that can be fitted (Gershman 2018).

    For two products the total is sqrt(variance + variance); for more, the same with their mean variance.
    """

    def values(self, block: Block) -> Form:
        posterior = self.belief.posterior(block)
        total = np.sqrt(2 * (posterior.spreads() ** 2).mean(axis=1)).clip(1e-6)
        total = total[:, None] if posterior.tried is None else total[owner_of(posterior.tried)]
        return posterior.form((posterior.mean - posterior.untried_mean) / total, 0)


def register(kind: type[Belief], *strategies: type[Learner]) -> None:
    """Make a term such as `gp_mean` of each strategy."""
    for strategy in strategies:
        declared = {
            "name": f"{kind.name}_{strategy.__name__.lower()}",
            "kind": kind,
            "parameters": kind.parameters,
            "across_customers": kind.across_customers,
            "reads_network": kind.reads_network,
            "reads_attributes": kind.reads_attributes,
            "__doc__": strategy.__doc__,
            "__module__": kind.__module__,
        }
        name = kind.__name__ + strategy.__name__
        # Beside its belief, where a worker will look for it.
        setattr(sys.modules[kind.__module__], name, type(name, (strategy,), declared))


register(DeltaRule, Mean)
register(ShapedValues, Mean)
register(BetaCounts, Mean, Uncertainty, Thompson, Confidence)
register(MeanTracker, Mean, Uncertainty, Thompson, Confidence)
register(GaussianProcess, Mean, Uncertainty, Thompson, Confidence)


class WinStay(Term):
    """1 for the latest product if it won, and -1 if it lost. Under `max` this is win-stay lose-shift."""

    name = "win_stay"
    parameters = (WIN_ABOVE,)
    reads_shelf = False
    learns = True
    win_above: float

    def prepare(self) -> None:
        self._latest = Latest(self.market)

    def observe(self, purchases: Purchases) -> None:
        self._latest.remember(purchases, standard_outcomes(self.market, purchases))

    def values(self, block: Block) -> Sparse:
        column = self._latest.product[block.consumer] - np.int32(block.products.start)
        outcome, start = self._latest.outcome[block.consumer], np.arange(len(block))
        counts = (column >= 0) & (column < block.shape[1]) & np.isfinite(outcome)
        return Sparse(start, start + counts, column, np.where(outcome > self.win_above, 1, -1).astype("f4"))
