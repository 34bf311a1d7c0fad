"""The market written the plain way: one Mesa object per consumer, and one NumPy row per choice.

It takes its inputs from a `Market` (products, consumers, ideal points, links) and shares no formula with the
engine. With `keyed=True` it must make the engine's very choices. Otherwise it is the speed baseline.
`oracle_full.py` adds the other terms of the default fit, and demand.
"""

from collections import Counter
from itertools import groupby
from math import log
from typing import NamedTuple

import mesa
import numpy as np

from tests.oracle_draws import KeyedDraws, OrdinaryDraws


class Rule:
    """One segment's coefficients."""

    def __init__(self, behavior):
        self.beta = Counter(
            {term: behavior.sharpness * w / behavior.total for term, w in behavior.weights.items()}
        )
        self.tremble = behavior.weights.get("trembling_hand", 0) / behavior.total
        self.logit = behavior.choice == "logit"
        self.memory_half_life = behavior.model_extra.get("memory_half_life", 60)
        self.social_half_life = behavior.model_extra.get("social_half_life", 30)
        self.popularity_half_life = behavior.model_extra.get("popularity_half_life", 50)


class Offer(NamedTuple):
    on_sale: np.ndarray  # catalog rows
    price: np.ndarray
    worth: np.ndarray  # the weighted price and promotion, and minus infinity for what is not on sale


class Shopper(mesa.Agent):
    def __init__(self, model, row):
        super().__init__(model)
        market, population = model.market, model.market.population
        self.store = market.stores[market.home_store[row]]
        self.segment = market.segments[population.segment[row]]
        self.local, self.rule = int(population.local[row]), model.rules[self.segment]
        self.rate = population.purchase_rate[row] / market.scenario.step_days
        self.learns_taste = model.market.ideal_points.given is None
        self.ideal = np.zeros(len(model.positions)) + (
            0 if self.learns_taste else model.market.ideal_points.given[row]
        )
        self.evidence = 0.25  # the estimate starts as a quarter of a purchase of the average product
        self.memory = np.zeros(len(model.products))
        self.bought = Counter()
        self.baskets, self.latest, self.latest_day = [], None, 0
        self.neighbours = []  # each with its share of attention

    def recall(self):
        return self.memory * 0.5 ** (max(0, self.model.day - self.latest_day) / self.rule.memory_half_life)

    def utility(self, offer):
        model, beta = self.model, self.rule.beta
        distance = np.sqrt(((model.positions - self.ideal[:, None]) ** 2).sum(axis=0))
        memory = np.log1p(10 * self.recall())
        utility = offer.worth - beta["ideal_point"] * distance + beta["memory"] / log(101) * memory
        for neighbour, attention in self.neighbours:
            if neighbour.latest is not None:
                fading = 0.5 ** ((model.day - neighbour.latest_day) / self.rule.social_half_life)
                utility[neighbour.latest] += beta["social"] * attention * fading
        if beta["memory:brand"]:
            by_brand = np.bincount(model.brand, self.recall())
            utility += beta["memory:brand"] * np.log1p(10 * by_brand[model.brand]) / log(101)
        if beta["last_choice"]:
            utility[list(set(self.baskets[-1])) if self.baskets else []] += beta["last_choice"]
        if beta["recency"]:
            for age, basket in enumerate(reversed(self.baskets)):
                for product in basket:
                    utility[product] += beta["recency"] * 0.4 * 0.6**age / len(basket)
        if beta["frequency"]:
            for product, count in self.bought.items():
                utility[product] += beta["frequency"] * count / self.bought.total()
        return utility

    def choose(self, visit, offer):
        draws = self.model.draws
        if draws.trembles(visit, self.rule.tremble):
            return draws.one_of(visit, offer.on_sale)
        utility = self.utility(offer)
        if self.rule.logit:
            return draws.logit(visit, utility, self.model.products)
        best = (utility == utility[utility.argmax()]).nonzero()[0]
        return best[0] if len(best) == 1 else draws.one_of(visit, best)

    def remember(self, basket):
        self.memory = self.recall()
        for product in basket:
            self.memory[product] += 1
            self.bought[product] += 1
        self.baskets.append(basket)
        self.latest, self.latest_day = self.model.draws.latest(basket), self.model.day

    def refine_taste(self, basket):
        for product in basket if self.learns_taste else ():
            self.evidence += 1
            self.ideal += (self.model.positions[:, product] - self.ideal) / self.evidence


