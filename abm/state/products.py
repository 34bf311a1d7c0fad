"""The `products` section, and the products that it can make up: SKUs, restaurants, or a grid of options."""

from math import prod
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from abm.io.schema import Strict, TableSource

MAX_PRODUCTS = 1_000_000
PRODUCT_WAYS = {"table", "generate", "restaurants", "grid"}
MADE_UP_SETTINGS = {  # and the ways that read each
    "brands": ["generate"],
    "markets": ["generate", "restaurants", "grid"],
    "districts": ["restaurants"],
    "turnover": ["restaurants"],
}
CUISINES = {
    "american": ("burgers", "chicken", "barbecue"),
    "east_asian": ("chinese", "japanese", "korean", "vietnamese"),
    "curry": ("indian", "thai"),
    "european": ("italian", "pizza"),
    "mediterranean": ("greek", "lebanese", "turkish"),
    "latin": ("mexican", "peruvian"),
    "cafe": ("bakery", "breakfast", "salads", "sandwiches"),
}
CITIES_PER_REGION = 8
DISTRICTS_PER_SUBMARKET = 2


class ProductsSpec(Strict):
    table: TableSource | None = None
    """A row per product: `product`, then `price`, `cost`, `market`, `appeal` and attributes, all optional.
    A product whose `off_shelf` is 1 is not on sale until an event launches it."""
    generate: int | None = Field(None, ge=1, le=MAX_PRODUCTS)
    """Make up this many products, in place of a table."""
    restaurants: int | None = Field(None, ge=1, le=MAX_PRODUCTS)
    """Make up this many restaurants, with cuisines, districts, fees, delivery times, hours and ratings."""
    grid: list[Annotated[int, Field(ge=1)]] | None = Field(None, min_length=1, max_length=20)
    """Make up a grid of options in each market: [10] is ten arms, [8, 8] a field, and so on."""
    brands: int = Field(8, ge=1, le=10_000)
    """How many brands the made-up products have."""
    markets: int = Field(1, ge=1, le=10_000)
    """How many local markets the made-up products are spread over."""
    districts: int = Field(4, ge=1, le=1000)
    """How many districts each market of made-up restaurants has."""
    turnover: float = Field(0, ge=0, le=0.5)
    """The share of the made-up restaurants that open during the run. As many close."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(getattr(self, way) is not None for way in PRODUCT_WAYS) != 1:
            raise ValueError(
                "give a list of products, a table's path, {generate: 96}, {restaurants: 150} or {grid: [9]}"
            )
        if self.grid and prod(self.grid) * self.markets > MAX_PRODUCTS:
            raise ValueError(f"the grid's cells × markets may be {MAX_PRODUCTS:,} at most")
        return self


def made_up(spec: ProductsSpec, seed: int, steps: int) -> pd.DataFrame:
    if spec.restaurants:
        return _restaurants(spec, seed, steps)
    return _grid(spec) if spec.grid else _skus(spec, seed)


def _skus(spec: ProductsSpec, seed: int) -> pd.DataFrame:
    count, generator = spec.generate or 0, np.random.default_rng([seed, 1])
    brand = generator.integers(spec.brands, size=count)
    size = generator.uniform(0.25, 1, count).round(2)
    premium = generator.normal(0, 0.15, spec.brands)[brand] + generator.normal(0, 0.08, count)
    price = (4.5 * size**0.6 * np.exp(premium)).round(2)
    table = pd.DataFrame(
        {
            "product": [f"sku{number + 1:0{len(str(count))}}" for number in range(count)],
            "brand": [f"brand{number + 1}" for number in brand],
            "price": price,
            "cost": (price * generator.uniform(0.55, 0.75, count)).round(2),
            "sweetness": generator.random(count).round(2),
            "consistency": generator.random(count).round(2),
            "size": size,
        }
    )
    if spec.markets > 1:
        table["market"] = [f"market{number % spec.markets + 1}" for number in range(count)]
    return table


def _numbered(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.char.add(prefix, np.char.zfill((numbers + 1).astype(str), len(str(numbers.max() + 1))))


def _restaurants(spec: ProductsSpec, seed: int, steps: int) -> pd.DataFrame:
    """Cuisines of one `cuisine_group` lie closer together in attribute space."""
    count, generator = spec.restaurants or 0, np.random.default_rng([seed, 3])
    menu = np.array([(cuisine, group) for group, cuisines in CUISINES.items() for cuisine in cuisines])
    kind, city = generator.integers(len(menu), size=count), np.arange(count) % spec.markets
    district, cafe = generator.integers(spec.districts, size=count), menu[kind, 1] == "cafe"
    premium = generator.normal(0, 0.15, len(menu))[kind] + generator.normal(0, 0.2, count)
    table = pd.DataFrame(
        {
            "product": _numbered("r", np.arange(count)),
            "region": _numbered("region", city // CITIES_PER_REGION),
            "market": _numbered("city", city),
            "submarket": _numbered("submarket", district // DISTRICTS_PER_SUBMARKET),
            "district": _numbered("district", district),
            "cuisine": menu[kind, 0],
            "cuisine_group": menu[kind, 1],
            "price": (20 * np.exp(premium)).round(2),
            "fee": generator.choice([0, 1.5, 2.5, 3.5], count),
            "delivery_time": (12 + generator.gamma(6, 2.5, count)).round(),
            "opens_at": np.where(cafe, 7, generator.choice([8, 11, 17], count, p=[0.1, 0.75, 0.15])),
            "closes_at": np.where(cafe & (generator.random(count) < 0.6), 17, 23),
            "rating_count": generator.lognormal(4.5, 1.2, count).round(),
        }
    )
    if spec.turnover and steps > 1:
        fate, step = generator.random(count), generator.integers(1, steps, size=count)
        opens, closes = fate < spec.turnover, fate >= 1 - spec.turnover
        table["first_step"], table["last_step"] = np.where(opens, step + 1, 1), np.where(closes, step, np.nan)
        table.loc[opens, "rating_count"] = 0
    return table


def _grid(spec: ProductsSpec) -> pd.DataFrame:
    """A product per cell and market, with its coordinates as the attributes x1, x2 and so on."""
    market, *axes = np.indices([spec.markets, *(spec.grid or [])]).reshape(1 + len(spec.grid or []), -1)
    table = pd.DataFrame({f"x{number}": axis + 1.0 for number, axis in enumerate(axes, 1)})
    table.insert(0, "product", _numbered("option", np.arange(len(table))))
    return table.assign(market=_numbered("group", market)) if spec.markets > 1 else table
