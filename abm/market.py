"""Everything about a scenario that stays the same from day to day and from replicate to replicate."""

from collections.abc import Iterable, Iterator
from copy import copy, deepcopy
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from abm.behavior import Coefficients
from abm.catalog import Catalog
from abm.errors import InputError, blame
from abm.events import Event, Launch
from abm.network import build_network
from abm.occasions import Purchases
from abm.population import Population
from abm.randomness import keys_of
from abm.scenario import ScenarioSource, load_scenario
from abm.tables import read_table
from abm.terms import Term, TermKey
from abm.timeline import Timeline
from abm.worlds.delivery import Delivery
from abm.worlds.spec import DeliverySpec

MAX_SALES_CELLS = 200_000_000  # steps x segments x products
NO_STORE = ""


class Market:
    """Built once, and shared by every `MarketModel` that runs the scenario. Day 0 begins step 1."""

    def __init__(self, scenario: ScenarioSource) -> None:
        self.scenario = scenario = load_scenario(scenario)
        with blame(scenario.origin):
            self.catalog = Catalog(scenario)
            if scenario.steps * len(self.catalog) * max(1, len(scenario.segments)) > MAX_SALES_CELLS:
                raise InputError(
                    f"steps × products × segments may be {MAX_SALES_CELLS:,} at most. Run fewer steps."
                )
            with blame("consumers"):
                self.population = Population(scenario, self.catalog)
            self.segments = self.population.segments
            self.product_keys = keys_of(self.catalog.ids).astype(np.uint32)
            self._read_stores()
            behaviors = [segment.over(scenario.behavior) for segment in scenario.segments.values()]
            appeal = bool(np.isfinite(self.catalog.numbers("appeal")).any())
            self.coefficients = Coefficients.of(behaviors or [scenario.behavior], appeal)
            self.timeline = Timeline(self)
            self.delivery = Delivery(self, scenario.delivery or DeliverySpec()) if scenario.delivers else None
        self._warm: dict[TermKey, Term] = {}

    def _read_stores(self) -> None:
        scenario, catalog = self.scenario, self.catalog
        parts = [pd.DataFrame({"store": [], "product": []}, dtype=str).assign(price=np.nan)]
        if scenario.shelves is not None:
            ids = ["store", "product"]
            parts.append(
                read_table(scenario.shelves, ids=ids, numbers=["price"], required=ids, name="shelves")
            )
        for name, store in scenario.stores.items():
            if store.products is not None or store.prices:
                carried = catalog.ids[catalog.listed] if store.products is None else store.products
                products = pd.Series(list(dict.fromkeys([*carried, *store.prices])), dtype=str)
                parts.append(
                    pd.DataFrame({"store": name, "product": products, "price": products.map(store.prices)})
                )
        listed = pd.concat(parts, ignore_index=True)
        if (listed["price"] <= 0).any():
            raise InputError("shelves: every price must be above 0.")
        shares = dict.fromkeys(listed["store"].unique(), 1.0) | {
            n: s.share for n, s in scenario.stores.items()
        }
        mentioned = [
            t["store"].dropna().unique() for t in (self.population.table, self._history) if "store" in t
        ]
        self.stores = pd.Index(sorted({NO_STORE, *shares}.union(*mentioned)), name="store", dtype=str)
        """Every store that the scenario mentions. The first is no store in particular."""
        with blame("stores"):
            weights = np.array([(shares or {NO_STORE: 1}).get(name, 0.0) for name in self.stores])
            self.home_store = self.population.assign("store", self.stores, weights)
            self.assortment = listed.assign(
                store=self.stores.get_indexer(listed["store"]), product=catalog.rows(listed["product"])
            )

    @cached_property
    def _history(self) -> pd.DataFrame:
        needed = ["customer", "product", "day"]
        if self.scenario.history is None:
            return pd.DataFrame({name: [] for name in needed})
        ids, numbers = ["customer", "product", "store"], ["day", "outcome"]
        history = read_table(self.scenario.history, ids=ids, numbers=numbers, required=needed, name="history")
        if not history["day"].between(-1e6, -1).all():
            raise InputError("history: every `day` must be -1 or earlier, counted back from step 1.")
        return history

    def history(self) -> Iterator[Purchases]:
        """The purchases before step 1, day by day."""
        if len(self._history):
            with blame("history"):
                yield from self.purchases_by_day(self._history)

    def purchases_by_day(self, log: pd.DataFrame) -> Iterator[Purchases]:
        """A table of customer, product, day, and optionally store and outcome, as terms observe it."""
        consumer, product = self.population.rows(log["customer"]), self.catalog.rows(log["product"])
        day = log["day"].to_numpy(np.int64)
        store = self.stores.get_indexer(log["store"]).clip(0) if "store" in log else self.home_store[consumer]
        outcome = log["outcome"].to_numpy(float) if "outcome" in log else None
        everything = Purchases(
            0,
            consumer,
            store.astype(np.int32),
            self.population.keys[consumer],
            product.astype(np.int32),
            np.ones(len(log)),
            self.catalog.price[product],
            outcome,
        ).take(order := np.lexsort((product, consumer, day)))
        days, firsts = np.unique(day[order], return_index=True)
        for today, (first, last) in zip(days.tolist(), pairwise([*firsts, len(log)]), strict=True):
            purchases = everything.take(slice(first, last))
            purchases.day = today
            yield purchases

    @cached_property
    def outcome_scale(self) -> tuple[float, float]:
        """The origin and the unit of the standard units in which consumers learn."""
        scales, (mean, spread) = self.scenario.scales, self.catalog.quality_scale
        return mean if scales.outcome_mean is None else scales.outcome_mean, scales.outcome_spread or spread

    @cached_property
    def network(self) -> sparse.csr_array:
        with blame("network"):
            return build_network(self.scenario.network, self.population, self.scenario.seed)

    def terms(self, keys: Iterable[TermKey]) -> list[Term]:
        """Terms that have observed the history. They may share state: let all of them observe, or none."""
        terms = self._warmed(list(keys))
        for number, term in enumerate(terms):
            term.share(terms[:number])
        return terms

    def _warmed(self, keys: list[TermKey]) -> list[Term]:
        with blame(self.scenario.origin):
            fresh = {key: key.build(self) for key in keys if key not in self._warm}
            if not len(self._history):
                return list(fresh.values())
            for purchases in self.history() if fresh else ():
                for term in fresh.values():
                    term.observe(purchases)
        self._warm.update(fresh)
        return deepcopy([self._warm[key] for key in keys], {id(self._warm[key].market): self for key in keys})

    def with_events(self, events: Iterable[Event]) -> "Market":
        """This market with further events. Unless one adds a product, the two share all but their shelves."""
        events = list(events)
        scenario = self.scenario.model_copy(update={"events": [*self.scenario.events, *events]})
        if any(isinstance(event, Launch) and event.product for event in events):
            return Market(scenario)
        other = copy(self)
        other.scenario = scenario
        other.timeline = Timeline(other)
        return other

    def day_of(self, when: int | date, last: bool = False) -> int:
        """The day of a date, or the first or last day of a step."""
        start, length = self.scenario.start, self.scenario.step_days
        if isinstance(when, int):
            if when < 1:
                raise InputError(f"steps are numbered from 1, so there is no step {when}.")
            return when * length - 1 if last else (when - 1) * length
        if start is None:
            raise InputError(
                f"the date {when} needs a `start` date in the scenario. Give one, or a step number."
            )
        return (when - start).days

    def date_of(self, day: int) -> date | None:
        return self.scenario.start and self.scenario.start + timedelta(days=day)
