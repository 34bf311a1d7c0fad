"""How well a fit predicts choices, and which of several models to prefer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from calibration.fitting.fit import LEAST_PROBABILITY, Fit, chance_of
from calibration.replay.tape import Chunk
from calibration.validation.predictions import ranked

MEASURES = ["log_loss", "random_loss", "paired_loss", "hit"]
TIE = 0.001  # of log loss: two models that are nearly the same have a standard error near zero


def line_scores(fit: Fit, chunk: Chunk, membership: np.ndarray | None = None) -> np.ndarray:
    """(lines, MEASURES). The paired loss is that of a choice between what was chosen and an average
    product, whose utility is the mean of those on offer, as in Schulz et al. (2019)."""
    weights = np.ones((1, 1)) if membership is None else membership[chunk.line]
    shares = np.sum([weights[:, [s]] * fit.deliberate(chunk, s, np.float64) for s in range(len(fit.beta))], 0)
    own = shares[np.arange(len(shares)), chunk.chosen]
    offered = (chunk.absent.values == 0)[chunk.absent.row]
    average = np.exp(np.log(shares.clip(1e-300)).mean(axis=1, where=offered))
    paired = (1 - fit.tremble) * own / (own + average) + fit.tremble / 2
    losses = -np.log([chance_of(chunk, own, fit.tremble), 1 / chunk.offered, paired.clip(LEAST_PROBABILITY)])
    return np.column_stack([*losses, ranked(shares, chunk.chosen)["hit"]])


def _error(values: pd.Series, person: np.ndarray) -> float:
    """Of a mean over choices. One person's choices are not independent, so people are the sample."""
    sums = (values - values.mean()).groupby(person if np.ptp(person) else values.index).sum()
    return float(np.sqrt(sums.var() * len(sums)) / len(values))


def ranking(scores: Mapping[str, pd.DataFrame], sizes: Mapping[str, int], person: np.ndarray) -> pd.DataFrame:
    """A row per model, best first. The winner is the simplest within one standard error of the best."""
    best, rows = min(scores.values(), key=lambda lines: lines["log_loss"].mean()), []
    for name, lines in scores.items():
        mean, behind, who = lines.mean(), lines["log_loss"] - best["log_loss"], person[lines.index]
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
