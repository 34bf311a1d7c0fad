"""A delivery market of the Deliveroo study's size under GP-UCB, against one scikit-learn GP per agent."""

import argparse
import resource
import sys
from pathlib import Path
from time import perf_counter

import numpy as np

from abm.model import MarketModel
from abm.stages.sales import PurchaseLog, transaction_table
from abm.state.occasions import Purchases

SCENARIO = Path(__file__).parents[1] / "scenarios" / "restaurants.yaml"
CUSTOMERS, RESTAURANTS, CITIES, ORDERS, DAYS = 195_333, 30_552, 197, 1_613_967, 59


def market(share: float, **changes) -> MarketModel:
    settings = {
        "step": "day",
        "steps": DAYS,
        "products.restaurants": round(RESTAURANTS * share),
        "products.markets": round(CITIES * share),
        "consumers.count": round(CUSTOMERS * share),
        "consumers.purchase_rate": ORDERS / CUSTOMERS / DAYS,
        "delivery.newcomers": 0,
    }
    return MarketModel(SCENARIO, overrides=settings | changes)


def scikit_learn_rate(model: MarketModel, days: list[Purchases], customers: int) -> float:
    """Choices per second on the same customers' orders. It has a fixed kernel, and no other terms to add."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    catalog, bought, generator = model.market.catalog, Purchases.join(days), np.random.default_rng(0)
    belief, (mean, spread) = model.market.scenario.behavior.model_extra, model.market.outcome_scale
    sample = generator.choice(len(model.market.population), customers, replace=False)
    histories = [np.flatnonzero(bought.consumer == customer) for customer in sample]
    positions, choices, began = catalog.space.positions.astype(float), 0, perf_counter()
    for rows in histories:
        agent = GaussianProcessRegressor(
            RBF(belief["length_scale"]), alpha=belief["noise_variance"], optimizer=None
        )
        products, outcomes = bought.product[rows], (bought.outcome[rows] - mean) / spread
        for made, product in enumerate(products):
            if made:
                agent.fit(positions[products[:made]], outcomes[:made])
            expected, unsure = agent.predict(positions[catalog.slices[catalog.local[product]]], True)
            np.argmax(expected + unsure + generator.gumbel(size=len(expected)))
            choices += 1
    return choices / (perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the cities")
    quick = parser.parse_args().quick
    alone = {"behavior.weights": {"gp_mean": 0.1, "gp_uncertainty": 0.24}}
    for name, changes in (("GP-UCB alone, as the baseline", alone), ("With the example's other terms", {})):
        market(0.02, **changes).run_model()  # compiles the kernels
        print(name)
        report(quick, changes)


def report(quick: bool, changes: dict) -> None:
    began = perf_counter()
    model, days = market(0.1 if quick else 1, **changes), []
    model.stages.replace(log=PurchaseLog(days))
    built = perf_counter()
    model.run_model()
    seconds, orders = perf_counter() - built, len(transaction_table(model.market, days))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    baseline, catalog = scikit_learn_rate(model, days, 60 if quick else 400), model.market.catalog
    print(
        f"  {len(model.market.population):,} customers, {len(catalog):,} restaurants, "
        f"{len(catalog.markets)} cities, {orders:,} orders\n"
        f"  set-up {built - began:.1f} s, run {seconds:.1f} s, peak memory so far {peak / 1e9:.2f} GB\n"
        f"  Footfall {orders / seconds:,.0f} choices/s, scikit-learn {baseline:,.0f}: "
        f"{orders / seconds / baseline:.0f}x"
    )


if __name__ == "__main__":
    main()
