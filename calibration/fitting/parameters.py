"""Parameters that change a term's values, such as a half-life, by their profile likelihood."""

import numpy as np
from scipy.optimize import minimize_scalar

from abm.runtime.draws import keys_of, uniform
from abm.terms import Parameter
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.points import dimension_of
from calibration.fitting.problem import LogProblem
from calibration.objectives.fit import Fit
from calibration.objectives.statistics import Z_90
from calibration.replay.loop import Replay
from calibration.search import SearchResult

SAMPLE_CELLS = 2_000_000
SAMPLE_MARKET_DAYS = 1000  # a replay also pays for each day of each market, however few its orders
EVALUATIONS = 12  # for each parameter
PROFILE_CELLS = 4_000_000
PRECISION = 0.012  # of a parameter's range
DROP_AT_90 = Z_90**2 / 2  # of log-likelihood, at the ends of a 90% interval


def refine_parameters(
    problem: LogProblem, fit: Fit, searched: Fit, prior: Prior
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


def parameter_sample(problem: LogProblem) -> np.ndarray:
    """The training lines of some whole markets, thinned where they are still too many."""
    panel = problem.panel
    catalog, local = panel.market.catalog, panel.local[panel.training]
    count = len(catalog.markets)
    cells = np.bincount(local, minlength=count) * np.bincount(catalog.local)
    days = np.bincount(np.unique(panel.day[panel.training] * count + local) % count, minlength=count)
    order = uniform(keys_of(catalog.markets), problem.job.seed, "markets").argsort()
    cost = np.maximum(cells / SAMPLE_CELLS, days / SAMPLE_MARKET_DAYS)[order]
    taken = order[cost.cumsum() - cost < 1]
    lines = np.isin(panel.local, taken)
    return lines & problem.sample(int(SAMPLE_CELLS * cells.sum() / cells[taken].sum()) + 1)


def search_parameters(
    problem: LogProblem, fit: Fit, prior: Prior
) -> tuple[Fit, SearchResult, dict[str, tuple[float, float]]]:
    """The best fit, the search that led to it, and each parameter's 90% interval with the others held."""
    parameters, lines = problem.parameters, parameter_sample(problem)
    profile, names = Profile(problem, fit, prior, lines), [each.name for each in parameters]

    def value_at(point: list[float]) -> float:
        profile.best, profile.most = fit, -np.inf  # always from one start, so that a resumed search agrees
        return profile.value_at(dict(zip(names, point, strict=True)))

    def loss(points: np.ndarray) -> np.ndarray:
        return -np.array([value_at(point) for point in points.tolist()]) / lines.sum()

    dimensions = list(map(dimension_of, parameters))
    start = np.array([fit.settings[name] for name in names])
    found = problem.search(loss, dimensions, max(1, EVALUATIONS * len(names)), start)
    value_at(found.best.tolist())
    # Twice round, since the first ones are refined while the others are still rough.
    intervals = {each.name: profile.refine(each) for each in parameters * min(2, len(parameters))}
    return profile.best, found, intervals


class Profile:
    """The likelihood of the parameters, with the weights polished for each. It keeps the best fit."""

    def __init__(self, problem: LogProblem, fit: Fit, prior: Prior, lines: np.ndarray) -> None:
        self.panel, self.prior = problem.panel, prior
        self.replay = Replay(problem.facts, fit.keys, lines)
        self.best, self.most = fit, -np.inf
        self.value_at({})

    def value_at(self, settings: dict[str, float]) -> float:
        fit = self.best.with_settings(settings)
        newton = Newton(self.panel, self.replay.update(fit.keys), self.prior)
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
