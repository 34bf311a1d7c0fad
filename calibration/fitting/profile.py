"""Parameters that change a term's values, such as a half-life, by their profile likelihood."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from abm.terms import Parameter
from calibration.fitting.fit import Fit
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import Problem
from calibration.replay.loop import record

PROFILE_CELLS = 4_000_000
PRECISION = 0.012  # of a parameter's range
DROP_AT_90 = 1.353  # of log-likelihood, at the ends of a 90% interval


def refine_parameters(
    problem: Problem, fit: Fit, searched: Fit, prior: Prior
) -> tuple[Fit, dict[str, tuple[float, float]]]:
    """The best of the parameters near `fit`'s and `searched`'s, each with weights polished for it."""
    parameters = problem.parameters
    if not parameters:
        return fit, {}
    profile, intervals = Profile(problem, fit, prior, problem.sample(PROFILE_CELLS)), {}
    profile.value_at(searched.settings)
    for parameter in parameters * (1 if len(parameters) == 1 else 3):
        intervals[parameter.name] = profile.refine(parameter)
    return profile.best, intervals


class Profile:
    def __init__(self, problem: Problem, fit: Fit, prior: Prior, lines: np.ndarray) -> None:
        self.problem, self.prior, self.lines = problem, prior, lines
        self.tape, self.keys = record(problem.facts, fit.keys, self.lines), fit.keys
        self.best, self.most = fit, -np.inf
        self.value_at(fit.settings)

    def value_at(self, settings: dict[str, float]) -> float:
        fit = replace(self.best, settings=self.best.settings | settings)
        if changed := {name: key for name, key in fit.keys.items() if key != self.keys[name]}:
            self.tape = self.tape.with_values(record(self.problem.facts, changed, self.lines, shelves=False))
            self.keys = fit.keys
        newton = Newton(self.problem.panel, self.tape, self.prior)
        fit = newton.polish(fit, 0.05)
        if newton.value > self.most:
            self.best, self.most = fit, newton.value
        return newton.value

    def refine(self, parameter: Parameter) -> tuple[float, float]:
        """Move one parameter to its best, and give its 90% interval from a parabola through the profile."""
        to_scale, back = (np.log, np.exp) if parameter.log else (np.asarray, np.asarray)
        low, high = to_scale(bounds := parameter.search_bounds)
        seen = {}

        def loss(place: float) -> float:
            seen[place] = -self.value_at({parameter.name: float(np.clip(back(place), *bounds))})
            return seen[place]

        minimize_scalar(loss, bounds=(low, high), options={"xatol": PRECISION * (high - low)})
        centre = float(to_scale(self.best.settings[parameter.name]))
        offsets, drops = np.array(list(seen)) - centre, np.array(list(seen.values())) + self.most
        telling = np.abs(drops - DROP_AT_90).argsort()[:4]
        bend = offsets[telling] ** 2 @ drops[telling] / max((offsets[telling] ** 4).sum(), 1e-12)
        reach = np.sqrt(DROP_AT_90 / max(bend, 1e-12))
        return float(back(max(low, centre - reach))), float(back(min(high, centre + reach)))
