"""The plain market with a history, the further terms of the default fit, and demand, as in docs/model.md.

It is apart from `oracle.py` so that the speed baseline pays for none of this. It serves one local market.
"""

from collections import Counter
from itertools import combinations

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from tests.oracle import PlainMarket, Shopper
from tests.oracle_draws import poisson_quantile


class Past:
    """What the history says of the whole market. Simulated purchases change none of it."""

    def __init__(self, market):
        self.catalog, self.log = market.catalog, market.earlier_purchases
        self.product, self.day = self.catalog.rows(self.log["product"]), self.log["day"].to_numpy()
        self.pairs = np.zeros((len(self.catalog),) * 2)
        for _, own in self.log.groupby("customer"):
            self._pair_products_of(own)

    def _pair_products_of(self, own):
        known = set()
        for _, today in own.groupby("day"):
            new = set(self.catalog.rows(today["product"])) - known
            known |= new
            for a, b in combinations(known, 2):
                if a in new or b in new:
                    self.pairs[[a, b], [b, a]] += 1 / len(known)

    def sales(self, half_life, today=None, where=True):
        age = (self.day.max() if today is None else today) - self.day
        return np.bincount(self.product, where * 0.5 ** (age / half_life), len(self.catalog))

    def shares(self, half_life):
        smoothed = self.sales(half_life) + 0.6
        return smoothed / smoothed[self.catalog.listed].sum()

    def lift(self, sales, half_life):
        return np.log((sales / self.shares(half_life) + 30) / (sales.sum() + 30))

    def trend(self, today, half_life):
        return self.lift(self.sales(7, today), half_life)

    def store_popularity(self, store, half_life):
        there = (self.log["store"] == store).to_numpy()
        return self.lift(self.sales(4 * half_life, where=there), half_life) * self.catalog.listed

    def deals(self, half_life):
        discount = np.log(self.catalog.reference_price / self.catalog.price).clip(-1, 1)
        return discount * self.sales(half_life) / (self.sales(half_life) + 0.5)

    def lookalikes(self, bought):
        totals = self.pairs.sum(axis=1)
        usual = (totals + 0.3) / (totals + 0.3)[self.catalog.listed].sum()
        lift = np.ones(len(bought))
        for product in np.flatnonzero(bought):
            say = np.sqrt(bought[product]) / (np.sqrt(bought).sum() + 0.5)
            lift += say * ((self.pairs[product] / usual + 15) / (totals[product] + 15) - 1)
        return np.log(lift)


