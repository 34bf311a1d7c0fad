"""A fit's prediction of each purchase on a recording."""

import numpy as np
import pandas as pd

from abm.rules import probabilities
from abm.runtime.executor import in_threads
from calibration.objectives.fit import LEAST_PROBABILITY, Fit, chance_of
from calibration.replay.recording import Chunk, Recording

TOP = 5
MEASURES = ["log_loss", "random_loss", "paired_loss", "hit"]


def ranked(scores: np.ndarray, chosen: np.ndarray) -> dict[str, np.ndarray]:
    """The credit for a hit and for a place in the top five. A tie among k products scores 1/k."""
    own = scores[np.arange(len(scores)), chosen][:, None]
    better, tied = (scores > own).sum(axis=1), (scores == own).sum(axis=1)
    return {"hit": (better == 0) / tied, "top_5": ((TOP - better) / tied).clip(0, 1)}


def predict(fit: Fit, recording: Recording, membership: np.ndarray | None = None) -> pd.DataFrame:
    """By line: hit, top_5, probability (of what was bought), predicted (a catalog row) and its confidence."""

    def of(chunk: Chunk) -> dict[str, np.ndarray]:
        rows = np.arange(len(chunk.line))
        if len(fit.beta) == 1 and not fit.mode_terms:
            scores = chunk.utility(fit.names, fit.beta[0], fit.appeal, np.float64)
            shares = probabilities(scores, fit.logit)
        else:
            scores = shares = fit.over_segments(chunk, membership)
        best = scores.argmax(axis=1)
        return ranked(scores, chunk.chosen) | {
            "probability": chance_of(chunk, shares[rows, chunk.chosen], fit.tremble),
            "predicted": best + chunk.products.start,
            "confidence": (1 - fit.tremble) * shares[rows, best] + fit.tremble / np.maximum(chunk.offered, 1),
        }

    parts = in_threads(of, recording)
    columns = ("hit", "top_5", "probability", "predicted", "confidence")
    table = {name: np.concatenate([np.zeros(0, int), *(part[name] for part in parts)]) for name in columns}
    return pd.DataFrame(table, index=recording.lines).sort_index()


def scores_of(predictions: pd.DataFrame) -> dict[str, float]:
    return {
        "purchases": len(predictions),
        "hit_rate": float(predictions["hit"].mean()),
        "top_5": float(predictions["top_5"].mean()),
        "log_loss": float(-np.log(predictions["probability"].astype(float)).mean()),
    }


def line_scores(fit: Fit, chunk: Chunk, membership: np.ndarray | None = None) -> np.ndarray:
    """(lines, MEASURES). The paired loss is that of a choice between what was chosen and an average
    product, whose utility is the mean of those on offer, as in Schulz et al. (2019)."""
    shares = fit.over_segments(chunk, membership)
    own = shares[np.arange(len(shares)), chunk.chosen]
    average = np.exp(np.log(shares.clip(1e-300)).mean(axis=1, where=chunk.on_shelf))
    paired = (1 - fit.tremble) * own / (own + average) + fit.tremble / 2
    losses = -np.log([chance_of(chunk, own, fit.tremble), 1 / chunk.offered, paired.clip(LEAST_PROBABILITY)])
    return np.column_stack([*losses, ranked(shares, chunk.chosen)["hit"]])
