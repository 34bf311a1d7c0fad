"""The stages of a day, in order. Runs, studies, ensembles and replays all start from this list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abm.market import Market
from abm.runtime.draws import stream
from abm.runtime.errors import InputError, blame
from abm.stages.arrivals import Arrivals
from abm.stages.base import STAGES
from abm.stages.census import visits
from abm.stages.checkout import Checkout
from abm.stages.choice import Choice
from abm.stages.demand import Demand, Errors
from abm.stages.loop import Stages
from abm.stages.metrics import Metrics
from abm.stages.outcomes import Outcomes
from abm.stages.platform import Platform
from abm.stages.sales import Sales
from abm.stages.shelves import Shelves
from abm.stages.volume import Season, Stock, pack_sizes
from abm.terms import term_class
from abm.terms.mixture import Coefficients


def stages_of(
    market: Market, choice: Choice, replicates: Sequence[int] = (0,), errors: Errors | None = None
) -> Stages:
    spec, errors = market.scenario, errors or {}
    own = {f"stages.{name}": STAGES[name](market, settings) for name, settings in spec.stages.items()}
    shelves = Shelves(market, market.timeline, editable=any(stage.has("offer") for stage in own.values()))
    with blame(f"{spec.origin}: consumers"):
        demand = Demand(market, spec.demand, shelves, choice, market.coefficients.price, errors)
        checkout = Checkout(market, spec.demand, errors)
    platform = _platform(market, demand)
    slots = spec.platform.slots if spec.platform else None
    season = Season(spec.demand)
    stages = Stages(
        {
            "season": season if spec.demand.season or spec.demand.growth else None,
            "stock": None,  # below, as it looks at what consumers usually buy
            "arrivals": Arrivals(market, demand.trip_rate, replicates),
            "shelves": shelves,
            **own,
            "platform": platform,
            "demand": demand,
            "expectation": None,  # for studies and fits
            "choice": choice,
            "agents": None,  # for consumers with a `choose` of their own
            "metrics": Metrics(market, slots) if spec.world or platform else None,
            "checkout": checkout,
            "outcomes": Outcomes(market, spec.world) if spec.world else None,
            "sales": Sales(market),
        }
    )
    if spec.demand.stock_weight:
        with blame(spec.origin):
            usual = checkout.usual_units * _usual_sizes(market, stages)
            stages.replace(stock=Stock(market, spec.demand, usual, season, errors))
    return stages


def _usual_sizes(market: Market, stages: Stages) -> np.ndarray:
    """The mean pack size that each consumer chooses from the regular shelf."""
    usual, sizes = np.ones(len(market.population)), pack_sizes(market, market.scenario.demand)
    for block in visits(stages, 0, np.arange(len(usual))) if market.scenario.demand.stock_size else ():
        regular = stages.shelves.at_regular(block)
        usual[block.consumer] = np.maximum(
            stages.choice.probabilities(regular) @ sizes[block.products], sizes.min()
        )
    return usual


def _platform(market: Market, demand: Demand) -> Platform | None:
    if not (spec := market.scenario.platform):
        return None
    with blame(f"{market.scenario.origin}: platform"):
        if not any(term_class(key.name).reads_position for key in market.coefficients.terms):
            raise InputError("a ranking moves nobody unless `position` has a weight. Add one to `behavior`.")
        demand.followed = 1.0  # its metrics count every visit
        return Platform(market, spec)


def choice_of(market: Market, coefficients: Coefficients | None = None) -> Choice:
    """With terms that have observed the market's history."""
    coefficients = coefficients or market.coefficients
    return Choice(market, market.terms(coefficients.terms), coefficients)


class Replicate(NamedTuple):
    """One run of a market. Its number decides its random draws."""

    number: int = 0
    uncertain: bool = False  # whether it also draws its coefficients from a fit's uncertainty

    def coefficient_errors(self, market: Market) -> dict[str, float]:
        uncertainty = market.scenario.uncertainty
        if not (self.uncertain and uncertainty):
            return {}
        return uncertainty.draw(np.random.default_rng(stream(market.seed, self.number, "coefficients")))

    def error_key(self, market: Market) -> np.uint64 | None:
        """For `Term.draw_errors`."""
        return stream(market.seed, self.number, "appeal") if self.uncertain else None
