"""The plain market's random draws: ordinary ones for the speed baseline, or the engine's own."""

from math import exp

import numpy as np

from abm.runtime.draws import stream

WORD = 2**64 - 1
GOLDEN_GAMMA = 0x9E3779B97F4A7C15  # SplitMix64's step from one key to the next


def split_mix(key):
    """The SplitMix64 finaliser."""
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 & WORD
    key = (key ^ key >> 27) * 0x94D049BB133111EB & WORD
    return key ^ key >> 31


def between_0_and_1(key):
    return ((key >> 12) + 0.5) / 2**52


def poisson_quantile(draw, mean):
    count, chance = 0, exp(-mean)
    at_most = chance
    while draw > at_most:
        count += 1
        chance *= mean / count
        at_most += chance
    return count


class OrdinaryDraws:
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


class KeyedDraws:
    """The engine's draws, worked out one at a time."""

    def __init__(self, model, replicate):
        self.model, self.replicate = model, replicate

    def visits(self):
        market, visits = self.model.market, []
        today = int(stream(market.scenario.seed, self.replicate, "day", self.model.day))
        for shopper, key in zip(self.model.shoppers, market.population.keys.tolist(), strict=True):
            root = split_mix(key ^ today)
            for number in range(1, 1 + poisson_quantile(between_0_and_1(root), shopper.rate)):
                visits.append((shopper, split_mix(root + number * GOLDEN_GAMMA & WORD)))
        return visits

    def uniform(self, visit, purpose):
        return between_0_and_1(split_mix(visit ^ int(stream(purpose))))

    def trembles(self, visit, chance):
        return self.uniform(visit, "trembling hand") < chance

    def _per_product(self, visit, products):
        """A uniform draw each, by the multipliers of MurmurHash3's finaliser."""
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
