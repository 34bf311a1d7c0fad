"""`footfall.elasticities`: price effects and diversion at the market's present state."""

from itertools import islice
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from abm.documents import Overrides, validate
from abm.errors import InputError
from abm.executor import in_threads, spread
from abm.market import Market
from abm.model import MarketModel
from abm.occasions import Block
from abm.scenario import MAX_STEPS, ScenarioSource
from abm.schema import Names, Strict
from footfall import charts
from footfall.output import KeyFigure, Result, Section, Table, perform
from footfall.studies.intervals import interval, is_uncertain
from footfall.studies.runs import counted, fixed_market_note, one_blas_thread, ratio, scenario_for
from footfall.studies.substitution import Choices, Response, visits

DRAWS = 12
MAX_PAIRS = 6_000_000
MOST_IN_WORKBOOK = 500
NOTHING = "(nothing)"


class _Question(Strict):
    products: Names | None = None
    """The products whose prices change; by default all."""
    change: float = Field(gt=-1, le=10)
    """The relative price change that is tried."""
    after: int = Field(0, ge=0, le=MAX_STEPS)
    """Steps to simulate first."""


class Elasticities(Result):
    """An elasticity is the percent change in units, per percent change in one price, in the next step."""

    workbook: ClassVar[str] = "elasticities.xlsx"

    notes: list[str]
    elasticities: pd.DataFrame
    """price_of, demand_for, elasticity, low, high."""
    own: pd.DataFrame
    """product, units (per step), elasticity, low, high, and where most of its buyers would go."""
    diversion: pd.DataFrame
    """removed, goes_to, share. Each removed product's shares sum to 1, with `(nothing)` among them."""

    def matrix(self) -> pd.DataFrame:
        """A row per product whose price changes, and a column per product whose demand responds."""
        return self.elasticities.pivot(index="price_of", columns="demand_for", values="elasticity")

    def sheets(self) -> dict[str, pd.DataFrame]:
        if self.elasticities["demand_for"].nunique() > MOST_IN_WORKBOOK:
            return {"own": self.own}
        diversion = self.diversion.pivot(index="removed", columns="goes_to", values="share")
        grids = {"elasticities": self.matrix(), "diversion": diversion}
        return {"own": self.own} | {
            name: grid.reset_index(allow_duplicates=True) for name, grid in grids.items()
        }

    def _text(self, name: str) -> tuple[str, str]:
        estimate, low, high = (self.summary[name][key] for key in ("estimate", "low", "high"))
        return f"{estimate:z.2f}", f"90% interval {low:z.2f} to {high:z.2f}" if high - low > 1e-6 else ""

    def lead(self) -> list[str]:
        (mean, bracket), best = self._text("own_elasticity"), self.own.iloc[0]
        removal = f" Without it, {best['diverted']:.0%} of its purchases would go to {best['closest_rival']}."
        return [
            f"A 1% rise in one product's price changes its units by {mean}% on average"
            + (f" ({bracket})." if bracket else "."),
            f"For the best seller, {best['product']}, it is {best['elasticity']:z.2f}%."
            + (removal if best["diverted"] > 0 else ""),
            *self.notes,
        ]

    def key_figures(self) -> list[KeyFigure]:
        labels = {"own_elasticity": "Own-price elasticity", "category_elasticity": "Category elasticity"}
        return [KeyFigure(label, *self._text(name)) for name, label in labels.items() if name in self.summary]

    def brief(self, rows: int = 12) -> Table:
        own = self.own.drop(columns=["low", "high"]) if self.own["low"].equals(self.own["high"]) else self.own
        return Table(
            own, dict.fromkeys(["elasticity", "low", "high"], "z.2f") | {"diverted": ".0%"}, max_rows=rows
        )

    def heat_map(self, most: int = 12) -> charts.Chart:
        """The best sellers' own and cross elasticities."""
        cells = _among(self.elasticities, self.own["product"][:most], [])
        titles = {
            "x_title": "Demand for",
            "y_title": "Price of",
            "value_title": "% change in units per 1% in price",
        }
        return charts.heat_map(cells, "demand_for", "price_of", "elasticity", title="Elasticities", **titles)  # type: ignore[arg-type]

    def sections(self) -> list[Section]:
        cells = _among(self.diversion, self.own["product"][:11], [NOTHING])
        diversion = charts.heat_map(
            cells,
            "goes_to",
            "removed",
            "share",
            x_title="Purchases go to",
            y_title="Removed",
            value_title="Share of its purchases",
            value_format=".0%",
            title="Where buyers go",
        )
        shown = "Among the best sellers" if len(self.own) > 12 else "Between products"
        return [Section(shown, [self.heat_map(), diversion]), Section("Each product", [self.brief(50)])]


def _among(pairs: pd.DataFrame, leaders: pd.Series, extra: list[str]) -> pd.DataFrame:
    keys = list(pairs.columns[:2])
    columns = list(leaders) if len(leaders) > 2 else list(pairs[keys[1]].unique()[:12])
    wanted = pd.MultiIndex.from_product([leaders, list(dict.fromkeys([*columns, *extra]))], names=keys)
    return pairs[pairs[keys[0]].isin(leaders)].set_index(keys).reindex(wanted).reset_index()


