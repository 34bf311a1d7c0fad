"""What `optimize` may change. Each kind of decision gives the search dimensions, which become events."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from abm.events.prices import MAX_RISE
from abm.io.schema import Names, Strict
from abm.io.tables import snake_case
from abm.market import Market
from abm.runtime.errors import InputError, blame
from calibration.search import Dimension
from footfall.formats import decimals, price_format
from footfall.studies.gaps import Gap, Responses
from footfall.studies.percentages import Limit, Percentage, Share, WrittenLimit, limit_for, read_range
from footfall.studies.study import ORDERED, Selection


def _is_a_discount(share: float) -> float:
    if not 0 <= share < 1:
        raise ValueError("give the share to take off the price, such as 0.2 or 20%")
    return share


PRICE_REACH = 0.3  # around today's price, where neither the user nor the data sets limits
NEAR_LIMIT = 0.005  # of the span between the limits, since a search seldom lands on one exactly
PriceLimits = tuple[WrittenLimit, WrittenLimit]
Steps = Annotated[tuple[Annotated[int, Field(ge=1)], int], ORDERED]
Discount = Annotated[Share, AfterValidator(_is_a_discount)]
Plan = dict[str, Any]


class Bound(Enum):
    """A limit of a decision: the user's, or that of what the data saw."""

    LOWER = auto()
    UPPER = auto()
    LOWEST_SEEN = auto()
    HIGHEST_SEEN = auto()
    DEEPEST_SEEN = auto()


@dataclass(frozen=True)
class Lever:
    """One thing to decide: a number within limits, one of some `levels`, or whether to keep a product."""

    name: str
    low: float
    high: float
    today: Any = None
    digits: int = 0
    levels: list[Any] = field(default_factory=list)
    ends: tuple[Bound, Bound] = (Bound.LOWER, Bound.UPPER)

    @property
    def dimension(self) -> Dimension:
        return Dimension(self.name, self.low, self.high, integer=not self.digits)

    def value(self, number: float) -> Any:
        if self.levels:
            return self.levels[int(number)]
        return float(np.clip(round(number, self.digits), self.low, self.high)) if self.digits else int(number)

    def number(self, value: Any) -> float:
        if self.levels:
            return self.levels.index(value) if value in self.levels else 0
        return (self.low + self.high) / 2 if pd.isna(value) else value

    def limit_at(self, value: Any) -> Bound | None:
        """Which limit the value lies on, if any."""
        near = NEAR_LIMIT * (self.high - self.low)
        if self.levels or not near:
            return None
        if value <= self.low + near:
            return self.ends[0]
        return self.ends[1] if value >= self.high - near else None


def _prices_for(limits: tuple[Limit, Limit], today: float) -> tuple[float, float]:
    low, high = (float(f"{limit_for(limit, today):.12g}") for limit in read_range(limits))
    if not 0 < low <= high:
        raise InputError(
            "give two prices above 0, the lower limit first. For a product that has a price today, "
            "[90%, 110%] and [-10%, +10%] also work."
        )
    return low, high


def _price_lever(
    name: str, today: float, limits: tuple[Limit, Limit] | None, seen: tuple[float, float]
) -> Lever:
    with blame(name):
        wanted = limits and _prices_for(limits, today)
    low, high = wanted or (
        seen if np.isfinite(seen).all() else (today * (1 - PRICE_REACH), today * (1 + PRICE_REACH))
    )
    low, high = float(np.fmax(low, seen[0])), float(np.fmin(high, seen[1]))
    if low > high:
        shown = price_format(seen[0])
        raise InputError(
            f"the data saw the {name} between {seen[0]:{shown}} and {seen[1]:{shown}} only. "
            "Give limits that overlap those, or set `extrapolate: true`."
        )
    ends = (
        Bound.LOWEST_SEEN if low == seen[0] else Bound.LOWER,
        Bound.HIGHEST_SEEN if high == seen[1] else Bound.UPPER,
    )
    return Lever(name, low, high, today, 2 if low >= 0.5 else decimals(low, 4), ends=ends)


class PromotionDecision(Selection):
    discount: Annotated[tuple[Discount, Discount], ORDERED] = (0, 0.5)
    """The least and the most to take off the price."""
    start: Steps | None = None
    """The earliest and the latest step to start in; by default step 1."""
    length: Steps = (1, 4)
    """The fewest and the most steps to last."""


Level = Annotated[str, WithJsonSchema({"type": ["string", "number"]})]


