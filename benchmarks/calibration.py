"""Calibration beside its alternatives: swarm scoring, the logit fit, and the command on a large log."""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from threadpoolctl import threadpool_limits

from abm.io.tables import write_csv
from benchmarks.processes import python
from calibration.data import load_dataset
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.points import GridPoints
from calibration.fitting.problem import LogProblem
from calibration.job import Job
from calibration.objectives.hit_rate import HitScorer
from calibration.replay.loop import record
from calibration.replay.panel import Panel
from tests.oracle import replay_hit_rate
from tests.planted import WEIGHTS, default_job, job_for

WEEKS = 52


def market(purchases: int, products: int) -> dict:
    """Eight purchases a year each, in 20 stores, with a tenth of the products promoted in any week."""
    rng, ids = np.random.default_rng(7), [f"sku{n + 1:0{len(str(products))}}" for n in range(products)]
    events = [
        {
            "kind": "promotion",
            "products": list(map(str, rng.choice(ids, products // 20))),
            "discount": cut,
            "start": week,
            "end": week,
        }
        for week in range(1, WEEKS + 1)
        for cut in (0.1, 0.25)
    ]
    return {
        "seed": 7,
        "steps": WEEKS,
        "products": {"generate": products},
        "consumers": {"count": purchases // 8, "purchase_rate": 8 / WEEKS, "rate_spread": 0.8},
        "stores": {f"store{n}": {} for n in range(20)},
        "behavior": {"weights": WEIGHTS | {"memory": 0.6}, "sharpness": 16},
        "events": events,
    }


def timed(work, repeats: int = 1):
    times = []
    for _ in range(repeats):
        began, result = time.perf_counter(), work()
        times.append(time.perf_counter() - began)
    return min(times), result


def problem_of(document: dict) -> LogProblem:
    job = Job.model_validate(document)
    return LogProblem(Panel(load_dataset(job.data), job))


def dense_terms(recording, names) -> tuple[np.ndarray, np.ndarray]:
    """(occasions, products, terms), and each occasion's choice."""
    values = np.concatenate([chunk.dense(names).transpose(1, 2, 0) for chunk in recording])
    return np.ascontiguousarray(values), np.concatenate([chunk.chosen for chunk in recording])


def dense_hit_rates(values: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A matrix product per block of occasions, and an argmax. It spends nothing on ties."""
    hits, by_term = np.zeros(len(weights)), np.ascontiguousarray(weights, np.float32)
    for first in range(0, len(values), 32):
        block = values[first : first + 32]
        utility = (by_term @ block.reshape(-1, block.shape[2]).T).reshape(len(weights), len(block), -1)
        hits += (utility.argmax(axis=2) == chosen[first : first + 32]).sum(axis=1)
    return hits / len(values)


def swarm_scoring(purchases: int, products: int) -> None:
    problem = problem_of(job_for(market(purchases, products)) | {"choice": "max", "objective": "hit_rate"})
    recording, names, rng = problem.training, list(problem.start.names), np.random.default_rng(0)
    weights = rng.uniform(0.01, 1, (64, len(names)))
    values, chosen = dense_terms(recording, names)
    plain, expected = timed(lambda: dense_hit_rates(values, chosen, weights), 3)
    scorer = HitScorer(recording, names, np.arange(len(names)))
    pruning, _ = timed(lambda: scorer.hit_rate(weights))
    ours, found = timed(lambda: scorer.hit_rate(weights), 20)
    candidates = GridPoints(problem.start, problem.parameters, 12)
    free = HitScorer(
        record(problem.facts, candidates.keys, problem.panel.training),
        list(candidates.keys),
        candidates.family,
    )
    points = np.column_stack([weights, rng.integers(12, size=64), np.zeros(64)])
    with_half_life, _ = timed(lambda: free.hit_rate(candidates.coefficients(points)), 20)
    print(
        f"64 weight vectors, {len(chosen):,} x {products}: dense NumPy {plain * 1e3:.0f} ms, ours "
        f"{ours * 1e3:.2f} ms "
        f"({plain / ours:.0f}x), with the half-life free {with_half_life * 1e3:.2f} ms "
        f"({plain / with_half_life:.0f}x); "
        f"pruning once {pruning:.2f} s; hit rates differ by {np.abs(found - expected).max():.4f} at most"
    )


def logit_fit(purchases: int) -> None:
    from xlogit import MultinomialLogit

    problem = problem_of(job_for(market(purchases, 96)) | {"holdout": {"fraction": 0}})
    names, prior = (
        list(problem.start.names),
        Prior(shrink=False, signs=False, held=frozenset({"trembling_hand"})),
    )

    def fit_ours():
        newton = Newton(problem.panel, problem.recording, prior)
        newton.errors(newton.polish(replace(problem.start, tremble=0.0), 1e-3))
        return newton.value

    with threadpool_limits(1, "blas"):
        ours, value = timed(fit_ours, 2)
    values, chosen = dense_terms(problem.recording, names)
    count, rival = len(chosen), MultinomialLogit()
    long = {
        "X": values.reshape(-1, len(names)).astype(float),
        "y": (np.arange(96) == chosen[:, None]).ravel(),
    }
    ids = {"alts": np.tile(np.arange(96), count), "ids": np.repeat(np.arange(count), 96)}
    theirs, _ = timed(lambda: rival.fit(**long, varnames=names, **ids, verbose=0))
    print(
        f"Logit with standard errors, {count:,} x 96 x 5: xlogit {theirs:.1f} s, ours {ours:.2f} s "
        f"({theirs / ours:.0f}x); "
        f"log-likelihoods {rival.loglikelihood:.2f} and {value:.2f}"
    )


def write_job(folder: Path, purchases: int, products: int) -> Path:
    tables = default_job(market(purchases, products), "promotions")["data"]
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    (folder / "job.yaml").write_text(yaml.safe_dump({"data": {name: f"{name}.csv" for name in tables}}))
    return folder / "job.yaml"


def whole_command(purchases: int) -> None:
    from lightgbm import LGBMRanker

    with tempfile.TemporaryDirectory() as scratch:
        job, seconds = Path(scratch) / "job.yaml", {}
        # A child's peak memory counts its parent's, so the parent must not have simulated.
        subprocess.run([sys.executable, "-m", __spec__.name, "--write", scratch, str(purchases)], check=True)
        for model, settings in (
            ("habitual", ["--set", "search={evaluations: 5000, patience: 5000}"]),
            ("full", []),
        ):
            runs = [
                python(
                    "-m",
                    "footfall",
                    "calibrate",
                    job,
                    "--set",
                    f"model={model}",
                    *settings,
                    "-o",
                    Path(scratch) / f"{model}{n}",
                )
                for n in (1, 2)
            ]
            seconds[model] = min(runs)[0]
            print(
                f"footfall calibrate, {model}, {purchases:,} x 450: {seconds[model]:.1f} s, "
                f"{min(runs)[1]:.2f} GB"
            )
        problem = problem_of(
            {
                "data": {
                    name: job.parent / path for name, path in yaml.safe_load(job.read_text())["data"].items()
                }
            }
        )
    panel = problem.panel
    log = panel.log.assign(day=panel.day - panel.day[0])
    plain, _ = timed(lambda: replay_hit_rate(panel.market, log, WEIGHTS))
    print(
        f"One evaluation of the plain Mesa model: {plain:.1f} s, so habitual costs "
        f"{seconds['habitual'] / plain:.1f} of them"
    )
    values, chosen = dense_terms(problem.training, list(problem.start.names))
    labels = (np.arange(450) == chosen[:, None]).ravel()
    ranker = LGBMRanker(verbose=-1)
    boosted, _ = timed(
        lambda: ranker.fit(values.reshape(len(labels), -1), labels, group=np.full(len(chosen), 450))
    )
    print(
        f"LightGBM's default ranker on {values.shape[2]} ready-made features: {boosted:.0f} s, so "
        f"full takes {seconds['full'] / boosted:.2f} of it"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["command", "swarm", "logit"])
    parser.add_argument("--quick", action="store_true", help="a tenth of the purchases")
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        write_job(Path(arguments.write[0]), int(arguments.write[1]), 450)
        return
    purchases = 20_000 if arguments.quick else 200_000
    if "command" in arguments.parts:
        whole_command(purchases)
    for products in (96, 450) if "swarm" in arguments.parts else ():
        swarm_scoring(purchases // 4, products)
    if "logit" in arguments.parts:
        logit_fit(purchases)


if __name__ == "__main__":
    main()
