"""`diagnose` on Akeed's real orders, against figures worked out separately from the same files.

python -m benchmarks.akeed_signatures FOLDER, where FOLDER holds akeed_orders.csv and akeed_rated_orders.csv.
"""

import argparse
import sys
from pathlib import Path

import footfall

REFERENCE = {
    "akeed_orders.csv": {
        "new_at_order_2": 0.67,
        "new_at_order_5": 0.47,
        "new_at_order_10": 0.36,
        "new_at_order_20": 0.29,
    },
    "akeed_rated_orders.csv": {"rating_new": 4.34, "rating_known": 4.60},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="the same: the full run is quick")
    folder = parser.parse_args().folder
    missed = []
    for file, figures in REFERENCE.items():
        signatures = footfall.diagnose(folder / file).signatures.set_index("signature")
        for name, reference in figures.items():
            value, low, high = signatures.loc[name, ["value", "low", "high"]]
            print(f"{file:24} {name:16} {value:.3f} ({low:.3f} to {high:.3f}), reference {reference:.2f}")
            if abs(value - reference) > 0.005:
                missed.append(name)
    if missed:
        sys.exit(f"These differ from the reference: {', '.join(missed)}")


if __name__ == "__main__":
    main()
