"""The weights that totals can tell, by how shares move with prices and promotions, and linger after."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from abm.market import Market
from abm.runtime.errors import InputError
from abm.terms import term_class
from calibration.fitting.fit import Fit
from calibration.fitting.problem import Estimate
from calibration.fitting.share_search import ShareSearch
from calibration.idle_keys import idle_parameters, refuse
from calibration.search import search
from calibration.totals.weeks import Weeks
from calibration.validation.evidence import weights_in

ON_THE_SHELF = ("price", "promotion")
TELLABLE = ("ideal_point", *ON_THE_SHELF, "social", "memory")
EVALUATIONS, NEWTON_STEPS = 120, 4
HALF_LIVES = (7.0, 120.0)  # from one week, to what the burn-in can fill
WEEKLY_CELLS, LEAST_CONSUMERS, MOST_CONSUMERS = 40_000, 500, 1400  # of the made-up population


class TotalsFit:
    def __init__(self, weeks: Weeks) -> None:
        self.weeks, job = weeks, weeks.job
        if job.rule != "logit":
            raise InputError("choice: sales totals are fitted with `logit`. Remove `choice`.")
        count = np.clip(WEEKLY_CELLS // len(weeks.ids), LEAST_CONSUMERS, MOST_CONSUMERS)
        self.market = market = Market(weeks.document(int(count)))
        varies = {
            "price": weeks.moves(weeks.price),
            "promotion": weeks.moves(weeks.promotion),
            "ideal_point": bool(market.catalog.space.names),
            "social": job.network is not None,
        }
        names = self._terms()
        refuse(idle_parameters(job.fixed, names))
        self.silent = [name for name in names if not varies.get(name, True)]
        names = [name for name in names if name not in self.silent]
        if not names:
            raise InputError("None of the terms varies in this data. Fit `model: habitual`.")
        sales = weeks.shopped_by(market, range(weeks.training))
        declared = {each.name: each for name in names for each in term_class(name).parameters}
        settings = {name: job.fixed.get(name, each.default) for name, each in declared.items()}
        free = [
            replace(each, fit=HALF_LIVES) if name == "memory_half_life" else each
            for name, each in declared.items()
            if each.fit and name not in job.fixed
        ]
        # A choice at random and a weaker response look alike in totals, so the hand is not fitted.
        tremble = job.fixed.get("trembling_hand", 0.0)
        level = np.log((sales.actual.sum(axis=0) + 1) / (weeks.available[: weeks.training].sum(axis=0) + 1))
        unsold = ~sales.actual.any(axis=0)
        appeal = np.where(unsold, 0, level - level[~unsold].mean())
        fit = Fit(tuple(names), np.ones((1, len(names))), tremble, True, appeal, settings)
        self.search = ShareSearch(sales, fit, free, (tremble, tremble), job.shrinkage)
        for steps in (2, NEWTON_STEPS):  # how noisy the weeks are is judged anew, once the fit is near
            self.search = replace(self.search, start=self.search.polished(self.search.start, steps))

    def _terms(self) -> list[str]:
        job = self.weeks.job
        stated = [name for name in job.stated_terms if name != "appeal"]
        for name in stated:
            kind = term_class(name)
            if name not in TELLABLE and (kind.stable or kind.learns or kind.followed_alone or "*" in name):
                raise InputError(f"terms: {name} needs customers' own purchases, which sales totals lack.")
        usual = TELLABLE if job.network else set(TELLABLE) - {"social"}
        return [name for name in job.wanted_terms if name in usual or name in stated]

    def estimate(self, checkpoints: Path | None) -> Estimate:
        job, shares = self.weeks.job, self.search
        found = search(
            shares.loss,
            shares.dimensions(),
            job.search,
            seed=job.seed,
            default_evaluations=EVALUATIONS,
            starts=shares.point_of(shares.start),
            checkpoint=checkpoints and checkpoints / "search.json",
        )
        best, sales = shares.polished(shares.fit_at(found.best), 1), shares.sales
        covariance, price = shares.price_response(best)
        names = [*best.names, "trembling_hand"]
        return Estimate(
            sales.settled(best),
            found,
            sales.error(sales.fitted(best)),
            covariance=covariance.reindex(index=names, columns=names, fill_value=0.0),
            unconstrained_price=price,
        )

    def weight_table(self, estimate: Estimate) -> pd.DataFrame:
        """Intervals for the shelf's terms alone: the others rest on what was assumed of customers."""
        table = weights_in(estimate.fit.mean_beta, estimate, self.silent, signs=True).set_index("term")
        rough = [name for name in estimate.fit.names if name not in ON_THE_SHELF]
        table.loc[rough, "verdict"], table.loc["trembling_hand", "verdict"] = "rough", "not fitted"
        table.loc[[*rough, "trembling_hand"], ["weight_low", "weight_high", "low", "high"]] = np.nan
        return table.reset_index()
