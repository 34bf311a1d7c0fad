"""The shelf behind a table of sales: regular price, deal depth and availability.

Every array is product × store × week, over consecutive weeks. NaN marks what the table does not say.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm.state.price_paths import nearest_known, regular_path

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

WILDEST_PRICE = 8.0  # times or parts of a product's median: beyond it, a decimal point has slipped.
CHANCE_OF_GAP = 0.002  # A less likely run without sales is an absence: one false call in 500 runs.


@dataclass(frozen=True)
class WeeklyShelf:
    regular: Array
    cut: Array  # a deal's depth: the share taken off the regular price
    available: Mask
    kinds: Mapping[str, Array]  # from 0 to 1, for each kind of promotion

    @property
    def price(self) -> Array:
        return self.regular * (1 - self.cut)

    def weeks(self, which: slice | NDArray[np.int64]) -> "WeeklyShelf":
        kinds = {kind: flags[..., which] for kind, flags in self.kinds.items()}
        return WeeklyShelf(self.regular[..., which], self.cut[..., which], self.available[..., which], kinds)


def estimate_shelf(units: Array, price: Array, kinds: Mapping[str, Array]) -> WeeklyShelf:
    """Read a history. A product that never shows a price gets a price of 1."""
    typical = _median(np.where(price > 0, price, np.nan), axis=(1, 2))
    seen = (price > typical / WILDEST_PRICE) & (price < typical * WILDEST_PRICE)
    log_price = np.log(np.where(seen, price, np.nan))
    flagged = _any_flag(kinds, price.shape)

    # A store's unseen weeks follow the chain's regular price, at the store's own distance from it.
    usual = _mean(log_price, axis=2)
    store_premium = usual - _mean(usual, axis=1)
    unflagged_anywhere = (seen & ~flagged).sum(axis=1, keepdims=True) > 0
    counted = np.where(flagged & unflagged_anywhere, np.nan, log_price - store_premium)
    chain_price = _median(counted, axis=1)
    chain = np.nan_to_num(regular_path(chain_price, ~unflagged_anywhere))
    premium = np.nan_to_num(np.fmax(*nearest_known(log_price - chain)))
    log_regular = regular_path(np.where(seen, log_price, chain + premium), flagged, seen)

    # Prices may show only when something sold, so a flagged week without one must get a usual deal's cut.
    seen_cut = -np.expm1(log_price - log_regular)
    flagged_cut = np.where(flagged, seen_cut, np.nan)
    usual_cut = np.nan_to_num(_mean(flagged_cut, axis=(1, 2)))
    if_flagged = (usual_cut + _borrow_from_other_stores(flagged_cut - usual_cut)).clip(
        0, 1 - 1 / WILDEST_PRICE**2
    )
    cut = np.where(flagged, if_flagged, _borrow_from_other_stores(np.where(flagged, np.nan, seen_cut)))
    filled = {kind: _borrow_from_other_stores(flags) for kind, flags in kinds.items()}
    return WeeklyShelf(np.exp(log_regular), cut, _availability(units), filled)


def open_weeks(units: Array) -> Mask:
    """Store × week: where the table has any row. Elsewhere sales are unknown, not zero."""
    return np.isfinite(units).sum(axis=0) > 0


def _availability(units: Array) -> Mask:
    """A product is on sale except in runs without sales that are too long for chance."""
    is_open = open_weeks(units)
    sold = np.nan_to_num(units).clip(min=0)
    sold = sold / sold[sold > 0].min(initial=np.inf)
    in_store = ~_long_gaps(sold, is_open[None])
    in_chain = ~_long_gaps(sold.sum(axis=1, keepdims=True), is_open.max(axis=0)[None, None])

    # A store that never sold a product may carry it, if it is too small to have been likely to.
    totals = sold.sum(axis=2, keepdims=True)
    fair_share = totals.sum(axis=0) * totals.sum(axis=1, keepdims=True) / max(totals.sum(), 1)
    carried = (totals > 0) | ((fair_share > 0) & (_chance_of_none(fair_share) > 0.5))
    return in_store & in_chain & carried


def _long_gaps(sold: Array, is_open: Mask) -> Mask:
    selling = sold > 0
    weeks_so_far = np.broadcast_to(is_open.cumsum(axis=2), sold.shape)
    weeks = weeks_so_far[..., -1:]
    last_sale = np.maximum.accumulate(np.where(selling, weeks_so_far, 0), axis=2)
    next_sale = np.minimum.accumulate(np.where(selling, weeks_so_far, weeks + 1)[..., ::-1], axis=2)
    gap = (next_sale[..., ::-1] - last_sale - 1).clip(min=0)

    # Judge each gap by the other weeks of the product's life.
    first_sale = np.where(selling, weeks_so_far, weeks).min(axis=2, keepdims=True)
    life = (last_sale[..., -1:] - first_sale + 1).clip(min=1)
    inside = (last_sale > 0) & (next_sale[..., ::-1] <= weeks)
    other_weeks = (life - gap * inside).clip(min=1)
    selling_weeks = selling.sum(axis=2, keepdims=True)
    idle_share = 1 - selling_weeks / other_weeks
    weekly = sold.sum(axis=2, keepdims=True) / other_weeks
    # The chance that so many independent sales would all miss the gap.
    sales = -other_weeks * np.log(np.maximum(idle_share, _chance_of_none(weekly)))
    return (other_weeks / (other_weeks + gap)) ** sales < CHANCE_OF_GAP


def _chance_of_none(mean: Array) -> Array:
    """Under a negative binomial of shape 2, since sales vary more than a Poisson count."""
    return (1 + mean / 2) ** -2.0


def _borrow_from_other_stores(values: Array) -> Array:
    """Fill gaps with the week's mean in other stores, times how well that predicts the known values."""
    known = ~np.isnan(values)
    own = np.nan_to_num(values)
    others = known.sum(axis=1, keepdims=True) - known
    elsewhere = (own.sum(axis=1, keepdims=True) - own) / others.clip(min=1)
    spread = np.sum(elsewhere[known] ** 2)
    agreement = np.clip(np.sum(own * elsewhere) / spread, 0, 1) if spread else 0.0
    return np.where(known, values, agreement * elsewhere)


def _any_flag(kinds: Mapping[str, Array], shape: tuple[int, ...]) -> Mask:
    return sum((flags > 0 for flags in kinds.values()), np.zeros(shape)) > 0


def _mean(values: Array, axis: int | tuple[int, ...]) -> Array:
    return np.ma.masked_invalid(values).mean(axis=axis, keepdims=True).filled(np.nan)


def _median(values: Array, axis: int | tuple[int, ...]) -> Array:
    return np.ma.median(np.ma.masked_invalid(values), axis=axis, keepdims=True).filled(np.nan)
