"""The result of a fit to sales totals: what prices do, and how well it forecast the held-out weeks."""

from dataclasses import asdict
from typing import Any, Self

import pandas as pd

from abm.scenario import load_scenario
from abm.terms import meaning
from calibration.validation.evidence import Verdict
from calibration.validation.findings import CalibratedTotals
from footfall.formats import amount_format, counted
from footfall.reports import charts
from footfall.reports.calibration import sections, verdict
from footfall.reports.calibration.result import Calibration, search_summary
from footfall.reports.calibration.verdict import Summary
from footfall.reports.output import KeyFigure, Section, TextTable
from footfall.studies.elasticity import PriceEffects

LIFT_TOLERATED = 0.25  # of the extra units that held-out deals sold; a judgement
LEADERS = 4


class TotalsCalibration(Calibration):
    """`backtest` has a row for each held-out week, store and product; `backtest_groups` sums the stores."""

    elasticities: pd.DataFrame | None = None
    """product, units (per week), elasticity (lasting), low, high, promotional, and the closest rival."""

    @classmethod
    def of_totals(cls, done: CalibratedTotals, effects: PriceEffects | None) -> Self:
        test, sales = done.backtest, done.fitted.sales
        stores = f" in {len(sales.stores):,} stores" * (len(sales.stores) > 1)
        return cls(
            title=f"{done.job.name or 'Calibration'}: {counted(len(sales.products), 'product')}{stores}",
            summary=_summary(done) | (effects.averages if effects else {}),
            scenario=load_scenario(done.scenario),
            weights=done.tables["weights"],
            elasticities=effects.tables["own"] if effects else None,
            backtest=None if test is None else test.rows.drop(columns=[] if stores else ["store"]),
            backtest_groups=None if test is None else test.summed.rename(columns={"product": "group"}),
            convergence=done.fitted.search.history,
            ledger=done.dataset.ledger,
            side_ledger=done.dataset.side_ledger,
        )

    def lead(self) -> list[str]:
        summary = self.summary
        lines = [*verdict.cautions(summary), _pricing(summary), *_forecasting(summary.get("backtest"))]
        if silent := [name for name in summary["cannot_be_estimated"] if not verdict.declared(name).is_price]:
            lines.append(
                f"The data holds nothing to estimate these from, so they are 0: {', '.join(silent)}."
            )
        return lines

    def key_figures(self) -> list[KeyFigure]:
        summary, labels = self.summary, {"own_elasticity": "Own-price", "category_elasticity": "Category"}
        figures = [
            KeyFigure(f"{label} elasticity", f"{found['estimate']:z.2f}", _between(found))
            for name, label in labels.items()
            if (found := summary.get(name))
        ]
        check = summary["size_check"]
        if revenue := check["log"].get("revenue"):
            figures.append(
                KeyFigure("Revenue a week", format(revenue, amount_format(revenue)), "last quarter")
            )
        if test := summary.get("backtest"):
            naive = f"naive forecast {test['naive_error']:.1%}"
            figures.append(KeyFigure("Forecast error", f"{test['error']:.1%}", naive))
            figures.append(KeyFigure("Inside the 90% bands", f"{test['inside']:.0%}", "of held-out sales"))
        return figures

    def brief(self, rows: int = 12) -> TextTable:
        if self.elasticities is None:
            return super().brief()
        table = self.elasticities.rename(columns={"elasticity": "lasting"}).dropna(axis=1, how="all")
        formats = dict.fromkeys(["lasting", "low", "high", "promotional"], "z.2f")
        formats |= {"units": amount_format(table["units"].median()), "diverted": ".0%"}
        return TextTable(table, formats, max_rows=rows)

    def sections(self) -> list[Section]:
        parts = {
            "What prices do": self._elasticities(),
            "The held-out weeks": self._backtest(),
            "The model": self._model(),
            "The data": sections.data_blocks(self.summary, self.ledger, self.side_ledger),
        }
        return [Section(title, blocks) for title, blocks in parts.items() if blocks]

    def _elasticities(self) -> list[Any]:
        if self.elasticities is None:
            return []
        return [
            "Units are those of a week at regular prices. The lasting elasticity is that of a new regular "
            "price, once households' stocks have settled, with its 90% interval. The promotional one is that "
            "of a temporary cut, in its own week and without a feature or display.",
            self.brief(50),
        ]

    def _backtest(self) -> list[Any]:
        if (weekly := self.backtest_groups) is None:
            return []
        figures = []
        for product in weekly.groupby("group")["actual"].sum().nlargest(LEADERS).index:
            rows = weekly[weekly["group"] == product].rename(columns={"simulated": "forecast"})
            rows = rows.melt(["week", "low", "high"], ["forecast", "actual", "naive"], "series", "units")
            rows.loc[rows["series"] != "forecast", ["low", "high"]] = None
            axes: dict[str, Any] = {"title": str(product), "x_title": "Week", "y_title": "Units"}
            with charts.shared_colors({"actual": charts.INK, "naive": charts.GREY}):
                figures.append(
                    charts.lines(rows, "week", "units", by="series", low="low", high="high", **axes)
                )
        return [
            "A market fitted to the earlier weeks alone is told the held-out prices and promotions, and no "
            "sales. Bands are 90%. The naive forecast is the mean of the previous 13 weeks. The saved market "
            "is then fitted again on all weeks.",
            *(figures[first : first + 2] for first in range(0, len(figures), 2)),
        ]

    def _model(self) -> list[Any]:
        table = self.weights[["term", "coefficient", "low", "high", "verdict"]]
        table = table.assign(meaning=table["term"].map(meaning).str.replace("`", "").str.partition(". ")[0])
        caption = "Intervals are 90%. A rough coefficient rests more on the prior than on the data."
        demand = pd.DataFrame(self.summary["demand"]).T.reset_index(names="demand")
        search = self.summary["search"]
        return [
            TextTable(table, dict.fromkeys(["coefficient", "low", "high"], "z.2f"), caption),
            TextTable(demand, dict.fromkeys(demand.columns[1:], "z.2f"), "How the whole category responds."),
            f"Newton steps fitted these. The {search['method']} search chose how long stock lasts and how "
            f"much households differ in price sensitivity, in {search['evaluations']:,} evaluations.",
        ]


