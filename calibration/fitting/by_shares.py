"""Fitting a log by its weekly shares: each candidate runs the training period freely.

A stable term, such as taste, learns from real purchases alone, and a free run makes none. So it follows the
log as in a replay. Shares cannot tell who likes what, so its weight is the one that the purchases give.
"""

from dataclasses import replace

import numpy as np

from abm.day import choice_of
from abm.runtime.errors import InputError
from abm.terms import term_class
from abm.terms.base import parameters_of, plain_terms
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.price import PriceResponse, hold_price
from calibration.fitting.problem import LogProblem, Solution
from calibration.fitting.share_search import LEAST_WEIGHT, ShareSearch
from calibration.idle_keys import refuse
from calibration.objectives.fit import Fit
from calibration.objectives.shares import GivenOccasions, WeeklySales
from calibration.replay.loop import on_log

EVALUATIONS = 240  # a budget
RUN_CELLS = 6_000_000  # lines x products; a larger log is run on a sample of its customers
LEAST_WEEKS = 4  # a judgement
ABOUT_THE_GUIDE = 0.5  # the prior spread of a coefficient around what the purchases themselves say


def fit_by_shares(problem: LogProblem) -> Solution:
    panel, job = problem.panel, problem.job
    if not panel.dated:
        raise InputError("objective: weekly shares need dates, and the log has none. Use `log_loss`.")
    guide, response = _first_fit(problem)
    lines = problem.sample(RUN_CELLS, whole_customers=True)
    everyone = lines.sum() == panel.training.sum()
    free = {
        name
        for name in guide.names
        if not ((kind := term_class(name)).stable or kind.learns) and (everyone or not kind.across_customers)
    }
    start = guide.without(set(guide.names) - free)
    search = ShareSearch(
        _weekly_sales(problem, guide.without(free), lines),
        start,
        [each for each in problem.parameters if each.name in parameters_of(free)],
        problem.tremble_bounds(LEAST_WEIGHT) if guide.appeal is None else (guide.tremble, guide.tremble),
        job.shrinkage,
        centre=start.beta[0],
        spread=ABOUT_THE_GUIDE,
    )
    held = {response.term: guide.mean_beta[response.term]} if response else {}
    best, found = search.best_of(problem, EVALUATIONS, held)
    price = response.unconstrained if response else None
    if best.logit and best.price_term and not price:
        price = search.price_response(best)[1]
    beta = best.mean_beta.combine_first(guide.mean_beta)[list(guide.names)].to_numpy()
    fit = replace(search.sales.settled(best), names=guide.names, beta=beta[None])
    problem.replay.update(fit.keys)
    error = search.sales.error(search.sales.fitted(best))
    return Solution(fit, found, error, appeal_spread=0.3, unconstrained_price=price)


def _first_fit(problem: LogProblem) -> tuple[Fit, PriceResponse | None]:
    """By likelihood, with the price response that it holds, if any."""
    job, guide = problem.job, problem.start
    if guide.appeal is not None:  # the inner step sets it, which leaves nothing for the terms that track it
        tracking = plain_terms(guide.names, lambda kind: kind.tracks_appeal)
        stated = [name for name in tracking if name in job.stated_terms]
        refuse({f"terms: {name}": "a fit by shares sets `appeal` in its place" for name in stated})
        guide = guide.without(set(tracking))
    prior = Prior.of(job, 0.5)
    guide = Newton(problem.panel, problem.training, prior).polish(replace(guide, logit=True), 0.1)
    guide, prior, response = hold_price(problem, guide, prior)
    if response:
        guide = Newton(problem.panel, problem.training, prior).polish(guide, 0.1)
    return replace(guide, logit=job.rule == "logit"), response


def _weekly_sales(problem: LogProblem, held: Fit, wanted: np.ndarray) -> WeeklySales:
    panel = problem.panel
    week = panel.week_of(panel.day) - panel.week_of(panel.day[0])
    # A week's actual shelves show all of its lines, so one that the hold-out cuts in two is left out.
    weeks = int(week[~panel.training].min(initial=week[-1] + 1))
    if weeks < LEAST_WEEKS:
        raise InputError(
            f"objective: `shares` needs {LEAST_WEEKS} weeks before the hold-out. Use `log_loss`."
        )
    recording = problem.recording.select(wanted & (week < weeks)).fittable()
    utility = {
        line: row
        for chunk in recording
        for line, row in zip(chunk.line.tolist(), chunk.utility(held.names, held.beta[0], None), strict=True)
    }
    lines, days = np.sort(recording.lines), dict[int, list[GivenOccasions]]()
    kept = np.isin(np.arange(len(panel)), lines)
    no_terms = held.without(set(held.names)).coefficients()
    log = on_log(problem.facts, "actual", panel.market, choice_of(panel.market, no_terms))
    for day in np.unique(panel.day[lines]).tolist():
        for occasions in log.arrivals.occasions(day, None):
            if len(some := occasions.take(kept[occasions.line])):
                own = np.asarray(some.line)
                rows = np.array([utility[line] for line in own.tolist()]) if held.names else None
                visits = GivenOccasions(**vars(log.block(some)), week=int(week[own[0]]), held=rows)
                days.setdefault(day, []).append(visits)
    actual = np.zeros((weeks, len(panel.market.catalog)))
    np.add.at(actual, (week[lines], panel.product[lines]), 1)
    return WeeklySales(panel.market, days, actual)
