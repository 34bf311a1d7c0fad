"""What each term is worth: its weight with an interval, the cost of dropping it, and a placebo for peers."""

from copy import copy
from enum import StrEnum

import numpy as np
import pandas as pd

from abm.behavior import as_weights
from abm.runtime.progress import report_progress
from abm.terms import Term, term_class
from abm.terms.base import TREMBLING_HAND
from calibration.export.scenario import settled
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import LogProblem, Solution
from calibration.objectives.fit import Fit
from calibration.objectives.predictions import predict, scores_of
from calibration.objectives.statistics import Z_90
from calibration.replay.loop import Replay
from calibration.replay.recording import Recording

REFIT_CELLS = 600_000  # budgets of lines x products
SCORED_CELLS = 2_000_000
SHUFFLES = 4  # a budget
DRAWS = 400  # of the coefficients, from which the weights' intervals are read; a budget
INTERVALS = ["weight_low", "weight_high", "low", "high"]


class Verdict(StrEnum):
    NONE = ""
    CLEAR = "clear"
    UNCLEAR = "cannot be told from zero"
    UNKNOWN = "cannot be estimated"
    TRACKS_APPEAL = "tracks appeal"
    ROUGH = "rough"


def weight_table(problem: LogProblem, solution: Solution) -> pd.DataFrame:
    """term, weight, coefficient, their 90% intervals where the objective is smooth, and a verdict."""
    market = settled(problem, solution.fit, problem.panel.training).mean_beta
    return _weights_in(market, solution, problem.silent, problem.job.shrinkage).reset_index()


def _weights_in(market: pd.Series, solution: Solution, silent: list[str], signs: bool) -> pd.DataFrame:
    """Coefficients get Wald intervals. Weights get the quantiles of normal draws (Krinsky and Robb)."""
    fit = solution.fit
    weight = as_weights(market.to_dict(), fit.tremble)["weights"]
    coefficient = pd.concat([fit.mean_beta, pd.Series({TREMBLING_HAND: fit.tremble})])
    table = pd.DataFrame({"weight": pd.Series(weight), "coefficient": coefficient}, coefficient.index)
    table[INTERVALS] = np.nan
    table["verdict"] = Verdict.NONE.value
    if solution.covariance is not None:
        error = pd.Series(np.sqrt(np.diag(solution.covariance)), solution.covariance.index)
        low, high = coefficient - Z_90 * error, coefficient + Z_90 * error
        table["verdict"] = np.where((low > 0) | (high < 0), Verdict.CLEAR.value, Verdict.UNCLEAR.value)
        floors = pd.Series([*Prior(signs=signs).floors(fit.names), 0], coefficient.index)
        table["low"], table["high"] = np.maximum(low, floors), high
        names = [*market.index, TREMBLING_HAND]
        spread = solution.covariance.loc[names, names].fillna(0)
        rng = np.random.default_rng(0)
        draws = rng.multivariate_normal(
            coefficient[names], spread, DRAWS, check_valid="ignore", method="eigh"
        )
        draws = np.maximum(draws, floors[names].to_numpy())
        weights = pd.DataFrame(
            as_weights(dict(zip(market.index, beta, strict=True)), min(tremble, 0.999))["weights"]
            for *beta, tremble in draws
        )
        table["weight_low"], table["weight_high"] = weights.quantile(0.05), weights.quantile(0.95)
    table.loc[table["weight"].isna(), "verdict"] = Verdict.TRACKS_APPEAL.value
    if fit.price_term and solution.unconstrained_price and np.isnan(solution.unconstrained_price[1]):
        table = table.drop(index=fit.price_term)
        silent = [*silent, fit.price_term]
    silent = [name for name in silent if not term_class(name).is_correction]
    unknown = pd.DataFrame({"weight": 0.0, "coefficient": 0.0, "verdict": Verdict.UNKNOWN.value}, silent)
    columns = ["weight", "weight_low", "weight_high", "coefficient", "low", "high", "verdict"]
    return pd.concat([table, unknown])[columns].rename_axis("term")


class Ablation:
    """Scores variants of a fit on held-out lines. Under a smooth objective each is first refitted, on a
    sample of the training lines; otherwise the other weights stay as they are."""

    def __init__(self, problem: LogProblem, solution: Solution) -> None:
        self.problem, panel = problem, problem.panel
        self._refits = solution.covariance is not None
        self._training = problem.sample(REFIT_CELLS)
        stride = -(-problem.recording.select(~panel.training).cells // SCORED_CELLS)
        self._scored = ~panel.training & (np.arange(len(panel)) % stride == 0)
        fit = solution.fit.pooled()
        centre = 0.0 if fit.appeal is None else fit.appeal
        self._prior = Prior(min(solution.appeal_spread, 0.3), centre).holding(TREMBLING_HAND)
        if fit.price_term and not problem.facts.shows_response:
            self._prior = self._prior.holding(fit.price_term)
        lines = self._training | self._scored
        self._replay = problem.replay if lines.all() else Replay(problem.facts, fit.keys, lines)
        self._fit, self.whole = self._scores(fit, self._replay.recording)

    def _scores(self, fit: Fit, recording: Recording) -> tuple[Fit, pd.Series]:
        if self._refits:
            fit = Newton(self.problem.panel, recording.select(self._training), self._prior).polish(fit, 0.5)
        return fit, pd.Series(scores_of(predict(fit, recording.select(self._scored))))

    def _cost(self, fit: Fit, recording: Recording) -> dict[str, float]:
        change = self._scores(fit, recording)[1] - self.whole
        return {"log_loss_rise": change["log_loss"], "hit_rate_fall": -change["hit_rate"]}

    def dropped_terms(self) -> pd.DataFrame:
        """Terms of one family, such as memory and memory:brand, go together."""
        families = list(dict.fromkeys(name.partition(":")[0] for name in self._fit.names))
        rows = []
        for done, family in enumerate(families, 1):
            rest = self._fit.without({name for name in self._fit.names if name.partition(":")[0] == family})
            rows.append({"term": family, **self._cost(rest, self._replay.recording)})
            report_progress("Weighing terms", done, len(families))
        table = pd.DataFrame(rows, columns=["term", "log_loss_rise", "hit_rate_fall"])
        return table.sort_values("log_loss_rise", ascending=False, ignore_index=True)

    def placebo(self) -> pd.DataFrame | None:
        """The cost of shuffling who is linked to whom. What survives it is popularity, and not peers."""
        market, fit = self.problem.panel.market, self._fit
        peers = {name: key for name, key in fit.keys.items() if _shows_peers(term_class(name))}
        if not peers or not market.network.nnz:
            return None
        rows, local = [], market.population.local
        for shuffle in range(SHUFFLES):
            rng = np.random.default_rng([self.problem.job.seed, shuffle])
            order = np.lexsort((rng.random(len(local)), local))
            shuffled = copy(market)
            shuffled.network = market.network[order][:, order]
            cost = self._cost(fit, self._replay.recording.with_values(self._replay.record(peers, shuffled)))
            rows.append({"network": f"shuffle {shuffle + 1}", **cost})
        return pd.DataFrame(rows)


def _shows_peers(kind: type[Term]) -> bool:
    return kind.reads_network and not kind.is_learner
