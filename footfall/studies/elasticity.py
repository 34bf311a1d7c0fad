"""Price effects and diversion at the market's present state."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from abm.events.prices import MAX_RISE
from abm.io.schema import Names, Strict
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.errors import InputError
from abm.runtime.executor import in_threads, spread
from abm.stages.census import visits
from abm.state.clock import MAX_STEPS
from abm.state.occasions import Block
from footfall.studies.gaps import Gap, Responses, rests_on_data, size_responds
from footfall.studies.intervals import interval, is_uncertain
from footfall.studies.percentages import Share
from footfall.studies.runs import one_blas_thread, ratio
from footfall.studies.substitution import Response, responses

NOTHING = "(nothing)"  # where the purchases go that the category loses
DRAWS = 12  # Student's t then widens a 90% interval by 9%
MAX_PAIRS = 6_000_000  # rows in each of two tables
DEEPEST_DEAL = 0.5  # a rise may pass 100%, which no cut can mirror
LEAST_CHANGE = 1e-4  # probabilities have seven digits, which leaves three for the effect


class PriceQuestion(Strict):
    products: Names | None = Field(None, min_length=1)
    """The products whose prices change; by default all."""
    change: Share
    """The relative price change that is tried."""
    after: int = Field(0, ge=0, le=MAX_STEPS)
    """Steps to simulate first."""

    @field_validator("change")
    @classmethod
    def _is_measurable(cls, change: float) -> float:
        if not (-1 < change <= MAX_RISE and abs(change) >= LEAST_CHANGE):
            raise ValueError(
                f"that is a price change of {100 * change:+g}%. Write it as 0.05 or 5%: above -100%, "
                f"up to {MAX_RISE:.0%}, and at least {LEAST_CHANGE:.2%} either way"
            )
        return change


@dataclass
class PriceEffects:
    market: Market
    question: PriceQuestion
    averages: dict[str, dict[str, np.ndarray]]
    """`own_elasticity` and `category_elasticity`, with intervals. Empty if the data cannot answer."""
    gaps: list[Gap]
    tables: dict[str, pd.DataFrame]


_Asked = dict[int, np.ndarray]  # columns, by local market


def _responses(shared: tuple[Market, PriceQuestion, _Asked], draw: int | None) -> dict[int, list[Response]]:
    """By local market, the response to prices; at the fitted coefficients also to removals and deals."""
    market, question, asked = shared
    model = MarketModel(market, replicate=draw or 0, uncertain=draw is not None)
    for _ in range(question.after):
        model.step()
    stages, day = model.stages, model.day
    trips = stages.arrivals.rates(stages.rate(day)) * market.clock.step_days

    def respond(block: Block) -> list[Response]:
        choices = responses(stages, block, asked[block.local], trips)
        found = [choices.repricing(1 + question.change)]
        if draw is None:
            found += [choices.removal(), choices.repricing(1 - _deal_depth(question), lasting=False)]
        return found

    totals: dict[int, list[Response]] = {}
    consumers = np.flatnonzero(np.isin(market.population.local, list(asked)))
    blocks = visits(stages, day, consumers[stages.arrivals.present(day, consumers)])
    while some := list(islice(blocks, 8)):
        for block, found in zip(some, in_threads(respond, some), strict=True):
            if totals.setdefault(block.local, found) is not found:
                for total, response in zip(totals[block.local], found, strict=True):
                    total.add(response)
    if stock := stages["stock"]:
        for local, found in totals.items():
            sizes = stock.sizes[market.catalog.slices[local]]
            found[:2] = [lasting.settled(sizes, float(np.mean(stock.weight))) for lasting in found[:2]]
    return totals


def _deal_depth(question: PriceQuestion) -> float:
    return min(abs(question.change), DEEPEST_DEAL)


def _asked(market: Market, question: PriceQuestion) -> _Asked:
    catalog = market.catalog
    rows = np.unique(catalog.rows(question.products)) if question.products else np.arange(len(catalog))
    rows = rows[np.isfinite(catalog.price[rows])]
    if not len(rows):
        raise InputError(f"{market.scenario.origin}: elasticities need prices. Give the products a `price`.")
    if (pairs := np.bincount(catalog.local)[catalog.local[rows]].sum()) > MAX_PAIRS:
        raise InputError(
            f"That is {pairs:,} pairs of products, of {MAX_PAIRS:,} at most. Name some with --product."
        )
    local = catalog.local[rows]
    return {int(each): rows[local == each] - catalog.slices[each].start for each in np.unique(local)}


def _estimated(values: list[np.ndarray]) -> dict[str, np.ndarray]:
    """From the fitted value and the drawn ones. Probabilities have no noise in them, so only draws vary."""
    fitted, *drawn = values
    ends = (fitted,) * 3
    if drawn:
        ends = interval(np.broadcast_to(fitted, (len(drawn), *fitted.shape)), np.array(drawn), factors=False)
    return dict(zip(["estimate", "low", "high"], ends, strict=True))


def _pairs(ids: pd.Index, columns: np.ndarray, runs: list[Response], change: float) -> pd.DataFrame:
    cells = _estimated([ratio(run.change, run.before * change).ravel() for run in runs])
    table = pd.DataFrame(
        cells, pd.MultiIndex.from_product([ids[columns], ids], names=["price_of", "demand_for"])
    )
    sold = runs[0].before > 0
    return (
        table[np.outer(sold[columns], sold).ravel()].rename(columns={"estimate": "elasticity"}).reset_index()
    )


def _diversion(ids: pd.Index, columns: np.ndarray, removal: Response) -> pd.DataFrame:
    shares = ratio(np.column_stack([removal.change, removal.leaving]), removal.before[columns, None])
    shares[np.arange(len(columns)), columns] = np.nan
    cells = pd.MultiIndex.from_product([ids[columns], [*ids, NOTHING]], names=["removed", "goes_to"])
    return pd.Series(shares.ravel(), cells, name="share").dropna().reset_index()


def _own(pairs: pd.DataFrame, diversion: pd.DataFrame, units: pd.Series) -> pd.DataFrame:
    own = pairs[pairs["price_of"] == pairs["demand_for"]].drop(columns="demand_for")
    own = own.rename(columns={"price_of": "product"})
    own.insert(1, "units", own["product"].map(units))
    rivals = diversion[diversion["goes_to"] != NOTHING]
    closest = rivals.loc[rivals.groupby("removed")["share"].idxmax()].set_index("removed")
    own = own.join(closest.set_axis(["closest_rival", "diverted"], axis=1), on="product")
    return own.sort_values("units", ascending=False, kind="stable", ignore_index=True)


@one_blas_thread
def price_effects(market: Market, question: PriceQuestion) -> PriceEffects:
    """Arc elasticities and diversion ratios of expected sales, summed over the consumers."""
    scenario = market.scenario
    asked = _asked(market, question)
    shared = market, question, asked
    draws = range(max(2, scenario.replicates or DRAWS) if is_uncertain(market) else 0)
    fitted = _responses(shared, None)
    drawn = list(spread(_responses, shared, draws, "Drawing coefficients" if draws else None))
    pairs, diversions, units, promotional = [], [], [], []
    own_sums, category_sums = np.zeros((2, 1 + len(drawn), 2))  # by run: the change in units, and the units
    for local, (response, removal, deal) in fitted.items():
        ids, columns = market.catalog.ids[market.catalog.slices[local]], asked[local]
        runs = [response, *(each[local][0] for each in drawn)]
        pairs.append(_pairs(ids, columns, runs, question.change))
        diversions.append(_diversion(ids, columns, removal))
        units.append(pd.Series(response.before, ids))
        gained = deal.change[np.arange(len(columns)), columns]
        promotional.append(
            pd.Series(ratio(gained, -_deal_depth(question) * deal.before[columns]), ids[columns])
        )
        own_sums += [[run.change[:, columns].trace(), run.before[columns].sum()] for run in runs]
        category_sums += [[run.change.sum(), run.before.sum()] for run in runs]
    if not own_sums[0, 1]:
        raise InputError(
            f"{scenario.origin}: nobody would buy these products now, so they have no elasticities."
        )
    sums = {"own_elasticity": own_sums}
    if size_responds(market) and not question.products:
        sums["category_elasticity"] = category_sums
    averages = {name: _estimated([*each[:, 0] / each[:, 1] / question.change]) for name, each in sums.items()}
    matrix, diversion = pd.concat(pairs, ignore_index=True), pd.concat(diversions, ignore_index=True)
    gaps = Responses(market).to_prices()
    if gaps and rests_on_data(market) and not matrix["elasticity"].any():  # a zero would pass for an answer
        matrix[["elasticity", "low", "high"]] = np.nan
        averages = {}
    own = _own(matrix, diversion, pd.concat(units))
    own.insert(5, "promotional", own["product"].map(pd.concat(promotional)).where(own["elasticity"].notna()))
    own = market.catalog.named(own)
    tables = {"elasticities": matrix, "own": own, "diversion": diversion}
    return PriceEffects(market, question, averages, gaps, tables)
