"""Made-up options to learn about: restaurants in cities, and the cells of a grid."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from abm.scenario import ProductsSpec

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


def _numbered(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.char.add(prefix, np.char.zfill((numbers + 1).astype(str), len(str(numbers.max() + 1))))


def restaurants(spec: "ProductsSpec", seed: int, steps: int) -> pd.DataFrame:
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


def grid(spec: "ProductsSpec") -> pd.DataFrame:
    """A product per cell and market, with its coordinates as the attributes x1, x2 and so on."""
    market, *axes = np.indices([spec.markets, *(spec.grid or [])]).reshape(1 + len(spec.grid or []), -1)
    table = pd.DataFrame({f"x{number}": axis + 1.0 for number, axis in enumerate(axes, 1)})
    table.insert(0, "product", _numbered("option", np.arange(len(table))))
    return table.assign(market=_numbered("group", market)) if spec.markets > 1 else table
