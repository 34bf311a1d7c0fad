"""The searches that the hybrid is measured against, each with its documented settings.

Each is `(loss, dimensions, evaluations, seed) -> the best loss after every evaluation`. All of them work in
the same unit cube as the hybrid, so log scales help them as much.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from deap import algorithms, base, tools
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.optimize import differential_evolution

from calibration.search import Dimension, SearchSettings, search
from calibration.search.libraries import pyswarms, seeded_globals
from calibration.search.loop import Loss
from calibration.search.space import Space


class _Spent(Exception):
    """The budget has run out."""


def _curve(losses: list[float], evaluations: int) -> np.ndarray:
    best = np.fmin.accumulate(losses[:evaluations])
    return np.pad(best, (0, evaluations - len(best)), mode="edge")


def _metered(
    optimizer: Callable[[Loss, int, int], None],
    loss: Loss,
    dimensions: Sequence[Dimension],
    evaluations: int,
    seed: int,
) -> np.ndarray:
    space = Space(dimensions)
    losses: list[float] = []

    def unit_loss(points: np.ndarray) -> np.ndarray:
        scores = np.asarray(loss(space.natural(np.atleast_2d(points))), float)
        losses.extend(scores)
        if len(losses) >= evaluations:
            raise _Spent
        return scores

    with suppress(_Spent), seeded_globals(np.random.default_rng(seed)):
        optimizer(unit_loss, space.size, seed)
    return _curve(losses, evaluations)


def _pyswarms(loss: Loss, size: int, seed: int) -> None:
    """The coefficients in its README converge early, so this takes the usual constriction values."""
    options = {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}
    bounds = (np.zeros(size), np.ones(size))
    swarm = pyswarms.single.GlobalBestPSO(30, size, options, bounds, bh_strategy="nearest")
    swarm.optimize(loss, iters=10**6, verbose=False)


class _Fitness(base.Fitness):
    weights = (-1.0,)


class _Individual(list):
    def __init__(self, genes: list[float]) -> None:
        super().__init__(genes)
        self.fitness = _Fitness()


def _deap(loss: Loss, size: int, seed: int) -> None:
    """`eaMuPlusLambda` with the bounded real-valued operators of DEAP's examples."""
    toolbox = base.Toolbox()
    toolbox.register("clone", _Individual)
    toolbox.register("evaluate", lambda genes: genes)
    toolbox.register("map", lambda _, members: loss(np.array(members))[:, None])
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=20.0, low=0.0, up=1.0)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20.0, low=0.0, up=1.0, indpb=1 / size)
    toolbox.register("select", tools.selTournament, tournsize=3)
    members = [_Individual(genes) for genes in np.random.random((50, size)).tolist()]
    algorithms.eaMuPlusLambda(members, toolbox, 50, 50, cxpb=0.6, mutpb=0.4, ngen=10**6, verbose=False)


def _pymoo(loss: Loss, size: int, seed: int) -> None:
    class Cube(Problem):
        def _evaluate(self, points: np.ndarray, out: dict, *_: object, **__: object) -> None:
            out["F"] = loss(points)

    minimize(Cube(n_var=size, xl=0.0, xu=1.0), PSO(), ("n_gen", 10**6), seed=seed)


def _scipy(loss: Loss, size: int, seed: int) -> None:
    """Its defaults, except that it spends the whole budget and skips the gradient polish."""
    differential_evolution(
        lambda point: loss(point)[0], [(0, 1)] * size, maxiter=10**6, tol=0, polish=False, seed=seed
    )


def footfall_search(
    loss: Loss, dimensions: Sequence[Dimension], evaluations: int, seed: int, **settings: object
) -> np.ndarray:
    """Footfall's own search, measured in the same way."""
    losses: list[float] = []

    def recorded(values: np.ndarray) -> np.ndarray:
        scores = loss(values)
        losses.extend(scores)
        return scores

    chosen = SearchSettings.model_validate({"evaluations": evaluations, **settings})
    search(recorded, dimensions, chosen, seed=seed)
    return _curve(losses, evaluations)


RIVALS = {
    "pyswarms": partial(_metered, _pyswarms),
    "DEAP": partial(_metered, _deap),
    "pymoo PSO": partial(_metered, _pymoo),
    "SciPy DE": partial(_metered, _scipy),
}
