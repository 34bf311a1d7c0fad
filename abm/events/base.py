"""What all events share: whom they reach, and when."""

import inspect
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, ClassVar, Union

import numpy as np
from pydantic import BeforeValidator, PlainValidator, SerializeAsAny, TypeAdapter, WithJsonSchema

from abm.io.documents import MAX_QUOTED
from abm.io.schema import Names, Strict
from abm.runtime.errors import InputError, suggest
from abm.runtime.registry import Registry
from abm.state.market_state import MarketState
from abm.state.shelf import Shelf

EVENTS: Registry[type["Event"]] = Registry("events")
SELECTORS = ("products", "brand", "where", "stores", "segments")
Cells = tuple[np.ndarray, ...]  # an index into a shelf's arrays


def _when(value: Any) -> int | date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    with suppress(ValueError):
        return date.fromisoformat(value) if "-" in str(value)[1:] else int(str(value).removesuffix(".0"))
    raise ValueError(f"give a step number or a date such as 2018-01-31, not {str(value)[:MAX_QUOTED]!r}")


When = Annotated[int | date, PlainValidator(_when), WithJsonSchema({"type": ["integer", "string"]})]


class Event(Strict):
    """Subclasses set a default for `kind`, and implement `apply`."""

    priority: ClassVar[int] = 0  # events of one day apply in this order, then by their start
    launches: ClassVar[bool] = False  # whether its products stay off the shelf until it starts

    kind: str
    products: Names | None = None
    """The products that it changes; all of them if neither this, `brand` nor `where` is given."""
    brand: Names | None = None
    """Only products of these brands."""
    where: dict[str, Names] = {}  # noqa: RUF012
    """Only products with these attribute values."""
    stores: Names | None = None
    """Only in these stores."""
    segments: Names | None = None
    """Only for these consumer segments."""
    start: When = 1
    """The first step, or a date if the scenario has a `start`."""
    end: When | None = None
    """The last step or date, inclusive; it lasts if this is left out."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "kind" in inspect.get_annotations(cls):
            EVENTS[cls.model_fields["kind"].default] = cls
        cls.model_rebuild(raise_errors=False)  # An unbuilt class cannot be sent to a worker.

    @property
    def new_product(self) -> dict[str, Any] | None:
        """The row of a product that it adds to the catalog."""
        return None

    def refuse_empty_selectors(self) -> None:
        """One that is written but empty would select everything, or nothing."""
        given = {key: getattr(self, key) for key in SELECTORS if key in self.model_fields_set}
        for key, names in (given | self.where).items():
            if not names or not all(map(str.strip, names)):
                raise InputError(f"{key}: this is empty. Name at least one, or leave the key out.")

    def targets(self, market: MarketState) -> np.ndarray:
        """The catalog rows that it changes."""
        self.refuse_empty_selectors()
        catalog = market.catalog
        chosen = np.ones(len(catalog), bool)
        if self.products is not None:
            chosen = np.isin(np.arange(len(catalog)), catalog.rows(self.products))
        for attribute, values in (self.where | ({} if self.brand is None else {"brand": self.brand})).items():
            chosen &= catalog.having(attribute, values)
        if not chosen.any():
            raise InputError("no product matches all of its conditions.")
        return np.flatnonzero(chosen)

    def apply(self, shelf: Shelf, cells: Cells, market: MarketState) -> None:
        raise NotImplementedError


def _by_kind(event: Any) -> Any:
    if not isinstance(event, dict):
        return event
    kind = str(event.get("kind", ""))
    if kind not in EVENTS:
        raise ValueError(
            f"{f'kind {kind!r} is not known' if kind else 'give a kind'}. {suggest(kind, EVENTS)}"
        )
    return EVENTS[kind].model_validate(event)


class _EveryKind:
    """Describes the registered kinds in the JSON Schema."""

    def __get_pydantic_json_schema__(self, _: Any, handler: Any) -> Any:
        kinds: Any = Union[*EVENTS.values()]
        return handler(TypeAdapter(kinds).core_schema)


AnyEvent = Annotated[SerializeAsAny[Event], BeforeValidator(_by_kind), _EveryKind()]
