"""Elasticities and diversion, and what they say."""

from typing import ClassVar, Self

import pandas as pd

from footfall.formats import counted, decimals, some_of
from footfall.reports import charts
from footfall.reports.notes import Advised, fixed_market_note, gap_sentences
from footfall.reports.output import KeyFigure, Result, Section, TextTable
from footfall.studies.elasticity import NOTHING, PriceEffects
from footfall.studies.intervals import is_uncertain

MOST_IN_WORKBOOK = 500


class Elasticities(Result):
    """An elasticity is the percent change in units, per percent change in one regular price."""

    workbook: ClassVar[str] = "elasticities.xlsx"

    notes: list[str]
    elasticities: pd.DataFrame
    """price_of, demand_for, elasticity, low, high."""
    own: pd.DataFrame
    """product, units (per step), elasticity, low, high, promotional, and where its buyers would go."""
    diversion: pd.DataFrame
    """removed, goes_to, share. Each removed product's shares sum to 1, with `(nothing)` among them."""

    @classmethod
    def of(cls, found: PriceEffects) -> Self:
        return cls(
            title=f"{found.market.scenario.name}: price elasticities",
            summary=found.averages | found.question.model_dump() | {"gaps": gap_sentences(found.gaps)},
            notes=_notes(found) if found.averages else [],
            **found.tables,
        )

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

    @property
    def _answered(self) -> bool:
        return "own_elasticity" in self.summary

    def _text(self, name: str) -> tuple[str, str]:
        estimate, low, high = (self.summary[name][key] for key in ("estimate", "low", "high"))
        return f"{estimate:z.2f}", f"90% interval {low:z.2f} to {high:z.2f}" if high - low > 1e-6 else ""

    def lead(self) -> list[str]:
        if not self._answered:
            return [*self.summary["gaps"], "It can still say where a removed product's buyers would go."]
        (mean, bracket), best = self._text("own_elasticity"), self.own.iloc[0]
        removal = f" Without it, {best['diverted']:.0%} of its purchases would go to {best['closest_rival']}."
        return [
            *self.summary["gaps"],
            f"A 1% rise in one product's price changes its units by {mean}% on average"
            + (f" ({bracket})." if bracket else "."),
            f"For the best seller, {best['product']}, it is {best['elasticity']:z.2f}%."
            + (removal if best["diverted"] > 0 else ""),
            *self.notes,
        ]

    def key_figures(self) -> list[KeyFigure]:
        labels = {"own_elasticity": "Own-price elasticity", "category_elasticity": "Category elasticity"}
        return [KeyFigure(label, *self._text(name)) for name, label in labels.items() if name in self.summary]

    def brief(self, rows: int = 12) -> TextTable:
        own = self.own.drop(columns=["low", "high"]) if self.own["low"].equals(self.own["high"]) else self.own
        own = own if self._answered else own.drop(columns=["elasticity", "promotional"])
        formats = dict.fromkeys(["elasticity", "low", "high", "promotional"], "z.2f") | {"diverted": ".0%"}
        return TextTable(own, formats | {"units": f",.{decimals(own['units'].median(), 3)}f"}, max_rows=rows)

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
        maps = [self.heat_map(), diversion] if self._answered else [diversion]
        return [Section(shown, [*maps]), Section("Each product", [self.brief(50)])]


def _notes(found: PriceEffects) -> list[str]:
    scenario, question = found.market.scenario, found.question
    effect = f"This is the immediate effect of a {100 * question.change:+g}% price change on consumers"
    if scenario.past_sales is not None or scenario.demand.stock_weight:
        state = (
            f"This is the lasting effect of a {100 * question.change:+g}% change in a regular price, once "
            "stocks have settled. `promotional` is that of a temporary cut, in its own week."
        )
    elif question.after:
        state = f"{effect} after {counted(question.after, scenario.step)}."
    elif scenario.history is not None:
        state = f"{effect} as their purchase history left them."
    else:
        state = Advised.of(
            f"{effect} at the start, before any habit has formed.", "Use --after to run some steps first."
        )
    notes = [state, *fixed_market_note(found.market)]
    if left_out := sorted(set(question.products or ()) - set(found.tables["own"]["product"])):
        notes.append(f"These have no price or no sales now, and so no elasticity: {some_of(left_out)}.")
    if scenario.replicates and not is_uncertain(found.market):
        notes.append(
            "Replicates make no difference here, as this market has no fit's uncertainty to draw from."
        )
    return notes


def _among(pairs: pd.DataFrame, leaders: pd.Series, extra: list[str]) -> pd.DataFrame:
    keys = list(pairs.columns[:2])
    columns = list(leaders) if len(leaders) > 2 else list(pairs[keys[1]].unique()[:12])
    wanted = pd.MultiIndex.from_product([leaders, list(dict.fromkeys([*columns, *extra]))], names=keys)
    return pairs[pairs[keys[0]].isin(leaders)].set_index(keys).reindex(wanted).reset_index()
