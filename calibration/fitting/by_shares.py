"""Fitting a log by its weekly shares: each candidate runs the training period freely.

A stable term, such as taste, learns from real purchases alone, and a free run makes none. So it follows the
log as in a replay. Shares cannot tell who likes what, so its weight is the one that the purchases give.
"""

from dataclasses import replace

import numpy as np

from abm.day import choice_of
from abm.runtime.errors import InputError
from abm.terms import term_class
from calibration.fitting.fit import Fit
from calibration.fitting.free_run import Visits, WeeklySales
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.price import PriceResponse
from calibration.fitting.problem import Estimate, Problem
from calibration.fitting.share_search import EVALUATIONS, LEAST_WEIGHT, ShareSearch
from calibration.fitting.terms import TRACKING
from calibration.idle_keys import refuse
from calibration.replay.loop import on_log

RUN_CELLS = 6_000_000  # lines x products; a larger log is run on a sample of its customers
LEAST_WEEKS = 4
ABOUT_THE_GUIDE = 0.5  # the prior spread of a coefficient around what the purchases themselves say


class LogShares:
    """What the search needs, from a first fit by likelihood."""

    def __init__(self, problem: Problem) -> None:
        panel, job = problem.panel, problem.job
        if not panel.dated:
            raise InputError("objective: weekly shares need dates, and the log has none. Use `log_loss`.")
        # Here the inner step sets appeal, which leaves nothing for the terms that track it.
        guide = problem.start.without(set() if problem.start.appeal is None else set(TRACKING))
        dropped = [
            name for name in problem.start.names if name in job.stated_terms and name not in guide.names
        ]
        refuse({f"terms: {name}": "a fit by shares sets `appeal` in its place" for name in dropped})
        prior = Prior(0.5, held=frozenset({"trembling_hand"} & job.fixed.keys()))
        guide = Newton(panel, problem.training, prior).polish(replace(guide, logit=True), 0.1)
        self.price = None
        if "price" in guide.names and not problem.facts.supplied:
            # The log shows a price only where the product sold, which shares would take for a response.
            self.price = PriceResponse(problem, guide, prior)
            prior = replace(prior, held=prior.held | {"price"})
            guide = Newton(panel, problem.training, prior).polish(self.price.applied(guide), 0.1)
        self.guide = guide = replace(guide, logit=job.rule == "logit")
        lines = problem.sample(RUN_CELLS, whole_customers=True)
        everyone = lines.sum() == panel.training.sum()
        kinds = {name: term_class(name) for name in guide.names}
        free = {
            name
            for name, kind in kinds.items()
            if not (kind.stable or kind.learns) and (everyone or not kind.across_customers)
        }
        start = guide.without(set(kinds) - free)
        own = {each.name for name in free for each in kinds[name].parameters}
        self.search = ShareSearch(
            _weekly_sales(problem, guide.without(free), lines),
            start,
            [each for each in problem.parameters if each.name in own],
            problem.tremble_bounds(LEAST_WEIGHT) if guide.appeal is None else (guide.tremble, guide.tremble),
            job.shrinkage,
            centre=start.beta[0],
            spread=ABOUT_THE_GUIDE,
        )
        self.dimensions = self.search.dimensions({"price": guide.mean_beta["price"]} if self.price else {})


def fit_by_shares(problem: Problem) -> Estimate:
    shares = LogShares(problem)
    search, guide = shares.search, shares.guide
    found = problem.search(search.loss, shares.dimensions, EVALUATIONS, search.point_of(search.start))
    best = search.fit_at(found.best)
    price = shares.price.unconstrained if shares.price else None
    if best.logit and "price" in best.names and not price:
        price = search.price_response(best)[1]
    beta = best.mean_beta.combine_first(guide.mean_beta)[list(guide.names)].to_numpy()
    fit = replace(search.sales.settled(best), names=guide.names, beta=beta[None])
    problem.retune(fit)
    error = search.sales.error(search.sales.fitted(best))
    return Estimate(fit, found, error, appeal_spread=0.3, unconstrained_price=price)


def _weekly_sales(problem: Problem, held: Fit, wanted: np.ndarray) -> WeeklySales:
    panel = problem.panel
    week = panel.week_of(panel.day) - panel.week_of(panel.day[0])
    # A week's actual shelves show all of its lines, so one that the hold-out cuts in two is left out.
    weeks = int(week[~panel.training].min(initial=week[-1] + 1))
    if weeks < LEAST_WEEKS:
        raise InputError(
            f"objective: `shares` needs {LEAST_WEEKS} weeks before the hold-out. Use `log_loss`."
        )
    tape = problem.tape.select(wanted & (week < weeks)).fittable()
    utility = {
        line: row
        for chunk in tape
        for line, row in zip(chunk.line.tolist(), chunk.utility(held.names, held.beta[0], None), strict=True)
    }
    lines, days = np.sort(tape.lines), dict[int, list[Visits]]()
    kept = np.isin(np.arange(len(panel)), lines)
    log = on_log(
        problem.facts,
        "actual",
        panel.market,
        choice_of(panel.market, held.without(set(held.names)).coefficients()),
    )
    for day in np.unique(panel.day[lines]).tolist():
        for occasions in log.arrivals.occasions(day, None):
            if len(some := occasions.take(kept[occasions.line])):
                own = np.asarray(some.line)
                rows = np.array([utility[line] for line in own.tolist()]) if held.names else None
                visits = Visits(**vars(log.block(some)), week=int(week[own[0]]), held=rows)
                days.setdefault(day, []).append(visits)
    actual = np.zeros((weeks, len(panel.market.catalog)))
    np.add.at(actual, (week[lines], panel.product[lines]), 1)
    return WeeklySales(panel.market, days, actual)
