"""Fit learners to three published experiments with `footfall.calibrate`, and check the published findings."""

import argparse
import json
import sys
from pathlib import Path
from time import perf_counter

import footfall

JOBS = Path(__file__).parents[1] / "scenarios" / "learners"


def calibrate(job: str, table: Path, *overrides: str) -> dict:
    began = perf_counter()
    settings = [f"data.transactions={json.dumps(str(table))}", *overrides]
    summary = footfall.calibrate(JOBS / job, overrides=settings).summary
    how = "per person" if summary["per_person"] else "pooled"
    print(f"\n{table.name}, {how}: {summary['people']} people, {perf_counter() - began:.0f} s")
    for name, model in summary["models"].items():
        loss = f"{model['log_loss']:.4f} ± {model['standard_error']:.4f}"
        print(f"  {name:22} log loss {loss}, pseudo-R² {model['pseudo_r2']:.3f}")
    return summary


def check(finding: str, holds: bool) -> bool:
    print(f"  {'ok  ' if holds else 'MISS'} {finding}")
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the three files that scenarios/learners names")
    parser.add_argument("--quick", action="store_true", help="fewer models")
    arguments = parser.parse_args()
    folder, quick, held = arguments.folder.resolve(), arguments.quick, []

    rivals = ["compare_models={gp_ucb: {fixed: {noise_variance: 0.0001}}, mean_tracker: {}}"] if quick else []
    models = calibrate("grid_search.yaml", folder / "grid_search_choices.csv", *rivals)["models"]
    ours = models.pop("gp_ucb")["pseudo_r2"]
    held.append(check(f"GP-UCB's R² of {ours:.3f} is within 0.03 of 0.27", abs(ours - 0.27) <= 0.03))
    held.append(check("it is above the mean tracker's", all(ours > m["pseudo_r2"] for m in models.values())))

    winner = calibrate("two_arms.yaml", folder / "two_armed_choices.csv")["winner"]
    held.append(check(f"directed plus random exploration wins ({winner})", winner == "directed_and_random"))

    alone = "compare_models=[decision_biasing]"
    for how in [[alone]] if quick else [[], [alone, "per_person=true", "search.evaluations=256"]]:
        models = calibrate("social_bandit.yaml", folder / "social_bandit_choices.csv", *how)["models"]
        exponent, rate = (models["decision_biasing"]["estimates"][key] for key in ("conformity", "copying"))
        held.append(check(f"conformity of {exponent:.2f} is above 1 (copy rate {rate:.2f})", exponent > 1))
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
