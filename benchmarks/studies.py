"""What pairing saves, what the elasticity matrix costs, and how quick one recommendation is.

python -m benchmarks.studies [--quick]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np

import footfall
from abm.day import Replicate
from abm.market import Market
from abm.model import MarketModel
from abm.stages.census import visits
from abm.values import dense
from footfall.studies.measures import Groups, measure

SKUS = 337
TERMS = [
    *("ideal_point", "price", "promotion", "social", "memory", "memory:brand", "last_choice", "frequency"),
    *("frequency:brand", "taste", "taste:brand", "lookalikes", "popularity", "popularity:store", "trend"),
]


def seconds(call: Callable[[], Any], repeats: int) -> float:
    call()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def pairing(replicates: int) -> None:
    """Replicates needed for one interval go with the variance of one replicate's effect."""
    base = {"products": {"generate": 24}, "consumers": {"count": 3000}, "replicates": replicates}
    before = footfall.run(base)
    product = before.totals["product"][0]
    variant = base | {"events": [{"kind": "price", "products": [product], "change": 0.05}]}
    drawn = [
        run.sales[run.sales["product"] == product].groupby("replicate")["units"].sum().to_numpy()
        for run in (before, footfall.run(variant))
    ]
    markets = [Market(base), Market(variant)]
    groups = Groups(markets, {})
    row = groups.labels.get_loc(("product", product))
    runs = [*map(Replicate, range(replicates))]
    expected = [
        np.array([run.totals[0, row, 0] for run in measure(market, groups, market.catalog.cost, runs)])
        for market in markets
    ]
    independent = sum(units.var(ddof=1) for units in drawn)
    print(f"Independent replicates needed per paired one (+5% on the best seller, {replicates} runs)")
    for label, (first, second) in (("shared luck alone", drawn), ("as `compare` measures", expected)):
        print(f"  {label:<28}{independent / np.var(second - first, ddof=1):8.0f}x   (target 10x)")


def like_a_fit(consumers: int) -> dict[str, Any]:
    """A market with all that calibration adds: a year of history, many terms, incidence and uncertainty."""
    written = {"products": {"generate": SKUS}, "consumers": {"count": consumers, "purchase_rate": 0.1}}
    written |= {"stores": {f"store{number}": {} for number in range(20)}}
    log = footfall.run(written | {"steps": 52}, transactions=True).transactions
    assert log is not None
    history = log[["customer", "product", "store"]].assign(day=(log["date"] - log["date"].max()).dt.days - 1)
    return written | {
        "history": history,
        "behavior": {"weights": dict.fromkeys([*TERMS, "trembling_hand"], 0.1) | {"price": 0.4}},
        "demand": {"attraction": 0.3, "buy_probability": 0.1, "quantity": 1.3, "quantity_elasticity": -1},
        "uncertainty": {"names": ["price", "memory"], "covariance": [[0.04, 0], [0, 0.01]]},
    }


def matrix(label: str, market: dict[str, Any], repeats: int) -> None:
    run, whole = (
        seconds(lambda c=call: c(market), repeats) for call in (footfall.run, footfall.elasticities)
    )  # type: ignore[misc]
    print(f"  {label:<28}{whole / run:8.1f}    ({whole:.2f} s against {run:.2f} s; target 10 at most)")


def recommending(market: dict[str, Any], calls: int) -> None:
    """LightGBM has its defaults (100 trees of 31 leaves), and gets the shelf's term values ready-made."""
    model = MarketModel(market)
    block = next(visits(model.stages, 0, np.arange(len(model.market.population)), 400 * SKUS))
    values = model.stages.choice.values(block)
    features = np.stack([dense(forms, block.shape) for forms in values], axis=-1)
    chosen = model.stages.choice.shop(block).chosen[:, None] == np.arange(SKUS)
    data = lightgbm.Dataset(features.reshape(chosen.size, -1), chosen.ravel())
    booster = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, data)
    recommender, customers = footfall.Recommender(market), model.market.population.ids[block.consumer]
    turns = iter(np.arange(10**6) % len(block))
    ours = seconds(lambda: recommender.recommend(customers[next(turns)]), calls)
    theirs = min(
        seconds(lambda n=n: booster.predict(features[next(turns)], num_threads=n), calls) for n in (1, 0)
    )  # type: ignore[misc]
    print(f"One recommendation from {SKUS} SKUs with {len(values)} terms")
    times = f"{ours * 1e3:.2f} ms against {theirs * 1e3:.2f} ms"
    print(f"  {'against LightGBM':<28}{theirs / ours:8.1f}x   ({times}; target 2x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    pairing(8 if quick else 40)
    fitted = like_a_fit(1000 if quick else 2500)
    print(f"The elasticity and diversion matrices of {SKUS} SKUs, in plain runs of 26 weeks")
    matrix("written", {"products": {"generate": SKUS}, "consumers": {"count": 10_000}}, 1 if quick else 3)
    matrix("like a fit, with intervals", fitted, 1 if quick else 3)
    recommending(fitted, 50 if quick else 300)


if __name__ == "__main__":
    main()
