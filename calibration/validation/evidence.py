"""What each term is worth: its weight with an interval, the cost of dropping it, and a placebo for peers."""

from copy import copy

import numpy as np
import pandas as pd

from abm.behavior import as_weights
from abm.runtime.progress import report_progress
from abm.terms.base import TREMBLING_HAND
from calibration.export.scenario import settled
from calibration.fitting.fit import Fit
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import Estimate, Problem
from calibration.replay.loop import record
from calibration.replay.tape import Tape
from calibration.validation.predictions import predict, scores_of

Z_90 = 1.645
REFIT_CELLS = 600_000
SCORED_CELLS = 2_000_000
SHUFFLES = 4


def weight_table(problem: Problem, estimate: Estimate) -> pd.DataFrame:
    market = settled(problem, estimate.fit, problem.panel.training).mean_beta
    return weights_in(market, estimate, problem.silent, problem.job.shrinkage)


def weights_in(market: pd.Series, estimate: Estimate, silent: list[str], signs: bool) -> pd.DataFrame:
    """term, weight, coefficient, their 90% intervals where the objective is smooth, and a verdict."""
    fit = estimate.fit
    behavior = as_weights(market.to_dict(), fit.tremble)
    coefficient = pd.concat([fit.mean_beta, pd.Series({TREMBLING_HAND: fit.tremble})])
    table = pd.DataFrame(
        {"weight": pd.Series(behavior["weights"]), "coefficient": coefficient}, coefficient.index
    )
    table[["weight_low", "weight_high", "low", "high"]], table["verdict"] = np.nan, ""
    if estimate.covariance is not None:
        error = pd.Series(np.sqrt(np.diag(estimate.covariance)), estimate.covariance.index)
        low, high = coefficient - Z_90 * error, coefficient + Z_90 * error
        table["verdict"] = np.where((low > 0) | (high < 0), "clear", "cannot be told from zero")
        floors = pd.Series([*Prior(signs=signs).floors(fit.names), 0], coefficient.index)
        table["low"], table["high"] = np.maximum(low, floors), high
        names = [*market.index, TREMBLING_HAND]
        spread = estimate.covariance.loc[names, names].fillna(0)
        draws = np.random.default_rng(0).multivariate_normal(
            coefficient[names], spread, 400, check_valid="ignore", method="eigh"
        )
        draws = np.maximum(draws, floors[names].to_numpy())
        weights = pd.DataFrame(
            [
                as_weights(dict(zip(names, row[:-1], strict=False)), min(row[-1], 0.999))["weights"]
                for row in draws
            ]
        )
        table["weight_low"], table["weight_high"] = weights.quantile(0.05), weights.quantile(0.95)
    table.loc[table["weight"].isna(), "verdict"] = "tracks appeal"
    if estimate.unconstrained_price and np.isnan(estimate.unconstrained_price[1]):
        table, silent = table.drop(index="price"), [*silent, "price"]
    silent = [name for name in silent if name != "past_deals"]
    unknown = pd.DataFrame({"weight": 0.0, "coefficient": 0.0, "verdict": "cannot be estimated"}, silent)
    columns = ["weight", "weight_low", "weight_high", "coefficient", "low", "high", "verdict"]
    return pd.concat([table, unknown])[columns].rename_axis("term").reset_index()


class Ablation:
    """Scores variants of a fit on held-out lines. Under a smooth objective each is first refitted, on a
    sample of the training lines; otherwise the other weights stay as they are."""

    def __init__(self, problem: Problem, estimate: Estimate) -> None:
        self.problem, panel = problem, problem.panel
        self._refits, self._training = estimate.covariance is not None, problem.sample(REFIT_CELLS)
        stride = -(-problem.tape.select(~panel.training).cells // SCORED_CELLS)
        self._scored = ~panel.training & (np.arange(len(panel)) % stride == 0)
        self._lines = self._training | self._scored
        self._fit = estimate.fit.pooled()
        held = {TREMBLING_HAND} if problem.facts.shows_response else {TREMBLING_HAND, "price"}
        centre = 0.0 if self._fit.appeal is None else self._fit.appeal
        self._prior = Prior(min(estimate.appeal_spread, 0.3), centre, held=frozenset(held))
        self._tape = (
            record(problem.facts, self._fit.keys, self._lines) if not self._lines.all() else problem.tape
        )
        self._fit, self.whole = self._scores(self._fit, self._tape)

    def _scores(self, fit: Fit, tape: Tape) -> tuple[Fit, pd.Series]:
        if self._refits:
            fit = Newton(self.problem.panel, tape.select(self._training), self._prior).polish(fit, 0.5)
        return fit, pd.Series(scores_of(predict(fit, self.problem.panel, tape.select(self._scored))))

    def _cost(self, fit: Fit, tape: Tape) -> dict[str, float]:
        change = self._scores(fit, tape)[1] - self.whole
        return {"log_loss_rise": change["log_loss"], "hit_rate_fall": -change["hit_rate"]}

    def dropped_terms(self) -> pd.DataFrame:
        """Terms of one family, such as memory and memory:brand, go together."""
        families, rows = list(dict.fromkeys(name.partition(":")[0] for name in self._fit.names)), []
        for done, family in enumerate(families, 1):
            rest = self._fit.without({name for name in self._fit.names if name.partition(":")[0] == family})
            rows.append({"term": family, **self._cost(rest, self._tape)})
            report_progress("Weighing terms", done, len(families))
        table = pd.DataFrame(rows, columns=["term", "log_loss_rise", "hit_rate_fall"])
        return table.sort_values("log_loss_rise", ascending=False, ignore_index=True)

    def placebo(self) -> pd.DataFrame | None:
        """The cost of shuffling who is linked to whom. What survives it is popularity, and not peers."""
        market, fit = self.problem.panel.market, self._fit
        if "social" not in fit.names or not market.network.nnz:
            return None
        rows, local = [], market.population.local
        for shuffle in range(SHUFFLES):
            order = np.lexsort(
                (np.random.default_rng([self.problem.job.seed, shuffle]).random(len(local)), local)
            )
            shuffled = copy(market)
            shuffled.network = market.network[order][:, order]
            peers = record(
                self.problem.facts,
                {"social": fit.keys["social"]},
                self._lines,
                shelves=False,
                market=shuffled,
            )
            rows.append(
                {"network": f"shuffle {shuffle + 1}", **self._cost(fit, self._tape.with_values(peers))}
            )
        return pd.DataFrame(rows)
