"""Fisher scoring of the penalised likelihood: Newton steps with the expected information.

Product appeal is eliminated by a Schur complement, so a step solves for the weights alone. Given the terms'
parameters the problem is nearly concave. With latent segments, steps alternate with Bayes' rule, as in EM.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg
from scipy.optimize import lsq_linear
from scipy.special import logsumexp

from abm.runtime.executor import in_threads
from abm.terms import term_class
from abm.terms.base import TREMBLING_HAND
from calibration.fitting.steps import ascend
from calibration.job import Job
from calibration.objectives.fit import MAX_TREMBLE, Fit
from calibration.objectives.likelihood import MAX_COUPLED, Gradient, Information, gradient, information
from calibration.objectives.statistics import sums_by
from calibration.replay.panel import Panel
from calibration.replay.recording import Chunk, Recording

INFORMATION_CELLS = 1_500_000  # a budget of lines x products, from which the information is estimated
INFORMATION_LINES = 300  # of each local market, at least
CHUNKS_AT_ONCE = 16  # each holds products x products of information
# The priors are judgements, as standard deviations in units of utility.
COEFFICIENT_SPREAD = 10.0
SEGMENT_SPREAD = 1.0  # of a segment's coefficient about the segments' mean
ATTRIBUTES_OVER_OWN = 1.5  # how much more of appeal a product's attributes explain than it does itself
FLAT = 1e-8  # a precision that only keeps a matrix invertible
# So are the limits of one step.
LONGEST_STEP = 8  # in units of utility
TREMBLE_RISE = 0.2
TREMBLE_FALL = 20  # a factor: its information explodes near zero, so it falls by stages


@dataclass(frozen=True)
class Prior:
    """What is assumed before the data speaks."""

    appeal_spread: float = 0.5  # of a product's appeal about what its attributes predict
    appeal_centre: np.ndarray | float = 0.0
    shrink: bool = True
    signs: bool = True  # keep unsigned terms at or above zero
    held: frozenset[str] = field(default_factory=frozenset)  # terms, or trembling_hand, that do not move

    @classmethod
    def of(cls, job: Job, appeal_spread: float, shrink: bool = True) -> "Prior":
        return cls(
            appeal_spread, shrink=shrink, signs=shrink, held=frozenset({TREMBLING_HAND} & {*job.fixed})
        )

    def holding(self, name: str) -> "Prior":
        return replace(self, held=self.held | {name})

    def floors(self, names: tuple[str, ...]) -> list[float]:
        kinds = map(term_class, names)
        return [0 if kind.is_choice_mode or (self.signs and not kind.signed) else -np.inf for kind in kinds]


@dataclass
class Evaluation:
    """A fit's penalised log-likelihood and gradient. Parameters are beta's rows, then the trembling hand."""

    fit: Fit
    value: float
    weights: np.ndarray  # (consumers, segments)
    scores: np.ndarray  # (consumers, parameters)
    appeal_gradient: np.ndarray


@dataclass
class Curvature:
    """The information about the parameters once appeal has adjusted to them."""

    reduced: np.ndarray
    response: np.ndarray  # (products, parameters): how far appeal gives way to each parameter
    inverses: dict[int, np.ndarray]  # appeal's covariance in each local market, or its diagonal


class Newton:
    """Fits the lines of one recording. A given `membership` holds who belongs to which segment."""

    def __init__(
        self, panel: Panel, recording: Recording, prior: Prior, membership: np.ndarray | None = None
    ) -> None:
        self.panel, self.recording, self.prior, self.membership = (
            panel,
            recording.fittable(),
            prior,
            membership,
        )
        self.consumer = panel.consumer[self.recording.lines]
        self._slices = panel.market.catalog.slices
        self.passes = 0
        self.value = 0.0  # the penalised log-likelihood that `polish` reached

    @cached_property
    def _appeal_precision(self) -> list[np.ndarray]:
        precisions = []
        positions = self.panel.market.catalog.space.positions.astype(float)
        for products in self._slices:
            where = positions[products]
            variance = self.prior.appeal_spread**2 if self.prior.shrink else 1e4
            if len(where) > MAX_COUPLED:
                precisions.append(np.full(len(where), 1 / variance))
            else:  # a Gaussian process with a linear kernel in the attributes
                alike = variance * ATTRIBUTES_OVER_OWN**2 * where @ where.T
                precisions.append(linalg.inv(variance * np.eye(len(where)) + alike))
        return precisions

    def precision(self, fit: Fit) -> np.ndarray:
        segments, terms = fit.beta.shape
        mean = np.full((segments, segments), 1 / segments)
        across = mean / segments / COEFFICIENT_SPREAD**2 + (np.eye(segments) - mean) / SEGMENT_SPREAD**2
        return linalg.block_diag(
            np.kron(across if self.prior.shrink else FLAT * np.eye(segments), np.eye(terms)), 0
        )

    def _gradient(self, fit: Fit, segment: int, weights: np.ndarray, chunk: Chunk) -> Gradient:
        return gradient(fit, chunk, segment, weights[self.panel.consumer[chunk.line], segment])

    def evaluate(self, fit: Fit) -> Evaluation:
        self.passes += 1
        segments, terms = fit.beta.shape
        weights = fit.membership(self.panel, self.recording) if self.membership is None else self.membership
        count = len(weights)
        appeal = np.zeros(len(self.panel.market.catalog))
        scores = np.zeros((count, fit.beta.size + 1))
        evidence = np.zeros(weights.shape)
        for s in range(segments):
            gradients = in_threads(partial(self._gradient, fit, s, weights), self.recording)
            log_chance = np.concatenate([each.log_chance for each in gradients])
            evidence[:, s] = np.bincount(self.consumer, log_chance, count)
            summed = sums_by(np.concatenate([each.scores for each in gradients]), self.consumer, count)
            scores[:, s * terms : (s + 1) * terms] = weights[:, [s]] * summed[:, :-1]
            scores[:, -1] += weights[:, s] * summed[:, -1]
            for chunk, each in zip(self.recording, gradients, strict=True) if fit.appeal is not None else ():
                appeal[chunk.products] += each.appeal
        if self.membership is None and segments > 1:
            value = logsumexp(evidence + np.log(fit.shares), axis=1).sum()
        else:
            value = (weights * evidence).sum()
        parameters = _flat(fit)
        value -= parameters @ self.precision(fit) @ parameters / 2
        if fit.appeal is not None:
            departure = fit.appeal - self.prior.appeal_centre
            for products, precision in zip(self._slices, self._appeal_precision, strict=True):
                pull = _times(precision, departure[products])
                value -= pull @ departure[products] / 2
                appeal[products] -= pull
        return Evaluation(fit, float(value), weights, scores, appeal)

    def _sample(self, cells: int) -> list[tuple[Chunk, float]]:
        """Evenly spaced lines, each standing for several."""
        lines = np.bincount([c.local for c in self.recording], [len(c.line) for c in self.recording])
        strides = (
            np.minimum(-(-self.recording.cells // cells), lines // INFORMATION_LINES).clip(1).astype(int)
        )
        thinned = [(c, c.take(np.arange(0, len(c.line), strides[c.local]))) for c in self.recording]
        return [(some, len(chunk.line) / len(some.line)) for chunk, some in thinned]

    def _information(self, at: Evaluation, segment: int, sampled: tuple[Chunk, float]) -> Information:
        chunk, stands_for = sampled
        weight = stands_for * at.weights[self.panel.consumer[chunk.line], segment]
        return information(at.fit, chunk, segment, weight)

    def curvature(self, at: Evaluation, cells: int = INFORMATION_CELLS) -> Curvature:
        fit = at.fit
        sample = self._sample(cells)
        square = self.precision(fit)
        cross = np.zeros((len(self.panel.market.catalog), len(square)))
        own = [] if fit.appeal is None else [precision.copy() for precision in self._appeal_precision]
        for s, places in enumerate(np.arange(fit.beta.size).reshape(fit.beta.shape)):
            places = np.append(places, fit.beta.size)
            for first in range(0, len(sample), CHUNKS_AT_ONCE):
                some = sample[first : first + CHUNKS_AT_ONCE]
                parts = in_threads(partial(self._information, at, s), some)
                for (chunk, _), part in zip(some, parts, strict=True):
                    square[np.ix_(places, places)] += part.coefficients
                    if own:
                        cross[chunk.products, places] += part.cross.T
                        own[chunk.local] += part.appeal
        inverses = {i: linalg.inv(matrix) if matrix.ndim == 2 else 1 / matrix for i, matrix in enumerate(own)}
        response = np.zeros_like(cross)
        for local, inverse in inverses.items():
            response[self._slices[local]] = _times(inverse, cross[self._slices[local]])
        return Curvature(square - cross.T @ response, response, inverses)

    def free(self, fit: Fit) -> np.ndarray:
        moves = [name not in self.prior.held for name in fit.names] * len(fit.beta)
        return np.array([*moves, TREMBLING_HAND not in self.prior.held])

    def bounds(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """How far each parameter may move in one step."""
        low = np.array([*self.prior.floors(fit.names) * len(fit.beta), fit.tremble / TREMBLE_FALL])
        high = np.append(np.full(fit.beta.size, np.inf), min(MAX_TREMBLE, fit.tremble + TREMBLE_RISE) + 1e-9)
        low, high = low - _flat(fit), high - _flat(fit)
        if modes := fit.mode_terms:  # their chances and the trembling hand share what the own rule has left
            left = (MAX_TREMBLE - fit.tremble - fit.beta[:, modes].sum(axis=1)).clip(0)
            room = left / (len(modes) + 1) + 1e-9
            high[:-1].reshape(fit.beta.shape)[:, modes] = room[:, None]
            high[-1] = min(high[-1], room.min())
        return low, high

    def step(self, at: Evaluation, curvature: Curvature) -> tuple[np.ndarray, np.ndarray, float]:
        """The best moves of the parameters and of appeal within bounds, and the gain that they promise."""
        rise = at.scores.sum(axis=0) - self.precision(at.fit) @ _flat(at.fit)
        reduced = rise - curvature.response.T @ at.appeal_gradient
        move = bounded_step(reduced, curvature.reduced, *self.bounds(at.fit), self.free(at.fit))
        appeal = -curvature.response @ move
        for local, inverse in curvature.inverses.items():
            appeal[self._slices[local]] += _times(inverse, at.appeal_gradient[self._slices[local]])
        return move, appeal, float(rise @ move + at.appeal_gradient @ appeal) / 2

    def polish(self, fit: Fit, tolerance: float = 0.01, steps: int = 40) -> Fit:
        """Take steps until one promises less than `tolerance` of log-likelihood."""
        if not self.recording:
            return fit
        start = replace(fit, beta=np.maximum(fit.beta, self.prior.floors(fit.names)))
        ascend(ascent := _OneFit(self, start), tolerance, steps)
        self.value = ascent.at.value
        return ascent.at.fit

    def moved(self, at: Evaluation, move: np.ndarray, appeal: np.ndarray) -> Fit:
        fit = at.fit
        moved = _flat(fit) + move
        beta = np.where(np.abs(moved[:-1]) < 1e-12, 0, moved[:-1]).reshape(fit.beta.shape)
        shares = fit.shares
        if self.membership is None:  # with one imagined member each, so that no segment empties
            shares = at.weights[np.unique(self.consumer)].sum(axis=0) + 1
        fit = replace(fit, beta=beta, tremble=float(moved[-1]), shares=shares / shares.sum())
        return fit if fit.appeal is None else replace(fit, appeal=fit.appeal + appeal)

    def errors(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The covariance of the mean coefficients and the trembling hand, and appeal's standard errors.

        A customer's purchases are not independent, so each variance is the larger of the inverse
        information's and the sandwich estimate, clustered by customer.
        """
        at = self.evaluate(fit)
        free = self.free(fit)
        curvature = self.curvature(at, 4 * INFORMATION_CELLS)
        free[-1] &= fit.tremble > 1e-4  # on its bound, it counts as held
        covariance = np.zeros_like(curvature.reduced)
        root = upper_root(curvature.reduced[np.ix_(free, free)])
        covariance[np.ix_(free, free)] = linalg.cho_solve((root, False), np.eye(free.sum()))
        average = linalg.block_diag(np.kron(fit.shares, np.eye(len(fit.names))), 1)
        influence = (at.scores - self._absorbed(at, curvature)) @ covariance @ average.T
        covariance = average @ covariance @ average.T
        clustered = (influence**2).sum(axis=0)
        widen = np.sqrt(np.maximum(1, clustered / np.maximum(covariance.diagonal(), 1e-300)))
        return covariance * np.outer(widen, widen), self._appeal_errors(curvature)

    def _appeal_errors(self, curvature: Curvature) -> np.ndarray:
        errors = np.zeros(len(self.panel.market.catalog))
        sales = np.bincount(self.panel.product[self.recording.lines], minlength=len(errors)) + 1e-9
        for local, inverse in curvature.inverses.items():
            products, variance = self._slices[local], inverse
            if inverse.ndim == 2:  # only differences matter, so measure against the well-known products
                anchor = sales[products] / sales[products].sum()
                variance = inverse.diagonal() - 2 * inverse @ anchor + anchor @ inverse @ anchor
            errors[products] = np.sqrt(variance.clip(0))
        return errors

    def _absorbed(self, at: Evaluation, curvature: Curvature) -> np.ndarray:
        """The part of each consumer's scores that a change of appeal would take up."""
        fit = at.fit.pooled()
        if fit.appeal is None:
            return np.zeros(1)

        def of(chunk: Chunk) -> np.ndarray:
            response = curvature.response[chunk.products].astype(np.float32)
            return response[chunk.chosen] - fit.untrembled(chunk, 0) @ response

        return sums_by(np.concatenate(in_threads(of, self.recording)), self.consumer, len(at.scores))


