"""Fitting a logit by log loss: Newton steps fit the weights, and the hybrid what is not concave.

Validation on the latest training lines picks the shrinkage of appeal and the number of segments.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from abm.runtime.progress import report_progress
from abm.terms.base import TREMBLING_HAND
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.parameters import search_parameters
from calibration.fitting.price import PriceResponse, hold_price
from calibration.fitting.problem import LogProblem, Solution
from calibration.fitting.segments import split
from calibration.job import MODELS
from calibration.objectives.fit import Fit
from calibration.objectives.predictions import predict
from calibration.objectives.statistics import Z_90
from calibration.replay.recording import Recording
from calibration.search import SearchResult

TUNING_CELLS = 5_000_000  # settings are chosen on a sample of customers that is at most this large
APPEAL_SPREADS = (0.05, 0.3, 1.0)  # from attributes explaining nearly all of appeal, to little of it
MOST_SEGMENTS = 3  # a budget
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
        problem = self.problem
        report_progress(TASK, 0, STAGES)
        fit = self.polish(problem.start, problem.recording.select(self.tuning), 1.0)
        fit, self.prior, price = hold_price(problem, fit, self.prior)
        report_progress(TASK, 1, STAGES)
        fit = self.choose_shrinkage(fit)
        report_progress(TASK, 2, STAGES)
        fit, found, intervals = search_parameters(problem, fit, self.prior)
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
        best_losses = None
        best = replace(fit, appeal=np.zeros_like(fit.appeal))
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
        recording = self.problem.recording.select(self.tuning)
        if wanted != "auto":
            newton = Newton(self.panel, recording, self.prior)
            return split(self.problem, newton, self.polish(pooled, recording, ROUGH), wanted)
        if not MODELS[self.job.model].tries_segments or self.job.terms or not self.can_validate:
            return pooled
        losses, pooled = self.validated(pooled, self.prior, "segments", 1)
        newton = Newton(self.panel, recording.select(~self.panel.validation), self.prior)
        best = pooled
        for count in range(2, MOST_SEGMENTS + 1):
            start = split(self.problem, newton, pooled, count)
            split_losses, tried = self.validated(start, self.prior, "segments", count)
            if not _improves(split_losses, losses):
                break
            losses, best = split_losses, tried
        return best

    def with_errors(self, fit: Fit, found: SearchResult, price: PriceResponse | None) -> Solution:
        training = self.problem.training
        names = [*fit.names, TREMBLING_HAND]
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
