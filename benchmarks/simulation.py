"""Choices per second of `MarketModel`, against a plain Mesa model and whole-population NumPy.

All three run the same five-term market. Building it and the first steps are not timed. A side's rate is
that of its median step. The Mesa model gets a smaller population,
which suits its caches. Run: python -m benchmarks.simulation [--quick]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from timeit import repeat

import numpy as np
from scipy import sparse

from abm.market import Market
from abm.model import MarketModel
from abm.runtime.executor import thread_count, using
from tests.oracle import PlainMarket, Rule

Step = Callable[[], int]  # runs a week, and returns how many choices it made
WARM_STEPS = 2


def market_of(consumers: int, products: int, rule: str, steps: int = 52) -> Market:
    return Market(
        {
            "steps": steps,
            "products": {"generate": products},
            "attributes": ["sweetness", "consistency", "size"],
            "consumers": {"count": consumers, "purchase_rate": 0.5},
            "behavior": {"choice": rule},
            "events": [{"kind": "promotion", "brand": "brand1", "discount": 0.2, "start": 4, "end": 6}],
        }
    )


def engine(market: Market, workers: int | None = None) -> Step:
    model = MarketModel(market)

    def step() -> int:
        with using(workers):
            model.step()
        return int(model.datacollector.model_vars["purchases"][-1])

    return step


def plain_mesa(market: Market) -> Step:
    model = PlainMarket(market)

    def step() -> int:
        model.purchases.clear()
        model.step()
        return len(model.purchases)

    return step


class ArrayMarket:
    """Whole-population NumPy in float32: a day is one array of that day's shoppers x products."""

    def __init__(self, market: Market) -> None:
        self.market, self.rule, self.day = market, Rule(market.scenario.behavior), 0
        self.generator = np.random.default_rng(1)
        count, self.positions = len(market.population), market.catalog.space.positions
        self.rates = market.population.purchase_rate / 7
        self.memory = np.zeros((count, len(market.catalog)), np.float32)
        self.latest, self.latest_day = np.zeros(count, np.int32), np.full(count, -np.inf, np.float32)
        self.attention = sparse.diags_array(1 / market.network.sum(axis=1).clip(1e-9)) @ market.network

    def utility(self, who: np.ndarray, memory: np.ndarray) -> np.ndarray:
        beta, ideal = self.rule.beta, self.market.ideal_points.given[who]
        utility = ideal @ (-2 * self.positions.T)
        utility += (ideal**2).sum(axis=1, keepdims=True)
        utility += (self.positions**2).sum(axis=1)
        np.sqrt(np.abs(utility, out=utility), out=utility)
        utility *= -beta["ideal_point"]
        shelf = self.market.timeline.on(self.day, 0)
        cheapness = np.log(self.market.catalog.reference_price / shelf.price)
        utility += (beta["price"] * cheapness + beta["promotion"] * shelf.promotion).astype(np.float32)
        utility += np.log1p(10 * memory) * np.float32(beta["memory"] / np.log(101))
        links = self.attention[who].tocoo()
        fading = np.exp2((self.latest_day[links.col] - self.day) / self.rule.social_half_life)
        cells = links.row.astype(np.intp) * utility.shape[1] + self.latest[links.col]
        np.add.at(utility.ravel(), cells, (beta["social"] * links.data * fading).astype(np.float32))
        return utility

    def run_day(self) -> int:
        generator, rule = self.generator, self.rule
        who = np.repeat(np.arange(len(self.rates)), generator.poisson(self.rates))
        memory = self.memory[who]
        memory *= np.exp2((self.latest_day[who, None] - self.day) / rule.memory_half_life)
        utility = self.utility(who, memory)
        if rule.logit:
            utility -= utility.max(axis=1, keepdims=True)
            running = np.exp(utility, out=utility).cumsum(axis=1)
            chosen = (running >= generator.random((len(who), 1), np.float32) * running[:, -1:]).argmax(axis=1)
        else:
            chosen = utility.argmax(axis=1)
        trembles = generator.random(len(who)) < rule.tremble
        chosen[trembles] = generator.integers(utility.shape[1], size=trembles.sum())
        self.memory[who] = memory
        np.add.at(self.memory, (who, chosen), 1)
        self.latest[who], self.latest_day[who] = chosen, self.day
        self.day += 1
        return len(who)

    def step(self) -> int:
        return sum(self.run_day() for _ in range(7))


def rate_of(step: Step, steps: int) -> float:
    rates = []
    for _ in range(WARM_STEPS + steps):
        began = time.perf_counter()
        choices = step()
        rates.append(choices / (time.perf_counter() - began))
    return median(rates[WARM_STEPS:])


def compare(consumers: int, products: int, rule: str, steps: int) -> None:
    market = market_of(consumers, products, rule)
    sides = {
        "mesa": plain_mesa(market_of(consumers // 40, products, rule)),
        "engine": engine(market),
        "one thread": engine(market, workers=1),
        "numpy": ArrayMarket(market).step,  # last, because its BLAS threads spin on for a while
    }
    rate = {name: rate_of(step, steps) for name, step in sides.items()}
    figures = "".join(f"{each:>12,.0f}" for each in rate.values())
    ratios = "".join(f"{rate['engine'] / rate[name]:>9.1f}x" for name in ("mesa", "numpy"))
    print(f"{products:>5} {rule:<6}{figures}{ratios}", flush=True)


def large_run(consumers: int) -> str:
    began = time.perf_counter()
    step = engine(market_of(consumers, 450, "logit"))
    choices = sum(step() for _ in range(52))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"{consumers:,} consumers x 450 SKUs x 52 steps, logit: {choices:,} choices in "
        f"{time.perf_counter() - began:.1f} s with set-up, peak memory {peak / 1e9:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    # First, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        print(pool.submit(large_run, 50_000 if quick else 1_000_000).result())
    consumers, steps = (50_000, 3) if quick else (200_000, 24)
    print(f"Choices per second, {consumers:,} consumers, {thread_count()} threads, median of {steps} steps")
    columns = "".join(f"{name:>12}" for name in ("Mesa", "engine", "one thread", "NumPy"))
    print(f" SKUs rule  {columns}   vs Mesa  vs NumPy")
    for products in (96, 450):
        for rule in ("max", "logit"):
            compare(consumers, products, rule, steps)
    small = MarketModel(market_of(100, 96, "logit"))
    week = median(repeat(small.step, number=1, repeat=52))
    print(f"A day of a market of 100 consumers takes {week / 7 * 1e6:.0f} µs")


if __name__ == "__main__":
    main()
