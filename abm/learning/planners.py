"""Terms that plan ahead on wins and losses: the Gittins index, and Bellman's exact policy."""

import numpy as np

from abm.learning import optimal
from abm.learning.beliefs import WIN_ABOVE, BetaCounts
from abm.learning.strategies import Learner
from abm.runtime.errors import InputError
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter
from abm.terms.habit import owner_of
from abm.values import Sparse

HORIZON = Parameter(
    "horizon", 1e6, 1, 1e6, "How many orders a consumer expects to make in all.", log=True, fit=False
)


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
