"""A what-if's scenario, and how it differs from its base."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from abm.events import Event
from abm.events.plan import EVERY
from abm.events.prices import PriceChange
from abm.events.timeline import Scheduled
from abm.io.documents import Document, Overrides, name_of, read_document
from abm.market import Market
from abm.runtime.errors import InputError, blame
from abm.scenario import Scenario, ScenarioSource, load_scenario
from abm.state.clock import WEEK
from footfall.formats import counted
from footfall.studies.runs import source_of

Variant: TypeAlias = ScenarioSource | Sequence[Mapping[str, Any] | Event]
"""A whole scenario; or changes to the base, as a file, a mapping or a list of events."""

PRICE_ROUNDING = 0.005  # half a cent on a price of 1
_CONTENTS = {"name", "events", "products", "attributes", "categories", "consumers"}
_CONTENTS |= {"stores", "shelves", "history", "network"}
"""Tables and events, which fill a market but do not say how it runs."""


def load_variants(
    written_base: ScenarioSource, base: Scenario, variants: Sequence[Variant], overrides: Overrides = ()
) -> dict[str, Scenario]:
    """Each is named after its file, or else by its `name`. All take the base's seed, to share its draws."""
    loaded: dict[str, Scenario] = {}
    for number, variant in enumerate(map(source_of, variants), 1):
        source = (
            variant if isinstance(variant, str | Path | Mapping | Scenario) else {"events": list(variant)}
        )
        origin = name_of(source, f"Variant {number}")
        document = read_document(source)
        inherits = not _is_whole(source, document, written_base)
        if inherits:
            source = {"extends": base, **document}
        with blame(origin) if isinstance(source, Mapping) else nullcontext():
            scenario = load_scenario(source, overrides, base.seed)
        if inherits and "products" in document:  # an edited copy of the base repeats its events
            inherited, own = scenario.events[: len(base.events)], scenario.events[len(base.events) :]
            scenario.events = inherited + [event for event in own if event not in inherited]
        scenario._origin = origin
        name = origin if scenario.name == base.name else scenario.name
        if isinstance(variant, str | Path):
            path = Path(variant).resolve()
            name = path.parent.name if path.name == "scenario.yaml" else path.stem
        loaded[f"{name} ({number})" if name in loaded else name] = scenario
    return loaded


def _is_whole(source: ScenarioSource, document: Document, base: ScenarioSource) -> bool:
    """Whether a variant describes a market of its own, and so takes nothing from the base."""
    if "products" not in document:
        return False
    parent = read_document(source, lambda parent, own: own | {"extends": parent}).get("extends")
    if isinstance(source, Scenario) or parent:
        return True
    left_out = read_document(source_of(base)).keys() - document.keys()
    return bool(document.keys() - _CONTENTS) and not left_out & {"consumers", "behavior"}


def departing_from(base: Market, scenario: Scenario) -> Market:
    """A variant's market. New prices in its products table become events on the base's regular shelf,
    since consumers judge prices, and whether to buy at all, against that shelf."""
    market = Market(scenario)
    if base.scenario.products.table is None or scenario.products.table is None:
        return market
    before, after = _listed(base), _listed(market)
    if "price" not in before or "price" not in after:
        return market
    changes = (after["price"] / before["price"] - 1).dropna().loc[lambda change: change != 0]
    if changes.empty:
        return market
    after.loc[changes.index, "price"] = before["price"]
    products = base.scenario.products
    if not after.equals(before):
        if scenario.world:  # its hidden qualities are drawn for the table as written
            return market
        products = scenario.products.model_copy(update={"table": after.reset_index()})
    events = [PriceChange.model_construct(products=[product], change=by) for product, by in changes.items()]
    return Market(scenario.model_copy(update={"products": products, "events": [*events, *scenario.events]}))


def _listed(market: Market) -> pd.DataFrame:
    return market.catalog.table[market.catalog.listed].set_index("product")


def span_days(market: Market) -> int:
    return market.scenario.steps * market.scenario.step_days


def changed_keys(base: Scenario, variant: Scenario) -> list[str]:
    """Where two scenarios differ, as `--set` names it."""

    def differences(old: Any, new: Any, path: str) -> list[str]:
        if isinstance(old, dict) and isinstance(new, dict):
            return [
                found
                for key in old | new
                for found in differences(old.get(key), new.get(key), f"{path}.{key}")
            ]
        tables = isinstance(old, pd.DataFrame) or isinstance(new, pd.DataFrame)
        same = isinstance(old, pd.DataFrame) and old.equals(new) if tables else old == new
        return [] if same else [path[1:]]

    return differences(base.model_dump(exclude={"name"}), variant.model_dump(exclude={"name"}), "")


def check_comparable(base: Market, variant: Market) -> None:
    before, after = (counted(each.scenario.steps, each.scenario.step) for each in (base, variant))
    if (base.scenario.steps, base.scenario.step) != (variant.scenario.steps, variant.scenario.step):
        raise InputError(
            f"{variant.scenario.origin} runs for {after} and its base for {before}. "
            "Give both the same `steps` and `step`."
        )


def own_events(base: Market, variant: Market) -> list[Scheduled]:
    inherited = list(base.scenario.events)
    own = []
    for scheduled in variant.timeline.events:
        if scheduled.event in inherited:
            inherited.remove(scheduled.event)
        else:
            own.append(scheduled)
    return own


