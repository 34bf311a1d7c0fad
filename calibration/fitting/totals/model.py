"""Expected weekly sales by product and store, summed over a few consumer types.

    utility = appeal + sensitivity × (price × saving(price paid / reference) + deal × cut)
              + Σ kind × flag + recent_deals × the fading mean of past cuts
    rate    = exp(attraction × (V − V₀) + lasting_attraction × (V at regular prices − V₀)
                  − stock weight × (stock − 1))
    units   = the store's usual volume × rate × logit share

V is the log-sum of the shelf, and V₀ that of the store's whole range at reference prices. Stock is the fading
mean of a type's past volume over its usual volume. Arrays are product × store × week.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from abm.stages.volume import settled_volume
from abm.state.clock import WEEK
from abm.terms.offer import DEAL_HALF_LIFE, saturated
from calibration.data.shelf_history import Array, WeeklyShelf

WEEKS_PER_YEAR = 365.25 / 7
HARMONICS = 3
# Three-point Gauss-Hermite quadrature of a normal spread in log price sensitivity.
TYPE_POSITIONS = np.sqrt(3) * np.array([-1.0, 0.0, 1.0])
TYPE_SHARES = np.array([1, 4, 1]) / 6
# Totals cannot tell a half-life of one week from three.
DEAL_RETENTION = 0.5 ** (WEEK / DEAL_HALF_LIFE.default)
TINY = 1e-12  # An empty shelf sells nothing; this floor only keeps its log-sum finite.


@dataclass(frozen=True)
class Parameters:
    shared: Mapping[str, float]  # by the names in `priors.py`
    product_sensitivity: Array  # the log of a factor on `price` and `deal`
    store_sensitivity: Array  # the same
    product_weights: Mapping[str, Array]  # added to the shared weight of that name
    reference_price: Array  # by product
    size: Array  # by product: what a unit adds to stock

    def weight(self, name: str) -> Array:
        return (self.shared[name] + self.product_weights.get(name, np.zeros(1)))[:, None, None]

    @property
    def sensitivity(self) -> Array:
        return np.exp(self.product_sensitivity[:, None] + self.store_sensitivity)[..., None]


@dataclass(frozen=True)
class CarryOver:
    """What a week inherits from those before it."""

    recent_deals: Array  # product × store
    stock: Array  # type × store


@dataclass(frozen=True)
class Lift:
    log_lift: Array  # log(expected units / usual units), where the product is available
    memory: CarryOver  # after the last week


def kind_name(kind: str) -> str:
    """The name of the weight of a kind of promotion."""
    return f"promotion:{kind}"


def retention(log_half_life: float) -> float:
    """The share of a fading trace that is left after a week."""
    return float(0.5 ** np.exp(-log_half_life))


def stock_weight(shared: Mapping[str, float]) -> float:
    return shared["dip"] / (1 - retention(shared["log_stock_half_life"]))


def category_elasticity(shared: Mapping[str, float]) -> float:
    """The lasting one at reference prices, for a typical store and household, once stock has settled."""
    attraction = shared["attraction"] + shared["lasting_attraction"]
    return -attraction * shared["price"] / (1 + stock_weight(shared))


def type_sensitivities(shared: Mapping[str, float]) -> Array:
    """Each consumer type's factor on `price` and `deal`. Their mean is 1."""
    factors = np.exp(np.exp(shared["log_spread"]) * TYPE_POSITIONS)
    return factors / (TYPE_SHARES @ factors)


def season_columns(weeks: Array) -> Array:
    """Harmonic × week. Each is divided by its order, so that one prior prefers smooth seasons."""
    order = np.arange(1, HARMONICS + 1)[:, None]
    angle = 2 * np.pi * order * weeks / WEEKS_PER_YEAR
    return np.vstack([np.sin(angle) / order, np.cos(angle) / order])


class SalesModel:
    """A shelf and the usual sales on it, ready to answer for many parameters."""

    def __init__(self, shelf: WeeklyShelf, usual: Array, reference_price: Array) -> None:
        """`usual` is sales at reference prices with the whole range on sale, and 0 outside the range.

        The weeks before the first are taken to be like the shelf's average.
        """
        self.shelf = shelf
        self.saving = saturated(np.log(reference_price[:, None, None] / shelf.price))
        self.regular_saving = saturated(np.log(reference_price[:, None, None] / shelf.regular))
        self.recent_deals, self.last_deals = np.empty(shelf.cut.shape), shelf.cut.mean(axis=2)
        for week, cut in enumerate(np.moveaxis(shelf.cut, 2, 0)):
            self.recent_deals[..., week] = self.last_deals
            self.last_deals = DEAL_RETENTION * self.last_deals + (1 - DEAL_RETENTION) * cut
        self.usual_shares = usual / usual.sum(axis=0).clip(min=np.finfo(float).tiny)
        self.offered_shares = self.usual_shares * shelf.available

    def money_utility(self, parameters: Parameters) -> Array:
        """The part of utility that price sensitivity scales, for a type of sensitivity 1."""
        utility = parameters.weight("price") * self.saving + parameters.weight("deal") * self.shelf.cut
        return utility * parameters.sensitivity

    def respond(self, parameters: Parameters) -> Lift:
        shared = parameters.shared
        pull = type_sensitivities(shared)[:, None, None, None] * self.money_utility(parameters)
        pull += sum(
            (parameters.weight(kind_name(kind)) * flags for kind, flags in self.shelf.kinds.items()),
            shared["recent_deals"] * self.recent_deals,
        )
        np.exp(pull, out=pull)
        worth = np.einsum("hjst,jst->hst", pull, self.offered_shares).clip(min=TINY)  # exp(V − V₀)
        regular_pull = np.exp(shared["price"] * parameters.sensitivity * self.regular_saving)
        regular_worth = np.einsum("jst,jst->st", regular_pull, self.offered_shares).clip(min=TINY)
        urge = worth ** shared["attraction"] * regular_worth ** shared["lasting_attraction"]

        usual_size = np.tensordot(parameters.size, self.usual_shares, axes=1).clip(min=TINY)
        sized_shares = self.offered_shares * parameters.size[:, None, None]
        basket = np.einsum("hjst,jst->hst", pull, sized_shares) / (worth * usual_size)
        restraint, stock = self._run_stock(shared, urge * basket)

        per_pull = TYPE_SHARES[:, None, None] * urge * restraint / worth
        lift = np.einsum("hjst,hst->jst", pull, per_pull).clip(min=TINY)
        return Lift(np.log(lift), CarryOver(self.last_deals, stock))

    def _run_stock(self, shared: Mapping[str, float], wanted: Array) -> tuple[Array, Array]:
        """The factor by which stock holds back each type's purchases, and the stock at the end."""
        kept, weight = retention(shared["log_stock_half_life"]), stock_weight(shared)
        stock = settled_volume(wanted.mean(axis=2), weight)
        restraint = np.empty(wanted.shape)
        for week, added in enumerate(np.moveaxis((1 - kept) * wanted, 2, 0)):
            restraint[..., week] = factor = np.exp(weight * (1 - stock))
            stock = kept * stock + added * factor
        return restraint, stock
