"""What `diagnose` returns, and its report."""

from dataclasses import field

import pandas as pd

from footfall.reports import charts
from footfall.reports.output import Block, KeyFigure, Result, Section, Table
from footfall.studies.diagnostics.published import CITIES, CUISINES, FEATURES, SURPRISE, TIME, UNCERTAINTY

SAME, OPPOSITE, UNCLEAR = "as published", "opposite", "unclear"
EXPLORING = "Orders at a new restaurant (%)"
ERROR = "Own rating less the restaurant's mean (points)"

INTRODUCTIONS = {
    TIME: "To explore is to order from a restaurant for the first time in this log.",
    SURPRISE: "A surprise, or prediction error, is the customer's rating less the restaurant's mean rating "
    "at the time. Exploration that seeks out uncertainty predicts more varied orders after a bad one.",
    FEATURES: "How often an order is the customer's first at that restaurant, by what was visible about it.",
    UNCERTAINTY: "Restaurants are compared with others of their cuisine. If customers seek out uncertainty, "
    "those with more varied ratings are explored more.",
    CUISINES: "Cuisines that customers explore one after the other form clusters. If customers generalise, "
    "a good meal keeps them in its cluster and a bad one sends them away.",
    CITIES: "If customers generalise, they explore more in cities with good restaurants, and with more "
    "success where quality is predictable.",
}
# Each curve's topic, title and axes.
CURVES = {
    "exploration": (TIME, "Exploring with experience", "Customer's order number", EXPLORING),
    "rating": (TIME, "Ratings with experience", "Customer's order number", "Rating (points)"),
    "reorder": (SURPRISE, "Returning to the restaurant", ERROR, "Customers who return (%)"),
    "entropy": (SURPRISE, "Variety of the next four orders", ERROR, "Entropy (nats)"),
    "relative_price": (FEATURES, "Price", "Price above the city's median (%)", EXPLORING),
    "delivery_time": (FEATURES, "Delivery time", "Delivery time (standard deviations)", EXPLORING),
    "mean_rating": (FEATURES, "Mean rating", "Restaurant's mean rating (points)", EXPLORING),
    "rating_count": (FEATURES, "Number of ratings", "Restaurant's ratings so far", EXPLORING),
    "value_difference": (UNCERTAINTY, "Mean rating", "Mean rating above the cuisine's (points)", EXPLORING),
    "cuisine_price": (UNCERTAINTY, "Price", "Relative price above the cuisine's (%)", EXPLORING),
}
SENTENCES = {
    ("new_at_order_2", "new_at_order_10"): "Customers try somewhere new on {:.0%} of second orders and "
    "{:.0%} of tenth orders.",
    ("rating_new", "rating_known"): "They rate a new restaurant {:.2f} on average, and a known one {:.2f}.",
    ("reorder_after_good", "reorder_after_bad"): "They return {:.0%} of the time after a better meal than "
    "expected, and {:.0%} after a worse one.",
}