def differing_events(base: Market, variant: Market) -> list[Scheduled]:
    """Those that the variant adds, and those of the base that it drops."""
    return own_events(base, variant) + own_events(variant, base)


def _planned_differently(base: Market, variant: Market) -> pd.DataFrame:
    """The rows that only one of their plans has, with products by their ids."""
    plans = [
        plan.assign(product=market.catalog.ids[plan["product"]])
        for market in (base, variant)
        if (plan := market.timeline.plan) is not None
    ]
    return (
        pd.concat(plans).drop_duplicates(keep=False) if plans else pd.DataFrame({"product": [], "week": []})
    )


def plans_differ(base: Market, variant: Market) -> bool:
    return bool(len(_planned_differently(base, variant)))


def event_days(base: Market, variant: Market) -> np.ndarray:
    """For each day, whether something that the variant changes on the shelf is in force."""
    weeks = _planned_differently(base, variant)["week"]
    running = np.isin(np.arange(span_days(base)) // WEEK, weeks)
    running |= bool(len(repriced(base, variant)) or (weeks == EVERY).any())
    for each in differing_events(base, variant):
        running[max(0, each.first_day) : max(0, each.last_day + 1)] = True
    return running


def prices_differ(base: Market, variant: Market) -> bool:
    """Whether a product that both list has another regular price, in any store."""
    places = _store_prices(base).index.union(_store_prices(variant).index)
    tables = [pd.Series(market.catalog.price, market.catalog.ids) for market in (base, variant)]
    in_stores = [
        _store_prices(market).reindex(places).fillna(table.reindex(places, level="product"))
        for market, table in zip((base, variant), tables, strict=True)
    ]
    return any((before - after).abs().max() > 0 for before, after in (tables, in_stores))


def _store_prices(market: Market) -> pd.Series:
    listed = market.assortment.drop_duplicates(["store", "product"])
    places = [market.stores[listed["store"]], market.catalog.ids[listed["product"]]]
    return pd.Series(listed["price"].to_numpy(float), places)


def repriced(base: Market, variant: Market) -> pd.Index:
    """The products that only one of the two product tables lists, or that they price differently."""
    before, after = (
        pd.Series(np.nan_to_num(m.catalog.price), m.catalog.ids)[m.catalog.listed] for m in (base, variant)
    )
    difference = before - after
    return difference.index[difference != 0]


def roles(base: Market, variant: Market) -> dict[str, pd.Index]:
    """The products that the variant changes, the rest of their brands, and the rivals."""
    table = pd.concat([m.catalog.table.filter(["product", "brand"]) for m in (variant, base)])
    table = table.drop_duplicates("product").set_index("product")
    changed = table.index.isin([*repriced(base, variant), *_planned_differently(base, variant)["product"]])
    for one, other in ((base, variant), (variant, base)):
        for scheduled in own_events(one, other):
            changed |= table.index.isin(other.catalog.ids[scheduled.products])
    kin = table["brand"].isin(table["brand"][changed].dropna()).to_numpy() if "brand" in table else changed
    return {
        "changed": table.index[changed],
        "own brand": table.index[kin & ~changed],
        "rivals": table.index[~kin & ~changed],
    }


def extrapolated_prices(base: Market, variant: Market) -> dict[str, tuple[float, float, float]]:
    return prices_outside(
        variant, variant.catalog.ids.isin(roles(base, variant)["changed"]), span_days(variant)
    )


def prices_outside(market: Market, changed: np.ndarray, days: int) -> dict[str, tuple[float, float, float]]:
    """The `changed` products that leave the prices which the data saw: such a price, and that range."""
    catalog, timeline = market.catalog, market.timeline
    lowest, highest = (pd.Series(catalog.numbers(name)) for name in ("lowest_price", "highest_price"))
    if lowest.isna().all():
        return {}
    # A new product is held against the whole category's range.
    lowest = lowest.where(catalog.listed, lowest.min()).to_numpy()
    highest = highest.where(catalog.listed, highest.max()).to_numpy()
    outside = {}
    for local, products in enumerate(catalog.slices):
        low, high = lowest[products], highest[products]
        for day in (day for day in [0, *timeline.changes(local)] if 0 <= day < days):
            shelf = timeline.on(day, local)
            beyond = (shelf.price < low * (1 - PRICE_ROUNDING)) | (shelf.price > high * (1 + PRICE_ROUNDING))
            for row, column in zip(*np.nonzero(beyond & changed[products] & shelf.available), strict=True):
                outside[catalog.ids[products][column]] = shelf.price[row, column], low[column], high[column]
    return outside


def changed_off_shelf(base: Market, variant: Market) -> pd.Index:
    """The changed products that are off the shelf, and that no event brings back."""
    catalog = variant.catalog
    off = catalog.ids.isin(roles(base, variant)["changed"]) & (catalog.numbers("off_shelf") > 0)
    for scheduled in variant.timeline.events:
        off[scheduled.products] &= not scheduled.event.launches
    if (plan := variant.timeline.plan) is not None and "available" in plan:
        off[plan["product"][plan["available"] > 0]] = False
    return catalog.ids[off]
