"""What simple rules would have predicted, from the same earlier days."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from abm.rules import probabilities
from abm.runtime.executor import in_threads
from abm.terms import TermKey
from abm.terms.base import parameters_of
from calibration.fitting.problem import LogProblem
from calibration.fitting.terms import ENDLESS
from calibration.objectives.fit import LEAST_PROBABILITY
from calibration.objectives.predictions import ranked
from calibration.replay.loop import record
from calibration.replay.recording import Chunk

RULES = {"popular": "popularity", "last_choice": "last_choice", "frequency": "frequency"}
TIE_BREAK = 1e-6  # a customer's own rule breaks its ties by popularity, as its smoothed probabilities do
SMOOTHING_CELLS = 5_000_000  # a budget of lines x products


def _lines(chunk: Chunk) -> pd.DataFrame:
    """A customer's own rule falls back on popularity while they have bought nothing that is on the shelf."""
    chosen = (np.arange(len(chunk.line)), chunk.chosen)
    absent = chunk.absent.values[chunk.absent.row]
    values = dict(zip(RULES, chunk.dense(list(RULES)), strict=True))
    popular = probabilities(values.pop("popular") + absent, logit=True)
    columns = {("random", name): credit for name, credit in ranked(absent, chunk.chosen).items()}
    columns["random", "own"] = chunk.possible / np.maximum(chunk.offered, 1)
    shares = {"popular": popular}
    for rule, own in values.items():
        own *= absent == 0
        total = own.sum(axis=1, keepdims=True)
        shares[rule] = np.where(total > 0, own / np.maximum(total, 1e-9), popular)
    for rule, share in shares.items():
        credits = ranked(share + TIE_BREAK * popular.astype(float), chunk.chosen)
        columns |= {(rule, name): credit for name, credit in credits.items()}
        columns[rule, "own"] = share[chosen]
    return pd.DataFrame(columns, chunk.line)


def baseline_predictions(problem: LogProblem) -> dict[str, pd.DataFrame]:
    """For each baseline, by held-out line: hit, top_5 and probability."""
    panel = problem.panel
    keys = {
        rule: TermKey.of(term, dict.fromkeys(parameters_of([term]), ENDLESS)) for rule, term in RULES.items()
    }
    recording = record(problem.facts, keys, ~panel.training | problem.sample(SMOOTHING_CELLS))
    lines = pd.concat(in_threads(_lines, recording)).sort_index()
    training = panel.training[lines.index]
    predictions = {}
    for rule in ("random", *RULES):
        own = lines[rule, "own"].to_numpy(float)
        smooth = lines["random" if rule in ("random", "popular") else "popular", "own"].to_numpy(float)

        def chance(trust: float, own: np.ndarray = own, smooth: np.ndarray = smooth) -> np.ndarray:
            return np.maximum(trust * own + (1 - trust) * smooth, LEAST_PROBABILITY)

        # One imagined line for each side keeps a short log from trusting the rule blindly.
        trust = minimize_scalar(
            lambda t, of=chance: -np.log(np.r_[of(t)[training], t, 1 - t]).sum(), bounds=(0, 1)
        ).x
        predictions[rule] = lines[rule][["hit", "top_5"]].assign(probability=chance(trust))[~training]
    return predictions
