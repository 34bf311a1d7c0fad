"""Fitting by which product has the highest utility: hit rate, and the log loss of the `max` rule."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from abm.terms import term_class
from abm.values import Table
from calibration.fitting.candidates import Candidates
from calibration.fitting.fit import Fit
from calibration.fitting.hits import HitScorer
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import Estimate, Problem
from calibration.replay.loop import record
from calibration.replay.tape import Chunk, Tape
from calibration.search import Dimension
from calibration.validation.predictions import predict

EVALUATIONS = 5000
GRID_SIZE = 12
LEAST_WEIGHT = 1e-3  # of the largest: enough to break ties, and never a tie itself
LEAST_TREMBLE = 1e-4
SHARPNESS = 10.0  # the `max` rule ignores it
MOST_VALUES = 2_500_000_000  # lines x products x columns that the search looks at
MANY_TERMS = 8  # beyond this few rivals can be pruned, so fewer lines fit in memory


def fit_by_hits(problem: Problem) -> Estimate:
    job, guide = problem.job, problem.start
    if guide.appeal is not None or any(term_class(name).signed for name in guide.names):
        # Hits cannot tell hundreds of constants, and pruning must know each weight's sign.
        guide = Newton(problem.panel, problem.training, Prior(0.3)).polish(replace(guide, logit=True), 0.1)
    candidates = Candidates(guide, problem.parameters, GRID_SIZE)
    columns, family = list(candidates.keys), candidates.family
    sign = np.where(guide.beta[0] < 0, -1.0, 1.0)
    budget = MOST_VALUES // len(columns) // (1 if len(guide.names) <= MANY_TERMS else 100)
    tape = record(problem.facts, candidates.keys, problem.sample(budget)).fittable()
    scale = max(1.0, 2 * np.abs(guide.beta).max(initial=0))
    if guide.appeal is None:
        scorer = HitScorer(tape, columns, family, sign[family])
    else:
        scorer = HitScorer(
            _with_appeal(tape, guide.appeal),
            [*columns, "appeal"],
            np.append(family, -1),
            np.append(sign[family], 1),
        )

    def loss(points: np.ndarray) -> np.ndarray:
        coefficients = candidates.coefficients(points) * sign[family]
        if guide.appeal is not None:
            coefficients = np.column_stack([coefficients, np.ones(len(points))])
        if job.goal == "hit_rate":
            return 1 - scorer.hit_rate(coefficients)
        return scorer.log_loss(coefficients, points[:, -1])

    weights = [Dimension(name, LEAST_WEIGHT * scale, scale, log=True) for name in guide.names]
    tremble = (0.0, 0.0) if job.goal == "hit_rate" else problem.tremble_bounds(LEAST_TREMBLE)
    starts = np.abs(candidates.point_of(guide)) if guide.beta.any() else None
    found = problem.search(loss, candidates.dimensions(weights, tremble), EVALUATIONS, starts)
    fit = candidates.fit_at(found.best)
    fit = _rescaled(
        replace(fit, beta=fit.beta * sign, logit=job.rule == "logit"),
        SHARPNESS / (found.best[: len(sign)].sum() or SHARPNESS),
    )
    problem.retune(fit)
    if job.goal == "hit_rate":
        fit = _fit_noise(problem, fit)
    predictions = predict(fit, problem.panel, problem.training)
    achieved = (
        1 - predictions["hit"].mean()
        if job.goal == "hit_rate"
        else -np.log(predictions["probability"]).mean()
    )
    return Estimate(fit, found, float(achieved), appeal_spread=0.3)


def _with_appeal(tape: Tape, appeal: np.ndarray) -> Tape:
    def column(chunk: Chunk) -> Table:
        return Table(appeal[None, chunk.products].astype(np.float32), np.zeros(len(chunk.line), np.int32))

    return Tape(replace(chunk, values={**chunk.values, "appeal": [column(chunk)]}) for chunk in tape)


def _rescaled(fit: Fit, factor: float) -> Fit:
    return replace(fit, beta=fit.beta * factor, appeal=None if fit.appeal is None else fit.appeal * factor)


def _fit_noise(problem: Problem, fit: Fit) -> Fit:
    """Hit rate alone always drives the trembling hand to 0, and cannot see sharpness. Likelihood can."""
    tape, (least, most) = problem.training, problem.tremble_bounds(LEAST_TREMBLE)
    at_random = 1 / np.concatenate([chunk.offered for chunk in tape])

    def best_hand(factor: float) -> tuple[float, float]:
        deliberate = np.exp(replace(_rescaled(fit, factor), tremble=0.0).log_chances(tape)[:, 0])
        best = minimize_scalar(
            lambda e: -np.log((1 - e) * deliberate + e * at_random).mean(), bounds=(least, most)
        )
        return float(best.fun), float(best.x)

    factor = 1.0
    if fit.logit:
        factor = np.exp(
            minimize_scalar(lambda x: best_hand(np.exp(x))[0], bounds=(-4, 4), options={"xatol": 0.01}).x
        )
    return replace(_rescaled(fit, factor), tremble=best_hand(factor)[1])
