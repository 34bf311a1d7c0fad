"""A fit's prediction of each purchase on a tape."""

import numpy as np
import pandas as pd

from abm.rules import probabilities
from abm.runtime.executor import in_threads
from calibration.fitting.fit import Fit, chance_of
from calibration.replay.panel import Panel
from calibration.replay.tape import Chunk, Tape

TOP = 5


def ranked(scores: np.ndarray, chosen: np.ndarray) -> dict[str, np.ndarray]:
    """The credit for a hit and for a place in the top five. A tie among k products scores 1/k."""
    own = scores[np.arange(len(scores)), chosen][:, None]
    better, tied = (scores > own).sum(axis=1), (scores == own).sum(axis=1)
    return {"hit": (better == 0) / tied, "top_5": ((TOP - better) / tied).clip(0, 1)}


def predict(fit: Fit, panel: Panel, tape: Tape, membership: np.ndarray | None = None) -> pd.DataFrame:
    """By line: hit, top_5, probability (of what was bought), predicted (a catalog row) and its confidence."""

    def of(chunk: Chunk) -> dict[str, np.ndarray]:
        rows = np.arange(len(chunk.line))
        if len(fit.beta) == 1 and not fit.alone:
            scores = chunk.utility(fit.names, fit.beta[0], fit.appeal, np.float64)
            shares = probabilities(scores, fit.logit)
        else:
            weights = (
                np.broadcast_to(fit.shares, (len(rows), len(fit.shares)))
                if membership is None
                else membership[chunk.line]
            )
            scores = shares = np.add.reduce(
                [weights[:, [s]] * fit.deliberate(chunk, s, np.float64) for s in range(len(fit.beta))]
            )
        best = scores.argmax(axis=1)
        return ranked(scores, chunk.chosen) | {
            "probability": chance_of(chunk, shares[rows, chunk.chosen], fit.tremble),
            "predicted": best + chunk.products.start,
            "confidence": (1 - fit.tremble) * shares[rows, best] + fit.tremble / np.maximum(chunk.offered, 1),
        }

    parts = in_threads(of, tape)
    columns = ("hit", "top_5", "probability", "predicted", "confidence")
    table = {name: np.concatenate([np.zeros(0, int), *(part[name] for part in parts)]) for name in columns}
    return pd.DataFrame(table, index=tape.lines).sort_index()


def scores_of(predictions: pd.DataFrame) -> dict[str, float]:
    return {
        "purchases": len(predictions),
        "hit_rate": float(predictions["hit"].mean()),
        "top_5": float(predictions["top_5"].mean()),
        "log_loss": float(-np.log(predictions["probability"].astype(float)).mean()),
    }
