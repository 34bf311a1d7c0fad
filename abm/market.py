"""A scenario, built: all that stays the same from day to day and from replicate to replicate."""

from collections.abc import Iterable
from copy import copy, deepcopy

import mesa  # noqa: F401  It inspects the whole stack as it loads, so a deeper import is slower.
import numpy as np
import pandas as pd

from abm.behavior import coefficients_of
from abm.events import Event
from abm.events.plan import read_plan
from abm.events.timeline import Timeline
from abm.idle import refuse_idle
from abm.io.tables import read_table, snake_case
from abm.runtime import memory
from abm.runtime.draws import keys_of
from abm.runtime.errors import InputError, blame
from abm.scenario import ScenarioSource, load_scenario
from abm.state.catalog import Catalog, is_attribute, product_table
from abm.state.clock import Clock
from abm.state.delivery import LEVELS, Delivery, DeliverySpec
from abm.state.ideal_points import IdealPoints
from abm.state.market_state import MarketState
from abm.state.population import MAX_RATE, Population
from abm.state.stores import NO_STORE, read_assortment
from abm.terms import Term, TermKey, term_class
from abm.terms.offer import DEAL_HALF_LIFE
from abm.worlds.quality import add_quality

MAX_SALES_CELLS = 200_000_000  # steps x segments x products


