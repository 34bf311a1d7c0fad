"""Fit the model of weekly totals by Gauss-Newton, as a mixed model on the log scale.

    log E[units] = constant[product, store] + drift[product, week] + level[week] + season[week]
                   + the response to the shelf + shock[product, week] + level shock[week]

Each round linearises the response, solves for all effects at once, and updates every variance.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear

from calibration.data.shelf_history import Array, Mask, WeeklyShelf, open_weeks
from calibration.fitting.totals import priors
from calibration.fitting.totals.estimate import TotalsEstimate, TotalsFit
from calibration.fitting.totals.mixed import (
    Effects,
    MixedModel,
    Precisions,
    Projection,
    inverse,
    store_contrast,
)
from calibration.fitting.totals.model import HARMONICS, Parameters, SalesModel, kind_name, season_columns
from calibration.fitting.totals.variances import Noise, PathEvidence, Paths, recurring, updated_variance

NUDGE = 1e-5  # of the finite differences
TOLERANCE = 0.1  # A round that moves no coefficient by this many standard errors is the last.
FEWEST_ROUNDS = 8  # The variances need these to leave their guesses.
MOST_ROUNDS = 40


@dataclass(frozen=True)
class _Linearisation:
    coefficients: Array
    parameters: Parameters
    market: SalesModel
    lift: Array
    expected: Array
    residual: Array
    discount: Array  # by product: the share of each store contrast that the columns have lost
    columns: Array  # product × column × store × week: the coefficients' derivatives, then the response
    mixed: MixedModel


@dataclass(frozen=True)
class _Solution:
    coefficients: Array
    covariance: Array
    projection: Projection
    mix: Array  # of the columns: what is left for the effects to explain
    loss: float


class TotalsEstimator:
    """A fit in progress. `run()` alone is a whole fit; a search calls `loss` between two runs."""

    def __init__(
        self, units: Array, shelf: WeeklyShelf, size: Array | None = None, attributes: Array | None = None
    ) -> None:
        """`units` is NaN where the table has no row. `attributes` is product × feature, of unit spread."""
        products, stores, weeks = units.shape
        self.shelf = shelf
        self.observed = shelf.available & open_weeks(units)
        self.units = np.nan_to_num(units).clip(min=0) * self.observed
        if not self.units.any():
            raise ValueError("Nothing was sold in any week.")
        self.size = np.ones(products) if size is None else size / size.mean()
        volume = self.size * self.units.sum(axis=(1, 2))
        self.importance = volume / volume.sum()
        attributes = np.zeros((products, 0)) if attributes is None else attributes
        self.attributes = attributes - self.importance @ attributes
        self.in_range = self.observed.max(axis=2)
        self.reference_price = _reference_prices(shelf.regular, self.observed)
        self.baseline = _baseline(self.units, self.observed)
        self.seasons = season_columns(np.arange(weeks, dtype=float))

        # The coefficients are the shared parameters, the attributes' effects, the season and today's level.
        self.priors = priors.shared_priors(shelf.kinds)
        self.names = list(self.priors)
        self.sections = np.cumsum([len(self.names), attributes.shape[1], 2 * HARMONICS])
        others = [priors.NormalPrior(0.0, priors.TODAY_SD)] * (self.sections[-1] + 1 - len(self.names))
        table = np.array([*self.priors.values(), *others])
        self.prior_mean, self.prior_sd, self.bounds = table[:, 0], table[:, 1], table[:, 2:].T
        self.prior_sd[slice(*self.sections[:2])] = priors.ATTRIBUTE_SD
        self.prior_sd[slice(*self.sections[1:])] = priors.SEASON_SD
        self.coefficients = self.prior_mean.copy()

        # A product's slopes are today's appeal, its sensitivity, and its own part of these weights.
        self.varying = ["deal", *map(kind_name, shelf.kinds)]
        self.slope_guesses = [priors.SENSITIVITY_SD] + [priors.WEIGHT_SD] * len(self.varying)
        self.slope_variances = np.square([priors.TODAY_SD, *self.slope_guesses])
        slopes = np.zeros((products, len(self.slope_variances)))
        self.effects = Effects(
            np.zeros((products, stores)), np.zeros((products, weeks)), slopes, np.zeros(weeks)
        )
        self.store_sensitivity = np.zeros(stores)
        self.store_variance = priors.SENSITIVITY_SD**2
        self.store_errors = np.zeros(stores)

        self.noise = Noise.guess(self.units[self.observed], products)
        self.product_paths = Paths.guess(products, priors.PRODUCT_PATH)
        self.level_path = Paths.guess(1, priors.LEVEL_PATH)
        self.drift = np.zeros((products, weeks))
        self.unseen_shock = np.zeros((products, weeks))  # the variance that the data leaves in each
        self.rounds = 0
        self.converged = False

    @property
    def search_bounds(self) -> dict[str, tuple[float, float]]:
        return {name: (self.priors[name].low, self.priors[name].high) for name in priors.NOT_CONCAVE}

    def run(self, start: Mapping[str, float] | None = None, rounds: int = MOST_ROUNDS) -> None:
        """Go on for at most so many rounds. After a first run, `start` may set shared parameters."""
        if start:
            self._move(self._solve_holding(start), 1.0)
        previous = np.zeros(len(self.coefficients))
        pace = 1.0
        for _ in range(rounds):
            self.linear = linear = self._linearise()
            self.solution = solution = self._solve(linear.columns, self.coefficients)
            change = solution.coefficients - self.coefficients
            step = change / np.sqrt(np.diag(solution.covariance))
            # Gauss-Newton can swing across a curved valley: slow down when it turns back.
            pace = pace / 2 if step @ previous < -0.5 * previous @ previous else min(1.0, 1.5 * pace)
            # The linearisation is trusted for one prior standard deviation.
            reach = np.abs(change / self.prior_sd)[: len(self.names)].max()
            share = min(pace, 1 / max(reach, 1.0))
            self._move(solution, share)
            self._update_stores(share)
            self._update_variances()
            previous = step
            self.rounds += 1
            self.converged = self.rounds >= FEWEST_ROUNDS and bool(np.abs(step).max() < TOLERANCE)
            if self.converged:
                break

    def loss(self, values: Mapping[str, float]) -> float:
        """The negative log posterior with these shared parameters held, after one Newton step in all else.

        It reuses the last round's factors and changes no state, so calls may come in any order.
        """
        return self._solve_holding(values).loss

    def result(self, draws: int, seed: int) -> TotalsFit:
        estimate = self._estimate(self.coefficients, self.effects, self.store_sensitivity)
        response = self._market().respond(estimate.parameters)
        path, precision = self.effects.level[None], self.linear.mixed.precisions.level[None]
        shocks = (path - self.level_path.smooth(path, precision))[0]
        holidays, variance = recurring(shocks)
        passing = (
            self.level_path.shock * (1 - variance / np.mean(shocks**2)) if variance else self.level_path.shock
        )
        rng = np.random.default_rng(seed)
        return TotalsFit(
            estimate=estimate,
            draws=[self._draw(rng) for _ in range(draws)],
            noise=self.noise,
            product_paths=self.product_paths,
            level_path=replace(self.level_path, shock=passing),
            holidays=holidays,
            shelf=self.shelf,
            memory=response.memory,
            whole_units=bool(np.all(self.units == self.units.round())),
            rounds=self.rounds,
            converged=self.converged,
        )

    def _estimate(self, coefficients: Array, effects: Effects, store_sensitivity: Array) -> TotalsEstimate:
        shared, by_attribute, season, level = np.split(coefficients, self.sections)
        parameters = Parameters(
            shared=dict(zip(self.names, shared.tolist(), strict=True)),
            product_sensitivity=effects.slopes[:, 1] + self.attributes @ by_attribute,
            store_sensitivity=store_sensitivity,
            product_weights=dict(zip(self.varying, effects.slopes[:, 2:].T, strict=True)),
            reference_price=self.reference_price,
            size=self.size,
        )
        usual = np.exp(self.baseline + effects.constant + effects.slopes[:, :1] + level)
        return TotalsEstimate(parameters, usual * self.in_range, season)

    def _draw(self, rng: np.random.Generator) -> TotalsEstimate:
        solution = self.solution
        error = np.linalg.cholesky(solution.covariance) @ rng.standard_normal(len(self.coefficients))
        coefficients = np.clip(solution.coefficients + error, *self.bounds)
        mix = solution.mix - np.append(coefficients - solution.coefficients, 0.0)
        effects = self.linear.mixed.effects(solution.projection, mix, rng)
        stores = rng.normal(self.store_sensitivity, np.sqrt(self.store_errors))
        return self._estimate(coefficients, effects, stores - stores.mean())

    def _log_usual(self, path: Array) -> Array:
        _, _, season, level = np.split(self.coefficients, self.sections)
        by_week = path + self.effects.slopes[:, :1] + level + season @ self.seasons
        return (self.baseline + self.effects.constant)[..., None] + by_week[:, None]

    def _market(self) -> SalesModel:
        usual = np.exp(self._log_usual(self.drift)) * self.in_range[..., None]
        return SalesModel(self.shelf, usual, self.reference_price)

    def _linearise(self) -> _Linearisation:
        effects, market = self.effects, self._market()
        parameters = self._estimate(self.coefficients, effects, self.store_sensitivity).parameters
        lift = market.respond(parameters).log_lift
        # A shock that the data leaves uncertain raises the mean by half its remaining variance.
        by_week = effects.path + effects.level
        expected = np.exp(self._log_usual(by_week + self.unseen_shock / 2) + lift)
        residual, variance = self.noise.residual(self.units, expected)
        weight = self.observed / variance

        own = self._own_columns(market, parameters, lift)
        columns = np.empty((len(lift), len(self.coefficients) + 1, *lift.shape[1:]))
        shared, by_attribute, season, level = np.split(columns[:, :-1], self.sections, axis=1)
        for index, name in enumerate(self.names):
            shared[:, index] = _derivative(market, parameters, lift, name)
        columns[:, -1] = residual
        discount = self._contrast_discount(weight)
        for block in (own, shared, columns[:, -1:]):
            for product, values in enumerate(block):
                values -= discount[product] * store_contrast(values, weight[product])
        by_attribute[:] = self.attributes[..., None, None] * own[:, 1:2]
        season[:] = self.seasons[:, None]
        level[:] = 1.0
        # The effects are solved for whole, and the coefficients as changes.
        columns[:, -1] += effects.constant[..., None] + by_week[:, None]
        columns[:, -1] += np.einsum("jkst,jk->jst", own, effects.slopes)

        precisions = Precisions(
            constant=priors.CONSTANT_SD**-2,
            path=self.product_paths.precision(len(effects.level)),
            slopes=1 / self.slope_variances,
            level=self.level_path.precision(len(effects.level))[0],
        )
        mixed = MixedModel(weight, own, self.importance, precisions)
        return _Linearisation(
            self.coefficients, parameters, market, lift, expected, residual, discount, columns, mixed
        )

    def _contrast_discount(self, weight: Array) -> Array:
        """Make a difference between stores count for no more than the same difference between weeks.

        With a shock for every week, prices' effects would be learned almost wholly from differences between
        stores. Those are small, often errors of measurement, and miss a deal's advertising.
        """
        weekly_weight = weight.sum(axis=(1, 2)) / weight.any(axis=1).sum(axis=1).clip(min=1)
        return 1 - 1 / np.sqrt(1 + self.product_paths.shock * weekly_weight)

    def _own_columns(self, market: SalesModel, parameters: Parameters, lift: Array) -> Array:
        """A product's slopes are judged by its own sales alone, which keeps the products' equations apart."""
        sold = market.offered_shares * np.exp(lift)
        share = sold / sold.sum(axis=0).clip(min=1e-12)
        own_effect = 1 - (1 - parameters.shared["attraction"]) * share
        columns = [np.ones(lift.shape)]
        deal = parameters.sensitivity * self.shelf.cut
        for term in (market.money_utility(parameters), deal, *self.shelf.kinds.values()):
            # A term's mean cannot be told from appeal, so it must not seem to vary with the share.
            mean = term.mean(axis=2, keepdims=True)
            columns.append(own_effect * (term - mean) + own_effect.mean(axis=2, keepdims=True) * mean)
        return np.stack(columns, axis=1)

    def _solve(self, columns: Array, start: Array, free: Mask | None = None) -> _Solution:
        """The best free coefficients within their bounds, for columns that were linearised at `start`."""
        free = np.ones(len(start), dtype=bool) if free is None else free
        projection = self.linear.mixed.project(columns)
        prior_rows = self._prior_rows(start)
        gram = projection.gram + prior_rows.T @ prior_rows
        root = np.linalg.cholesky(gram[:-1, :-1][np.ix_(free, free)])
        target = np.linalg.solve(root, gram[:-1, -1][free])
        change = np.zeros(len(start))
        change[free] = lsq_linear(root.T, target, tuple((self.bounds - start)[:, free]), method="bvls").x
        mix = np.append(-change, 1.0)
        return _Solution(
            start + change, inverse(gram[:-1, :-1]), projection, mix, float(mix @ gram @ mix / 2)
        )

    def _prior_rows(self, start: Array) -> Array:
        """The priors as further observations, in the layout of the columns."""
        shared = dict(zip(self.names, start, strict=False))
        surprise = priors.category_surprise(shared)
        slope = np.zeros(len(start))
        for index, name in enumerate(self.names):
            slope[index] = (
                priors.category_surprise(shared | {name: shared[name] + NUDGE}) - surprise
            ) / NUDGE
        response = np.append((self.prior_mean - start) / self.prior_sd, -surprise)
        return np.column_stack([np.vstack([np.diag(1 / self.prior_sd), slope]), response])

    def _solve_holding(self, values: Mapping[str, float]) -> _Solution:
        linear = self.linear
        held = [self.names.index(name) for name in values]
        start = linear.coefficients.copy()
        start[held] = list(values.values())
        parameters = replace(linear.parameters, shared={**linear.parameters.shared, **values})
        lift = linear.market.respond(parameters).log_lift

        def discounted(column: Array) -> Array:
            return column - linear.discount[:, None, None] * store_contrast(column, linear.mixed.weight)

        columns = linear.columns.copy()
        columns[:, -1] -= discounted(lift - linear.lift)
        # The stock's half-life reshapes the dip's column, and hardly the others.
        columns[:, self.names.index("dip")] = discounted(_derivative(linear.market, parameters, lift, "dip"))
        return self._solve(columns, start, ~np.isin(np.arange(len(start)), held))

    def _move(self, solution: _Solution, share: float) -> None:
        mixed = self.linear.mixed
        self.coefficients = self.coefficients + share * (solution.coefficients - self.coefficients)
        self.effects = self.effects.toward(mixed.effects(solution.projection, solution.mix), share)
        self.drift = self.product_paths.smooth(self.effects.path, mixed.precisions.path)

    def _update_stores(self, share: float) -> None:
        """A ridge regression of each store's contrasts on what its sensitivity would do to them."""
        linear, weight = self.linear, self.linear.mixed.weight
        nudged = replace(linear.parameters, store_sensitivity=self.store_sensitivity + NUDGE)
        column = (linear.market.respond(nudged).log_lift - linear.lift) / NUDGE
        column -= (np.vecdot(column, weight) * linear.mixed.constant_variance)[..., None]
        information = np.sum(weight * column**2, axis=(0, 2))
        score = np.sum(weight * column * store_contrast(linear.residual, weight), axis=(0, 2))
        self.store_errors = 1 / (information + 1 / self.store_variance)
        stores = self.store_sensitivity
        stores = stores + share * self.store_errors * (score - stores / self.store_variance)
        self.store_sensitivity = stores = stores - stores.mean()
        self.store_variance = updated_variance(
            self.store_variance, stores, self.store_errors, priors.SENSITIVITY_SD
        )

    def _update_variances(self) -> None:
        linear, solution = self.linear, self.solution
        mixed, weight = linear.mixed, linear.mixed.weight
        effects = mixed.effects(solution.projection, solution.mix)
        errors = mixed.covariances(solution.projection, solution.covariance)
        products = PathEvidence(effects.path, mixed.precisions.path, errors.path)
        level = PathEvidence(effects.level[None], mixed.precisions.level[None], errors.level[None])

        if self.rounds:  # The first round's residuals are from before any fitting.
            of_path = products.freedom / weight.sum(axis=1).clip(min=1e-12)
            of_level = level.freedom / weight.sum(axis=(0, 1)).clip(min=1e-12)
            leverage = weight * (mixed.constant_variance[..., None] + (of_path + of_level)[:, None])
            self.noise = self.noise.updated(linear.residual, weight, leverage, linear.expected)

        shocks = self.product_paths.shock[:, None]
        self.unseen_shock = shocks - shocks**2 * products.weekly_room
        self.product_paths = self.product_paths.updated(products, priors.PRODUCT_PATH)
        self.level_path = self.level_path.updated(level, priors.LEVEL_PATH)
        for slope, guess in enumerate(self.slope_guesses, start=1):
            self.slope_variances[slope] = updated_variance(
                self.slope_variances[slope], effects.slopes[:, slope], errors.slopes[:, slope], guess, fixed=1
            )
        season = slice(*self.sections[1:])
        season_errors = np.diag(solution.covariance)[season]
        before = self.prior_sd[season.start] ** 2
        self.prior_sd[season] = np.sqrt(
            updated_variance(before, solution.coefficients[season], season_errors, priors.SEASON_SD)
        )


def _derivative(market: SalesModel, parameters: Parameters, lift: Array, name: str) -> Array:
    nudged = replace(parameters, shared={**parameters.shared, name: parameters.shared[name] + NUDGE})
    return (market.respond(nudged).log_lift - lift) / NUDGE


def _reference_prices(regular: Array, observed: Mask) -> Array:
    """Each product's median regular price while it was on sale."""
    counted = observed | ~observed.any(axis=(1, 2), keepdims=True)
    return np.nanmedian(np.where(counted, regular, np.nan), axis=(1, 2))


def _baseline(units: Array, observed: Mask) -> Array:
    """Product × store: log weekly sales if each were the product's size times the store's."""
    sold, weeks = units.sum(axis=2), observed.sum(axis=2)
    half_a_sale = units[units > 0].min() / 2
    by_product = (sold.sum(axis=1) + half_a_sale) / weeks.sum(axis=1).clip(min=1)
    by_store = (sold.sum(axis=0) + half_a_sale) / (by_product @ weeks + half_a_sale)
    return np.log(np.outer(by_product, by_store))
