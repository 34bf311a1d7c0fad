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
from abm.events import Event, Launch
from abm.events.timeline import Timeline
from abm.idle import refuse_idle
from abm.io.tables import read_table
from abm.runtime import memory
from abm.runtime.draws import keys_of
from abm.runtime.errors import InputError, blame
from abm.scenario import MAX_RATE, ScenarioSource, load_scenario
from abm.state.catalog import Catalog
from abm.state.delivery import Delivery
from abm.state.network import build_network
from abm.state.occasions import Purchases
from abm.state.population import Population
from abm.terms import Term, TermKey, term_class
from abm.terms.ideal_point import IdealPoint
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
            behaviors = [segment.over(scenario.behavior) for segment in scenario.segments.values()]
            appeal = bool(np.isfinite(self.catalog.numbers("appeal")).any())
            self.coefficients = Coefficients.of(behaviors or [scenario.behavior], appeal)
            if count := scenario.consumers.count:  # before they are made
                self._require_room(
                    count, count * min(scenario.consumers.purchase_rate, MAX_RATE * scenario.step_days)
                )
            with blame("consumers"):
                self.population = Population(scenario, self.catalog)
            self._require_room(len(self.population), self.population.purchase_rate.sum())
            self.segments = self.population.segments
            self.product_keys = keys_of(self.catalog.ids).astype(np.uint32)
            self._read_stores()
            self.timeline = Timeline(self)
            self.delivery = Delivery(self, scenario.delivery or DeliverySpec()) if scenario.delivers else None
            refuse_idle(self)
        self._warm: dict[TermKey, Term] = {}

    def _require_room(self, consumers: int, purchases: float) -> None:
        """`purchases` are those of one step."""
        scenario, kinds = self.scenario, [term_class(key.name) for key in self.coefficients.terms]
        with blame("network"):
            links = scenario.network.count_links(consumers) * any(kind.reads_network for kind in kinds)
        occasions = consumers if scenario.consumers.arrivals == "daily" else purchases / scenario.step_days
        dimensions = len(self.catalog.space.names) if IdealPoint in kinds else 0
        cells = scenario.steps * len(self.catalog) * max(1, len(scenario.segments))
        needs = {
            "Give fewer consumers.": consumers * memory.CONSUMER_BYTES,
            "Give fewer consumers, or a lower `purchase_rate`.": occasions * memory.OCCASION_BYTES,
            "Give fewer consumers, or fewer `attributes`.": consumers * dimensions * memory.DIMENSION_BYTES,
            "Lower `network.degree`, or use kind: complete.": links * memory.LINK_BYTES,
            "Run fewer steps.": cells * memory.SALES_CELL_BYTES,
        }
        memory.require_memory(needs)

    def _read_shelves(self) -> pd.DataFrame:
        """Store, product and price: `shelves`, with what `stores` says of the same stores laid over it."""
        scenario, ids = self.scenario, ["store", "product"]
        shelves = pd.DataFrame({"store": [], "product": []}, dtype=str).assign(price=np.nan)
        if scenario.shelves is not None:
            table = read_table(scenario.shelves, ids=ids, numbers=["price"], required=ids, name="shelves")
            shelves = table.reindex(columns=shelves.columns).drop_duplicates()
        if (shelves["price"] <= 0).any():
            raise InputError("shelves: every price must be above 0.")
        priced = shelves.dropna()
        for store, product in priced.loc[priced.duplicated(ids), ids][:1].to_numpy():
            raise InputError(f"shelves: '{product}' has two prices in store '{store}'. Keep one.")
        own = {name: store for name, store in scenario.stores.items() if store.products or store.prices}
        parts = [shelves[~shelves["store"].isin(own)]]
        for name, store in own.items():
            before = shelves[shelves["store"] == name].groupby("product")["price"].first()
            usual = before.index if len(before) else self.catalog.ids[self.catalog.listed]
            products = pd.Series(list(dict.fromkeys([*(store.products or usual), *store.prices])), dtype=str)
            price = products.map(before.to_dict() | store.prices).astype(float)
            parts.append(pd.DataFrame({"store": name, "product": products, "price": price}))
        return pd.concat(parts, ignore_index=True)

    def _read_stores(self) -> None:
        scenario, catalog, listed = self.scenario, self.catalog, self._read_shelves()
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
    def priced(self) -> np.ndarray:
        """Which products have a regular price, in any store."""
        priced = np.isfinite(self.catalog.price)
        priced[self.assortment.dropna(subset="price")["product"]] = True
        return priced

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
