"""The `platform` section of a scenario."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from abm.io.schema import Names, Strict
from abm.platform.levels import AREA_STRENGTH, CONSUMER_STRENGTH
from abm.platform.rankings import RANKINGS
from abm.runtime.errors import suggest


class PlatformSpec(Strict):
    ranking: str = "popularity"
    """The policy: `operator`, `alphabetical`, `popularity`, `thompson`, or the name of your own."""
    by: str = "cuisine"
    """The product column whose values are ranked. With `product`, restaurants themselves are."""
    slots: int = Field(5, ge=1)
    """How many are shown without scrolling. A visit that picks one of these is a click."""
    order: Names = []  # noqa: RUF012
    """For `operator`: what comes first. The rest follow by alphabet."""
    local_orders: dict[str, Names] = {}  # noqa: RUF012
    """For `operator`: the order in an area, named as `city1`, `district2` or `city1/district2`."""
    area_strength: float = Field(AREA_STRENGTH, ge=1e-3, le=1e9)
    """For `thompson`: how many of an area's orders its parent's opinion is worth."""
    consumer_strength: float = Field(CONSUMER_STRENGTH, ge=1e-3, le=1e9)
    """For `thompson`: how many of a consumer's orders the district's opinion is worth."""
    by_day_part: bool = False
    """For `thompson`: whether each day-part is learned apart."""

    @field_validator("ranking", mode="before")
    @classmethod
    def _by_name(cls, ranking: object) -> object:
        """From Python, the class itself will do."""
        return getattr(ranking, "name", ranking)

    @model_validator(mode="after")
    def _can_rank(self) -> Self:
        if self.ranking not in RANKINGS:
            raise ValueError(f"there is no ranking '{self.ranking}'. {suggest(self.ranking, RANKINGS)}")
        if self.ranking == "operator" and not (self.order or self.local_orders):
            raise ValueError("the operator's ranking needs an `order` or `local_orders`")
        return self
