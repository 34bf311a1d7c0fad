"""Changes to the shelf. A new kind is one subclass of `Event`, imported here."""

from abm.events.base import AnyEvent, Event, When
from abm.events.prices import PriceChange, Promotion
from abm.events.range import Delisting, Launch

__all__ = ["AnyEvent", "Delisting", "Event", "Launch", "PriceChange", "Promotion", "When"]
