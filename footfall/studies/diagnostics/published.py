"""Each signature: what it needs, and its value in Schulz, Bhui, Love, Brier, Todd and Gershman (2019)."""

from enum import Enum, auto
from typing import NamedTuple

LANDMARK_ORDERS = (2, 5, 10, 20)


class Topic(Enum):
    TIME = auto()
    SURPRISE = auto()
    FEATURES = auto()
    UNCERTAINTY = auto()
    CUISINES = auto()
    CITIES = auto()


class Signature(NamedTuple):
    description: str
    published: float | None = None
    needs: str = ""  # columns, separated by spaces
    signed: bool = True  # an effect with a direction, as opposed to a level


def _level(description: str, published: float | None = None, needs: str = "") -> Signature:
    return Signature(description, published, needs, signed=False)


_ERROR = "rating mean_rating"
_SPREAD = "cuisine rating_variance"
_TIME = "delivery_time"

SIGNATURES: dict[Topic, dict[str, Signature]] = {
    Topic.TIME: {
        "rating_trend": Signature("Rating against past orders (r)", 0.073, "rating"),
        "exploration_trend": Signature("Exploring against past orders (r)", -0.139),
        **{f"new_at_order_{n}": _level(f"Chance that order {n} is somewhere new") for n in LANDMARK_ORDERS},
        "exploration_over_random": Signature("Chance of exploring, less a random explorer's"),
        "rating_new": _level("Rating at a new restaurant", 4.257, "rating"),
        "rating_known": _level("Rating at a known restaurant", 4.518, "rating"),
        "rating_new_minus_known": Signature("Rating: new less known", -0.261, "rating"),
    },
    Topic.SURPRISE: {
        "reorder_after_good": _level("Chance of returning after a good surprise", 0.518, _ERROR),
        "reorder_after_bad": _level("Chance of returning after a bad surprise", 0.394, _ERROR),
        "reorder_by_error": Signature("Returning against prediction error (r)", 0.110, _ERROR),
        "entropy_after_good": _level("Entropy of the next 4 orders after a good surprise", 1.082, _ERROR),
        "entropy_after_bad": _level("Entropy of the next 4 orders after a bad surprise", 1.112, _ERROR),
        "entropy_bad_minus_good": Signature("Entropy: bad less good surprise", 0.030, _ERROR),
        "entropy_gap_trend": Signature("Entropy gap (Cohen's d) against past orders (r)", -0.68, _ERROR),
    },
    Topic.FEATURES: {
        "explore_by_price": Signature("Exploring against relative price (r)", -0.059, "price"),
        "explore_by_mean_rating": Signature("Exploring against mean rating (r)", 0.038, "mean_rating"),
        "explore_by_rating_count": Signature("Exploring against rating count (r)", -0.188, "rating_count"),
        "explore_by_rating_count_over_500": Signature(
            "Exploring against rating count, above 500 (r)", -0.034, "rating_count"
        ),
        # The paper repeats the middle band's figure for the first, against its own text.
        "explore_at_short_delivery": _level("Chance of exploring, delivery time below z = 1", None, _TIME),
        "explore_at_medium_delivery": _level("Chance of exploring, delivery time z = 1 to 2.5", 0.288, _TIME),
        "explore_at_long_delivery": _level("Chance of exploring, delivery time above z = 2.5", 0.252, _TIME),
        "features_beta_relative_price": Signature("Relative price (β)", -0.014, "price"),
        "features_beta_mean_rating": Signature("Mean rating (β)", 0.086, "mean_rating"),
        "features_beta_rating_count": Signature("Rating count (β)", -0.475, "rating_count"),
        "features_beta_delivery_time": Signature("Delivery time (β)", -0.025, _TIME),
        "features_beta_delivery_time_squared": Signature("Delivery time squared (β)", 0.015, _TIME),
    },
    Topic.UNCERTAINTY: {
        "explore_by_value_difference": Signature(
            "Exploring against mean rating within a cuisine (r)", 0.05, "cuisine mean_rating"
        ),
        "explore_by_relative_variance": Signature("Exploring against rating variance (r)", 0.05, _SPREAD),
        "explore_by_cuisine_price": Signature(
            "Exploring against price within a cuisine (r)", -0.017, "cuisine price"
        ),
        "explore_at_high_variance": _level("Chance of exploring, high rating variance", 0.344, _SPREAD),
        "explore_at_low_variance": _level("Chance of exploring, low rating variance", 0.319, _SPREAD),
        "uncertainty_beta_value_difference": Signature(
            "Mean rating within a cuisine (β)", 0.114, "cuisine mean_rating"
        ),
        "uncertainty_beta_cuisine_price": Signature("Price within a cuisine (β)", -0.0876, "cuisine price"),
        "uncertainty_beta_relative_variance": Signature("Rating variance (β)", 0.084, _SPREAD),
    },
    Topic.CUISINES: {
        "same_cuisine_lift": Signature(
            "Chance of exploring one cuisine twice running, over chance", None, "cuisine"
        ),
        "stay_in_cluster_after_good": Signature(
            "Change in staying in a cluster after a good surprise", 0.0227, f"cuisine {_ERROR}"
        ),
        "stay_in_cluster_after_bad": Signature(
            "Change in staying in a cluster after a bad surprise", -0.0519, f"cuisine {_ERROR}"
        ),
    },
    Topic.CITIES: {
        "city_exploration_by_rating": Signature(
            "A city's exploring against its restaurants' rating (r)", 0.32, "market mean_rating"
        ),
        "city_success_by_predictability": Signature(
            "A city's ratings of new places against their predictability (r)", 0.73, f"market {_ERROR}"
        ),
    },
}
