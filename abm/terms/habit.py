"""Terms made of a consumer's own earlier purchases."""

import numpy as np

from abm.ragged import Entries, Ragged
from abm.runtime.kernels import kernel
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter, Term
from abm.values import Sparse


class OwnPurchases(Term):
    """Keeps a trace and its day per consumer and product; with an argument, per level of that attribute."""

    takes_argument = True

    @property
    def decay(self) -> float:
        """Halvings per day."""
        return 0.0

    def prepare(self) -> None:
        self._traces = Ragged(len(self.market.population), fields=2)
        self._alike = self.market.catalog.first_alike(self.argument) if self.argument else None

    def slots(self, purchases: Purchases) -> np.ndarray:
        keys = purchases.product if self._alike is None else self._alike[purchases.product]
        return self._traces.slots(purchases.consumer, keys)

    def observe(self, purchases: Purchases) -> None:
        slots = self.slots(purchases)
        _reinforce(self._traces.arena, slots, np.float32(purchases.day), np.float32(self.decay))

    def values(self, block: Block) -> Sparse:
        entries = self._traces.read(block.consumer, block.products)
        group = None if self._alike is None else self._alike[block.products] - np.int32(block.products.start)
        value = self.strength(entries, block).astype(np.float32, copy=False)
        return Sparse(entries.start, entries.stop, entries.key, value, group)

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        raise NotImplementedError

    def traces(self, entries: Entries, day: int | np.ndarray) -> np.ndarray:
        """Each entry's purchases, decayed to `day`."""
        decayed = _halvings(entries.fields[1], np.float32(day), np.float32(self.decay))
        np.exp2(decayed, out=decayed)
        decayed *= entries.fields[0]
        return decayed


@kernel
def _halvings(since: np.ndarray, day: np.float32 | np.ndarray, decay: np.float32) -> np.ndarray:
    """log2 of what is left, kept clear of the slow numbers near zero."""
    return np.maximum(np.minimum((since - day) * decay, np.float32(0)), np.float32(-100))


@kernel
def _reinforce(arena: np.ndarray, slots: np.ndarray, day: np.float32, decay: np.float32) -> None:
    for slot in slots:
        if arena[slot, 1] > 0:
            arena[slot, 1] *= np.exp2(min(arena[slot, 2] - day, np.float32(0)) * decay)
        arena[slot, 1] += 1
        arena[slot, 2] = day


def owner_of(entries: Entries) -> np.ndarray:
    """The occasion that each entry belongs to."""
    return np.arange(len(entries.start)).repeat(entries.stop - entries.start)


class Memory(OwnPurchases):
    """Habit: it rises at each purchase and then fades. `memory:brand` is the same for an attribute.

    The value is log(1 + 10 m) / log(101), where m counts the faded purchases. Ten fresh ones make 1.
    """

    name = "memory"
    state = "consumer"
    reads_shelf = False
    parameters = (
        Parameter(
            "memory_half_life",
            60,
            0.1,
            100_000,
            "Days in which memory halves.",
            log=True,
            fit=(2, 1000),
            half_life_of="own",
            smooth=True,
        ),
    )
    memory_half_life: float

    @property
    def decay(self) -> float:
        return 1 / self.memory_half_life

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        memory = self.traces(entries, block.day)
        memory *= np.float32(10)
        np.log1p(memory, out=memory)
        memory *= np.float32(1 / np.log(101))
        return memory


class Frequency(OwnPurchases):
    """The product's share of the consumer's purchases so far."""

    name = "frequency"
    state = "consumer"
    reads_shelf = False
    signed = True

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        owner, count = owner_of(entries), entries.fields[0]
        return count / np.bincount(owner, count)[owner]


class LastChoice(OwnPurchases):
    """1 for what the consumer bought on their latest day."""

    name = "last_choice"
    state = "consumer"
    reads_shelf = False
    signed = True

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        return not dated  # with dates, recency takes its place

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        owner, day = owner_of(entries), entries.fields[1]
        latest = np.full(len(block), -np.inf, np.float32)
        np.maximum.at(latest, owner, day)
        return day == latest[owner]


class Recency(OwnPurchases):
    """The product's share of the consumer's latest purchases, however long ago they were.

    Each shopping day keeps `recency_carryover` of the old shares.
    """

    name = "recency"
    state = "consumer"
    reads_shelf = False
    parameters = (
        Parameter(
            "recency_carryover",
            0.6,
            0.01,
            0.99,
            "What a shopping day leaves of recency.",
            fit=False,
            smooth=True,
            prior_spread=0.15,  # a judgement
        ),
    )
    recency_carryover: float

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        return dated  # without dates, memory already fades by purchases

    @property
    def decay(self) -> float:
        """Halvings per shopping day, which is this term's clock."""
        return -np.log2(self.recency_carryover)

    def prepare(self) -> None:
        super().prepare()
        self._visits = np.zeros(len(self.market.population), np.float32)

    def observe(self, purchases: Purchases) -> None:
        slots, arena = self.slots(purchases), self._traces.arena
        _, buyer, lines = np.unique(purchases.consumer, return_inverse=True, return_counts=True)
        self._visits[purchases.consumer] += 1
        now = self._visits[purchases.consumer]
        arena[slots, 1] *= np.exp2((arena[slots, 2] - now) * self.decay)
        arena[slots, 2] = now
        np.add.at(arena[:, 1], slots, ((1 - self.recency_carryover) / lines[buyer]).astype(np.float32))

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        return self.traces(entries, self._visits[block.consumer].repeat(entries.stop - entries.start))
