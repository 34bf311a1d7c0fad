"""What the fit believes before it sees the data. Nothing here has a unit of quantity or money."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from calibration.fitting.totals.model import category_elasticity, kind_name


class PathSds(NamedTuple):
    drift: float
    shock: float


class NormalPrior(NamedTuple):
    mean: float
    sd: float
    low: float = -np.inf
    high: float = np.inf


SHARED = {
    # Wide enough for staples near 1 and for much promoted brands near 5.
    "price": NormalPrior(2.5, 1.5, low=0.0),
    # On top of `price`, so that where the data cannot tell the two apart a deal is a little stronger.
    "deal": NormalPrior(1.0, 1.0),
    # Of either sign: a product can dip after its deals, or keep some of their lift.
    "recent_deals": NormalPrior(0.0, 1.0),
    # From a fixed market at 0 to products that take nothing from each other at 1.
    "attraction": NormalPrior(0.5, 0.3, low=0.0, high=1.0),
    # Deals draw shoppers from other stores, so they need not show what regular prices do to the category.
    "lasting_attraction": NormalPrior(0.0, 0.15, low=-0.5, high=0.5),
    # The share of a week's extra volume that the next week loses. Above 1, stock would overshoot.
    "dip": NormalPrior(0.1, 0.2, low=0.0, high=0.9),
    # In weeks. A longer one could not be told from the drift of the level.
    "log_stock_half_life": NormalPrior(np.log(2.5), 0.6, low=np.log(0.5), high=np.log(10)),
    # The standard deviation of log sensitivity among households. At the bound the outer types differ 16-fold.
    "log_spread": NormalPrior(np.log(0.3), 0.5, low=np.log(0.02), high=np.log(0.8)),
}
KIND = NormalPrior(0.2, 0.5)
NOT_CONCAVE = ("log_stock_half_life", "log_spread")

CATEGORY_ELASTICITY = -0.3  # Hoch, Drèze and Purk 1994
CONSTANT_SD = 1.0  # of a product's log sales in a store, around its size times the store's
TODAY_SD = 3.0  # of today's appeal and level around the history's mean: flat in effect
ATTRIBUTE_SD = 0.1  # of the log sensitivity that one standard deviation of an attribute brings

# Guesses at standard deviations that the fit estimates, in log units.
NOISE_SD = 0.2
SEASON_SD = 0.05
SENSITIVITY_SD = 0.2  # among products, and among stores
WEIGHT_SD = 0.3  # among products, of a promotion's weight
PRODUCT_PATH = PathSds(drift=0.02, shock=0.1)
LEVEL_PATH = PathSds(drift=0.005, shock=0.04)
GUESS_WEIGHT = 2.0  # observations that such a guess is worth
CATEGORY_WEIGHT = 10.0  # observations that the category's variance is worth to one product


def shared_priors(kinds: Iterable[str]) -> dict[str, NormalPrior]:
    return SHARED | {kind_name(kind): KIND for kind in kinds}


def category_surprise(shared: Mapping[str, float]) -> float:
    """The lasting category elasticity's distance from the field's figure, as a standard normal score.

    On the arcsinh scale 90% lies from −1.9 to +0.25, so one brand can be a whole market.
    """
    return float(np.arcsinh(category_elasticity(shared) / CATEGORY_ELASTICITY) - np.arcsinh(1.0))
