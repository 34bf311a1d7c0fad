"""Times every command and its API call at three sizes, with start-up, reading and reports included."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

SIZES = {"small": 2_000, "usual": 20_000, "ten times": 200_000}  # purchases a year
PRODUCTS = 96


def prepare(folder: Path, purchases: int) -> None:
    import footfall
    from benchmarks.calibration import market, write_job

    write_job(folder, purchases, PRODUCTS)
    study = {"scenario": {"extends": "market.yaml", "steps": 8}, "focus": {"products": "sku01"}}
    files = {
        "market": market(purchases, PRODUCTS),
        "rise": {"extends": "market.yaml", "events": [{"kind": "price", "brand": "brand1", "change": 0.05}]},
        "fitted_rise": {
            "extends": "fit/scenario.yaml",
            "events": [{"kind": "price", "brand": "brand1", "change": 0.05}],
        },
        "best": study | {"objective": "margin", "decide": {"prices": ["sku01"]}},
        "grid": study | {"vary": {"behavior.weights.price": [0.1, 0.2, 0.3, 0.4]}},
    }
    for name, document in files.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(document))
    footfall.calibrate(folder / "job.yaml", out=folder / "fit")


WORK = {
    "run": ("run", ["market.yaml"], {}),
    "calibrate, habitual": ("calibrate", ["job.yaml"], {"model": "habitual"}),
    "calibrate, full": ("calibrate", ["job.yaml"], {}),
    "compare": ("compare", ["market.yaml", "rise.yaml"], {}),
    "compare, fitted": ("compare", ["fit", "fitted_rise.yaml"], {}),
    "elasticities, fitted": ("elasticities", ["fit"], {}),
    "recommend, fitted": ("recommend", ["fit"], {}),
    "optimize": ("optimize", ["best.yaml"], {}),
    "sweep": ("sweep", ["grid.yaml"], {}),
    "diagnose": ("diagnose", ["transactions.csv"], {}),
    "init": ("init", ["transactions.csv"], {}),
}


def call_twice(folder: Path, name: str) -> None:
    """In a process of its own: the seconds of the second call, which finds everything loaded."""
    import footfall
    from benchmarks.calibration import timed

    function, inputs, overrides = WORK[name]
    options = {"overrides": overrides} | ({"out": folder / "drafts"} if function == "init" else {})
    print(timed(lambda: getattr(footfall, function)(*(folder / each for each in inputs), **options), 2)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small size alone")
    parser.add_argument("--prepare", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--call", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.prepare:
        return prepare(Path(arguments.prepare[0]), int(arguments.prepare[1]))
    if arguments.call:
        return call_twice(Path(arguments.call[0]), arguments.call[1])
    from benchmarks.processes import python

    itself, rows = [sys.executable, "-m", __spec__.name], {}
    with tempfile.TemporaryDirectory() as scratch:
        for size, purchases in list(SIZES.items())[: 1 if arguments.quick else None]:
            folder = Path(scratch) / str(purchases)
            subprocess.run([*itself, "--prepare", folder, str(purchases)], check=True)
            for number, (name, (function, inputs, overrides)) in enumerate(WORK.items()):
                api = float(subprocess.check_output([*itself, "--call", folder, name]))
                settings = [word for key, value in overrides.items() for word in ("--set", f"{key}={value}")]
                paths = [folder / each for each in inputs]
                seconds, gigabytes = python(
                    "-m", "footfall", function, *paths, *settings, "-o", folder / f"out{number}"
                )
                rows.setdefault(name, {}).update(
                    {(size, "command s"): seconds, (size, "API s"): api, (size, "GB"): gigabytes}
                )
        print(pd.DataFrame(rows).T.round(2).to_string(), "\n")
        small = Path(scratch) / str(SIZES["small"])
        starts = {
            "import mesa": ["-c", "import mesa"],
            "footfall --help": ["-m", "footfall", "--help"],
            "a small run": [
                "-m",
                "footfall",
                "run",
                small / "market.yaml",
                "-o",
                small / "again",
                "--overwrite",
            ],
        }
        best = {name: min(python(*words)[0] for _ in range(7)) for name, words in starts.items()}
    for name, seconds in best.items():
        print(f"{name}: {seconds:.2f} s, {seconds / best['import mesa']:.2f} of importing mesa")
    return None


if __name__ == "__main__":
    main()