def _summary(done: CalibratedTotals) -> dict[str, Any]:
    weights, found = done.tables["weights"].set_index("term"), done.fitted.search
    known = weights[weights["verdict"] != Verdict.UNKNOWN]
    estimates = pd.concat([known, done.tables["demand"].set_index("key")])[["coefficient", "low", "high"]]
    intervals = estimates.rename(columns={"coefficient": "estimate"}).to_dict("index")
    summary: dict[str, Any] = {
        "model": done.job.model,
        "objective": done.job.goal,
        "choice": "logit",
        "weights": weights["weight"].to_dict(),
        "sharpness": float(known["coefficient"].abs().sum()),
        "coefficients": known["coefficient"].to_dict(),
        "parameter_intervals": {},
        "segments": 1,
        "cannot_be_estimated": list(weights.index.difference(known.index)),
        "cannot_be_told_from_zero": list(known.index[known["verdict"] == Verdict.UNCLEAR]),
        "rough": list(known.index[known["verdict"] == Verdict.ROUGH]),
        "training": {"purchases": done.training_purchases, "loss": found.loss},
        "search": search_summary(done.job, found, done.fitted.fit.rounds),
        "prices_supplied": True,
        "demand": {name: intervals[name] for name in done.tables["demand"]["key"]},
        "fixed_market": not done.scenario["demand"]["attraction"],
        "size_check": done.size and asdict(done.size),
        "warnings": done.warnings,
        "notes": done.notes,
    }
    summary |= {"unconstrained_price": intervals["price"]} if "price" in intervals else {}
    if done.backtest:
        by = "store and product" if len(done.fitted.sales.stores) > 1 else "product"
        summary["backtest"] = {"by": by, **done.backtest.scores}
    return summary


def _between(found: Summary) -> str:
    return f"90% interval {found['low']:z.2f} to {found['high']:z.2f}"


def _pricing(summary: Summary) -> str:
    own = summary.get("own_elasticity")
    if own is None and "price" in summary["coefficients"]:
        return "Not good for pricing: the data does not show that a lower price sells more."
    if own is None:
        return "Not for pricing: the price weight cannot be estimated, as the data shows no price changes."
    if verdict.is_missized(summary):
        return "Not for pricing: its units and revenue are not those of the data."
    doubts = _doubts(summary)
    return (
        f"{'Use it for pricing with care' if doubts else 'Good for pricing'}: a lasting 1% rise in one "
        f"product's price changes its units by {own['estimate']:z.2f}% on average ({_between(own)})."
        + "".join(f" {doubt}" for doubt in doubts)
    )


def _doubts(summary: Summary) -> list[str]:
    own, test, doubts = summary["own_elasticity"], summary.get("backtest"), []
    if "price" in summary["rough"] or own["high"] > own["estimate"] / 2:
        doubts.append("Regular prices moved too little in the data to settle that figure.")
    if test is None:
        return [*doubts, "Nothing was held out, so no backtest checks it."]
    if test["error"] >= test["naive_error"]:
        doubts.append("It forecast the held-out weeks no better than their past mean did.")
    actual, predicted = test.get("deal_lift"), test.get("predicted_deal_lift")
    if actual is None or predicted is None:
        doubts.append("The held-out weeks have no price cut to check it against.")
    elif abs(predicted - actual) > LIFT_TOLERATED * abs(actual - 1):
        doubts.append(f"It {'overstated' if predicted > actual else 'understated'} the held-out deals.")
    return doubts


def _forecasting(test: Summary | None) -> list[str]:
    if test is None:
        return []
    summed = f" Summed over stores it is {test['summed_error']:.1%}." * (test["by"] != "product")
    lines = [
        f"Its forecast of the held-out weeks by {test['by']} is off by {test['error']:.1%} of the units "
        f"sold, against {test['naive_error']:.1%} for the last 13 weeks' mean.{summed} "
        f"Its 90% bands hold {test['inside']:.0%} of the actual figures."
    ]
    if test.get("deal_lift") is not None:
        lines.append(
            f"Held-out deals sold {test['deal_lift']:.2f} times a quiet week's units. It forecast "
            f"{test['predicted_deal_lift']:.2f} times."
        )
    return lines
