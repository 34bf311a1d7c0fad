"""The hybrid beside four other searches, on the product's own objectives and at equal evaluations.

    python -m benchmarks.search [--quick]

It counts evaluations and not time. Every search starts cold: none gets the first fit that a calibration
starts from, and none is polished afterwards. A full run takes about ten minutes.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from abm.runtime.executor import using
from benchmarks.rival_searches import RIVALS, footfall_search
from calibration.calibrate import solve
from calibration.data import load_dataset
from calibration.fitting.problem import LogProblem
from calibration.replay.panel import Panel
from footfall.api.calibrate import load_job
from footfall.examples import examples_folder
from tests.promoted_market import log_job, scenario


class _Posed(Exception):
    """Carries the loss and the dimensions that a calibration was about to search."""


class _Unsolved(LogProblem):
    def search(self, loss, dimensions, *_, **__):
        raise _Posed(loss, dimensions)


def objective_of(source, overrides=()):
    job = load_job(source, overrides)
    try:
        solve(_Unsolved(Panel(load_dataset(job.data), job)))
    except _Posed as posed:
        return posed.args
    raise AssertionError("This job has no search.")


def hit_rate():
    return objective_of(examples_folder() / "calibrate_mayo.yaml", ["model=habitual"])


def shares():
    """Six products and 1,200 consumers, in a log that is dated by week. No prior is added to the loss."""
    with TemporaryDirectory() as folder:
        data = log_job(Path(folder), scenario(consumers=1200, weeks=24, seed=11))
        log = pd.read_csv(data["transactions"], parse_dates=["date"])
        log["date"] -= pd.to_timedelta(log["date"].dt.day_of_week, unit="D")
        job = {
            "model": "habitual",
            "objective": "shares",
            "shrinkage": False,
            "network": {"kind": "small_world"},
        }
        return objective_of(job | {"data": data | {"transactions": log}})


def measure(name, loss, dimensions, budget, seeds):
    searches = {"hybrid": footfall_search, **RIVALS}
    curves = {
        method: np.array([search(loss, dimensions, budget, seed) for seed in seeds])
        for method, search in searches.items()
    }
    free = sum(each.low < each.high for each in dimensions)
    print(f"\n{name}: {free} dimensions, {budget:,} evaluations, {len(seeds)} seeds")
    print(f"  {'median loss at':<16}{'a quarter':>12}{'half':>12}{'the end':>12}   quartiles at the end")
    for method, curve in curves.items():
        medians = "".join(f"{np.median(curve[:, budget // part - 1]):>12.6f}" for part in (4, 2, 1))
        low, high = np.quantile(curve[:, -1], [0.25, 0.75])
        print(f"  {method:<16}{medians}   {low:.6f} to {high:.6f}")
    best = min(RIVALS, key=lambda rival: np.median(curves[rival][:, -1]))
    reached = curves["hybrid"] <= np.median(curves[best][:, -1])
    needed = np.where(reached.any(axis=1), (reached.argmax(axis=1) + 1) / budget, np.inf)
    share = f"{np.median(needed):.0%} of" if np.isfinite(np.median(needed)) else "more than"
    print(
        f"  To reach the median final loss of the best rival, {best}, the hybrid needs {share} the budget "
        f"(median; target 50%). It gets there in {reached.any(axis=1).sum()} of {len(seeds)} seeds, "
        f"and within half in {(needed <= 0.5).sum()}.",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    seeds = range(101, 103 if quick else 121)
    with using(workers=1), threadpool_limits(1, "blas"):
        measure("Hit rate, mayonnaise, habitual", *hit_rate(), 400 if quick else 5000, seeds)
        measure("Shares, a small market", *shares(), 100 if quick else 480, seeds)


if __name__ == "__main__":
    main()