class Diagnosis(Result):
    """The signatures of exploration in an order log."""

    signatures: pd.DataFrame
    skipped: pd.DataFrame
    curves: pd.DataFrame
    cuisine_links: pd.DataFrame | None = None
    cuisine_clusters: pd.DataFrame | None = None
    cluster_moves: pd.DataFrame | None = None
    cities: pd.DataFrame | None = None
    ledger: pd.DataFrame | None = None
    notes: dict[str, str] = field(default_factory=dict)

    def lead(self) -> list[str]:
        sentences, values = [], self.summary["signatures"]
        directions = self.signatures["direction"].dropna().tolist()
        if directions:
            sentences.append(
                f"Against the published study of Deliveroo, this log agrees in direction on "
                f"{directions.count(SAME)} of "
                f"the {len(directions)} effects that it can test, goes the other way on "
                f"{directions.count(OPPOSITE)}, and is unclear on {directions.count(UNCLEAR)}."
            )
        for names, sentence in SENTENCES.items():
            if all(name in values for name in names):
                sentences.append(sentence.format(*(values[name] for name in names)))
        if len(self.skipped):
            total = len(self.skipped) + len(values)
            sentences.append(
                f"Skipped for want of columns or data: {len(self.skipped)} of {total} signatures. "
                "The report names each."
            )
        return sentences

    def key_figures(self) -> list[KeyFigure]:
        return [KeyFigure(n.title(), f"{self.summary[n]:,}") for n in ("orders", "customers", "restaurants")]

    def brief(self) -> Table:
        """Effects that can be set against the paper come first."""
        shown = self.signatures.sort_values("direction", key=pd.isna, kind="stable")
        return _table(shown[["signature", "value", "low", "high", "published", "direction"]], max_rows=12)

    def sections(self) -> list[Section]:
        sections = []
        for topic, rows in self.signatures.groupby("topic", sort=False):
            shown = rows[["description", "value", "low", "high", "published", "direction"]]
            text = f"{INTRODUCTIONS[topic]} {self.notes.get(topic, '')}"
            table = _table(shown.rename(columns={"description": "signature", "value": "this_log"}))
            sections.append(Section(topic, [text, *self._pictures(topic), table]))
        if len(self.skipped):
            names = self.skipped.groupby("reason", sort=False)["signature"].agg(", ".join)
            sections.append(Section("Skipped", [names.reset_index(name="signatures")]))
        method = (
            'Published values are from Schulz, Bhui, Love, Brier, Todd and Gershman (2019), "Structured, '
            'uncertainty-driven exploration in real-world consumer choice". Low and high bound a 95% '
            "interval, and an effect is unclear when that includes zero. These are associations, not causes."
        )
        imported = (
            [] if self.ledger is None else [self.notes["import"], Table(self.ledger, caption="Rows read")]
        )
        return [*sections, Section("Method", [method, *imported])]

    def _pictures(self, topic: str) -> list[Block]:
        if topic == CUISINES:
            return self._cuisine_pictures()
        if topic == CITIES:
            return [self._city_charts()]
        curves = self.curves.groupby("curve", sort=False)
        return [[_curve_chart(name, rows) for name, rows in curves if CURVES[name][0] == topic]]

    def _cuisine_pictures(self) -> list[Block]:
        assert self.cuisine_links is not None and self.cuisine_clusters is not None
        links = charts.heat_map(
            self.cuisine_links,
            "next_cuisine",
            "cuisine",
            "correlation",
            x_title="Explored next",
            y_title="Explored",
            value_title="Correlation",
            title="Consecutive explorations",
        )
        members = self.cuisine_clusters.groupby("cluster")["cuisine"].agg(", ".join)
        moves = (
            [
                charts.heat_map(
                    rows,
                    "next_cluster",
                    "cluster",
                    "change",
                    x_title="To cluster",
                    y_title="From cluster",
                    value_title="Change in share of moves",
                    value_format=".0%",
                    title=f"Moves after a {surprise} surprise",
                    limit=self.cluster_moves["change"].abs().max(),
                )
                for surprise, rows in self.cluster_moves.groupby("surprise", sort=False)
            ]
            if self.cluster_moves is not None
            else []
        )
        return [links, members.reset_index(name="cuisines").astype(str), moves]

    def _city_charts(self) -> list[charts.Chart]:
        assert self.cities is not None
        axes = [
            ("mean_rating", "exploration", "Mean restaurant rating (points)", EXPLORING),
            (
                "predictability",
                "rating_new",
                "Predictability of ratings (r)",
                "Rating when exploring (points)",
            ),
        ]
        return [
            charts.scatter(
                self.cities, x, y, x_title=x_title, y_title=y_title, y_format=_format(y_title), label="market"
            )
            for x, y, x_title, y_title in axes
            if self.cities[x].notna().any()
        ]


def _table(rows: pd.DataFrame, max_rows: int = 50) -> Table:
    return Table(rows, dict.fromkeys(rows.select_dtypes(float), ".3f"), max_rows=max_rows)


def _format(axis_title: str) -> str:
    return ".1%" if axis_title.endswith("(%)") else ".4~r"


def _curve_chart(name: str, rows: pd.DataFrame) -> charts.Chart:
    _, title, x_title, y_title = CURVES[name]
    return charts.lines(
        rows,
        "x",
        "value",
        by="series" if rows["series"].iloc[0] else None,
        low="low",
        high="high",
        title=title,
        x_title=x_title,
        y_title=y_title,
        x_format=_format(x_title),
        y_format=_format(y_title),
    )