class Market(MarketState):
    """Built once, and shared by every `MarketModel` that runs the scenario."""

    def __init__(self, scenario: ScenarioSource) -> None:
        self.scenario = scenario = load_scenario(scenario)
        self.seed = scenario.seed
        self.clock = Clock(scenario.steps, scenario.step_days, scenario.start, scenario.first_week or 1)
        self.network_spec = scenario.network
        self.promotion_kinds = scenario.promotion_kinds
        self._warm: dict[TermKey, Term] = {}
        labels = [*map(snake_case, scenario.categories), *(LEVELS if scenario.delivers else [])]
        with blame(scenario.origin):
            self._read_products(labels)
            behaviors = [segment.over(scenario.behavior) for segment in scenario.segments.values()]
            assortment = read_assortment(scenario.shelves, scenario.stores, self.catalog)
            has_appeal = (
                np.isfinite(self.catalog.numbers("appeal")).any() or assortment["appeal"].notna().any()
            )
            self.coefficients = coefficients_of(behaviors or [scenario.behavior], has_appeal)
            self._read_consumers(labels)
            self._read_history()
            self._read_stores(assortment)
            self.timeline = self._timeline()
            self.delivery = None
            if scenario.delivers:
                spec = scenario.delivery or DeliverySpec()
                self.delivery = Delivery(spec, self.catalog, self.population, self.clock, self.seed)
            refuse_idle(scenario, self, self.timeline)

    def _read_products(self, labels: list[str]) -> None:
        scenario, scales = self.scenario, self.scenario.scales
        launches = {
            f"events.{number} ({event.kind})": event.new_product
            for number, event in enumerate(scenario.events)
            if event.new_product
        }
        table = product_table(scenario.products, labels, launches, self.seed, scenario.steps)
        attributes = scenario.attributes
        if attributes is None and scenario.delivers:
            attributes = [column for column in table if is_attribute(column) and column not in LEVELS]
        self.catalog = Catalog(table, attributes, scales)
        self.product_keys = keys_of(self.catalog.ids).astype(np.uint32)
        if scenario.steps * len(self.catalog) * max(1, len(scenario.segments)) > MAX_SALES_CELLS:
            raise InputError(
                f"steps × products × segments may be {MAX_SALES_CELLS:,} at most. Run fewer steps."
            )
        if scenario.world:
            self.quality_scale = add_quality(self.catalog, scenario.world, self.seed)
        mean, spread = self.quality_scale
        mean = mean if scales.outcome_mean is None else scales.outcome_mean
        self.outcome_scale = mean, scales.outcome_spread or spread

    def _read_consumers(self, labels: list[str]) -> None:
        scenario, spec = self.scenario, self.scenario.consumers
        if spec.count:  # before they are made
            self._require_room(
                spec.count, spec.count * min(spec.purchase_rate, MAX_RATE * scenario.step_days)
            )
        with blame("consumers"):
            self.population = Population(
                spec,
                self.catalog,
                self.clock,
                self.seed,
                labels=labels,
                segments={name: segment.share for name, segment in scenario.segments.items()},
                newcomers=scenario.delivery.newcomers if scenario.delivery else 0,
            )
        self._require_room(len(self.population), self.population.purchase_rate.sum())
        self.segments = self.population.segments
        self.ideal_points = IdealPoints(
            self.catalog,
            self.population,
            self.seed,
            spec.ideal_points,
            labels,
            estimated=scenario.estimates_tastes,
            drawn=scenario.draws_tastes,
            strict=not scenario.is_fitted,  # a fit keeps the user's table, whatever else that describes
        )

    def _require_room(self, consumers: int, purchases: float) -> None:
        """`purchases` are those of one step."""
        scenario, kinds = self.scenario, [term_class(key.name) for key in self.coefficients.terms]
        with blame("network"):
            links = scenario.network.count_links(consumers) * any(kind.reads_network for kind in kinds)
        occasions = consumers if scenario.consumers.arrivals == "daily" else purchases / scenario.step_days
        dimensions = len(self.catalog.space.names) if any(kind.reads_ideal_points for kind in kinds) else 0
        cells = scenario.steps * len(self.catalog) * max(1, len(scenario.segments))
        needs = {
            "Give fewer consumers.": consumers * memory.CONSUMER_BYTES,
            "Give fewer consumers, or a lower `purchase_rate`.": occasions * memory.OCCASION_BYTES,
            "Give fewer consumers, or fewer `attributes`.": consumers * dimensions * memory.DIMENSION_BYTES,
            "Lower `network.degree`, or use kind: complete.": links * memory.LINK_BYTES,
            "Run fewer steps.": cells * memory.SALES_CELL_BYTES,
        }
        memory.require_memory(needs)

    def _read_history(self) -> None:
        source, needed = self.scenario.history, ["customer", "product", "day"]
        self.earlier_purchases = pd.DataFrame({name: [] for name in needed})
        if source is not None:
            ids, numbers = ["customer", "product", "store"], ["day", "outcome"]
            self.earlier_purchases = read_table(
                source, ids=ids, numbers=numbers, required=needed, name="history"
            )
        if not self.earlier_purchases["day"].between(-1e6, -1).all():
            raise InputError("history: every `day` must be -1 or earlier, counted back from step 1.")

    def _read_stores(self, listed: pd.DataFrame) -> None:
        scenario = self.scenario
        shares = dict.fromkeys(listed["store"].unique(), 1.0)
        shares |= {name: store.share for name, store in scenario.stores.items()}
        tables = self.population.table, self.earlier_purchases
        mentioned = [table["store"].dropna().unique() for table in tables if "store" in table]
        self.stores = pd.Index(sorted({NO_STORE, *shares}.union(*mentioned)), name="store", dtype=str)
        with blame("stores"):
            weights = np.array([(shares or {NO_STORE: 1}).get(name, 0.0) for name in self.stores])
            self.home_store = self.population.assign("store", self.stores, weights)
            self.assortment = listed.assign(
                store=self.stores.get_indexer(listed["store"]), product=self.catalog.rows(listed["product"])
            )

    def _timeline(self) -> Timeline:
        half_lives = [dict(key.settings).get(DEAL_HALF_LIFE.name) for key in self.coefficients.terms]
        plan = None if self.scenario.plan is None else read_plan(self.scenario.plan, self)
        return Timeline(self, self.scenario.events, plan, next(filter(None, half_lives), None))

    def require_outcomes(self) -> None:
        """Learners can be replayed on a log, but to run they need a world or a history."""
        scenario = self.scenario
        for key in self.coefficients.terms if scenario.world is None and scenario.history is None else ():
            kind = term_class(key.name)
            if kind.learns and not kind.across_customers:
                raise InputError(
                    f"{scenario.origin}: `{kind.name}` has no outcomes to learn from. Add a `world`."
                )

    def terms(self, keys: Iterable[TermKey]) -> list[Term]:
        """Terms that have observed the history. They may share state: let all of them observe, or none."""
        terms = self._warmed(list(keys))
        for number, term in enumerate(terms):
            term.share(terms[:number])
        return terms

    def _warmed(self, keys: list[TermKey]) -> list[Term]:
        with blame(self.scenario.origin):
            fresh = {key: key.build(self) for key in keys if key not in self._warm}
            if not len(self.earlier_purchases):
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
        if any(event.new_product for event in events):
            return Market(scenario)
        other = copy(self)
        other.scenario = scenario
        other.timeline = other._timeline()
        return other
