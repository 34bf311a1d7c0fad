"""A market kept warm, which ranks products for a customer and learns from each new purchase."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from abm.day import choice_of, stages_of
from abm.io.tables import read_table
from abm.market import Market
from abm.runtime.errors import InputError, blame, positions_of
from abm.runtime.progress import report_progress
from abm.scenario import ScenarioSource
from abm.stages.census import CELLS, visits
from abm.stages.choice import shelf_average
from abm.state.occasions import Block, Occasions, Purchases
from abm.terms import IdealPoint
from abm.terms.mixture import segment_posterior
from footfall.studies.ids import refuse_respelled
from footfall.studies.newcomers import with_room
from footfall.studies.runs import one_blas_thread, source_of

PurchaseTable: TypeAlias = str | Path | pd.DataFrame | Sequence[Mapping[str, Any]]
_OUTCOMES = ["outcome", "rating", "reward"]
_LEAST_CHANCE = 1e-15  # so that no purchase rules a segment out for good


class Recommender:
    """Build it once; then `recommend` and `observe` as customers come and go. Use it from one thread.

    A term's column holds what it adds to the product's utility, beyond what it adds to the average product
    on that shelf. A customer whom the market does not know is treated as a newcomer.
    """

    def __init__(self, scenario: ScenarioSource) -> None:
        self._known = Market(source_of(scenario))
        self._observed: list[pd.DataFrame] = []
        self._newcomers: dict[str, int] = {}  # the local market of each newcomer who has bought
        self._start = self._known.scenario.start
        self._open(self._known, day=0)

    def _open(self, market: Market, day: int) -> None:
        self.market, self._day = market, day
        self._stages = stages_of(market, choice_of(market))
        self._choice = self._stages.choice
        population, rule = market.population, market.coefficients
        self._rows = dict(zip(population.ids, range(len(population)), strict=True))
        self._spare: list[list[int]] = []
        self._beta = rule.beta.astype(np.float32)
        self._products = market.catalog.ids.astype(object)  # quicker to take a few from
        self._membership = np.eye(len(market.segments), dtype=np.float32)[population.segment]
        if population.membership.ndim == 2:
            unsure = population.table.reindex(columns=["segment"])["segment"].isna().to_numpy()
            chance = population.membership[unsure]
            self._membership[unsure] = chance / chance.sum(axis=1, keepdims=True)
        self._asked = np.flatnonzero(rule.used).tolist()
        self._personal = [number for number in self._asked if self._choice.terms[number].personal]
        self._common: dict[tuple, np.ndarray] = {}  # the other terms' values by shelf, until a purchase
        names = [term.name for term in rule.terms]
        self.terms = list(dict.fromkeys(names))
        self._named = np.equal.outer(np.array(names, object), np.array(self.terms, object)).astype(np.float32)
        self._columns = pd.Index(["probability", "shelf_price", *self.terms])

    @property
    def newcomers(self) -> list[str]:
        """The customers who are known only from the purchases that it has observed."""
        return list(self._newcomers)

    def knows(self, customer: str | int) -> bool:
        return str(customer) in self._rows

    def recommend(
        self,
        customer: str | int,
        top: int = 5,
        *,
        store: str | None = None,
        market: str | None = None,
        day_part: str | None = None,
    ) -> pd.DataFrame:
        """The likeliest products, as the index. `store` and `market` default to the customer's own.

        In a delivery market they are those open in `day_part`, by default the busiest.
        """
        row = self._rows.get(str(customer))
        if row is None:
            local = self._local(market)
            self._make_room([local])
            row = self._spare[local][-1]
        world, who = self.market, np.array([row], np.int32)
        stores = world.home_store[who]
        if store is not None:
            stores = positions_of([str(store)], world.stores, "store").astype(np.int32)
        local = int(world.population.local[row]) if market is None else self._local(market)
        visit = Occasions(
            self._day, who, stores, world.population.keys[who], local, day_part=self._day_part(day_part)
        )
        _, product, figures = self._best(self._stages.block(visit), top)
        return pd.DataFrame(figures, self._products[product], self._columns, copy=False)

    @one_blas_thread
    def table(self, customers: Iterable[str | int] | None = None, top: int = 5) -> pd.DataFrame:
        """customer, rank, product, probability, shelf_price and the terms; by default for all customers."""
        asked = pd.Series(
            [*self._known.population.ids, *self._newcomers] if customers is None else [*map(str, customers)],
            dtype=str,
            name="customer",
        )
        rows = asked.map(self._rows)
        if rows.isna().any():
            self._make_room([self._local(None)])
            rows = asked.map(self._rows).fillna(self._spare[self._local(None)][-1])
        distinct = np.unique(rows).astype(int)
        parts, done = [], 0
        for block in visits(self._stages, self._day, distinct, 1 << 16, self._day_part()):
            parts.append(self._best(block, top))
            report_progress("Recommending", done := done + len(block), len(distinct))
        row, product, figures = map(np.concatenate, zip(*parts, strict=True))
        found = pd.DataFrame(figures, columns=self._columns)
        found.insert(0, "product", self.market.catalog.ids[product])
        found.insert(0, "rank", found.groupby(row).cumcount() + 1)
        keys = pd.DataFrame({"customer": asked, "row": rows.astype(int)})
        return keys.merge(found.assign(row=row)).drop(columns="row")

    def _day_part(self, name: str | None = None) -> int | None:
        """By default the busiest."""
        delivery = self.market.delivery
        if delivery is None:
            if name is not None:
                raise InputError("day_part: only a delivery market has day-parts. Leave it out.")
            return None
        if name is None:
            return int(np.argmax([part.share for part in delivery.spec.day_parts.values()]))
        return int(positions_of([name], delivery.day_parts, "day-part")[0])

    def _values(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The terms' values (occasions, terms, products), and what absence adds to each utility."""
        choice = self._choice
        if len(block) > 1 or self.market.delivery or self._stages.shelves.editable:
            values = choice.written_out(block, self._asked)
        else:
            shelf = block.local, block.store[0], block.segment[0], block.day
            if shelf not in self._common:
                self._common[shelf] = choice.written_out(block, set(self._asked) - set(self._personal))
            values = choice.written_out(block, self._personal, self._common[shelf].copy())
        return values.swapaxes(0, 1), block.shelf.absent.take(block.row, axis=0)

    def _best(self, block: Block, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The consumer, the product and the figures of each recommendation."""
        if not isinstance(top, int | np.integer) or top < 1:
            raise InputError(f"top is {top!r}. Ask for a whole number of products, at least 1.")
        count, width = block.shape
        values, absent = self._values(block)
        membership = self._membership.take(block.consumer, axis=0)[:, None]
        beta = membership @ self._beta
        chance = self.market.coefficients.over_segments(values, absent, membership)
        # Under `max` all but the favourite are equally likely, so utility settles their order.
        order = np.multiply((beta @ values)[:, 0] + absent, -1e-12, dtype=float) - chance[:, 0]
        column = order.argpartition(min(top, width) - 1, axis=1)[:, :top].ravel()
        who = np.arange(count).repeat(min(top, width))
        ranked = np.lexsort((column, order[who, column], who))
        ranked = ranked[absent[who, column][ranked] == 0]
        who, column = who[ranked], column[ranked]
        average = shelf_average(values, absent == 0)
        figures = np.empty((len(who), len(self._columns)))
        figures[:, 0], figures[:, 1] = chance[who, 0, column], block.shelf.price[block.row[who], column]
        figures[:, 2:] = ((values[who, :, column] - average[who]) * beta[who, 0]) @ self._named
        return block.consumer[who], column + block.products.start, figures

    def observe(self, purchases: PurchaseTable) -> None:
        """Learn from real purchases: customer, product, and optionally date, store, and rating or reward.

        Dates move the market's day forward. Purchases without one count as just made. Where a
        customer's segment is not known, each purchase also moves their chances of the segments.
        """
        is_table = isinstance(purchases, str | Path | pd.DataFrame)
        source = purchases if is_table else pd.DataFrame(purchases, dtype=object)
        ids, needed = ["customer", "product", "store"], ["customer", "product"]
        log = read_table(
            source, ids=ids, numbers=_OUTCOMES, dates=["date"], required=needed, name="purchases"
        )
        if log.empty:
            return
        with blame(str(source) if isinstance(source, str | Path) else "purchases"):
            local = self._known.catalog.local[self._known.catalog.rows(log["product"])]
            if "store" in log:
                refuse_respelled(pd.Index(log["store"].dropna(), dtype=str), self._known.stores[1:], "store")
            log = log.assign(day=self._days(log), outcome=log.filter(_OUTCOMES).mean(axis=1)).filter(
                [*ids, "day", "outcome"]
            )
        new = ~log["customer"].map(self.knows).to_numpy(bool)
        newcomers = dict(zip(log["customer"][new], local[new].tolist(), strict=True))
        self._make_room(list(newcomers.values()))
        self._newcomers |= newcomers
        self._assign_rows(newcomers)
        self._observed.append(log)
        self._learn_from(log)

    def _days(self, log: pd.DataFrame) -> pd.Series:
        latest = self._day - 1
        if "date" not in log or log["date"].isna().all():
            return pd.Series(latest, log.index)
        start = pd.Timestamp(self._start or log["date"].min().date())
        days = (log["date"] - start).dt.days.fillna(latest)
        if days.min() < latest:
            raise InputError(
                f"the market has seen purchases up to {start + pd.Timedelta(days=latest):%Y-%m-%d}, "
                f"and one is from {log['date'].min():%Y-%m-%d}. Give only new ones."
            )
        self._start = start.date()
        return days.astype(int)

    def _learn_from(self, log: pd.DataFrame) -> None:
        market = self.market
        ids = market.population.ids[[self._rows[customer] for customer in log["customer"]]]
        for day in market.purchases_by_day(log.assign(customer=ids).dropna(axis=1, how="all")):
            self._weigh_segments(day.take(np.count_nonzero(self._membership[day.consumer], axis=1) > 1))
            for term in self._choice.terms:
                term.observe(day)
            for stage in self._stages.learning():
                stage.observe(day)
            self._day, self._common = day.day + 1, {}

    def _weigh_segments(self, bought: Purchases) -> None:
        """Bayes' rule, on each purchase's probability in each segment before the terms have seen it."""
        if not len(bought):
            return
        catalog, one_segment = self.market.catalog, np.eye(len(self._beta), dtype=np.float32)
        who, buyer = np.unique(bought.consumer, return_inverse=True)
        evidence, local = np.zeros((len(who), len(one_segment))), catalog.local[bought.product]
        for here in np.unique(local).tolist():
            lines, products = np.flatnonzero(local == here), catalog.slices[here]
            size = max(16, CELLS // (products.stop - products.start))
            for rows in np.split(lines, range(size, len(lines), size)):
                some = bought.take(rows)
                keys = self.market.population.keys[some.consumer]
                visit = Occasions(
                    max(some.day, 0), some.consumer, some.store, keys, here, day_part=self._day_part()
                )
                values = self._values(self._stages.block(visit))
                chance = self.market.coefficients.over_segments(*values, one_segment)
                chance = chance[np.arange(len(rows)), :, some.product - products.start]
                np.add.at(evidence, buyer[rows], np.log(chance.clip(_LEAST_CHANCE)))
        prior = self._membership[who]
        self._membership[who] = segment_posterior(prior, evidence).clip(_LEAST_CHANCE) * (prior > 0)

    def _local(self, market: str | None) -> int:
        """A local market by name; by default the one with the most consumers."""
        if market is None:
            return int(np.diff(self._known.population.edges).argmax())
        return int(positions_of([str(market)], self._known.catalog.markets, "market")[0])

    def _make_room(self, locals_: list[int]) -> None:
        """Have a blank consumer ready for each of these. Room doubles, so rebuilding the market is rare."""
        markets = len(self._known.catalog.markets)
        wanted = np.bincount(locals_, minlength=markets)
        if np.all(wanted <= ([len(rows) for rows in self._spare] or 0)):
            return
        room = 2 * (wanted + np.bincount([*self._newcomers.values()], minlength=markets)) + 1
        market, blank = with_room(self._known, room)
        self._open(market, self._day)
        self._spare = [[self._rows.pop(name) for name in names] for names in blank]
        spare = np.concatenate(self._spare)
        self._membership[spare] = np.delete(self._membership, spare, axis=0).mean(axis=0)
        for term in self._choice.terms:
            if isinstance(term, IdealPoint):
                term.points[spare] = 0  # the average taste, in place of a drawn one
        self._assign_rows(self._newcomers)
        for log in self._observed:
            self._learn_from(log)

    def _assign_rows(self, newcomers: dict[str, int]) -> None:
        for customer, local in newcomers.items():
            self._rows[customer] = self._spare[local].pop()
