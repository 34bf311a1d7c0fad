"""Fitting by which product has the highest utility: hit rate, and the log loss of the `max` rule."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from abm.terms import Appeal, term_class
from abm.values import Table
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.points import GridPoints
from calibration.fitting.problem import LogProblem, Solution
from calibration.objectives.fit import Fit
from calibration.objectives.hit_rate import HitScorer
from calibration.objectives.predictions import predict, scores_of
from calibration.replay.loop import record
from calibration.replay.recording import Chunk, Recording
from calibration.search import Dimension

EVALUATIONS = 5000  # a budget
GRID_SIZE = 12  # values of each parameter; a budget
APPEAL_SPREAD = 0.3  # the middle one of those that a fit by likelihood tries
LEAST_WEIGHT = 1e-3  # of the largest: enough to break ties, and never a tie itself
LEAST_TREMBLE = 1e-4  # so that a miss has a finite log loss
SHARPNESS = 10.0  # the `max` rule ignores it
MOST_VALUES = 2_500_000_000  # lines x products x columns that the search looks at
MANY_TERMS = 8  # beyond this few rivals can be pruned, so fewer lines fit in memory


def fit_by_hits(problem: LogProblem) -> Solution:
    job, guide = problem.job, problem.start
    if guide.appeal is not None or any(term_class(name).signed for name in guide.names):
        # Hits cannot tell hundreds of constants, and pruning must know each weight's sign.
        guide = Newton(problem.panel, problem.training, Prior(APPEAL_SPREAD)).polish(
            replace(guide, logit=True), 0.1
        )
    candidates = GridPoints(guide, problem.parameters, GRID_SIZE)
    columns, family = list(candidates.keys), candidates.family
    sign = np.where(guide.beta[0] < 0, -1.0, 1.0)
    budget = MOST_VALUES // len(columns) // (1 if len(guide.names) <= MANY_TERMS else 100)
    recording = record(problem.facts, candidates.keys, problem.sample(budget)).fittable()
    scale = max(1.0, 2 * np.abs(guide.beta).max(initial=0))
    if guide.appeal is None:
        scorer = HitScorer(recording, columns, family, sign[family])
    else:
        recording = _with_appeal(recording, guide.appeal)
        scorer = HitScorer(
            recording, [*columns, Appeal.name], np.append(family, -1), np.append(sign[family], 1)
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
    total = fit.beta.sum() or SHARPNESS
    fit = _rescaled(replace(fit, beta=fit.beta * sign, logit=job.rule == "logit"), SHARPNESS / total)
    problem.replay.update(fit.keys)
    if job.goal == "hit_rate":
        fit = _fit_noise(problem, fit)
    scores = scores_of(predict(fit, problem.training))
    achieved = 1 - scores["hit_rate"] if job.goal == "hit_rate" else scores["log_loss"]
    return Solution(fit, found, achieved, APPEAL_SPREAD)


def _with_appeal(recording: Recording, appeal: np.ndarray) -> Recording:
    def column(chunk: Chunk) -> Table:
        return Table(appeal[None, chunk.products].astype(np.float32), np.zeros(len(chunk.line), np.int32))

    return Recording(
        replace(chunk, values={**chunk.values, Appeal.name: [column(chunk)]}) for chunk in recording
    )


def _rescaled(fit: Fit, factor: float) -> Fit:
    return replace(fit, beta=fit.beta * factor, appeal=None if fit.appeal is None else fit.appeal * factor)


def _fit_noise(problem: LogProblem, fit: Fit) -> Fit:
    """Hit rate alone always drives the trembling hand to 0, and cannot see sharpness. Likelihood can."""
    recording = problem.training
    least, most = problem.tremble_bounds(LEAST_TREMBLE)
    at_random = 1 / np.concatenate([chunk.offered for chunk in recording])

    def best_tremble(factor: float) -> tuple[float, float]:
        untrembled = np.exp(replace(_rescaled(fit, factor), tremble=0.0).log_chances(recording)[:, 0])
        best = minimize_scalar(
            lambda e: -np.log((1 - e) * untrembled + e * at_random).mean(), bounds=(least, most)
        )
        return float(best.fun), float(best.x)

    factor = 1.0
    if fit.logit:
        best = minimize_scalar(lambda x: best_tremble(np.exp(x))[0], bounds=(-4, 4), options={"xatol": 0.01})
        factor = np.exp(best.x)
    return replace(_rescaled(fit, factor), tremble=best_tremble(factor)[1])
