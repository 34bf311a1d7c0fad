"""Calibrate GP-UCB on a simulated order log of the Deliveroo study's size, and check what it recovers."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.restaurants import SCENARIO, market


def footfall(*arguments: object) -> tuple[float, float]:
    """The command's seconds and peak gigabytes."""
    began = perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "footfall", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"footfall {arguments[0]} failed")
    return perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the cities")
    planted = market(0.05 if parser.parse_args().quick else 1).market
    spec = planted.scenario
    sizes = {
        "step": spec.step,
        "steps": spec.steps,
        "products.restaurants": spec.products.restaurants,
        "products.markets": spec.products.markets,
        "consumers.count": spec.consumers.count,
        "consumers.purchase_rate": spec.consumers.purchase_rate,
        "delivery.newcomers": spec.delivery.newcomers,
    }
    with TemporaryDirectory() as folder:
        orders, fitted = Path(folder, "orders"), Path(folder, "fitted")
        footfall(
            "run", SCENARIO, "--transactions", "-o", orders, *(f"--set={k}={v}" for k, v in sizes.items())
        )
        seconds, peak = footfall("calibrate", orders / "job.yaml", "-o", fitted)
        summary = json.loads((fitted / "summary.json").read_bytes())
    count = summary["training"]["purchases"] + summary["holdout"]["purchases"]
    print(
        f"{count:,} orders, {len(planted.catalog):,} restaurants: {seconds:.0f} s, peak memory {peak:.1f} GB"
    )
    rule, found = planted.coefficients, summary["coefficients"] | summary
    truth = dict(zip((term.name for term in rule.terms), rule.beta[0], strict=True))
    truth |= {name: spec.behavior.model_extra[name] for name in summary["parameter_intervals"]}
    for name, value in truth.items():
        print(f"{name:16} planted {value:5.2f}, fitted {found[name]:5.2f}")
    print(*summary["notes"], sep="\n")


if __name__ == "__main__":
    main()