class PlainMarket(mesa.Model):
    """`purchases` gains (day, consumer row, product row, price). `behavior` changes keys of that section."""

    shopper_class = Shopper

    def __init__(self, market, keyed=False, replicate=0, behavior=None):
        super().__init__(rng=market.scenario.seed + replicate)
        self.market, self.day, self.purchases = market, 0, []
        scenario, catalog = market.scenario, market.catalog
        base = scenario.behavior.model_copy(update=behavior)
        behaviors = {name: segment.over(base) for name, segment in scenario.segments.items()} or {"all": base}
        self.rules = {name: Rule(behavior) for name, behavior in behaviors.items()}
        self.products = np.arange(len(catalog))
        self.positions = np.ascontiguousarray(catalog.space.positions.T, float)
        self.brand = catalog.table["brand"].factorize()[0] if "brand" in catalog.table else None
        self.shoppers = [self.shopper_class(self, row) for row in range(len(market.population))]
        self._link()
        self.draws = KeyedDraws(self, replicate) if keyed else OrdinaryDraws(self)
        self._offers = {}

    def _link(self):
        network = self.market.network
        for row, shopper in enumerate(self.shoppers):
            if self.market.scenario.network.kind == "complete":
                links = [(s, 1) for s in self.shoppers if s.local == shopper.local and s is not shopper]
            else:
                own = slice(network.indptr[row], network.indptr[row + 1])
                others = [self.shoppers[other] for other in network.indices[own]]
                links = list(zip(others, network.data[own].tolist(), strict=True))
            total = sum(weight for _, weight in links) or 1
            shopper.neighbours = [(other, weight / total) for other, weight in links]

    def events(self, store, segment):
        """Those that run here today, each with the products that it touches."""
        scenario, catalog = self.market.scenario, self.market.catalog
        step = self.day // scenario.step_days + 1
        for event in sorted(scenario.events, key=lambda event: event.start):
            named = [event.product["product"]] if getattr(event, "product", None) else event.products
            hit = catalog.ids.isin(named or catalog.ids)
            if event.brand:
                hit &= catalog.table["brand"].isin(event.brand).to_numpy()
            here = store in (event.stores or [store]) and segment in (event.segments or [segment])
            if here and event.start <= step <= (event.end or step):
                yield event, hit

    def shelf(self, store, events):
        """The price, promotion and availability of every product."""
        scenario, catalog = self.market.scenario, self.market.catalog
        regular, available = catalog.price.copy(), catalog.listed.copy()
        if own := scenario.stores.get(store):
            regular[catalog.rows(list(own.prices))] = list(own.prices.values())
            if own.products is not None:
                available = catalog.ids.isin([*own.products, *own.prices])
        discount, promoted, delisted = np.zeros((3, len(catalog)))
        for event, hit in events:
            if event.kind == "launch":
                available[hit] = True
            elif event.kind == "price":
                regular[hit] = event.price or regular[hit] * (1 + event.change)
            elif event.kind == "promotion":
                discount[hit], promoted[hit] = np.maximum(discount[hit], event.discount), 1
            elif event.kind == "delist":
                delisted[hit] = 1
        return regular * (1 - discount), promoted, available & (delisted == 0)

    def offer(self, shopper, shelf):
        (price, promoted, available), catalog, beta = shelf, self.market.catalog, shopper.rule.beta
        available = available & (catalog.local == shopper.local)
        cheapness = np.nan_to_num(-np.log(price / catalog.reference_price))
        worth = beta["price"] * cheapness + beta["promotion"] * promoted
        return Offer(np.flatnonzero(available), price, np.where(available, worth, -np.inf))

    def todays_offer(self, shopper, store):
        place = store, shopper.segment, shopper.local
        if place not in self._offers:
            self._offers[place] = self.offer(shopper, self.shelf(store, self.events(store, shopper.segment)))
        return self._offers[place]

    def step(self):
        self._offers = {}
        for _ in range(self.market.scenario.step_days):
            baskets = {}
            for shopper, visit in self.draws.visits():
                offer = self.todays_offer(shopper, shopper.store)
                if len(offer.on_sale):
                    product = int(shopper.choose(visit, offer))
                    baskets.setdefault(shopper, []).append(product)
                    self.purchases.append((self.day, shopper.unique_id - 1, product, offer.price[product]))
            for shopper, basket in baskets.items():
                shopper.remember(basket)
            self.day += 1

    def replay(self, log, score_from=None, shelf_of=None):
        """The hit rate on a table of customer, product, day and optionally store, from day `score_from` on.

        `shelf_of(line)` may give the price, promotion and availability that the log's `line`-th row faced.
        """
        market = self.market
        shoppers = [self.shoppers[row] for row in market.population.rows(log["customer"])]
        products, days = market.catalog.rows(log["product"]).tolist(), log["day"].tolist()
        stores = log["store"].tolist() if "store" in log else [shopper.store for shopper in shoppers]
        hits = []
        for day, lines in groupby(np.argsort(days, kind="stable").tolist(), key=days.__getitem__):
            self.day, self._offers, baskets = day, {}, {}
            for line in lines:
                shopper, product = shoppers[line], products[line]
                baskets.setdefault(shopper, []).append(product)
                if score_from is None or day >= score_from:
                    if shelf_of:
                        offer = self.offer(shopper, shelf_of(line))
                    else:
                        offer = self.todays_offer(shopper, stores[line])
                    hits.append(_chance_of_hit(shopper, offer, product))
            for shopper, basket in baskets.items():
                shopper.remember(basket)
                shopper.refine_taste(basket)
        return float(np.mean(hits))


def _chance_of_hit(shopper, offer, product):
    """A tie among k products scores 1 / k."""
    if offer.worth[product] == -np.inf:
        return 0.0
    utility, tremble = shopper.utility(offer), shopper.rule.tremble
    best = utility == utility.max()
    return (1 - tremble) * best[product] / np.count_nonzero(best) + tremble / len(offer.on_sale)


def replay_hit_rate(market, log, weights, score_from=None, shelf_of=None):
    """Score one set of weights, by making the agents anew and walking them through the log."""
    model = PlainMarket(market, behavior={"weights": weights, "weight_total": None})
    getattr(mesa.Agent, "_ids", {}).pop(model, None)  # Mesa 3.3 would keep the model alive for ever
    return model.replay(log, score_from, shelf_of)
