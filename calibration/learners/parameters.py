"""A learner's parameters: the hybrid searches them together, with Newton steps on the weights inside."""

from collections.abc import Iterable

import numpy as np

from abm.learning import Learner
from abm.runtime.draws import keys_of, uniform
from abm.state.delivery import HOURS
from abm.terms import term_class
from calibration.fitting.fit import Fit
from calibration.fitting.newton import Prior
from calibration.fitting.problem import Problem
from calibration.fitting.profile import Profile
from calibration.learners.outcomes import LISTING
from calibration.search import Dimension, SearchResult

SAMPLE_CELLS = 2_000_000
SAMPLE_MARKET_DAYS = 1000  # a replay also pays for each day of each market, however few its orders
EVALUATIONS = 12  # for each parameter


def has_learner(names: Iterable[str]) -> bool:
    return any(issubclass(kind, Learner) or kind.followed_alone for kind in map(term_class, names))


def parameter_sample(problem: Problem) -> np.ndarray:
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
    problem: Problem, fit: Fit, prior: Prior
) -> tuple[Fit, SearchResult, dict[str, tuple[float, float]]]:
    """The best fit, the search that led to it, and each parameter's 90% interval with the others held."""
    parameters, lines = problem.parameters, parameter_sample(problem)
    profile, names = Profile(problem, fit, prior, lines), [each.name for each in parameters]

    def value_at(point: list[float]) -> float:
        profile.best, profile.most = fit, -np.inf  # always from one start, so that a resumed search agrees
        return profile.value_at(dict(zip(names, point, strict=True)))

    def loss(points: np.ndarray) -> np.ndarray:
        return -np.array([value_at(point) for point in points.tolist()]) / lines.sum()

    dimensions = [Dimension(each.name, *each.search_bounds, log=each.log) for each in parameters]
    start = np.array([fit.settings[name] for name in names])
    found = problem.search(loss, dimensions, max(1, EVALUATIONS * len(names)), start)
    value_at(found.best.tolist())
    # Twice round, since the first ones are refined while the others are still rough.
    intervals = {each.name: profile.refine(each) for each in parameters * min(2, len(parameters))}
    return profile.best, found, intervals


def learner_notes(problem: Problem, searched: bool = True) -> list[str]:
    """What a reader should know of how learners, public ratings and opening hours were fitted."""
    panel, names, notes = problem.panel, [*problem.start.names, *problem.silent], []
    if searched and has_learner(names) and problem.parameters:
        lines, markets = parameter_sample(problem), len(panel.market.catalog.markets)
        where = f", in {len(np.unique(panel.local[lines]))} of {markets:,} markets" if markets > 1 else ""
        if lines.sum() < panel.training.sum():
            notes.append(
                f"The learner's parameters were searched on a sample of {lines.sum():,} training choices"
                f"{where}. The weights were then fitted on all {panel.training.sum():,}."
            )
    given, used = panel.dataset.products, panel.market.catalog.table
    reads_ratings = {"rating", "untried:rating", "rating_count"} & set(names)
    if reads_ratings or problem.start.settings.get("trust_in_ratings"):
        notes += [
            f"The products table's {name} is not used: no order shows that it dates from the log's start, "
            "and a later one gives held-out orders away. Give each order's `mean_rating` and `rating_count`."
            for name in LISTING
            if name in given and name not in used
        ]
    stated, hours = given.filter(HOURS).notna().any(axis=1).sum(), problem.facts.hours
    if unused := stated - (0 if hours is None else np.isfinite(hours).any(axis=0).sum()):
        notes.append(
            f"The opening hours of {unused:,} of {stated:,} products are not used: the orders have no times "
            "of day, or some fall outside those hours. Give both in local time."
        )
    return notes