class DesignDecision(Strict):
    product: dict[str, Any] = {}  # noqa: RUF012
    """What is settled about the new product, such as its id, brand and cost."""
    replaces: str | None = None
    """A product that it takes the place of, and whose attributes it starts from."""
    vary: dict[str, Annotated[list[Level], Field(min_length=1)]] = Field(min_length=1)
    """`price` and numeric attributes, each with [low, high]; categories, each with the levels to try."""


class RangeDecision(Selection):
    keep: WrittenLimit | None = None
    """The most of these products to keep: a number, or a percentage of them."""

    def most_of(self, count: int) -> int:
        most = count if self.keep is None else round(limit_for(self.keep, count), 9)
        if most < 0 or not (isinstance(self.keep, Percentage) or most == int(most)):
            raise InputError("keep: give a whole number of products, or a percentage such as 50%.")
        return int(most)


def _each_without_limits(given: Any) -> Any:
    names = [given] if isinstance(given, str | int) else given
    return dict.fromkeys(map(str, names)) if isinstance(names, list) else given


class Decisions(Strict):
    prices: Annotated[
        dict[str, PriceLimits | None],
        BeforeValidator(
            _each_without_limits,
            json_schema_input_type=dict[str, PriceLimits | None] | Names,
        ),
    ] = {}  # noqa: RUF012
    """Products, each with [low, high] for its price, as prices or percentages of today's; or a list of them,
    priced within what the data saw, or without data within 30% of today."""
    promotion: PromotionDecision | None = None
    """One promotion's depth and timing."""
    design: DesignDecision | None = None
    """A new product's attributes and price."""
    range: RangeDecision | None = None
    """Which of these products to keep."""


def gaps_in(decisions: Decisions, market: Market) -> list[Gap]:
    """What these decisions change, and the market has no response to."""
    responses, design, promotion = Responses(market), decisions.design, decisions.promotion
    sets_prices = decisions.prices or (design and "price" in map(snake_case, design.vary))
    gaps = responses.to_prices() if sets_prices else []
    return gaps + (responses.to_promotion(None, promotion.discount[1] > 0) if promotion else [])


