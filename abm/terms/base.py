"""What a term declares. From that alone it appears in the schema, calibrator, app and explanations."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from abm.runtime.errors import InputError, blame, suggest
from abm.runtime.registry import Registry
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.values import Form, Values

TERMS: Registry[type["Term"]] = Registry("terms")
TREMBLING_HAND = "trembling_hand"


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
    half_life_of: Literal["own", "others"] | None = None  # whose purchases fade by half in so many days
    smooth: bool = False  # whether values change so gently with it that a fit may interpolate; it saves time
    prior_spread: float = 0.0
    """With `fit=False`, for one that data seldom tells: the standard deviation of a prior about the default,
    on the scale of the search. A fit by likelihood then moves it all the same, if the rest are smooth."""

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


class SeenChoices(NamedTuple):
    """The choices of others that a laboratory task showed."""

    counts: np.ndarray  # (lines of the log, products)
    line_after: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of (consumers, days): their next line, or -1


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
    stable: ClassVar[bool] = False
    """Whether it estimates something that a simulated purchase cannot change, such as taste."""
    across_customers: bool = False
    """Whether it learns from other customers alone, and so observes only `Purchases.shareable`."""
    reads_network: ClassVar[bool] = False
    """Whether it uses `market.network`. True lets a network too large for memory be refused at once."""
    reads_ideal_points: ClassVar[bool] = False
    """Whether it uses `market.ideal_points`."""
    learns: ClassVar[bool] = False
    """Whether its values depend on outcomes."""
    draws: ClassVar[bool] = False
    """Whether its values are random, so that it can be simulated but not fitted."""
    is_price: ClassVar[bool] = False
    """Whether it is minus the log of the price, so that its coefficient is the price coefficient."""
    reads_position: ClassVar[bool] = False
    """Whether it reads `block.position`, through which a platform's ranking acts."""
    describes_listing: ClassVar[bool] = False
    """Whether it is a public fact, 0 for an ordinary product, that `untried:` can take."""
    is_choice_mode: ClassVar[bool] = False
    """Whether its weight is a chance, like the trembling hand's: that of choosing by softmax(values)."""
    is_promotion: ClassVar[bool] = False
    """Whether it marks promotions, so that their effect is not taken for that of the price."""
    is_appeal: ClassVar[bool] = False
    """Whether it is the products' constants, which have no weight."""
    is_learner: ClassVar[bool] = False
    """Whether it is a strategy of learning, which starts anew in each round of a laboratory task."""
    is_uncertainty: ClassVar[bool] = False
    """Whether it measures how little is known of a product, which takes no outcomes."""
    reads_attributes: ClassVar[bool] = False
    """Whether it means nothing unless products have attributes."""
    reads_crossings: ClassVar[bool] = False
    """Whether it counts the minutes that a delivery from another district adds."""
    reads_leanings: ClassVar[bool] = False
    """Whether it uses the consumers' `leaning_` columns, which a whole store's log can supply."""
    wraps_term: ClassVar[bool] = False
    """Whether its argument names another term, and it reads what that term reads."""

    # What a calibration must know. These describe the term without an argument.
    measures_taste: ClassVar[bool] = False
    """Whether it takes in all that lasts in a customer's choices, their store's usual prices included."""
    tracks_appeal: ClassVar[float] = 0.0
    """If it follows appeal through a log: the share of its last value that the fitted market keeps."""
    is_log_sales: ClassVar[bool] = False
    """Whether it is the logarithm of the whole market's recent sales."""
    reads_this_week: ClassVar[bool] = False
    """Whether it follows this week's sales, and so would take the credit for this week's price."""
    is_correction: ClassVar[bool] = False
    """Whether it only corrects another term, so that a report need not say when it has no estimate."""

    # These allow shortcuts, and are not inherited: each term declares them for itself.
    state: ClassVar[str] = "market"
    """`consumer` if what it keeps is per consumer, so that several runs can be stepped as one population.
    `fixed` if a consumer at their own store has the same values throughout a run."""
    reads_shelf: ClassVar[bool] = True
    """Whether its values may depend on prices, promotions or availability."""
    personal: ClassVar[bool] = True
    """Whether consumers at one shelf on one day may have different values."""
    reads_rivals: ClassVar[bool] = True
    """Whether one product's value may depend on another's price or availability. With False, or without
    `reads_shelf`, elasticities have a closed form."""

    def __init_subclass__(cls) -> None:
        for shortcut in ("state", "reads_shelf", "personal", "reads_rivals"):
            setattr(cls, shortcut, vars(cls).get(shortcut, getattr(Term, shortcut)))
        if "name" in vars(cls):
            TERMS[cls.name] = cls

    def __init__(self, market: MarketState, argument: str, settings: Mapping[str, float]) -> None:
        self.market, self.argument = market, argument
        vars(self).update(settings)
        for column in self.columns:
            market.catalog.column(column)
        self.prepare()

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        """Whether a named model keeps it for a log of this market. A job may still ask for it by name."""
        return True

    @classmethod
    def arguments(cls, market: MarketState, labels: list[str]) -> list[str]:
        """What `name:*` stands for in a job. `labels` are attributes that group products, as brand does."""
        return labels

    @classmethod
    def reads_ratings(cls, settings: Mapping[str, float]) -> bool:
        """Whether it uses the products' public ratings."""
        return False

    def prepare(self) -> None:
        """Set up state. The arrays in `self.market` are shared, and must not change."""

    def share(self, earlier: Sequence["Term"]) -> None:
        """Take over state from terms that will observe the same purchases, to save work."""

    def draw_errors(self, keys: Sequence[np.uint64 | None]) -> None:
        """Draw what a fit left uncertain in it, from a key per run. None keeps the estimate."""

    def watch(self, seen: SeenChoices) -> None:
        """Take others' choices from a laboratory log's own counts, in place of a network."""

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


def classes_in(name: str) -> list[type[Term]]:
    """A term's class, and that of the term which it wraps."""
    kind, argument = term_class(name), name.partition(":")[2]
    return [kind, TERMS[argument]] if kind.wraps_term and argument in TERMS else [kind]


def plain_terms(names: Iterable[str], trait: Callable[[type[Term]], Any]) -> list[str]:
    """Those of the names that have no argument, and whose class has the trait."""
    return [name for name in names if name in TERMS and trait(TERMS[name])]


def parameters_of(names: Iterable[str]) -> dict[str, Parameter]:
    return {each.name: each for name in names for each in term_class(name).parameters}


def is_chance(name: str) -> bool:
    """Whether a weight is the chance of a mode of choice, and not a coefficient of utility."""
    return name == TREMBLING_HAND or term_class(name).is_choice_mode


def meaning(name: str) -> str:
    """What a weight stands for, in the first line of its term's docstring."""
    if name == TREMBLING_HAND:
        return "The chance of a choice at random."
    return (inspect.getdoc(term_class(name)) or "").partition("\n")[0]


def declared_parameters() -> dict[str, Parameter]:
    return parameters_of(TERMS)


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

    def build(self, market: MarketState) -> Term:
        kind, argument = term_class(self.name), self.name.partition(":")[2]
        with blame(f"term {self.name}"):
            if argument and not kind.takes_argument:
                raise InputError(f"write it as '{kind.name}' alone.")
            return kind(market, argument, dict(self.settings))
