"""The schema of a scenario file."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, timedelta
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from abm.behavior import Behavior, Segment, Uncertainty, extend_behavior
from abm.events import AnyEvent, Event
from abm.io.documents import (
    Document,
    Overrides,
    merge,
    name_of,
    override,
    parse_overrides,
    read_document,
    refuse_blanks,
    validate,
)
from abm.io.schema import Names, Strict, TableSource
from abm.platform.spec import PlatformSpec
from abm.runtime.errors import suggest
from abm.stages.base import NamedStages, by_name
from abm.stages.demand import UNCERTAIN, DemandSpec
from abm.state.clock import MAX_STEPS
from abm.state.delivery import DeliverySpec
from abm.state.network import NetworkSpec
from abm.state.population import ConsumersSpec
from abm.state.products import MADE_UP_SETTINGS, PRODUCT_WAYS, ProductsSpec
from abm.state.space import Scales
from abm.state.stores import Store
from abm.terms import TERMS
from abm.worlds.spec import WorldSpec

FORMAT = 1


def _table_or_section(value: Any) -> Any:
    return {"table": value} if isinstance(value, str | Path | list | pd.DataFrame) else value


class Scenario(Strict):
    """A market to simulate."""

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    """The version of this file format."""
    name: str = "Market"
    """A title for reports."""
    seed: int = Field(1, ge=0)
    """Decides the made-up products, consumers and network, and the random draws of each replicate."""
    steps: int = Field(26, ge=1, le=MAX_STEPS)
    """How many steps to run. They are numbered from 1."""
    step: Literal["week", "day"] = "week"
    """The unit of rates, events and reports. The market itself always moves day by day."""
    start: date | None = None
    """The date on which step 1 begins, so that events can use dates."""
    first_week: int | None = None
    """The number that your tables give to the week of step 1, where they number their weeks."""
    replicates: int | None = Field(None, ge=1, le=10_000)
    """How many times to run it with different random draws; by default each command decides."""
    products: Annotated[
        ProductsSpec, BeforeValidator(_table_or_section, json_schema_input_type=ProductsSpec | TableSource)
    ]
    """A list of products, a table's path, or a section."""
    attributes: Names | None = None
    """The product columns that tastes and likeness use; by default all with no meaning of their own."""
    categories: Names = []  # noqa: RUF012
    """Columns that hold labels although they look like numbers. `brand` always does."""
    consumers: Annotated[
        ConsumersSpec, BeforeValidator(_table_or_section, json_schema_input_type=ConsumersSpec | TableSource)
    ] = Field(default_factory=lambda: ConsumersSpec(count=1000))
    """A section, a list of consumers, or a table's path."""
    stores: dict[str, Store] = {}  # noqa: RUF012
    """Stores or zones with their own shelves, by name."""
    shelves: TableSource | None = None
    """Store shelves as a table of `store` and `product`. Each carries what it lists. Optional: `price`,
    `cost`, an `appeal` that is added to the product's, and `recent_cut`, its recent deals' mean depth."""
    network: NetworkSpec = Field(default_factory=NetworkSpec)
    """Who sees whose purchases."""
    behavior: Behavior = Field(default_factory=Behavior)
    """How consumers choose."""
    segments: dict[str, Segment] = {}  # noqa: RUF012
    """Groups of consumers by name. Each changes what it names, and takes the rest from `behavior`."""
    demand: DemandSpec = Field(default_factory=DemandSpec)
    """Whether consumers buy at all, and how much. By default the market's size is fixed."""
    world: WorldSpec | None = None
    """What products really give, for consumers who have to learn it."""
    delivery: DeliverySpec | None = None
    """Day-parts, opening hours, districts, newcomers and travellers. `{}` turns them on with the defaults."""
    platform: PlatformSpec | None = None
    """How a platform ranks what consumers see."""
    stages: NamedStages = {}  # noqa: RUF012
    """Stages of your own, by name: a list, or the parameters of each."""
    scales: Scales = Field(default_factory=Scales)
    """The fixed references that terms are measured against. Events never move them."""
    promotion_kinds: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}  # noqa: RUF012
    """Kinds of promotion, each with the share of promotions that have it."""
    history: TableSource | None = None
    """Earlier purchases that consumers start from: `customer`, `product`, `day` (-1 is the day before step 1)
    and optionally `store` and `outcome`."""
    past_sales: TableSource | None = None
    """`week`, `product`, `units` and optionally `revenue` before step 1. A forecast's report shows them."""
    uncertainty: Uncertainty | None = None
    """How well a calibration knows the coefficients. What-ifs carry it into their intervals."""
    plan: TableSource | None = None
    """Prices, promotions and range by `product`, and optionally `week` and `store`. Events apply on top."""
    events: list[AnyEvent] = []  # noqa: RUF012
    """Changes to the shelf. A file that `extends` another adds its events to that one's."""

    _origin: str = PrivateAttr("The scenario")
    _layers: dict[str, int] = PrivateAttr(default_factory=dict)
    _written_events: list[Event] = PrivateAttr(default_factory=list)

    @field_validator("uncertainty")
    @classmethod
    def _of_known_coefficients(cls, uncertainty: Uncertainty | None) -> Uncertainty | None:
        known = [*TERMS, *UNCERTAIN]
        for name in uncertainty.names if uncertainty else ():
            if name.partition(":")[0] not in known:
                raise ValueError(f"there is no coefficient '{name}'. {suggest(name, known)}")
        return uncertainty

    @model_validator(mode="after")
    def _ends_within_the_calendar(self) -> Self:
        if self.start and date.max - self.start < timedelta(self.steps * self.step_days):
            raise ValueError(f"start: a run from {self.start} would end after the year 9999. Check the date")
        return self

    def layer_of(self, key: str) -> int:
        """The last file that wrote this `key.path`, counted from 1 with `--set` last; 0 if none did."""
        return self._layers.get(key, 0)

    def event_keys(self) -> dict[int, str]:
        """By its `id`, the key of each event that was read, rather than added by a study."""
        return {id(event): f"events.{number}" for number, event in enumerate(self._written_events)}

    @property
    def is_fitted(self) -> bool:
        """Format 1 has no mark of a calibration's work, but that always pins these references down."""
        pinned = self.scales.price is not None and bool({"attributes", "categories"} & self.model_fields_set)
        return pinned and self.products.table is not None

    @property
    def estimates_tastes(self) -> bool:
        """A fit without `unknown_tastes` is of format 1, and kept the unlisted at the average."""
        holds = (
            self.is_fitted and self.consumers.ideal_points is not None and not self.consumers.unknown_tastes
        )
        return self.history is not None and not holds

    @property
    def draws_tastes(self) -> bool:
        if self.consumers.unknown_tastes:
            return self.consumers.unknown_tastes == "drawn"
        return not (self.is_fitted and self.consumers.table is not None and self.history is not None)

    @property
    def origin(self) -> str:
        """The file that it came from, for messages."""
        return self._origin

    @property
    def delivers(self) -> bool:
        """Made-up restaurants and a platform have hours and districts even without `delivery`."""
        return any(each is not None for each in (self.delivery, self.platform, self.products.restaurants))

    @property
    def step_days(self) -> int:
        return 7 if self.step == "week" else 1


