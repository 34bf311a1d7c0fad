"""The terms of utility. A new one is a subclass of `Term` in a file of its own, imported here."""

from abm.terms.appeal import Appeal
from abm.terms.base import TERMS, Parameter, Term, TermKey, declared_parameters, term_class
from abm.terms.habit import Frequency, LastChoice, Memory
from abm.terms.ideal_point import IdealPoint
from abm.terms.listing import DeliveryTime, Fee, Position, Rating, RatingCount
from abm.terms.offer import Price, Promotion
from abm.terms.social import Social

__all__ = [
    "TERMS",
    "Appeal",
    "DeliveryTime",
    "Fee",
    "Frequency",
    "IdealPoint",
    "LastChoice",
    "Memory",
    "Parameter",
    "Position",
    "Price",
    "Promotion",
    "Rating",
    "RatingCount",
    "Social",
    "Term",
    "TermKey",
    "declared_parameters",
    "term_class",
]