class _OneFit:
    """The `Ascent` of one fit."""

    def __init__(self, newton: Newton, start: Fit) -> None:
        self._newton, self.at = newton, newton.evaluate(start)

    def propose(self, stale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if stale.any():
            self._curvature = self._newton.curvature(self.at)
        self._move, self._appeal, gain = self._newton.step(self.at, self._curvature)
        size = np.abs([*self._move, *self._appeal, LONGEST_STEP]).max()
        return np.array([gain]), np.array([LONGEST_STEP / size])

    def attempt(self, length: np.ndarray, trying: np.ndarray) -> np.ndarray:
        trial = self._newton.evaluate(self._newton.moved(self.at, length * self._move, length * self._appeal))
        gain = trial.value - self.at.value
        self.at = self.at if gain < 0 else trial
        return np.array([gain])


def bounded_step(
    rise: np.ndarray, information: np.ndarray, low: np.ndarray, high: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """The top of a quadratic within bounds, by bounded-variable least squares."""
    move = np.zeros(len(rise))
    if free.any():
        root = upper_root(information[np.ix_(free, free)])
        target = linalg.solve_triangular(root, rise[free], trans="T")
        move[free] = lsq_linear(root, target, (low[free], high[free]), method="bvls").x
    return move


def _flat(fit: Fit) -> np.ndarray:
    return np.append(fit.beta, fit.tremble)


def _times(matrix: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A product with a matrix that may be stored as its diagonal."""
    return matrix @ other if matrix.ndim == 2 else (matrix * other.T).T


def upper_root(matrix: np.ndarray) -> np.ndarray:
    """An upper triangular root. Sums in single precision can leave a flat direction slightly negative."""
    scale = np.sqrt(np.maximum(matrix.diagonal(), 1e-8))
    values, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    return linalg.cholesky((axes * values.clip(1e-7)) @ axes.T) * scale
