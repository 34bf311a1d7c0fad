"""What a term declares. From that alone it appears in the schema, calibrator, app and explanations."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from abm.runtime.errors import InputError, blame, suggest
from abm.state.occasions import Block, Purchases
from abm.values import Form, Values

if TYPE_CHECKING:
    from abm.market import Market

TERMS: dict[str, type["Term"]] = {}


@dataclass(frozen=True)
class Parameter:
    """A setting that changes a term's values. It is a key of `behavior`, and an attribute of the term."""

    name: str
    default: float
    low: float
    high: float
    description: str = ""
    log: bool = False  # search it on a logarithmic scale
    fit: tuple[float, float] | bool = True  # calibrate it: within its bounds, within these, or not at all

    @property
    def search_bounds(self) -> tuple[float, float]:
        return self.fit if isinstance(self.fit, tuple) else (self.low, self.high)

    def checked(self, value: Any) -> float:
        try:
            if self.low <= float(value) <= self.high:
                return float(value)
        except (TypeError, ValueError):
            pass
        raise ValueError(f"{self.name} must be a number from {self.low:g} to {self.high:g}, not '{value}'")


class Term:
    """One ingredient of utility. Defining a subclass with a `name` registers it.

    A weight called `name:argument`, such as `memory:brand`, makes the term with that `argument`.
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    columns: ClassVar[tuple[str, ...]] = ()
    """Product columns that it needs."""
    takes_argument: ClassVar[bool] = False
    signed: ClassVar[bool] = False
    """Whether its weight may be negative."""
    reads_shelf: ClassVar[bool] = True
    """Whether its values may depend on prices, promotions or availability. False only saves time."""
    personal: ClassVar[bool] = True
    """Whether consumers at one shelf on one day may have different values. False only saves time."""
    stable: ClassVar[bool] = False
    """Whether it estimates something that a simulated purchase cannot change, such as taste."""
    across_customers: ClassVar[bool] = False
    """Whether it learns from other customers alone, and so observes only `Purchases.shareable`."""
    reads_network: ClassVar[bool] = False
    """Whether it uses `market.network`. True lets a network too large for memory be refused at once."""
    learns: ClassVar[bool] = False
    """Whether its values depend on outcomes."""
    draws: ClassVar[bool] = False
    """Whether its values are random, so that it can be simulated but not fitted."""
    followed_alone: ClassVar[bool] = False
    """Whether its weight is a chance, like the trembling hand's: that of choosing by softmax(values)."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TERMS[cls.name] = cls

    def __init__(self, market: "Market", argument: str, settings: Mapping[str, float]) -> None:
        self.market, self.argument = market, argument
        vars(self).update(settings)
        for column in self.columns:
            market.catalog.column(column)
        self.prepare()

    def prepare(self) -> None:
        """Set up state. The arrays in `self.market` are shared, and must not change."""

    def share(self, earlier: Sequence["Term"]) -> None:
        """Take over state from terms that will observe the same purchases, to save work."""

    def values(self, block: Block) -> np.ndarray | Form | Values:
        """Values that broadcast to `block.shape`, or compact forms of them. Threads call this at once."""
        raise NotImplementedError

    def observe(self, purchases: Purchases) -> None:
        """Update state, after all of a day's choices are made."""


def term_class(name: str) -> type[Term]:
    family = name.partition(":")[0]
    if family not in TERMS:
        raise InputError(f"there is no term '{name}'. {suggest(family, TERMS)}")
    return TERMS[family]


def meaning(name: str) -> str:
    """What a weight stands for, in the first line of its term's docstring."""
    if name == "trembling_hand":
        return "The chance of a choice at random."
    return (inspect.getdoc(term_class(name)) or "").partition("\n")[0]


def declared_parameters() -> dict[str, Parameter]:
    return {parameter.name: parameter for term in TERMS.values() for parameter in term.parameters}


class TermKey(NamedTuple):
    """A term's name with the values of its parameters: all that its state depends on."""

    name: str
    settings: tuple[tuple[str, float], ...] = ()

    @classmethod
    def of(cls, name: str, settings: Mapping[str, float]) -> "TermKey":
        declared = term_class(name).parameters
        return cls(
            name, tuple((each.name, float(settings.get(each.name, each.default))) for each in declared)
        )

    def build(self, market: "Market") -> Term:
        kind, argument = term_class(self.name), self.name.partition(":")[2]
        with blame(f"term {self.name}"):
            if argument and not kind.takes_argument:
                raise InputError(f"write it as '{kind.name}' alone.")
            return kind(market, argument, dict(self.settings))
