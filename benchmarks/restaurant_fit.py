"""Calibrate GP-UCB on a simulated order log of the Deliveroo study's size, and check what it recovers."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import python
from benchmarks.restaurants import SCENARIO, market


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
        settings = (f"--set={key}={value}" for key, value in sizes.items())
        python("-m", "footfall", "run", SCENARIO, "--transactions", "-o", orders, *settings)
        seconds, peak = python("-m", "footfall", "calibrate", orders / "job.yaml", "-o", fitted)
        summary = json.loads((fitted / "summary.json").read_bytes())
    count = summary["training"]["purchases"] + summary["holdout"]["purchases"]
    print(
        f"{count:,} orders, {len(planted.catalog):,} restaurants: {seconds:.0f} s, peak memory {peak:.1f} GB"
    )
    rule, found = planted.coefficients, summary["coefficients"] | summary
    truth = dict(zip((term.name for term in rule.terms), rule.beta[0], strict=True))
    truth |= {name: spec.behavior.model_extra[name] for name in summary["parameter_intervals"]}
    for name, value in truth.items():
        print(f"{name:22} planted {value:5.2f}, fitted {found[name]:5.2f}")
    print(*summary["notes"], sep="\n")


if __name__ == "__main__":
    main()