class FullShopper(Shopper):
    def __init__(self, model, row):
        super().__init__(model, row)
        demand, self.details = model.market.scenario.demand, model.market.population.table.iloc[row]
        self.quantity = self.details.get("quantity", demand.quantity)
        if demand.attraction or demand.category_elasticity:
            self.rate /= demand.buy_probability  # trips, of which that share end in a purchase

    def settle_tastes(self):
        """The weighted sum of the terms that stay as the history left them."""
        model, catalog, half_life = self.model, self.model.market.catalog, self.rule.popularity_half_life
        past, shares = model.past, model.past.shares(half_life)
        bought = np.array([self.bought[product] for product in model.products])
        brand_bought = np.bincount(model.brand, bought)[model.brand]
        brand_shares = np.bincount(model.brand, shares * catalog.listed)[model.brand].clip(1e-6)
        known_brand = np.isin(model.brand, model.brand[catalog.listed])
        log_price = np.log(catalog.reference_price)
        values = {
            "taste": self.lent(np.log1p(bought / (6 * shares)), catalog.listed),
            "taste:brand": self.lent(np.log1p(brand_bought / (6 * brand_shares)), known_brand),
            "loyalty": self.lent(bought / max(1, bought.sum()), catalog.listed),
            "lookalikes": self.lent(past.lookalikes(bought), catalog.listed),
            "leaning:price": self.details.get("leaning_price", 0)
            * (log_price - log_price[catalog.listed].mean()),
            "leaning:brand": np.array(
                [self.details.get(f"leaning_brand={b}", 0) for b in catalog.table["brand"]]
            ),
            "popularity": np.log(shares),
            "popularity:store": past.store_popularity(self.store, half_life) if "store" in past.log else 0,
            "past_deals": past.deals(half_life),
        }
        self.settled = catalog.appeal[0] + sum(self.rule.beta[term] * x for term, x in values.items())

    def lent(self, values, known):
        """A launched product borrows from the listed ones, by their appeal and their nearness."""
        catalog, positions = self.model.market.catalog, self.model.positions
        for product in np.flatnonzero(~known):
            squared_distance = ((positions - positions[:, [product]]) ** 2).sum(axis=0)
            weights = softmax((catalog.appeal[0] - 3 * squared_distance)[catalog.listed])
            values[product] = weights @ values[catalog.listed]
        return values

    def utility(self, offer):
        trend = self.model.past.trend(self.model.day, self.rule.popularity_half_life)
        return super().utility(offer) + self.settled + self.rule.beta["trend"] * trend

    def buys(self, visit, offer):
        model = self.model
        if not model.attraction:
            return True
        worth = logsumexp if self.rule.logit else np.max
        regular = model.offer(self, model.shelf(self.store, events=()))
        gain = worth(self.utility(offer)) - worth(self.utility(regular))
        chance = expit(logit(model.market.scenario.demand.buy_probability) + model.attraction * gain)
        return model.draws.uniform(visit, "buying") < chance

    def amount(self, visit, product, price):
        market = self.model.market
        demand, relative_price = market.scenario.demand, price / market.catalog.price[product]
        further_units = (self.quantity - 1) * relative_price**demand.quantity_elasticity
        return demand.unit * (
            1 + poisson_quantile(self.model.draws.uniform(visit, "quantity"), further_units)
        )


class FullMarket(PlainMarket):
    """`purchases` gains (day, consumer row, product row, price, quantity)."""

    shopper_class = FullShopper

    def __init__(self, market, replicate=0):
        super().__init__(market, keyed=True, replicate=replicate)
        self.past, self.attraction = Past(market), self._attraction()
        for (day, customer), lines in market.earlier_purchases.groupby(["day", "customer"]):
            shopper = self.shoppers[market.population.rows([customer])[0]]
            basket = market.catalog.rows(lines["product"]).tolist()
            self.day = int(day)
            shopper.remember(basket)
            shopper.refine_taste(basket)
        self.day = 0
        for shopper, unknown_taste in zip(self.shoppers, market.ideal_points.unknown(), strict=True):
            if not shopper.baskets:
                shopper.ideal = unknown_taste
            shopper.settle_tastes()

    def _attraction(self):
        demand = self.market.scenario.demand
        if not demand.category_elasticity:
            return demand.attraction
        price_coefficients = [shopper.rule.beta["price"] for shopper in self.shoppers]
        price = np.average(price_coefficients, weights=self.market.population.purchase_rate)
        return -demand.category_elasticity / (price * (1 - demand.buy_probability))

    def todays_offer(self, shopper, store):
        offer, usual_mix = super().todays_offer(shopper, store), self.market.scenario.promotion_kinds
        running = {kind: np.zeros(len(self.products)) for kind in usual_mix}
        for event, hit in self.events(store, shopper.segment):
            if event.kind == "promotion":
                for kind, share in (Counter(event.kinds) or usual_mix).items():
                    running[kind] = np.maximum(running[kind], share * hit)
        kinds = sum(shopper.rule.beta[f"promotion:{kind}"] * x for kind, x in running.items())
        return offer._replace(worth=offer.worth + kinds)

    def step(self):
        self._offers = {}
        for _ in range(self.market.scenario.step_days):
            baskets = {}
            for shopper, visit in self.draws.visits():
                offer = self.todays_offer(shopper, shopper.store)
                if len(offer.on_sale) and shopper.buys(visit, offer):
                    product = int(shopper.choose(visit, offer))
                    baskets.setdefault(shopper, []).append(product)
                    price = offer.price[product]
                    amount = shopper.amount(visit, product, price)
                    self.purchases.append((self.day, shopper.unique_id - 1, product, price, amount))
            for shopper, basket in baskets.items():
                shopper.remember(basket)
            self.day += 1
