"""Newton steps on the penalised likelihood, with product appeal solved for in an inner step."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg
from scipy.optimize import lsq_linear
from scipy.special import logsumexp

from abm.runtime.executor import in_threads
from abm.terms import term_class
from calibration.fitting.fit import Fit, by_consumer
from calibration.fitting.likelihood import MAX_COUPLED, Slope, information, slope
from calibration.replay.panel import Panel
from calibration.replay.tape import Chunk, Tape

INFORMATION_CELLS = 1_500_000
INFORMATION_LINES = 300  # of each local market, at least
MAX_TREMBLE = 0.99
COEFFICIENT_SPREAD = 10.0  # prior standard deviations, in units of utility
SEGMENT_SPREAD = 1.0
ATTRIBUTES_OVER_OWN = 1.5  # how much more of appeal a product's attributes explain than it does itself


@dataclass(frozen=True)
class Prior:
    """What is assumed before the data speaks."""

    appeal_spread: float = 0.5  # of a product's appeal about what its attributes predict
    appeal_centre: np.ndarray | float = 0.0
    shrink: bool = True
    signs: bool = True  # keep unsigned terms at or above zero
    held: frozenset[str] = field(default_factory=frozenset)  # terms, or trembling_hand, that do not move

    def floors(self, names: tuple[str, ...]) -> list[float]:
        kinds = map(term_class, names)
        return [0 if kind.followed_alone or (self.signs and not kind.signed) else -np.inf for kind in kinds]


@dataclass
class _Point:
    """A fit, its penalised log-likelihood and its slopes. Parameters are beta's rows, then the hand."""

    fit: Fit
    value: float
    weights: np.ndarray  # (consumers, segments)
    scores: np.ndarray  # (consumers, parameters)
    appeal_slope: np.ndarray


@dataclass
class _Curvature:
    """The information about the parameters once appeal has adjusted to them."""

    reduced: np.ndarray
    response: np.ndarray  # (products, parameters): how far appeal gives way to each parameter
    inverses: dict[int, np.ndarray]  # appeal's covariance in each local market, or its diagonal


