"""A what-if's scenario, and how it differs from its base."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from abm.events import Event
from abm.events.prices import PriceChange
from abm.events.timeline import Scheduled
from abm.io.documents import Document, Overrides, name_of, read_document
from abm.market import Market
from abm.runtime.errors import InputError, blame
from abm.scenario import Scenario, ScenarioSource, load_scenario
from footfall.studies.runs import source_of
from footfall.studies.wording import price_format, some_of, span

Variant: TypeAlias = ScenarioSource | Sequence[Mapping[str, Any] | Event]
"""A whole scenario; or changes to the base, as a file, a mapping or a list of events."""

_CONTENTS = {"name", "events", "products", "attributes", "categories", "consumers"}
_CONTENTS |= {"stores", "shelves", "history", "network"}
"""Tables and events, which fill a market but do not say how it runs."""


def load_variants(
    written_base: ScenarioSource, base: Scenario, variants: Sequence[Variant], overrides: Overrides = ()
) -> dict[str, Scenario]:
    """Each is named after its file, or else by its `name`. All take the base's seed, and so its luck."""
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
    if span(base) != span(variant):
        raise InputError(
            f"{variant.scenario.origin} runs for {span(variant)} and its base for {span(base)}. "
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


def event_days(base: Market, variant: Market) -> np.ndarray:
    """For each day, whether something that the variant changes on the shelf is in force."""
    running = np.full(span_days(base), bool(len(repriced(base, variant))))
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
    changed = table.index.isin(repriced(base, variant))
    for one, other in ((base, variant), (variant, base)):
        for scheduled in own_events(one, other):
            changed |= table.index.isin(other.catalog.ids[scheduled.products])
    kin = table["brand"].isin(table["brand"][changed].dropna()).to_numpy() if "brand" in table else changed
    return {
        "changed": table.index[changed],
        "own brand": table.index[kin & ~changed],
        "rivals": table.index[~kin & ~changed],
    }


def cautions(base: Market, variant: Market) -> list[str]:
    """What a reader should know before acting on this variant's figures."""
    catalog, timeline, notes = variant.catalog, variant.timeline, []
    days, events = span_days(variant), own_events(base, variant)
    lowest, highest = pd.Series(catalog.numbers("lowest_price")), pd.Series(catalog.numbers("highest_price"))
    lowest, highest = lowest.where(catalog.listed, lowest.min()), highest.where(catalog.listed, highest.max())
    outside, targets = {}, catalog.ids.isin(roles(base, variant)["changed"])
    for local, products in enumerate(catalog.slices if lowest.notna().any() else ()):
        low, high = lowest.to_numpy()[products], highest.to_numpy()[products]
        changed = targets[products]
        for day in (day for day in [0, *timeline.changes(local)] if 0 <= day < days):
            shelf = timeline.on(day, local)
            beyond = changed & shelf.available & ((shelf.price < low * 0.995) | (shelf.price > high * 1.005))
            for row, column in zip(*np.nonzero(beyond), strict=True):
                prices = shelf.price[row, column], low[column], high[column]
                shown = [format(price, price_format(low[column])) for price in prices]
                outside[catalog.ids[products][column]] = "{}, seen from {} to {}".format(*shown)
    if outside:
        listed = some_of(f"{product} ({seen})" for product, seen in outside.items())
        notes.append(f"Prices lie outside what the data saw, so their effect is extrapolated: {listed}.")
    off = targets & (catalog.numbers("off_shelf") > 0)
    for scheduled in timeline.events:
        off[scheduled.products] &= not scheduled.event.launches
    if off.any():
        notes.append(
            f"These products are off the shelf, so changing them does nothing: {some_of(catalog.ids[off])}."
        )
    if late := [each.event.kind for each in events if each.first_day >= days]:
        notes.append(f"Events that start after the last step have no effect: {some_of(late)}.")
    demand = variant.scenario.demand
    shelves_differ = any(
        key.startswith(("stores", "shelves")) for key in changed_keys(base.scenario, variant.scenario)
    )
    if (len(repriced(base, variant)) or shelves_differ) and (demand.attraction or demand.category_elasticity):
        notes.append(
            "Its tables give it another regular shelf than the base. That makes another market, of "
            "the same size; write the change as events to see the category respond."
        )
    return notes
