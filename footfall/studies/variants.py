"""A what-if's scenario, and how it differs from its base."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from abm.documents import Overrides, name_of, read_document
from abm.errors import InputError, blame
from abm.events import Event, Launch
from abm.events.prices import PriceChange
from abm.market import Market
from abm.scenario import Scenario, ScenarioSource, load_scenario
from abm.timeline import Scheduled
from footfall.studies.wording import some_of, span

Variant: TypeAlias = ScenarioSource | Sequence[Mapping[str, Any] | Event]
"""A scenario; or changes to the base, as a file or mapping without `products`, or as a list of events."""


def load_variants(
    base: Scenario, variants: Sequence[Variant], overrides: Overrides = ()
) -> dict[str, Scenario]:
    """Each is named after its file, or else by its `name`. All take the base's seed, and so its luck."""
    loaded: dict[str, Scenario] = {}
    for number, variant in enumerate(variants, 1):
        source = (
            variant if isinstance(variant, str | Path | Mapping | Scenario) else {"events": list(variant)}
        )
        origin = name_of(source, f"Variant {number}")
        if "products" not in (document := read_document(source)):
            source = {"extends": base, **document}
        with blame(origin) if isinstance(source, Mapping) else nullcontext():
            scenario = load_scenario(source, overrides, base.seed)
        scenario._origin = origin
        name = origin if scenario.name == base.name else scenario.name
        if isinstance(variant, str | Path):
            path = Path(variant).resolve()
            name = path.parent.name if path.name == "scenario.yaml" else path.stem
        loaded[f"{name} ({number})" if name in loaded else name] = scenario
    return loaded


def departing_from(base: Market, scenario: Scenario) -> Market:
    """A variant's market. New prices in its products table become events on the base's regular shelf,
    since consumers judge prices, and whether to buy at all, against that shelf."""
    market = Market(scenario)
    if base.scenario.products.table is None or (changed := repriced(base, market)).empty:
        return market
    before, after = (m.catalog.table[m.catalog.listed].set_index("product") for m in (base, market))
    if "price" not in before or not before.assign(price=after.get("price")).equals(after):
        return market
    changes = (after["price"] / before["price"] - 1)[changed]
    if changes.isna().any():
        return market
    events = [PriceChange.model_construct(products=[product], change=by) for product, by in changes.items()]
    update = {"products": base.scenario.products, "events": [*events, *scenario.events]}
    return Market(scenario.model_copy(update=update))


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
    days, events = variant.scenario.steps * variant.scenario.step_days, own_events(base, variant)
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
                seen = f"{shelf.price[row, column]:.2f}, seen from {low[column]:.2f} to {high[column]:.2f}"
                outside[catalog.ids[products][column]] = seen
    if outside:
        listed = some_of(f"{product} ({seen})" for product, seen in outside.items())
        notes.append(f"Prices lie outside what the data saw, so their effect is extrapolated: {listed}.")
    off = targets & (catalog.numbers("off_shelf") > 0)
    for scheduled in timeline.events:
        off[scheduled.products] &= not isinstance(scheduled.event, Launch)
    if off.any():
        notes.append(
            f"These products are off the shelf, so changing them does nothing: {some_of(catalog.ids[off])}."
        )
    if late := [each.event.kind for each in events if each.first_day >= days]:
        notes.append(f"Events that start after the last step have no effect: {some_of(late)}.")
    demand = variant.scenario.demand
    if len(repriced(base, variant)) and (demand.attraction or demand.category_elasticity):
        notes.append(
            "Its products table differs from the base's in more than prices. That makes another market, of "
            "the same size; write the change as events to see the category respond."
        )
    return notes
