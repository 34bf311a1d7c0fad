"""The whole `footfall calibrate` command on a batch, with one worker and with two.

    python -m benchmarks.batch [--quick]

The batch is the example of five categories and three models. A full run takes a few minutes.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from footfall.examples import examples_folder


def timed(out, workers, *options):
    """Seconds on the clock, and of processor time."""
    job = examples_folder() / "calibrate_five_categories.yaml"
    command = [sys.executable, "-m", "footfall", "calibrate", job, "-o", out, "--workers", str(workers)]
    used, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([*command, *options], check=True, capture_output=True)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    one_category = ["--set", "data.category=SEMI-SOLID SALAD DRESSING MAY"]
    options = one_category if parser.parse_args().quick else []
    with TemporaryDirectory() as name:
        folder = Path(name)
        timed(folder / "warm", 1, *one_category)  # fills Numba's cache
        times = {workers: timed(folder / str(workers), workers, *options) for workers in (1, 2)}
        tables = {(folder / str(workers) / "comparison.csv").read_bytes() for workers in times}
    for workers, (seconds, used) in times.items():
        print(f"--workers {workers}: {seconds:.1f} s, with {used:.1f} s of processor time")
    print(f"Two workers are {times[1][0] / times[2][0]:.2f}x as fast (target 1.7x).")
    print(f"The two comparison tables are {'identical' if len(tables) == 1 else 'DIFFERENT'}.")


if __name__ == "__main__":
    main()