class Newton:
    """Fits the lines of one tape. With segments, steps alternate with updates of who belongs where."""

    def __init__(self, panel: Panel, tape: Tape, prior: Prior, membership: np.ndarray | None = None) -> None:
        self.panel, self.tape, self.prior, self.membership = panel, tape.fittable(), prior, membership
        self._consumer = panel.consumer[self.tape.lines]
        self._slices = panel.market.catalog.slices
        self.passes, self.value = 0, 0.0

    @cached_property
    def _appeal_precision(self) -> list[np.ndarray]:
        precisions, positions = [], self.panel.market.catalog.space.positions.astype(float)
        for products in self._slices:
            where = positions[products]
            own = np.full(len(where), self.prior.appeal_spread**2 if self.prior.shrink else 1e4)
            coupled = len(where) <= MAX_COUPLED
            precisions.append(
                linalg.inv(np.diag(own) + own[0] * ATTRIBUTES_OVER_OWN**2 * where @ where.T)
                if coupled
                else 1 / own
            )
        return precisions

    def _precision(self, fit: Fit) -> np.ndarray:
        segments, terms = fit.beta.shape
        mean = np.full((segments, segments), 1 / segments)
        across = mean / segments / COEFFICIENT_SPREAD**2 + (np.eye(segments) - mean) / SEGMENT_SPREAD**2
        return linalg.block_diag(
            np.kron(across if self.prior.shrink else 1e-8 * np.eye(segments), np.eye(terms)), 0
        )

    def _weights(self, fit: Fit) -> np.ndarray:
        if len(fit.beta) == 1:
            return np.ones((len(self.panel.market.population), 1))
        if self.membership is not None:
            return self.membership
        return fit.posterior(
            by_consumer(fit.log_chances(self.tape), self._consumer, len(self.panel.market.population))
        )

    def _slope(self, fit: Fit, segment: int, weights: np.ndarray, chunk: Chunk) -> Slope:
        return slope(fit, chunk, segment, weights[self.panel.consumer[chunk.line], segment])

    def _evaluate(self, fit: Fit) -> _Point:
        self.passes += 1
        weights, (segments, terms) = self._weights(fit), fit.beta.shape
        count, appeal = len(weights), np.zeros(len(self.panel.market.catalog))
        scores, evidence = np.zeros((count, fit.beta.size + 1)), np.zeros(weights.shape)
        for s in range(segments):
            slopes = in_threads(partial(self._slope, fit, s, weights), self.tape)
            evidence[:, s] = np.bincount(
                self._consumer, np.concatenate([each.log_chance for each in slopes]), count
            )
            summed = by_consumer(np.concatenate([each.scores for each in slopes]), self._consumer, count)
            scores[:, s * terms : (s + 1) * terms] = weights[:, [s]] * summed[:, :-1]
            scores[:, -1] += weights[:, s] * summed[:, -1]
            for chunk, each in zip(self.tape, slopes, strict=True) if fit.appeal is not None else ():
                appeal[chunk.products] += each.appeal
        mixed = self.membership is None and segments > 1
        value = (
            logsumexp(evidence + np.log(fit.shares), axis=1).sum() if mixed else (weights * evidence).sum()
        )
        parameters = _flat(fit)
        value -= parameters @ self._precision(fit) @ parameters / 2
        if fit.appeal is not None:
            departure = fit.appeal - self.prior.appeal_centre
            for products, precision in zip(self._slices, self._appeal_precision, strict=True):
                pull = _times(precision, departure[products])
                value -= pull @ departure[products] / 2
                appeal[products] -= pull
        return _Point(fit, float(value), weights, scores, appeal)

    def _sample(self, cells: int) -> list[tuple[Chunk, float]]:
        """Evenly spaced lines, each standing for several."""
        lines = np.bincount([c.local for c in self.tape], [len(c.line) for c in self.tape])
        strides = np.minimum(-(-self.tape.cells // cells), lines // INFORMATION_LINES).clip(1).astype(int)
        thinned = [(c, c.take(np.arange(0, len(c.line), strides[c.local]))) for c in self.tape]
        return [(some, len(chunk.line) / len(some.line)) for chunk, some in thinned]

    def _curvature(self, point: _Point, cells: int = INFORMATION_CELLS) -> _Curvature:
        fit, terms, sample = point.fit, point.fit.beta.shape[1], self._sample(cells)
        square = self._precision(fit)
        cross = np.zeros((len(self.panel.market.catalog), len(square)))
        own = [] if fit.appeal is None else [precision.copy() for precision in self._appeal_precision]
        for s in range(len(fit.beta)):
            at = np.append(np.arange(s * terms, (s + 1) * terms), len(square) - 1)

            def of(item: tuple[Chunk, float], s: int = s) -> tuple:
                return information(
                    fit, item[0], s, item[1] * point.weights[self.panel.consumer[item[0].line], s]
                )

            for first in range(0, len(sample), 16):  # a few at a time: each holds products x products
                for (chunk, _), part in zip(
                    sample[first:], in_threads(of, sample[first : first + 16]), strict=False
                ):
                    square[np.ix_(at, at)] += part[0]
                    if own:
                        cross[chunk.products, at] += part[1].T
                        own[chunk.local] += part[2]
        inverses = {i: linalg.inv(matrix) if matrix.ndim == 2 else 1 / matrix for i, matrix in enumerate(own)}
        response = np.zeros_like(cross)
        for local, inverse in inverses.items():
            response[self._slices[local]] = _times(inverse, cross[self._slices[local]])
        return _Curvature(square - cross.T @ response, response, inverses)

    def _free(self, fit: Fit) -> np.ndarray:
        moves = [name not in self.prior.held for name in fit.names] * len(fit.beta)
        return np.array([*moves, "trembling_hand" not in self.prior.held])

    def _step(self, point: _Point, curvature: _Curvature) -> tuple[np.ndarray, np.ndarray, float]:
        """The best moves of the parameters and of appeal within bounds, and the gain that they promise."""
        fit, now, free = point.fit, _flat(point.fit), self._free(point.fit)
        rise = point.scores.sum(axis=0) - self._precision(fit) @ now
        reduced = rise - curvature.response.T @ point.appeal_slope
        # The hand's information explodes near zero, so it falls by stages.
        low = np.array([*self.prior.floors(fit.names) * len(fit.beta), now[-1] / 20]) - now
        high = np.append(np.full(fit.beta.size, np.inf), min(MAX_TREMBLE, now[-1] + 0.2) + 1e-9) - now
        if alone := fit.alone:  # these chances and the hand share what the own rule has left to give
            room = (MAX_TREMBLE - now[-1] - fit.beta[:, alone].sum(axis=1)).clip(0) / (len(alone) + 1) + 1e-9
            high[:-1].reshape(fit.beta.shape)[:, alone], high[-1] = room[:, None], min(high[-1], room.min())
        move = np.zeros(len(now))
        if free.any():
            root = _root(curvature.reduced[np.ix_(free, free)])
            target = linalg.solve_triangular(root, reduced[free], trans="T")
            move[free] = lsq_linear(root, target, (low[free], high[free]), method="bvls").x
        appeal = -curvature.response @ move
        for local, inverse in curvature.inverses.items():
            appeal[self._slices[local]] += _times(inverse, point.appeal_slope[self._slices[local]])
        return move, appeal, float(rise @ move + point.appeal_slope @ appeal) / 2

    def polish(self, fit: Fit, tolerance: float = 0.01, steps: int = 40) -> Fit:
        """Climb until a step promises less than `tolerance` of log-likelihood."""
        if not self.tape:
            return fit
        fit = replace(fit, beta=np.maximum(fit.beta, self.prior.floors(fit.names)))
        point, curvature, promised = self._evaluate(fit), None, np.inf
        for _ in range(steps):
            curvature = curvature or self._curvature(point)
            move, appeal, gain = self._step(point, curvature)
            if gain < tolerance:
                break
            length = min(1.0, 8 / max(np.abs(move).max(), np.abs(appeal).max()))
            while (
                trial := self._evaluate(self._moved(point, length * move, length * appeal))
            ).value < point.value:
                length /= 4
                if length * gain < tolerance / 4:
                    trial = point
                    break
            # Information is the costly part, so it is kept for as long as its steps deliver.
            delivered = 0.7 < (trial.value - point.value) / gain < 2 and gain < min(promised, 200)
            if trial is point:
                break
            point, promised, curvature = trial, gain, curvature if delivered else None
        self.value = point.value
        return point.fit

    def _moved(self, point: _Point, move: np.ndarray, appeal: np.ndarray) -> Fit:
        fit, moved = point.fit, _flat(point.fit) + move
        beta = np.where(np.abs(moved[:-1]) < 1e-12, 0, moved[:-1]).reshape(fit.beta.shape)
        shares = fit.shares
        if self.membership is None:
            shares = point.weights[np.unique(self._consumer)].sum(axis=0) + 1
        moved_appeal = None if fit.appeal is None else fit.appeal + appeal
        return replace(
            fit, beta=beta, tremble=float(moved[-1]), appeal=moved_appeal, shares=shares / shares.sum()
        )

    def split(self, fit: Fit, segments: int) -> Fit:
        """A pooled fit as segments, set apart along the line on which customers pull hardest against it."""
        point, free = self._evaluate(fit), self._free(fit)
        free[[*fit.alone, -1]] = False
        root = _root(self._curvature(point).reduced[np.ix_(free, free)])
        pulls = linalg.solve_triangular(
            root, (point.scores - point.scores.mean(axis=0))[:, free].T, trans="T"
        )
        axis = np.linalg.eigh(pulls @ pulls.T)[1][:, -1]
        direction = np.zeros(len(free))
        direction[free] = linalg.solve_triangular(root, axis) * np.sqrt(len(np.unique(self._consumer)))
        direction = direction[:-1] * min(0.7, 1.5 / np.abs(direction).max()) * np.sign(direction.sum() or 1)
        beta = np.maximum(
            fit.beta + np.outer(np.linspace(-1, 1, segments), direction), self.prior.floors(fit.names)
        )
        return replace(fit, beta=beta, shares=np.full(segments, 1 / segments))

    def errors(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The covariance of the segments' mean coefficients and the hand, and appeal's standard errors.

        A customer's purchases are not independent, so each variance is the larger of the model's own and
        the one that their summed scores show. Holding the hand at zero is no certainty about the rest.
        """
        point = self._evaluate(fit)
        curvature, free = self._curvature(point, 4 * INFORMATION_CELLS), self._free(fit)
        free[-1] &= fit.tremble > 1e-4
        covariance = np.zeros_like(curvature.reduced)
        root = _root(curvature.reduced[np.ix_(free, free)])
        covariance[np.ix_(free, free)] = linalg.cho_solve((root, False), np.eye(free.sum()))
        scores = point.scores - self._absorbed(point, curvature)
        average = linalg.block_diag(np.kron(fit.shares, np.eye(len(fit.names))), 1)
        influence = scores @ covariance @ average.T
        covariance = average @ covariance @ average.T
        widen = np.sqrt(np.maximum(1, (influence**2).sum(axis=0) / np.maximum(covariance.diagonal(), 1e-300)))
        appeal = np.zeros(len(self.panel.market.catalog))
        for local, inverse in curvature.inverses.items():
            variance = inverse
            if inverse.ndim == 2:  # only differences matter, so measure against the well-known products
                anchor = (
                    np.bincount(self.panel.product[self.tape.lines], minlength=len(appeal))[
                        self._slices[local]
                    ]
                    + 1e-9
                )
                anchor /= anchor.sum()
                variance = inverse.diagonal() - 2 * inverse @ anchor + anchor @ inverse @ anchor
            appeal[self._slices[local]] = np.sqrt(variance.clip(0))
        return covariance * np.outer(widen, widen), appeal

    def _absorbed(self, point: _Point, curvature: _Curvature) -> np.ndarray:
        """The part of each consumer's scores that a change of appeal would take up."""
        fit = point.fit.pooled()
        if fit.appeal is None:
            return np.zeros(1)

        def of(chunk: Chunk) -> np.ndarray:
            response = curvature.response[chunk.products].astype(np.float32)
            return response[chunk.chosen] - fit.deliberate(chunk, 0) @ response

        return by_consumer(np.concatenate(in_threads(of, self.tape)), self._consumer, len(point.scores))


def _flat(fit: Fit) -> np.ndarray:
    return np.append(fit.beta, fit.tremble)


def _times(matrix: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A product with a matrix that may be stored as its diagonal."""
    return matrix @ other if matrix.ndim == 2 else (matrix * other.T).T


def _root(matrix: np.ndarray) -> np.ndarray:
    """An upper triangular root. Sums in single precision can leave a flat direction slightly negative."""
    scale = np.sqrt(np.maximum(matrix.diagonal(), 1e-8))
    values, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    return linalg.cholesky((axes * values.clip(1e-7)) @ axes.T) * scale
