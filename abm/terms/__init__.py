"""The terms of utility. A new one is a subclass of `Term` in a file of its own, imported here."""

from abm.terms.appeal import Appeal
from abm.terms.base import TERMS, Parameter, Term, TermKey, declared_parameters, meaning, term_class
from abm.terms.habit import Frequency, LastChoice, Memory, Recency
from abm.terms.ideal_point import IdealPoint
from abm.terms.leaning import Leaning
from abm.terms.listing import DeliveryTime, Fee, Position, Rating, RatingCount
from abm.terms.lookalikes import Lookalikes
from abm.terms.offer import Deal, Price, Promotion, RecentDeals
from abm.terms.popularity import PastDeals, Popularity, Trend
from abm.terms.social import Social
from abm.terms.taste import Loyalty, Taste

__all__ = [
    "TERMS",
    "Appeal",
    "Deal",
    "DeliveryTime",
    "Fee",
    "Frequency",
    "IdealPoint",
    "LastChoice",
    "Leaning",
    "Lookalikes",
    "Loyalty",
    "Memory",
    "Parameter",
    "PastDeals",
    "Popularity",
    "Position",
    "Price",
    "Promotion",
    "Rating",
    "RatingCount",
    "Recency",
    "RecentDeals",
    "Social",
    "Taste",
    "Term",
    "TermKey",
    "Trend",
    "declared_parameters",
    "meaning",
    "term_class",
]
