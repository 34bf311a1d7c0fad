"""Expected sales by week, store and product, and how far the real ones may lie from them.

Each week's expectation is summed over every consumer, so the chance of who happens to shop adds no noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from abm.behavior import Uncertainty
from abm.day import Replicate
from abm.ensemble import Ensemble, batches
from abm.market import Market
from abm.runtime.errors import InputError
from abm.runtime.executor import using
from abm.runtime.memory import require_memory
from abm.runtime.progress import report_progress
from abm.stages.census import expected_purchases, visits
from abm.state.clock import WEEK
from abm.terms import Term, term_class

COHORT_RATE = 10  # purchases a week, from which a consumer's stock is within 1% of its mean
DRAWS = 8  # from a fit's uncertainty. Its part of a band is small beside the shocks
Axes = tuple[int, ...]
STORES, PRODUCTS = 1, 2
SUMS: list[Axes] = [(), (STORES,), (STORES, PRODUCTS)]
CELL_BYTES = 100  # with the working arrays


@dataclass(frozen=True)
class Band:
    """A lognormal with the forecast's mean and variance (the Fenton-Wilkinson approximation)."""

    mean: np.ndarray
    log_variance: np.ndarray
    whole_units: bool

    def quantile(self, level: float) -> np.ndarray:
        units = self.mean * np.exp(ndtri(level) * np.sqrt(self.log_variance) - self.log_variance / 2)
        return units.round() if self.whole_units else units


class Forecast:
    """Arrays are (weeks, stores, products), over the stores that have consumers."""

    def __init__(self, market: Market, weeks: int, draws: int = DRAWS) -> None:
        if market.population.shops_daily:
            raise InputError(
                f"{market.scenario.origin}: its consumers shop once a day, so it has no calendar."
            )
        self.market, self.weeks = market, weeks
        self.stores = np.unique(market.home_store)
        """Positions in `market.stores`."""
        cells = weeks * len(self.stores) * len(market.catalog)
        require_memory({"Forecast fewer weeks.": cells * CELL_BYTES})
        drawn = [
            Replicate(number, uncertain=True) for number in range(draws if market.scenario.uncertainty else 0)
        ]
        runs = self._runs([Replicate(), *drawn])
        self.units, self.revenue = next(runs)
        self._fit_variance = {axes: np.zeros_like(self.units.sum(axes)) for axes in SUMS}
        for done, (units, _) in enumerate(runs, 1):
            report_progress("Forecasting", done, len(drawn))
            for axes, variance in self._fit_variance.items():
                ours, theirs = self.units.sum(axes), units.sum(axes)
                ratio = np.divide(theirs, ours, out=np.ones_like(ours), where=(ours > 0) & (theirs > 0))
                variance += np.log(ratio) ** 2 / len(drawn)

    def band(self, summed: Axes = ()) -> Band:
        """By the law of total variance: a store's own noise, then shocks and drift, then the fit's error."""
        catalog, spec = (
            self.market.catalog,
            self.market.scenario.uncertainty or Uncertainty(names=[], covariance=[]),
        )
        drift, shock, noise = (
            catalog.numbers(name) ** 2 for name in ("drift_sd", "shock_sd", "store_noise_sd")
        )
        ahead = np.arange(1, self.weeks + 1)[:, None, None]
        of_product = np.nan_to_num(shock + drift * ahead)
        of_level = (spec.level_shock**2 + spec.level_drift**2 * ahead).sum(summed)
        units, mean = self.units, self.units.sum(summed)
        own = self._dispersion(spec) * units + np.expm1(np.nan_to_num(noise)) * units**2 * np.exp(of_product)
        sharing_a_shock = units.sum(STORES, keepdims=True) if STORES in summed else units
        variance = own.sum(summed) + (sharing_a_shock**2 * np.expm1(of_product)).sum(summed)
        relative = np.divide(variance, mean**2, out=np.zeros_like(mean), where=mean > 1e-100)
        whole = self.market.scenario.demand.unit % 1 == 0 if spec.whole_units is None else spec.whole_units
        return Band(mean, np.log1p(relative) + of_level + self._fit_variance[summed], whole)

    def _dispersion(self, spec: Uncertainty) -> float:
        """Unless a fit has measured it: E[q²] / E[q] of a compound Poisson sum of purchases of size q."""
        if spec.dispersion is not None:
            return spec.dispersion
        demand, population = self.market.scenario.demand, self.market.population
        size = population.numbers("quantity", demand.quantity, 1, np.inf)
        rate = population.purchase_rate + 1e-12
        return float(demand.unit * (rate @ (size**2 + size - 1)) / (rate @ size))

    def _runs(self, runs: Sequence[Replicate]) -> Iterator[np.ndarray]:
        """For each run, (units and revenue, weeks, stores, products)."""
        for some in batches(self.market, runs):
            with using(workers=1):
                yield from self._expected(Ensemble(self.market, some)).swapaxes(0, 2)

    def _expected(self, ensemble: Ensemble) -> np.ndarray:
        """(weeks, measures, runs, stores, products)"""
        crowd, stages = ensemble.market, ensemble.stages
        stages.replace(sales=None, metrics=None)
        stock, simulates = stages["stock"], _needs_purchases(self.market)
        places, everyone = crowd.copies * len(self.stores), np.arange(len(crowd.population))
        place = everyone // crowd.people * len(self.stores) + self.stores.searchsorted(crowd.home_store)
        sold = np.zeros((self.weeks, 2, places, len(crowd.catalog)))
        for first, last in pairwise(self._turning_days()):
            trips = stages.arrivals.rates(stages.rate(first)) * (last - first)
            for block in visits(stages, first, everyone[stages.arrivals.present(first, everyone)]):
                who, rows = block.consumer, np.arange(len(block))
                per_trip = expected_purchases(stages, block) * stages["checkout"].units(block)
                by_place = sparse.csr_array((trips[who], (place[who], rows)), (places, len(block)))
                sold[first // WEEK, 0, :, block.products] += by_place @ per_trip
                sold[first // WEEK, 1, :, block.products] += by_place @ (per_trip * np.fmax(block.prices, 0))
                if stock and not simulates:
                    stock.add(who, trips[who] * (per_trip @ stock.sizes[block.products]))
            for day in range(first, last):
                if simulates:
                    stages.run_day(day)
                elif stock:
                    stock.end_day(day)
        return sold.reshape(self.weeks, 2, crowd.copies, len(self.stores), -1)

    def _turning_days(self) -> list[int]:
        """Those on which a week begins or a shelf changes."""
        market, end = self.market, self.weeks * WEEK
        changes = {
            day for local in range(len(market.catalog.markets)) for day in market.timeline.changes(local)
        }
        return sorted({*range(0, end + 1, WEEK), *(day for day in changes if 0 < day < end)})


def _needs_purchases(market: Market) -> bool:
    """Whether anything depends on single purchases. Otherwise the expected ones can fill the stocks."""
    spec, rate = market.scenario, market.population.purchase_rate * WEEK / market.clock.step_days
    kinds = [term_class(key.name) for key in market.coefficients.terms]
    remembers = any(kind.observe is not Term.observe and not kind.stable for kind in kinds)
    households = spec.demand.stock_weight and rate @ rate < COHORT_RATE * rate.sum()
    return bool(remembers or households or spec.stages or spec.platform or spec.world)
