"""A weighted linear mixed model on a panel of product × store × week.

    response = constant[product, store] + path[product, week] + own columns · slopes[product]
             + level[week] + shared columns · shared + noise

Henderson's equations are solved by elimination: first the constants, then each product's path and slopes,
which leaves one small system for what the products share. The cost is linear in the number of products.
Each kind of slope averages 0 over the products, by a Lagrange multiplier in that system.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, lapack

from calibration.data.shelf_history import Array


@dataclass(frozen=True)
class Precisions:
    """Inverse covariances of the effects, which all have a prior mean of 0."""

    constant: float
    path: Array  # product × week × week
    slopes: Array  # one for each own column
    level: Array  # week × week


@dataclass(frozen=True)
class Effects:
    constant: Array
    path: Array
    slopes: Array
    level: Array

    def toward(self, target: "Effects", share: float) -> "Effects":
        return Effects(**{name: now + share * (vars(target)[name] - now) for name, now in vars(self).items()})


@dataclass(frozen=True)
class Projection:
    """Columns regressed on the effects. This is linear in the column, so any mix of them follows."""

    gram: Array  # column × column: what the effects leave unexplained, priors counted
    constant: Array  # product × store × column, given no other effect
    local: Array  # product × (week + slope) × column, given no level
    common: Array  # (week + multiplier) × column


@dataclass(frozen=True)
class Covariances:
    path: Array  # product × week × week
    slopes: Array  # product × slope: variances
    level: Array  # week × week


def inverse(matrix: Array) -> Array:
    """Of a positive definite matrix, at a third of the cost of a general inverse."""
    lower, _ = lapack.dpotri(np.linalg.cholesky(matrix), lower=True)
    return lower + np.tril(lower, -1).T


class MixedModel:
    """The equations for one design, factored once and used for any columns."""

    def __init__(self, weight: Array, own: Array, importance: Array, precisions: Precisions) -> None:
        """`weight` is 1 / the noise's variance, or 0 where nothing was observed. `own` is product × column ×
        store × week. `importance` is each product's weight in the slopes' average.
        """
        self.weight, self.own, self.importance, self.precisions = weight, own, importance, precisions
        products, _, weeks = weight.shape
        slopes = own.shape[1]
        self.weeks = weeks
        self.constant_variance = 1 / (weight.sum(axis=2) + precisions.constant)
        self.own_totals = np.einsum("jkst,jst->jsk", own, weight)
        self.local_covariance = np.empty((products, weeks + slopes, weeks + slopes))  # given the level
        self.local_on_common = np.empty(self.local_covariance.shape)

        common = block_diag(precisions.level, np.zeros((slopes, slopes)))
        for product in range(products):
            gram = self._gram(product)
            prior = block_diag(precisions.path[product], np.diag(precisions.slopes))
            constraint = importance[product] * np.eye(weeks + slopes, slopes, -weeks)
            cross = np.hstack([gram[:, :weeks], constraint])
            self.local_covariance[product] = inverse(gram + prior)
            self.local_on_common[product] = self.local_covariance[product] @ cross
            common[:weeks, :weeks] += gram[:weeks, :weeks]
            common -= cross.T @ self.local_on_common[product]
        self.common_covariance = np.linalg.inv(common)  # given the shared coefficients

    def project(self, columns: Array) -> Projection:
        """Regress columns of product × column × store × week on the effects."""
        count = columns.shape[1]
        gram = np.zeros((count, count))
        constant = np.empty((*self.constant_variance.shape, count))
        local = np.empty((*self.local_covariance.shape[:2], count))
        common = np.zeros((len(self.common_covariance), count))
        for product, (values, weight, own) in enumerate(zip(columns, self.weight, self.own, strict=True)):
            constant[product] = (np.vecdot(values, weight) * self.constant_variance[product]).T
            centred = (values - constant[product].T[:, :, None]) * weight
            flat = centred.reshape(count, -1)
            by_week = centred.sum(axis=1).T
            by_local = np.vstack([by_week, own.reshape(len(own), -1) @ flat.T])
            local[product] = self.local_covariance[product] @ by_local
            common[: self.weeks] += by_week
            common -= self.local_on_common[product].T @ by_local
            gram += flat @ values.reshape(count, -1).T - by_local.T @ local[product]
        solved = self.common_covariance @ common
        return Projection(gram - common.T @ solved, constant, local, solved)

    def effects(self, projection: Projection, mix: Array, rng: np.random.Generator | None = None) -> Effects:
        """The effects that explain a mix of the projected columns: their mean, or with `rng` a draw."""
        weeks = self.weeks
        level = projection.common[:weeks] @ mix
        local = projection.local @ mix
        constant = projection.constant @ mix
        if rng is not None:
            level_root, local_roots = self._roots
            level += level_root @ rng.standard_normal(weeks)
            local += np.matvec(local_roots, rng.standard_normal(local.shape))
            constant += np.sqrt(self.constant_variance) * rng.standard_normal(constant.shape)
        local -= self.local_on_common[..., :weeks] @ level

        on_multipliers = self.local_on_common[..., weeks:]
        leverage = np.tensordot(self.importance, on_multipliers[:, weeks:], axes=1)
        local -= on_multipliers @ np.linalg.solve(leverage, self.importance @ local[:, weeks:])

        path, slopes = np.split(local, [weeks], axis=1)
        explained = np.matvec(self.weight, path + level) + np.matvec(self.own_totals, slopes)
        return Effects(constant - explained * self.constant_variance, path, slopes, level)

    def covariances(self, projection: Projection, shared: Array) -> Covariances:
        """The effects' posterior, where `shared` is that of the first projected columns' coefficients."""
        weeks = self.weeks
        common_on_shared = projection.common[:, : len(shared)]
        local_on_shared = projection.local[..., : len(shared)] - self.local_on_common @ common_on_shared
        local = self.local_covariance + local_on_shared @ shared @ local_on_shared.mT
        local += self.local_on_common @ self.common_covariance @ self.local_on_common.mT
        common = self.common_covariance + common_on_shared @ shared @ common_on_shared.T
        slopes = np.diagonal(local, axis1=1, axis2=2)[:, weeks:].clip(min=0)
        return Covariances(local[:, :weeks, :weeks], slopes, common[:weeks, :weeks])

    @cached_property
    def _roots(self) -> tuple[Array, Array]:
        level = self.common_covariance[: self.weeks, : self.weeks]
        return np.linalg.cholesky(level), np.linalg.cholesky(self.local_covariance)

    def _gram(self, product: int) -> Array:
        """Of one product's weeks and own columns, with its constants eliminated."""
        weight, own = self.weight[product], self.own[product]
        weighted = own * weight
        own_week = weighted.sum(axis=1)
        own_own = np.tensordot(weighted, own, axes=([1, 2], [1, 2]))
        gram = np.block([[np.diag(weight.sum(axis=0)), own_week.T], [own_week, own_own]])
        totals = np.hstack([weight, self.own_totals[product]])
        return gram - totals.T @ (totals * self.constant_variance[product, :, None])


def store_contrast(values: Array, weight: Array) -> Array:
    """What sets a store's week apart from that store's other weeks and that week's other stores."""
    by_store = weight / weight.sum(axis=-1, keepdims=True).clip(min=1e-12)
    by_week = weight / weight.sum(axis=-2, keepdims=True).clip(min=1e-12)
    centred = values - np.vecdot(values, by_store)[..., None]
    centred -= np.einsum("...st,...st->...t", centred, by_week)[..., None, :]
    return centred