class Levers:
    """Decisions on one market."""

    def __init__(self, decisions: Decisions, market: Market, extrapolate: bool) -> None:
        self.decisions, self.market = decisions, market
        catalog = market.catalog
        seen = np.column_stack([catalog.numbers("lowest_price"), catalog.numbers("highest_price")])
        self._seen = seen * np.nan if extrapolate else seen
        kinds = {
            "prices": self._prices,
            "promotion": self._promotion,
            "design": self._design,
            "range": self._range,
        }
        self._by_kind: dict[str, list[Lever]] = {}
        for kind, levers in kinds.items():
            with blame(f"decide.{kind}"):
                self._by_kind[kind] = levers() if getattr(decisions, kind) else []
        self.all = [lever for levers in self._by_kind.values() for lever in levers]
        if not self.all:
            raise InputError("decide: give at least one of prices, promotion, design and range.")

    def _prices(self) -> list[Lever]:
        catalog, wanted = self.market.catalog, self.decisions.prices
        rows = catalog.rows(list(wanted))
        for product in catalog.ids[rows[np.isnan(catalog.price[rows])]][:1]:
            raise InputError(f"'{product}' has no price to change.")
        levers = [
            _price_lever(f"price of {product}", catalog.price[row], limits, tuple(self._seen[row]))
            for (product, limits), row in zip(wanted.items(), rows, strict=True)
        ]
        for lever in levers:
            if lever.high / lever.today - 1 > MAX_RISE:
                raise InputError(
                    f"the {lever.name} may rise by {MAX_RISE:.0%} at most. Lower its upper limit."
                )
        return levers

    def _promotion(self) -> list[Lever]:
        spec, catalog = self.decisions.promotion, self.market.catalog
        assert spec is not None
        rows = catalog.rows(spec.ids(self.market))
        deepest = max(0.0, float(np.fmin.reduce(1 - self._seen[rows, 0] / catalog.price[rows], initial=1)))
        if deepest < spec.discount[0]:
            raise InputError(
                f"the data saw discounts of {deepest:.0%} at most. Allow less, or set `extrapolate: true`."
            )
        start, steps = spec.start or (1, 1), self.market.scenario.steps
        if start[1] > steps:
            raise InputError(f"start: the scenario ends with step {steps}.")
        ends = (
            Bound.LOWER,
            Bound.DEEPEST_SEEN if deepest < spec.discount[1] else Bound.UPPER,
        )
        return [
            Lever("discount", spec.discount[0], min(spec.discount[1], deepest), digits=2, ends=ends),
            Lever("promotion start", *start),
            Lever("promotion length", *spec.length),
        ]

    def new_product(self) -> dict[str, Any]:
        spec, catalog = self.decisions.design, self.market.catalog
        if spec is None:
            return {}
        old = {}
        if spec.replaces is not None:
            row = catalog.table.iloc[catalog.rows([spec.replaces])[0]]
            kept = [*catalog.attributes, "brand", "market", "price", "cost"]
            old = row.filter(dict.fromkeys(kept)).dropna().to_dict() | {"product": f"{spec.replaces} (new)"}
        return {"product": "new"} | old | {snake_case(key): value for key, value in spec.product.items()}

    def _design(self) -> list[Lever]:
        assert self.decisions.design is not None
        levers, settled = [], self.new_product()
        for key, listed in self.decisions.design.vary.items():
            column = self.market.catalog.column(key)
            name = f"new product's {column.name}"
            today = settled.get(str(column.name)) if self.decisions.design.replaces else None
            if column.name in map(snake_case, self.decisions.design.product):
                raise InputError(f"vary.{key}: `product` settles it too. Give it in one place.")
            if column.dtype.kind != "f":
                levers.append(Lever(name, 0, len(listed) - 1, today, levels=list(listed)))
                continue
            limits = pd.to_numeric(pd.Series(listed), errors="coerce").astype(float).tolist()
            if column.name == "price" and len(listed) == 2:
                low, high = (Percentage.read(text) or end for text, end in zip(listed, limits, strict=True))
                seen = np.fmin.reduce(self._seen[:, 0]), np.fmax.reduce(self._seen[:, 1])
                levers.append(_price_lever(name, float(today or np.nan), (low, high), seen))
                continue
            if len(limits) != 2 or not -np.inf < limits[0] <= limits[1] < np.inf:
                raise InputError(f"vary.{key}: give two numbers, the lower one first.")
            digits = max(1, decimals(limits[1] - limits[0] or 1, 3))
            levers.append(Lever(name, limits[0], limits[1], None if today is None else float(today), digits))
        return levers

    def _range(self) -> list[Lever]:
        assert self.decisions.range is not None
        catalog = self.market.catalog
        gone = catalog.ids[catalog.numbers("off_shelf") > 0]
        products = self.decisions.range.ids(self.market).difference(gone, sort=False)
        self._most_kept = self.decisions.range.most_of(len(products))
        return [_Keeping(f"keep {product}", 0, 1, True, digits=9, product=product) for product in products]

    def plan(self, numbers: np.ndarray) -> Plan:
        """Of the products that the search would keep, it keeps those that it ranks highest."""
        plan = {lever.name: lever.value(number) for lever, number in zip(self.all, numbers, strict=True)}
        if self.decisions.range:
            ranked = [
                self.all[i] for i in np.argsort(-numbers, kind="stable") if isinstance(self.all[i], _Keeping)
            ]
            plan |= {lever.name: False for lever in ranked[self._most_kept :]}
        return plan

    def dropped(self, plan: Plan) -> list[str]:
        """The products that it takes out of the range."""
        return [each.product for each in self.all if isinstance(each, _Keeping) and not plan[each.name]]

    def events(self, plan: Plan) -> list[dict[str, Any]]:
        decisions = self.decisions
        chosen = {kind: [plan[lever.name] for lever in levers] for kind, levers in self._by_kind.items()}
        # A relative change keeps the differences between stores' prices.
        events: list[dict[str, Any]] = [
            {"kind": "price", "products": [product], "change": float(plan[lever.name] / lever.today - 1)}
            for product, lever in zip(decisions.prices, self._by_kind["prices"], strict=True)
        ]
        if decisions.promotion:
            discount, start, length = chosen["promotion"]
            timing = {"discount": discount, "start": start, "end": start + length - 1}
            events.append({"kind": "promotion", **decisions.promotion.conditions(), **timing})
        dropped = self.dropped(plan)
        if design := decisions.design:
            attributes = dict(zip(map(snake_case, design.vary), chosen["design"], strict=True))
            events.append({"kind": "launch", "product": self.new_product() | attributes})
            dropped = [design.replaces, *dropped] if design.replaces else dropped
        return [*events, {"kind": "delist", "products": dropped}] if dropped else events


@dataclass(frozen=True)
class _Keeping(Lever):
    """A score, above a half for a product that stays."""

    product: str = ""

    def value(self, number: float) -> bool:
        return bool(number > 0.5)

    def limit_at(self, value: Any) -> Bound | None:
        return None
