"""The multi-level cuisine filter on its own, for a user's order log."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from abm.io.tables import as_text, open_table
from abm.learning.draws import beta_draws, product_keys
from abm.platform.levels import AREA_STRENGTH, CONSUMER_STRENGTH, MAX_CELLS, MultiLevelCounts
from abm.runtime.draws import keys_of, mix, stream
from abm.runtime.errors import InputError, blame, positions_of
from abm.state.delivery import LEVELS
from calibration.data.columns import Columns
from calibration.data.spellings import spellings

Source: TypeAlias = str | Path | pd.DataFrame
_LABELS = ["customer", "product", "cuisine", "day_part", *LEVELS]


def rank_cuisines(
    orders: Source,
    visits: Source | None = None,
    restaurants: Source | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    top: int = 10,
    explore: bool = True,
    area_strength: float = AREA_STRENGTH,
    consumer_strength: float = CONSUMER_STRENGTH,
    seed: int = 1,
) -> pd.DataFrame:
    """The cuisines to show each visit, best first, by multi-level Thompson sampling.

    `orders` has `customer`, and `cuisine` or a `product` that `restaurants` describes. Optional columns
    are country, region, market, submarket, district and day_part. `visits` has `customer` and any of
    those; by default it is every customer, where they order most. Customers and places may be new.
    `columns` names headers that are not recognised, as in `{"customer": "eater_id"}`.
    Without `explore`, the order is by the posterior mean, `liking`, in place of a draw.
    """
    if not (top >= 1 and 0 < area_strength < np.inf and 0 < consumer_strength < np.inf):
        raise InputError("`top` must be 1 or more, and the strengths above 0.")
    columns = {"market" if role == "city" else role: header for role, header in (columns or {}).items()}
    log = _read_orders(orders, restaurants, columns)
    levels = [level for level in LEVELS if level in log]
    asked = log[["customer"]].drop_duplicates().sort_values("customer", ignore_index=True)
    if visits is not None:
        asked = _read(visits, "visits", columns, "customer")
    asked = _located(asked, log, levels)
    item, items = pd.factorize(log["cuisine"], sort=True)
    if len(asked) * len(items) > MAX_CELLS:
        raise InputError(f"visits × cuisines may be {MAX_CELLS:,} at most. Rank fewer visits at a time.")
    both, known = pd.concat([log, asked], ignore_index=True).assign(world=0), len(log)
    consumer, customers = pd.factorize(both["customer"])
    district = both.groupby(["world", *levels], dropna=False).ngroup().to_numpy()
    places = both[levels].iloc[np.unique(district, return_index=True)[1]]

    # Part 0 counts every order, for visits that name no day-part.
    parts = pd.Index(log["day_part"].dropna().unique() if "day_part" in asked and "day_part" in log else [])
    part = parts.get_indexer(both["day_part"]) + 1 if len(parts) else np.zeros(len(both), int)
    if "day_part" in asked:
        with blame("visits"):
            positions_of(asked["day_part"].dropna(), parts, "order in the day_part")
    counts = MultiLevelCounts(places, len(customers), len(parts) + 1, len(items))
    counts.add(consumer[:known], district[:known], np.zeros(known, int), item)
    timed = np.flatnonzero(part[:known])
    counts.add(consumer[timed], district[timed], part[timed], item[timed])
    strengths = area_strength, consumer_strength
    alpha, beta = counts.posterior(consumer[known:], district[known:], part[known:], *strengths)

    liking = score = alpha / (alpha + beta)
    if explore:
        repeat = asked.groupby("customer").cumcount().to_numpy(np.uint64)
        keys = mix(mix(keys_of(asked["customer"]) ^ stream(seed, "ranking")) + repeat)
        score = beta_draws(alpha, beta, product_keys(keys, keys_of(items)))
    best = np.argsort(-score, axis=1, kind="stable")[:, :top]
    visit, rank = np.indices(best.shape).reshape(2, -1)
    cells = visit, best.ravel()
    figures = {"liking": liking[cells], "alpha": alpha[cells], "beta": beta[cells]}
    return asked.iloc[visit].assign(rank=rank + 1, cuisine=items[cells[1]], **figures).reset_index(drop=True)


def _read(source: Source, name: str, columns: Mapping[str, str], *needed: str) -> pd.DataFrame:
    """The labels that a table has, under the headers that a calibration would recognise."""
    kind = "products" if name == "restaurants" else "transactions"
    table = open_table(source, expected=[*spellings(kind), *columns.values()], name=name)
    known = Columns(table, kind, {role: [header] for role, header in columns.items()}, strict=False)
    labels = {role: known.filled_ids(role) for role in needed}
    for role in _LABELS:
        headers = [*known.found.get(role, []), columns.get(role, role), role]
        if header := next(filter(None, map(table.find, headers)), None):
            labels.setdefault(role, table.ids(header))
    return pd.DataFrame({role: as_text(ids) for role, ids in labels.items()}).reset_index(drop=True)


def _read_orders(orders: Source, restaurants: Source | None, columns: Mapping[str, str]) -> pd.DataFrame:
    log = _read(orders, "orders", columns, "customer", *([] if restaurants is None else ["product"]))
    if restaurants is not None:
        facts = _read(restaurants, "restaurants", columns, "product")
        facts = facts.drop_duplicates("product").set_index("product")
        log = log.join(facts[facts.columns.difference(log.columns)], on="product")
    for role in columns.keys() & set(_LABELS) - set(log):
        raise InputError(f"columns: no table has '{columns[role]}', which is given as the {role}.")
    if "cuisine" not in log or log["cuisine"].isna().all():
        raise InputError("orders: none has a `cuisine`. Name it in `columns`, or give `restaurants` with it.")
    return log.dropna(subset="cuisine")


def _located(visits: pd.DataFrame, log: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """Visits without a place are where the customer orders most. A place gets the areas that it lies in."""
    visits = visits.filter(["customer", *levels, "day_part"])
    if not levels:
        return visits
    places = visits.reindex(columns=levels).astype(object)
    usual = log.groupby(["customer", *levels], dropna=False).size().sort_values(kind="stable").reset_index()
    usual = usual.drop_duplicates("customer", keep="last").set_index("customer")[levels]
    nowhere = places.isna().all(axis=1)
    places.loc[nowhere] = usual.reindex(visits["customer"][nowhere]).to_numpy(object)
    for depth, level in enumerate(levels[:-1]):
        inner = levels[depth + 1 :]
        for given in (inner, *([name] for name in inner), [*levels[:depth], *inner[1:]]):
            given = [name for name in given if places[name].notna().any()]
            if set(given) & set(inner):
                around = log.groupby(given)[level].agg(["first", "nunique"]).query("nunique == 1")
                found = places[given].join(around["first"], on=given)["first"]
                places[level] = places[level].where(places[level].notna(), found)
    return pd.concat([visits[["customer"]], places, visits.filter(["day_part"])], axis=1)