def elasticities(
    scenario: ScenarioSource,
    *,
    products: list[str] | None = None,
    change: float | None = None,
    after: int = 0,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Elasticities:
    """Own and cross price elasticities, and diversion, as the market stands once `after` steps have run.

    `change` is the price rise that is tried: 1%, or 5% under the `max` rule, where few choices flip.
    `replicates` counts the draws from a fit's uncertainty.
    """
    loaded = scenario_for(scenario, overrides, seed, replicates)
    change = change or (0.01 if loaded.behavior.choice == "logit" else 0.05)
    question = validate(
        _Question, {"products": products or None, "change": change, "after": after}, "elasticities"
    )
    return perform(
        "elasticities",
        lambda _: _answer(Market(loaded), question),
        settings={"scenario": loaded, "question": question},
        seed=loaded.seed,
        workers=workers,
        scheduler=scheduler,
        out=out,
        resume=resume,
        overwrite=overwrite,
    )


_Asked = dict[int, np.ndarray]  # columns, by local market


def _responses(shared: tuple[Market, _Question, _Asked], draw: int | None) -> dict[int, list[Response]]:
    """By local market, the response to prices; and at the fitted coefficients also that to removals."""
    market, question, asked = shared
    model = MarketModel(market, replicate=draw or 0, uncertain=draw is not None)
    for _ in range(question.after):
        model.step()

    def respond(block: Block) -> list[Response]:
        choices = Choices(model, block, asked[block.local])
        return [choices.repricing(1 + question.change), *([choices.removal()] if draw is None else [])]

    totals: dict[int, list[Response]] = {}
    blocks = visits(model, np.flatnonzero(np.isin(market.population.local, list(asked))))
    while some := list(islice(blocks, 8)):
        for block, responses in zip(some, in_threads(respond, some), strict=True):
            if totals.setdefault(block.local, responses) is not responses:
                for total, response in zip(totals[block.local], responses, strict=True):
                    total.add(response)
    return totals


def _asked(market: Market, question: _Question) -> _Asked:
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


@one_blas_thread
def _answer(market: Market, question: _Question) -> Elasticities:
    scenario, asked = market.scenario, _asked(market, question)
    fitted = _responses((market, question, asked), None)
    draws = range(max(2, scenario.replicates or DRAWS) if is_uncertain(market) else 0)
    drawn = list(
        spread(_responses, (market, question, asked), draws, "Drawing coefficients" if draws else None)
    )

    def estimated(values: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Probabilities have no luck in them, so only the draws vary."""
        first, *others = values
        return (
            interval(np.broadcast_to(first, (len(others), *first.shape)), np.array(others), factors=False)
            if others
            else (first,) * 3
        )

    pairs, diversion, units, sums = [], [], [], np.zeros((1 + len(drawn), 4))
    for local, (response, removal) in fitted.items():
        ids, columns = market.catalog.ids[market.catalog.slices[local]], asked[local]
        runs = [response, *(each[local][0] for each in drawn)]
        cells = estimated([ratio(run.change, run.before * question.change) for run in runs])
        names = {
            "price_of": ids[columns].repeat(len(ids)),
            "demand_for": ids[np.tile(np.arange(len(ids)), len(columns))],
        }
        table = pd.DataFrame(
            names | dict(zip(["elasticity", "low", "high"], map(np.ravel, cells), strict=True))
        )
        pairs.append(table[np.outer(response.before[columns] > 0, response.before > 0).ravel()])
        shares = ratio(np.column_stack([removal.change, removal.leaving]), removal.before[columns, None])
        shares[np.arange(len(columns)), columns] = np.nan
        cells_of = pd.MultiIndex.from_product([ids[columns], [*ids, NOTHING]], names=["removed", "goes_to"])
        diversion.append(pd.Series(shares.ravel(), cells_of, name="share").dropna().reset_index())
        units.append(pd.Series(response.before, ids))
        sums += [
            [run.change[:, columns].trace(), run.before[columns].sum(), run.change.sum(), run.before.sum()]
            for run in runs
        ]
    if not sums[0, 1]:
        raise InputError(
            f"{scenario.origin}: nobody would buy these products now, so they have no elasticities."
        )
    matrix, diverted = pd.concat(pairs, ignore_index=True), pd.concat(diversion, ignore_index=True)
    own = (
        matrix[matrix["price_of"] == matrix["demand_for"]]
        .drop(columns="demand_for")
        .rename(columns={"price_of": "product"})
    )
    own.insert(1, "units", own["product"].map(pd.concat(units)))
    closest = diverted[diverted["goes_to"] != NOTHING]
    closest = closest.loc[closest.groupby("removed")["share"].idxmax()].set_index("removed")
    own = own.join(closest.set_axis(["closest_rival", "diverted"], axis=1), on="product")
    own = market.catalog.named(own)
    figures = np.array(estimated(list(sums[:, [0, 2]] / sums[:, [1, 3]] / question.change))).T
    names_of = ["own_elasticity"] + ["category_elasticity"] * (not question.products)
    summary = {
        name: dict(zip(["estimate", "low", "high"], row, strict=True))
        for name, row in zip(names_of, figures, strict=False)
    }
    return Elasticities(
        title=f"{scenario.name}: price elasticities",
        summary=summary | question.model_dump(),
        notes=[_state(market, question), *fixed_market_note(market)],
        elasticities=matrix,
        own=own.sort_values("units", ascending=False, kind="stable", ignore_index=True),
        diversion=diverted,
    )


def _state(market: Market, question: _Question) -> str:
    scenario = market.scenario
    if question.after:
        state = f"after {counted(question.after, scenario.step)}"
    elif scenario.history is not None:
        state = "as their purchase history left them"
    else:
        state = "at the start, before any habit has formed (--after runs some steps first)"
    return f"This is the immediate effect of a {question.change:+.0%} price change on consumers {state}."
