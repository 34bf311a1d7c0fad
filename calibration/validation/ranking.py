"""Which of several models to prefer, by the one-standard-error rule."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from calibration.objectives.statistics import clustered_error

TIE = 0.001  # of log loss: two models that are nearly the same have a standard error near zero


def _error(values: pd.Series, person: np.ndarray) -> float:
    """Of a mean over choices, clustered by person. The choices of a single person count as independent."""
    cluster, people = pd.factorize(person if np.ptp(person) else values.index)
    small_sample = np.sqrt(len(people) / (len(people) - 1)) if len(people) > 1 else np.nan
    return small_sample * clustered_error((values - values.mean()).to_numpy() / len(values), cluster)


def ranking(scores: Mapping[str, pd.DataFrame], sizes: Mapping[str, int], person: np.ndarray) -> pd.DataFrame:
    """A row per model, best first. The winner is the simplest within one standard error of the best."""
    best = min(scores.values(), key=lambda lines: lines["log_loss"].mean())
    rows = []
    for name, lines in scores.items():
        mean = lines.mean()
        behind = lines["log_loss"] - best["log_loss"]
        who = person[lines.index]
        rows.append(
            {
                "model": name,
                "parameters": sizes[name],
                "log_loss": mean["log_loss"],
                "standard_error": _error(lines["log_loss"], who),
                "behind_best": behind.mean(),
                "behind_best_error": _error(behind, who),
                "pseudo_r2": 1 - mean["log_loss"] / mean["random_loss"],
                "r2_against_average": 1 - mean["paired_loss"] / np.log(2),
                "hit_rate": mean["hit"],
            }
        )
    table = pd.DataFrame(rows).sort_values("log_loss", kind="stable", ignore_index=True)
    close = table["behind_best"] <= np.fmax(table["behind_best_error"], TIE)
    return table.assign(winner=table.index == table["parameters"][close].idxmin())
