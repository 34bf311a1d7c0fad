"""What the files of `optimize` and `sweep` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pandas as pd
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema

from abm.events import Event
from abm.io.documents import Overrides, load_document, parse_overrides
from abm.io.schema import Names, Strict, locate
from abm.market import Market
from abm.scenario import Scenario, ScenarioSource
from footfall.studies.costs import Costs
from footfall.studies.runs import source_of


def _scenario(value: Any) -> Any:
    value = source_of(value)
    if not isinstance(value, str | Path | Mapping | Scenario) or "\0" in str(value):
        raise ValueError("give a scenario's path, or a section such as {extends: grocery.yaml, steps: 8}")
    return locate(value) if isinstance(value, str | Path) else value


def _in_order(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError("give the lower limit first")
    return limits


ORDERED = AfterValidator(_in_order)


class Selection(Strict):
    products: Names | None = None
    """These products; all of them if neither this, `brand` nor `where` is given."""
    brand: Names | None = None
    """Only products of these brands."""
    where: dict[str, Names] = {}  # noqa: RUF012
    """Only products with these attribute values."""

    def conditions(self) -> dict[str, Any]:
        return self.model_dump(include=set(Selection.model_fields), exclude_unset=True)

    def ids(self, market: Market) -> pd.Index:
        return market.catalog.ids[Event(kind="selection", **self.conditions()).targets(market)]


class Study(Costs):
    name: str | None = None
    """A title for the report."""
    scenario: Annotated[
        ScenarioSource,
        PlainValidator(_scenario),
        PlainSerializer(lambda source: source),
        WithJsonSchema({"type": ["string", "object"]}),
    ]
    """A scenario's path, a fitted market's folder, or a section that `extends` one."""
    focus: Selection | None = None
    """The products whose results count; by default the whole market."""
    replicates: int | None = Field(None, ge=1, le=10_000)
    """How many runs with different random draws stand behind each reported figure, in place of the
    scenario's number."""
    seed: int | None = Field(None, ge=0)
    """In place of the scenario's seed."""


AnyStudy = TypeVar("AnyStudy", bound=Study)
StudySource = str | Path | Mapping[str, Any]


def load_study(
    kind: type[AnyStudy], source: StudySource, overrides: Overrides, **options: int | None
) -> AnyStudy:
    given = {name: value for name, value in options.items() if value is not None}
    return load_document(kind, source, parse_overrides(overrides) | given)
