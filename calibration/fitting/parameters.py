"""The terms' parameters, such as half-lives, in which the likelihood is not concave.

The hybrid searches their profile likelihood: at each candidate, Newton steps fit the weights.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from abm.runtime.draws import keys_of, uniform
from abm.terms import Parameter
from calibration.fitting.interpolation import Knots, QuadraticProfile
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.points import dimension_of, scaled, unscaled
from calibration.fitting.problem import LogProblem
from calibration.fitting.terms import can_interpolate, has_learner
from calibration.objectives.fit import Fit
from calibration.objectives.statistics import Z_90
from calibration.replay.loop import Replay
from calibration.search import SearchResult

# Budgets.
PROFILE_CELLS = 4_000_000  # lines x products
LEARNER_CELLS = 2_000_000
LEARNER_MARKET_DAYS = 1000  # a replay also pays for each day of each market, however few its orders
EXACT_EVALUATIONS = 12  # for each parameter
EVALUATIONS, ROUNDS = 360, 3  # where they are interpolated
FINALISTS = 2  # of each round
PRECISION = 0.012  # of a parameter's range
TOLERANCE = 0.05  # of log-likelihood, in a candidate's weights

DROP_AT_90 = Z_90**2 / 2  # of log-likelihood, at the ends of a likelihood-ratio interval
SETTLED = 8  # a round that gains less moved under four standard errors, where a quadratic holds

Intervals = dict[str, tuple[float, float]]


def search_parameters(problem: LogProblem, fit: Fit, prior: Prior) -> tuple[Fit, SearchResult, Intervals]:
    """The best fit, the search that led to it, and each parameter's 90% interval with the others held."""
    lines = learner_sample(problem) if has_learner(fit.names) else problem.sample(PROFILE_CELLS)
    profile = _Profile(problem, fit, prior, lines)
    smooth = problem.parameters and can_interpolate(fit.names, problem.parameters)
    found, intervals = _search_interpolated(profile) if smooth else _search_exactly(profile)
    return profile.best, found, intervals


def learner_sample(problem: LogProblem) -> np.ndarray:
    """The training lines of some whole markets, thinned where they are still too many."""
    panel = problem.panel
    catalog, local = panel.market.catalog, panel.local[panel.training]
    count = len(catalog.markets)
    cells = np.bincount(local, minlength=count) * np.bincount(catalog.local)
    days = np.bincount(np.unique(panel.day[panel.training] * count + local) % count, minlength=count)
    order = uniform(keys_of(catalog.markets), problem.job.seed, "markets").argsort()
    cost = np.maximum(cells / LEARNER_CELLS, days / LEARNER_MARKET_DAYS)[order]
    taken = order[cost.cumsum() - cost < 1]
    lines = np.isin(panel.local, taken)
    return lines & problem.sample(int(LEARNER_CELLS * cells.sum() / cells[taken].sum()) + 1)


class _Profile:
    """The exact profile likelihood on a sample of lines. Fits compete here, and it keeps the best."""

    def __init__(self, problem: LogProblem, start: Fit, prior: Prior, lines: np.ndarray) -> None:
        self.problem, self.prior, self.size = problem, prior, lines.sum()
        self.parameters = problem.parameters
        self.dimensions = list(map(dimension_of, self.parameters))
        self.replay = Replay(problem.facts, start.keys, lines)
        self.best, self.most = start, -np.inf

    def point_of(self, fit: Fit) -> np.ndarray:
        return np.array([fit.settings[each.name] for each in self.parameters])

    def settings_at(self, point: np.ndarray) -> dict[str, float]:
        return {each.name: float(value) for each, value in zip(self.parameters, point, strict=True)}

    def log_prior(self, fit: Fit) -> float:
        departures = [
            (scaled(each, fit.settings[each.name]) - scaled(each, each.default)) / each.prior_spread
            for each in self.parameters
            if each.prior_spread
        ]
        return -float(np.square(departures).sum()) / 2

    def polished(self, fit: Fit) -> tuple[float, Fit]:
        newton = Newton(self.problem.panel, self.replay.update(fit.keys), self.prior)
        fit = newton.polish(fit, TOLERANCE)
        return newton.value + self.log_prior(fit), fit

    def compete(self, fit: Fit) -> float:
        value, fit = self.polished(fit)
        if value > self.most:
            self.best, self.most = fit, value
        return value