ScenarioSource = str | Path | Mapping[str, Any] | Scenario


def _relinked(document: Document, changed: Collection[str]) -> Document:
    """New `edges` replace the earlier kind of network, and a new `kind` replaces the earlier edges."""
    network = document.get("network")
    if not isinstance(network, dict) or ("kind" in changed) == ("edges" in changed):
        return document
    if "edges" in changed and network["edges"] is not None:
        return document | {"network": network | {"kind": "edges"}}
    return document if network.get("kind") == "edges" else document | {"network": network | {"edges": None}}


def _extend(base: Document, changes: Document) -> Document:
    merged = merge(base, changes)
    for section, ways in (("products", PRODUCT_WAYS), ("consumers", {"table", "count"})):
        old, new = _table_or_section(base.get(section)), _table_or_section(changes.get(section))
        if isinstance(old, dict) and isinstance(new, dict):
            if chosen := ways & new.keys():
                outdated = ways | {
                    key for key, made_by in MADE_UP_SETTINGS.items() if chosen.isdisjoint(made_by)
                }
                old = {key: value for key, value in old.items() if key not in outdated}
            merged[section] = old | new
    if isinstance(base.get("events"), list) and isinstance(changes.get("events"), list):
        merged["events"] = base["events"] + changes["events"]
    if isinstance(merged.get("stages"), list):  # so that a later file or `--set` can give one a parameter
        merged["stages"] = by_name(merged["stages"])
    if isinstance(merged.get("behavior", {}), dict):
        merged["behavior"] = extend_behavior(base.get("behavior"), changes.get("behavior", {}))
    return _relinked(merged, changes["network"] if isinstance(changes.get("network"), dict) else ())


def _keys_in(node: Any, path: str = "") -> Iterator[str]:
    """The path of every key in a section, at any depth. Only a table's cells may be blank."""
    if path in ("products", "consumers"):
        node = _table_or_section(node)
    if path == "events" and isinstance(node, list):
        refuse_blanks(key for event in node if isinstance(event, dict) for key in event)
    if isinstance(node, dict):
        refuse_blanks(node)
        for key, value in node.items():
            yield (inner := f"{path}.{key}" if path else str(key))
            yield from _keys_in(value, inner)


def _leading_to(key: str) -> Iterator[str]:
    """`a`, `a.b` and `a.b.c`."""
    return accumulate(key.split("."), "{}.{}".format)


def _count_events(document: Document) -> int:
    return len(events) if isinstance(events := document.get("events"), list) else 0


def load_scenario(source: ScenarioSource, overrides: Overrides = (), seed: int | None = None) -> Scenario:
    """Read and check a scenario from a file, a fitted market's folder, a mapping or another scenario."""
    if isinstance(source, Scenario) and not overrides and seed is None:
        return source
    name = source.origin if isinstance(source, Scenario) else name_of(source, "The scenario")
    changes = parse_overrides(overrides) | ({} if seed is None else {"seed": seed})
    layers = dict(source._layers) if isinstance(source, Scenario) else {}

    def add_layer(keys: list[str]) -> None:
        layers.update(dict.fromkeys(keys, max(layers.values(), default=0) + 1))

    def extend(base: Document, own: Document) -> Document:
        merged = _extend(base, own)
        added = range(_count_events(base), _count_events(merged))
        add_layer([*_keys_in(own), *(f"events.{number}" for number in added)])
        return merged

    document = override(read_document(source, extend), changes)
    rewritten = range(_count_events(document) if "events" in changes else 0)
    paths = [path for key, value in changes.items() for path in (*_leading_to(key), *_keys_in(value, key))]
    add_layer([*paths, *(f"events.{number}" for number in rewritten)])
    scenario = validate(
        Scenario, _relinked(document, [key.removeprefix("network.") for key in changes]), name
    )
    scenario._origin, scenario._layers, scenario._written_events = name, layers, list(scenario.events)
    return scenario
