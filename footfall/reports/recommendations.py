"""The top products for some customers or for all, and their report."""

import pandas as pd

from footfall.formats import price_format, some_of, words
from footfall.reports import charts
from footfall.reports.output import Result, Section, TextTable

MOST_REASONS = 5


class Recommendations(Result):
    terms: list[str]
    recommendations: pd.DataFrame
    """customer, rank, product, probability, shelf_price; then what each term adds to the product's utility,
    beyond what it adds to the average product on the shelf."""

    def _first_choices(self) -> pd.DataFrame:
        firsts = self.recommendations[self.recommendations["rank"] == 1]
        return firsts["product"].value_counts().rename("customers").reset_index()

    def lead(self) -> list[str]:
        if self.recommendations.empty:
            return ["There is nothing on the shelf to recommend."]
        if self.summary["customers"] > 1:
            product, count = self._first_choices().iloc[0]
            answer = f"{product} comes first for {count:,} of {self.summary['customers']:,} customers."
        else:
            best = self.recommendations.iloc[0]
            parts = best[self.terms].astype(float)
            reason = f", mostly through {words(parts.idxmax())}" if parts.max() > 1e-6 else ""
            choice = f"{best['product']} ({best['probability']:.0%})"
            answer = f"Customer {best['customer']} is likeliest to choose {choice}{reason}."
        unknown = self.summary["unknown"]
        return [*[f"Not in this market, and so treated as new: {some_of(unknown)}."] * bool(unknown), answer]

    def brief(self, rows: int = 20) -> TextTable:
        shown = self.recommendations
        reasons = list(shown[self.terms].head(rows).abs().mean().nlargest(MOST_REASONS).index)
        formats = {
            "probability": ".1%",
            "shelf_price": price_format(shown["shelf_price"].head(rows).min()),
        } | dict.fromkeys(reasons, "+z.2f")
        return TextTable(shown.drop(columns=self.terms).join(shown[reasons]), formats, max_rows=rows)

    def sections(self) -> list[Section]:
        if self.summary["customers"] > 1:
            chart = charts.bars(
                self._first_choices().head(15),
                "product",
                "customers",
                value_title="Customers",
                title="First recommendations",
            )
        else:
            parts = self.recommendations.head(15).melt("product", self.terms, "term", "utility")
            parts["term"] = charts.leaders_and_other(parts, "term", "utility", 6)
            parts = (
                parts.groupby(["term", "product"], sort=False, observed=True)["utility"].sum().reset_index()
            )
            chart = charts.bars(
                parts,
                "product",
                "utility",
                by="term",
                stacked=True,
                title="Why",
                value_title="Utility beyond the shelf's average",
            )
        return [Section("Recommendations", [chart, self.brief(50)])]