def _search_interpolated(profile: _Profile) -> tuple[SearchResult, Intervals]:
    """In rounds, each on a quadratic about the best fit so far. Its best members are replayed exactly."""
    problem = profile.problem
    knots = Knots(profile.best, profile.parameters)
    columns = profile.replay.record(knots.keys)
    profile.compete(profile.best)
    budget = problem.job.search.evaluations or EVALUATIONS
    rounds = list[SearchResult]()

    def value_at(settings: dict[str, float]) -> float:
        value, fit = quadratic.step(settings)
        return value + profile.log_prior(fit)

    def loss(points: np.ndarray) -> np.ndarray:
        return -np.array([value_at(profile.settings_at(point)) for point in points]) / profile.size

    for number, share in enumerate(np.array_split(range(budget), min(ROUNDS, budget)), 1):
        before = profile.most
        start = profile.point_of(profile.best)
        recording = profile.replay.update(profile.best.keys).with_values(columns)
        quadratic = QuadraticProfile(Newton(problem.panel, recording, profile.prior), profile.best, knots)
        rounds.append(problem.search(loss, profile.dimensions, budget, start, f"round{number}", len(share)))
        for point in rounds[-1].distinct(profile.dimensions)[:FINALISTS]:
            profile.compete(quadratic.step(profile.settings_at(point))[1])
        promised = -rounds[-1].loss * profile.size - before
        if profile.most == before and promised > DROP_AT_90:  # the quadratic overshot, so go half as far
            halfway = (start + rounds[-1].best) / 2
            profile.compete(quadratic.step(profile.settings_at(halfway))[1])
        if profile.most - before < SETTLED:
            break
    intervals = {each.name: _interval(each, profile.best.settings, value_at) for each in profile.parameters}
    return SearchResult.of_rounds(rounds), intervals


def _interval(
    parameter: Parameter, best: dict[str, float], value_at: Callable[[dict[str, float]], float]
) -> tuple[float, float]:
    """The likelihood-ratio interval, within the parameter's bounds."""
    least = value_at(best) - DROP_AT_90

    def margin(value: float) -> float:
        return value_at(best | {parameter.name: value}) - least

    low, high = (
        float(bound if margin(bound) >= 0 else brentq(margin, best[parameter.name], bound, rtol=1e-3))
        for bound in parameter.search_bounds
    )
    return low, high


def _search_exactly(profile: _Profile) -> tuple[SearchResult, Intervals]:
    """Each candidate is replayed, so there are few. Brent's method then refines the best."""
    start, parameters = profile.best, profile.parameters

    def loss(points: np.ndarray) -> np.ndarray:
        fits = [start.with_settings(profile.settings_at(point)) for point in points]
        return -np.array([profile.polished(fit)[0] for fit in fits]) / profile.size

    evaluations = max(1, EXACT_EVALUATIONS * len(parameters))
    found = profile.problem.search(loss, profile.dimensions, evaluations, profile.point_of(start))
    profile.compete(start.with_settings(profile.settings_at(found.best)))
    # Twice round, since the first ones are refined while the others are still rough.
    return found, {each.name: _refine(profile, each) for each in parameters * min(2, len(parameters))}


def _refine(profile: _Profile, parameter: Parameter) -> tuple[float, float]:
    """Move one parameter to its best, and give its 90% interval from a parabola through the profile."""
    low, high = scaled(parameter, parameter.search_bounds)
    seen = {}

    def loss(place: float) -> float:
        seen[place] = -profile.compete(
            profile.best.with_settings({parameter.name: unscaled(parameter, place)})
        )
        return seen[place]

    minimize_scalar(loss, bounds=(low, high), options={"xatol": PRECISION * (high - low)})
    centre = scaled(parameter, profile.best.settings[parameter.name])
    offsets = np.array(list(seen)) - centre
    drops = np.array(list(seen.values())) + profile.most
    telling = np.abs(drops - DROP_AT_90).argsort()[:4]  # the points nearest to the interval's ends
    bend = offsets[telling] ** 2 @ drops[telling] / max((offsets[telling] ** 4).sum(), 1e-12)
    reach = np.sqrt(DROP_AT_90 / max(bend, 1e-12))
    return unscaled(parameter, max(low, centre - reach)), unscaled(parameter, min(high, centre + reach))
