"""The market written the plain way: one Mesa object per consumer, and one NumPy row per choice.

It takes its inputs from a `Market` (products, consumers, ideal points, links) and shares no formula with the
engine. With `keyed=True` it must make the engine's very choices. Otherwise it is the speed baseline.
"""

from collections import Counter
from itertools import groupby
from math import exp, log
from typing import NamedTuple

import mesa
import numpy as np

from abm.runtime.draws import stream

WORD = 2**64 - 1


def split_mix(key):
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 & WORD
    key = (key ^ key >> 27) * 0x94D049BB133111EB & WORD
    return key ^ key >> 31


def between_0_and_1(key):
    return ((key >> 12) + 0.5) / 2**52


class OrdinaryLuck:
    """Draws from one generator, as most Mesa models do."""

    def __init__(self, model):
        self.model, self.rates = model, np.array([shopper.rate for shopper in model.shoppers])

    def visits(self):
        counts = self.model.rng.poisson(self.rates)
        return [
            (self.model.shoppers[row], None) for row in np.repeat(np.arange(len(counts)), counts).tolist()
        ]

    def trembles(self, visit, chance):
        return self.model.random.random() < chance

    def one_of(self, visit, products):
        return self.model.random.choice(products)

    def logit(self, visit, utility, products):
        running = np.exp(utility - utility.max()).cumsum()
        return running.searchsorted(self.model.random.random() * running[-1])

    def latest(self, products):
        return products[-1]


class KeyedLuck:
    """The engine's draws, worked out one at a time."""

    def __init__(self, model, replicate):
        self.model, self.replicate = model, replicate

    def visits(self):
        market, visits = self.model.market, []
        today = int(stream(market.scenario.seed, self.replicate, "day", self.model.day))
        for shopper, key in zip(self.model.shoppers, market.population.keys.tolist(), strict=True):
            root = split_mix(key ^ today)
            count, chance = 0, exp(-shopper.rate)
            at_most = chance
            while between_0_and_1(root) > at_most:
                count += 1
                visits.append((shopper, split_mix(root + count * 0x9E3779B97F4A7C15 & WORD)))
                chance *= shopper.rate / count
                at_most += chance
        return visits

    def trembles(self, visit, chance):
        return between_0_and_1(split_mix(visit ^ int(stream("trembling hand")))) < chance

    def _per_product(self, visit, products):
        salt = np.uint32(split_mix(visit ^ int(stream("product draws"))) % 2**32)
        bits = (self.model.market.product_keys[products] ^ salt) * np.uint32(0x85EBCA6B)
        return ((bits ^ bits >> 13) * np.uint32(0xC2B2AE35) + 0.5) / 2**32

    def one_of(self, visit, products):
        return products[self._per_product(visit, products).argmin()]

    def logit(self, visit, utility, products):
        return (utility - np.log(-np.log(1 - self._per_product(visit, products)))).argmax()

    def latest(self, products):
        today, keys = int(stream("latest of a day", self.model.day)), self.model.market.product_keys
        return max(products, key=lambda product: split_mix(int(keys[product]) ^ today))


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


class Offer(NamedTuple):
    on_sale: np.ndarray  # catalog rows
    price: np.ndarray
    worth: np.ndarray  # the weighted price and promotion, and minus infinity for what is not on sale


class Shopper(mesa.Agent):
    def __init__(self, model, row):
        super().__init__(model)
        market, population = model.market, model.market.population
        self.store, self.segment = (
            market.stores[market.home_store[row]],
            market.segments[population.segment[row]],
        )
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
        luck = self.model.luck
        if luck.trembles(visit, self.rule.tremble):
            return luck.one_of(visit, offer.on_sale)
        utility = self.utility(offer)
        if self.rule.logit:
            return luck.logit(visit, utility, self.model.products)
        best = (utility == utility[utility.argmax()]).nonzero()[0]
        return best[0] if len(best) == 1 else luck.one_of(visit, best)

    def remember(self, basket):
        self.memory = self.recall()
        for product in basket:
            self.memory[product] += 1
            self.bought[product] += 1
        self.baskets.append(basket)
        self.latest, self.latest_day = self.model.luck.latest(basket), self.model.day

    def refine_taste(self, basket):
        for product in basket if self.learns_taste else ():
            self.evidence += 1
            self.ideal += (self.model.positions[:, product] - self.ideal) / self.evidence


class PlainMarket(mesa.Model):
    """`purchases` gains (day, consumer row, product row, price). `behavior` changes keys of that section."""

    def __init__(self, market, keyed=False, replicate=0, behavior=None):
        super().__init__(rng=market.scenario.seed + replicate)
        self.market, self.day, self.purchases = market, 0, []
        scenario, catalog = market.scenario, market.catalog
        base = scenario.behavior.model_copy(update=behavior)
        self.rules = {name: Rule(s.over(base)) for name, s in scenario.segments.items()} or {
            "all": Rule(base)
        }
        self.products = np.arange(len(catalog))
        self.positions = np.ascontiguousarray(catalog.space.positions.T, float)
        self.brand = catalog.table["brand"].factorize()[0] if "brand" in catalog.table else None
        self.shoppers = [Shopper(self, row) for row in range(len(market.population))]
        self._link()
        self.luck = KeyedLuck(self, replicate) if keyed else OrdinaryLuck(self)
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

    def shelf(self, store, segment):
        """Today's price, promotion and availability of every product."""
        scenario, catalog = self.market.scenario, self.market.catalog
        regular, available = catalog.price.copy(), catalog.listed.copy()
        if own := scenario.stores.get(store):
            regular[catalog.rows(list(own.prices))] = list(own.prices.values())
            if own.products is not None:
                available = catalog.ids.isin([*own.products, *own.prices])
        discount, promoted, delisted = np.zeros((3, len(catalog)))
        step = self.day // scenario.step_days + 1
        for event in sorted(scenario.events, key=lambda event: event.start):
            named = [event.product["product"]] if getattr(event, "product", None) else event.products
            hit = catalog.ids.isin(named or catalog.ids)
            if event.brand:
                hit &= catalog.table["brand"].isin(event.brand).to_numpy()
            runs = event.start <= step <= (event.end or step)
            runs &= store in (event.stores or [store]) and segment in (event.segments or [segment])
            if event.kind == "launch":
                available[hit] = runs
            elif runs and event.kind == "price":
                regular[hit] = event.price or regular[hit] * (1 + event.change)
            elif runs and event.kind == "promotion":
                discount[hit], promoted[hit] = np.maximum(discount[hit], event.discount), 1
            elif runs and event.kind == "delist":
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
            self._offers[place] = self.offer(shopper, self.shelf(store, shopper.segment))
        return self._offers[place]

    def step(self):
        self._offers = {}
        for _ in range(self.market.scenario.step_days):
            baskets = {}
            for shopper, visit in self.luck.visits():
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
