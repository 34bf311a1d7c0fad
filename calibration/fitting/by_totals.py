"""The weights that totals can tell, by how shares move with prices and promotions, and linger after."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from abm.market import Market
from abm.runtime.draws import stream, uniform
from abm.runtime.errors import InputError
from abm.state.occasions import occasion_keys
from abm.state.shelf import Shelf
from abm.terms import Term, term_class
from abm.terms.base import TREMBLING_HAND, parameters_of, plain_terms
from calibration.fitting.problem import FitProblem, Solution
from calibration.fitting.share_search import ShareSearch
from calibration.idle_keys import idle_parameters, refuse
from calibration.objectives.fit import Fit
from calibration.objectives.shares import BURN_IN, GivenOccasions, WeeklySales
from calibration.replay.weeks import PURCHASE_RATE, Weeks

BURN_IN_WEEKS = 16
EVALUATIONS, NEWTON_STEPS = 120, 4
HALF_LIVES = (7.0, 120.0)  # from one week, to what the burn-in can fill
WEEKLY_CELLS, LEAST_CONSUMERS, MOST_CONSUMERS = 40_000, 500, 1400  # of the made-up population


class TotalsProblem(FitProblem):
    def __init__(self, weeks: Weeks, checkpoints: Path | None = None) -> None:
        super().__init__(job := weeks.job, checkpoints)
        self.weeks = weeks
        if job.rule != "logit":
            raise InputError("choice: sales totals are fitted with `logit`. Remove `choice`.")
        count = np.clip(WEEKLY_CELLS // len(weeks.ids), LEAST_CONSUMERS, MOST_CONSUMERS)
        self.market = Market(weeks.document(int(count)))
        names = self._terms()
        refuse(idle_parameters(job.fixed, names))
        self.silent = plain_terms(names, lambda kind: kind.told_by_totals and not self._varies(kind))
        names = [name for name in names if name not in self.silent]
        if not names:
            raise InputError("None of the terms varies in this data. Fit `model: habitual`.")
        self.sales = sales = shopped_by(weeks, self.market, range(weeks.training))
        declared = parameters_of(names)
        settings = {name: job.fixed.get(name, each.default) for name, each in declared.items()}
        self.parameters = [
            replace(each, fit=HALF_LIVES) if each.half_life_of == "own" else each
            for name, each in declared.items()
            if each.fit and name not in job.fixed
        ]
        # A choice at random and a weaker response look alike in totals, so the trembling hand is not fitted.
        tremble = job.fixed.get(TREMBLING_HAND, 0.0)
        level = np.log((sales.actual.sum(axis=0) + 1) / (weeks.available[: weeks.training].sum(axis=0) + 1))
        unsold = ~sales.actual.any(axis=0)
        appeal = np.where(unsold, 0, level - level[~unsold].mean())
        self.start = Fit(tuple(names), np.ones((1, len(names))), tremble, True, appeal, settings)

    def _terms(self) -> list[str]:
        job = self.job
        stated = [name for name in job.stated_terms if not term_class(name).is_appeal]
        told = plain_terms(job.wanted_terms, lambda kind: kind.told_by_totals)
        for name in stated:
            kind = term_class(name)
            if name not in told and (kind.stable or kind.learns or kind.is_choice_mode or "*" in name):
                raise InputError(f"terms: {name} needs customers' own purchases, which sales totals lack.")
        usual = [name for name in told if job.network or not term_class(name).reads_network]
        return [name for name in job.wanted_terms if name in usual or name in stated]

    def _varies(self, kind: type[Term]) -> bool:
        if kind.is_price or kind.is_promotion:
            return self.weeks.moves(self.weeks.price if kind.is_price else self.weeks.promotion)
        if kind.reads_ideal_points:
            return bool(self.market.catalog.space.names)
        return self.job.network is not None or not kind.reads_network


def shelf_terms(fit: Fit) -> list[str]:
    """Those whose weights totals tell by themselves. The others rest on what was assumed of customers."""
    return plain_terms(fit.names, lambda kind: kind.told_by_totals and kind.reads_shelf)


def fit_by_totals(problem: TotalsProblem) -> Solution:
    sales, start = problem.sales, problem.start
    search = ShareSearch(sales, start, problem.parameters, (start.tremble,) * 2, problem.job.shrinkage)
    for steps in (2, NEWTON_STEPS):  # how noisy the weeks are is judged anew, once the fit is near
        search = replace(search, start=search.polished(search.start, steps))
    best, found = search.best_of(problem, EVALUATIONS)
    best = search.polished(best, 1)
    covariance, price = search.price_response(best)
    names = [*best.names, TREMBLING_HAND]
    covariance = covariance.reindex(index=names, columns=names, fill_value=0.0)
    error = sales.error(sales.fitted(best))
    return Solution(sales.settled(best), found, error, covariance=covariance, unconstrained_price=price)


def shopped_by(weeks: Weeks, market: Market, span: range) -> WeeklySales:
    """Purchases fall on Thursdays. Habits form in a burn-in, at the training weeks' average shelf.

    Everyone's probabilities count each week, so that who happens to buy adds no noise to the shares.
    """
    population, days = market.population, {}
    consumer, zeros = np.arange(len(population), dtype=np.int32), np.zeros(len(population), np.int32)
    before = slice(weeks.training)
    average = np.exp(np.log(weeks.price[before]).mean(axis=0)), weeks.promotion[before].mean(axis=0)
    thursdays = (weeks.mondays - weeks.mondays[-1]).days - 4
    for week in range(span.start - BURN_IN_WEEKS, span.stop):
        real = max(week, span.start)
        price, promotion = (weeks.price[week], weeks.promotion[week]) if week == real else average
        shelf = Shelf(weeks.regular[None], price[None], promotion[None], weeks.available[real][None])
        week_key = stream(market.scenario.seed, "week", week + BURN_IN_WEEKS)
        key = occasion_keys(population.keys, consumer, zeros.astype(np.uint64), week_key)
        day, idle = int(thursdays[real]) - 7 * (real - week), uniform(key, "buying") >= PURCHASE_RATE
        counted = week - span.start if week == real else BURN_IN
        products = slice(0, len(weeks.ids))
        days[day] = [
            GivenOccasions(
                day, consumer, zeros, key, 0, products, zeros, shelf, zeros, week=counted, idle=idle
            )
        ]
    return WeeklySales(market, days, weeks.units[span.start : span.stop], runs=3)
