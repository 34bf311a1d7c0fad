"""Fitting a logit by log loss: the hybrid searches, Newton steps polish, validation picks settings."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from abm.rules import probabilities
from abm.runtime.executor import in_threads
from abm.runtime.progress import report_progress
from abm.terms.base import TREMBLING_HAND
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.parameters import refine_parameters, search_parameters
from calibration.fitting.points import GridPoints
from calibration.fitting.price import PriceResponse
from calibration.fitting.problem import LogProblem, Solution
from calibration.fitting.terms import has_learner
from calibration.objectives.fit import Fit, chance_of
from calibration.objectives.predictions import predict
from calibration.objectives.statistics import Z_90
from calibration.replay.loop import record
from calibration.replay.recording import Chunk, Recording
from calibration.search import Dimension, SearchResult

EVALUATIONS = 640
GRID_SIZE = 5
SEARCH_CELLS = 150_000
TUNING_CELLS = 5_000_000  # settings are chosen on a sample of customers that is at most this large
APPEAL_SPREADS = (0.05, 0.3, 1.0)  # from attributes explaining nearly all of appeal, to little of it
MOST_SEGMENTS = 3
LEAST_GAIN = 0.003  # of validation log loss, for a more flexible setting; a judgement
LEAST_LINES = 20  # to fit on and to validate on; a judgement
ROUGH, FINE, EXACT = 0.3, 0.01, 1e-6  # of log-likelihood; 0.5 is an error of one standard error
TASK, STAGES = "Fitting", 6


def fit_by_likelihood(problem: LogProblem) -> Solution:
    return _Procedure(problem).run()


class _Procedure:
    def __init__(self, problem: LogProblem) -> None:
        self.problem, self.panel, self.job = problem, problem.panel, problem.job
        self.prior = Prior.of(self.job, APPEAL_SPREADS[1], self.job.shrinkage)
        self.tuning = problem.sample(TUNING_CELLS, whole_customers=True)
        self.trials: list[dict] = []
        self.passes = 0

    def polish(self, fit: Fit, recording: Recording, tolerance: float, prior: Prior | None = None) -> Fit:
        newton = Newton(self.panel, recording, prior or self.prior)
        fit = newton.polish(fit, tolerance)
        self.passes += newton.passes
        return fit

    def run(self) -> Solution:
        problem, price = self.problem, None
        report_progress(TASK, 0, STAGES)
        fit = self.polish(problem.start, problem.recording.select(self.tuning), 1.0)
        if fit.price_term and not problem.facts.shows_response:
            price = PriceResponse(problem, fit, self.prior, fit.price_term)
            fit = price.applied(fit)
            self.prior = self.prior.holding(price.term)
            if problem.facts.supplied:  # stores' prices now count twice, which it would take for noise
                fit = replace(fit, tremble=price.fit.tremble)
                self.prior = self.prior.holding(TREMBLING_HAND)
        report_progress(TASK, 1, STAGES)
        fit = self.choose_shrinkage(fit)
        report_progress(TASK, 2, STAGES)
        if has_learner(fit.names):
            fit, found, intervals = search_parameters(problem, fit, self.prior)
        else:
            searched, found = self.search(fit)
            fit, intervals = refine_parameters(problem, fit, searched, self.prior)
        problem.replay.update(fit.keys)
        report_progress(TASK, 3, STAGES)
        fit = self.choose_segments(fit)
        report_progress(TASK, 4, STAGES)
        training = problem.training
        if price and len(fit.beta) > 1:
            fit = price.applied(fit, fit.membership(self.panel, training))
        tolerance = FINE if len(fit.beta) == 1 else ROUGH
        fit = self.polish(fit, training, tolerance if self.job.shrinkage else EXACT)
        report_progress(TASK, 5, STAGES)
        solution = replace(self.with_errors(fit, found, price), parameter_intervals=intervals)
        report_progress(TASK, STAGES, STAGES)
        return solution

    def validated(self, fit: Fit, prior: Prior, setting: str, value: float) -> tuple[np.ndarray, Fit]:
        """The loss of each validation line, after a fit on the lines before them."""
        recording = self.problem.recording.select(self.tuning).fittable()
        fit = self.polish(fit, recording.select(~self.panel.validation), ROUGH, prior)
        membership = fit.line_membership(self.panel, recording)
        losses = -np.log(predict(fit, recording.select(self.panel.validation), membership)["probability"])
        self.trials.append({"setting": setting, "value": value, "validation_log_loss": losses.mean()})
        return losses.to_numpy(float), fit

    @property
    def can_validate(self) -> bool:
        return LEAST_LINES <= (self.tuning & self.panel.validation).sum() < self.tuning.sum() - LEAST_LINES

    def choose_shrinkage(self, fit: Fit) -> Fit:
        if fit.appeal is None or not self.job.shrinkage or not self.can_validate:
            return fit
        best_losses, best = None, replace(fit, appeal=np.zeros_like(fit.appeal))
        for spread in APPEAL_SPREADS:
            prior = replace(self.prior, appeal_spread=spread)
            losses, tried = self.validated(best, prior, "appeal spread", spread)
            if best_losses is None or _improves(losses, best_losses):
                best_losses, best, self.prior = losses, tried, prior
        return best

    def choose_segments(self, pooled: Fit) -> Fit:
        wanted = self.job.segments
        if not set(pooled.names) - self.prior.held or wanted == 1:
            return pooled
        splitter = Newton(self.panel, self.problem.recording.select(self.tuning), self.prior)
        if wanted != "auto":
            return splitter.split(self.polish(pooled, splitter.recording, ROUGH), wanted)
        if self.job.model != "full" or self.job.terms or not self.can_validate:
            return pooled
        losses, pooled = self.validated(pooled, self.prior, "segments", 1)
        best = pooled
        for count in range(2, MOST_SEGMENTS + 1):
            split_losses, split = self.validated(splitter.split(pooled, count), self.prior, "segments", count)
            if not _improves(split_losses, losses):
                break
            losses, best = split_losses, split
        return best

    def search(self, fit: Fit) -> tuple[Fit, SearchResult]:
        """The hybrid, over weights, trembling hand and parameters, on a sample and with appeal held."""
        problem = self.problem
        candidates = GridPoints(fit, problem.parameters, GRID_SIZE)
        recording = record(problem.facts, candidates.keys, problem.sample(SEARCH_CELLS)).fittable()
        pieces = [piece for chunk in recording for piece in chunk.pieces(SEARCH_CELLS // 16)]
        ready = [
            (piece, piece.dense(list(candidates.keys)), piece.utility([], fit.beta[0, :0], fit.appeal))
            for piece in pieces
        ]

        def loss(points: np.ndarray) -> np.ndarray:
            beta, tremble = candidates.coefficients(points).astype(np.float32), points[:, -1:]
            sums = in_threads(lambda item: _log_likelihoods(*item, beta, tremble), ready)
            return -np.sum(sums, axis=0) / max(1, len(recording.lines)) + np.zeros(len(points))

        weights = []
        for name, beta, floor in zip(fit.names, fit.beta[0], self.prior.floors(fit.names), strict=True):
            reach = 0 if name in self.prior.held else 1 + abs(beta)
            weights.append(Dimension(name, min(beta, max(floor, beta - reach)), beta + reach))
        dimensions = candidates.dimensions(weights, problem.tremble_bounds())
        found = problem.search(loss, dimensions, EVALUATIONS, candidates.point_of(fit))
        return candidates.fit_at(found.best), found

    def with_errors(self, fit: Fit, found: SearchResult, price: PriceResponse | None) -> Solution:
        training, names = self.problem.training, [*fit.names, TREMBLING_HAND]
        covariance, appeal_error = Newton(self.panel, training, self.prior).errors(fit)
        table = pd.DataFrame(covariance, names, names)
        unconstrained = None
        if price:
            unconstrained = price.unconstrained
            table.loc[price.term, price.term] = unconstrained[1] ** 2
        elif term := fit.price_term:
            free = fit
            if not fit.beta[:, fit.names.index(term)].all():
                free = self.polish(fit, training, 0.1, replace(self.prior, signs=False))
            unconstrained = float(free.mean_beta[term]), float(np.sqrt(table.loc[term, term]))
        membership = fit.line_membership(self.panel, training)
        loss = -logsumexp(fit.log_chances(training), b=membership[training.lines], axis=1).mean()
        return Solution(
            fit,
            found,
            float(loss),
            self.prior.appeal_spread,
            table,
            None if fit.appeal is None else appeal_error,
            unconstrained,
            trials=pd.DataFrame(self.trials) if self.trials else None,
            newton_passes=self.passes,
        )


def _improves(losses: np.ndarray, simpler: np.ndarray) -> bool:
    """The more flexible setting has to win a one-sided paired test at 5%."""
    gain = simpler - losses
    return bool(gain.mean() > max(LEAST_GAIN, Z_90 * gain.std() / np.sqrt(len(gain))))


def _log_likelihoods(
    chunk: Chunk, values: np.ndarray, base: np.ndarray, beta: np.ndarray, tremble: np.ndarray
) -> np.ndarray:
    """For each candidate, from dense (columns, occasions, products) values."""
    utility = (beta @ values.reshape(len(values), base.size) + base.ravel()).reshape(-1, base.shape[1])
    shares = probabilities(utility, logit=True).reshape(len(beta), *base.shape)
    untrembled = shares[:, np.arange(len(base)), chunk.chosen]
    return np.log(chance_of(chunk, untrembled, tremble)).sum(axis=1)
