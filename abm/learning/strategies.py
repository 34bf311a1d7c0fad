"""Terms that turn beliefs into utility. With the choice rules they make the usual strategies.

Greedy is a mean under `max`, epsilon-greedy adds the trembling hand, softmax is `logit`, and UCB adds the
uncertainty. Each is linear in its weights, so that they can be fitted like any other.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from abm.errors import InputError
from abm.learning import optimal
from abm.learning.beliefs import WIN_ABOVE, Belief, BetaCounts, DeltaRule, MeanTracker, standard_outcomes
from abm.learning.gaussian_process import GaussianProcess
from abm.learning.social import Latest, ShapedValues
from abm.occasions import Block, Purchases
from abm.terms.base import Parameter, Term
from abm.terms.habit import owner_of
from abm.values import Form, Sparse

HORIZON = Parameter(
    "horizon", 1e6, 1, 1e6, "How many orders a consumer expects to make in all.", log=True, fit=False
)


class Learner(Term):
    """A term whose values come from a belief. Terms with the same belief and settings share one."""

    kind: ClassVar[type[Belief]]
    reads_shelf = False
    learns = True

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

    signed = True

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
            "__doc__": strategy.__doc__,
            "__module__": __name__,
        }
        name = kind.__name__ + strategy.__name__
        globals()[name] = type(name, (strategy,), declared)  # by name, so that it can be sent to workers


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


class _Planner(Learner):
    """Plans on wins and losses, for the orders that are left."""

    kind = BetaCounts
    horizon: float

    def prepare(self) -> None:
        super().prepare()
        self._orders = np.zeros(len(self.market.population), np.int64)

    def observe(self, purchases: Purchases) -> None:
        super().observe(purchases)
        np.add.at(self._orders, purchases.consumer, 1)

    def left(self, block: Block) -> np.ndarray:
        return (int(self.horizon) - self._orders[block.consumer]).clip(1)


class Gittins(_Planner):
    """The Gittins index of each product's wins and losses. It falls to the mean as the `horizon` nears."""

    name = "gittins"
    parameters = (
        WIN_ABOVE,
        HORIZON,
        Parameter("discount", 0.9, 0, 0.99, "What the next order counts for, against this one.", fit=False),
    )
    discount: float

    def values(self, block: Block) -> Sparse:
        tried = self.belief.record.read(block.consumer, block.products)
        _, known, wins = tried.fields.astype(np.int64)
        left = self.left(block)[owner_of(tried)]
        left = np.where(self.discount**left < 1e-7, int(HORIZON.high), left)  # as good as endless
        size = (int(known.max(initial=0)) + 1,) * 2 + (int(HORIZON.high) + 1,)
        states, which = np.unique(np.ravel_multi_index((wins, known - wins, left), size), return_inverse=True)
        gains = [
            optimal.gittins_index(won, lost, self.discount, plays)
            - optimal.gittins_index(0, 0, self.discount, plays)
            for won, lost, plays in np.transpose(np.unravel_index(states, size)).tolist()
        ]
        return Sparse(tried.start, tried.stop, tried.key, np.array(gains, np.float32)[which])


class Bellman(_Planner):
    """The wins to expect up to the `horizon` after choosing each product. Exact, for small problems."""

    name = "bellman"
    parameters = (WIN_ABOVE, HORIZON)

    def prepare(self) -> None:
        super().prepare()
        sizes, horizon = [part.stop - part.start for part in self.market.catalog.slices], int(self.horizon)
        if (
            horizon > optimal.MAX_BELLMAN_HORIZON
            or optimal.bellman_states(max(sizes), horizon - 1) > optimal.MAX_BELLMAN_STATES
        ):
            raise InputError(
                f"{max(sizes):,} products and a `horizon` of {horizon:,} are too many to solve exactly. "
                "Give a shorter horizon (up to 55 for 2 products, 18 for any number), or use `gittins`."
            )
        self._policies = {size: optimal.BellmanPolicy(size) for size in sizes}

    def values(self, block: Block) -> Sparse:
        tried, policy = (
            self.belief.record.read(block.consumer, block.products),
            self._policies[block.shape[1]],
        )
        _, known, wins = tried.fields.astype(np.int64)
        records, gains = list(zip(wins.tolist(), (known - wins).tolist(), strict=True)), []
        for start, stop, left in zip(tried.start, tried.stop, self.left(block).tolist(), strict=True):
            arms = tuple(arm for arm in records[start:stop] if arm != optimal.UNTRIED)
            untried = policy.worth(arms, optimal.UNTRIED, left) if len(arms) < policy.options else 0.0
            gains += [policy.worth(arms, arm, left) - untried for arm in records[start:stop]]
        return Sparse(tried.start, tried.stop, tried.key, np.array(gains, np.float32))
