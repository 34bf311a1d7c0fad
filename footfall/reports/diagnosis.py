"""What `diagnose` returns, and its report."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from footfall.reports import charts
from footfall.reports.output import Block, KeyFigure, Result, Section, TextTable
from footfall.studies.diagnostics.estimates import Estimate, Findings
from footfall.studies.diagnostics.published import SIGNATURES, Signature, Topic

SAME, OPPOSITE, UNCLEAR = "as published", "opposite", "unclear"


class Axis(NamedTuple):
    title: str
    format: str = ".4~r"


def _share(title: str) -> Axis:
    return Axis(f"{title} (%)", ".1%")


EXPLORING = _share("Orders at a new restaurant")
ERROR = Axis("Own rating less the restaurant's mean (points)")
DERIVED = dict.fromkeys(("mean_rating", "rating_count", "rating_variance"), " (or rating and date)")

TITLES = {
    Topic.TIME: "Learning over time",
    Topic.SURPRISE: "After a surprise",
    Topic.FEATURES: "What gets explored",
    Topic.UNCERTAINTY: "Uncertainty",
    Topic.CUISINES: "Cuisines",
    Topic.CITIES: "Cities",
}
INTRODUCTIONS = {
    Topic.TIME: "To explore is to order from a restaurant for the first time in this log.",
    Topic.SURPRISE: "A surprise, or prediction error, is the customer's rating less the restaurant's mean "
    "rating at the time. Exploration that seeks out uncertainty predicts more varied orders after a bad one.",
    Topic.FEATURES: "How often an order is the customer's first at that restaurant, by what was visible "
    "about it.",
    Topic.UNCERTAINTY: "Restaurants are compared with others of their cuisine. If customers seek out "
    "uncertainty, those with more varied ratings are explored more.",
    Topic.CUISINES: "Cuisines that customers explore one after the other form clusters. If customers "
    "generalise, a good meal keeps them in its cluster and a bad one sends them away.",
    Topic.CITIES: "If customers generalise, they explore more in cities with good restaurants, and with more "
    "success where quality is predictable.",
}
ORDER_NUMBER = Axis("Customer's order number")
CURVES = {  # by topic: each curve's title and axes
    Topic.TIME: {
        "exploration": ("Exploring with experience", ORDER_NUMBER, EXPLORING),
        "rating": ("Ratings with experience", ORDER_NUMBER, Axis("Rating (points)")),
    },
    Topic.SURPRISE: {
        "reorder": ("Returning to the restaurant", ERROR, _share("Customers who return")),
        "entropy": ("Variety of the next four orders", ERROR, Axis("Entropy (nats)")),
    },
    Topic.FEATURES: {
        "relative_price": ("Price", _share("Price above the city's median"), EXPLORING),
        "delivery_time": ("Delivery time", Axis("Delivery time (standard deviations)"), EXPLORING),
        "mean_rating": ("Mean rating", Axis("Restaurant's mean rating (points)"), EXPLORING),
        "rating_count": ("Number of ratings", Axis("Restaurant's ratings so far"), EXPLORING),
    },
    Topic.UNCERTAINTY: {
        "value_difference": ("Mean rating", Axis("Mean rating above the cuisine's (points)"), EXPLORING),
        "cuisine_price": ("Price", _share("Relative price above the cuisine's"), EXPLORING),
    },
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
    notes: dict[Topic, str]
    import_note: str

    @classmethod
    def of(cls, found: Findings, ledger: pd.DataFrame | None = None, import_note: str = "") -> Self:
        signatures, skipped = _beside_published(found)
        curves = pd.concat(found.curves, names=["curve", "series", "point"]).droplevel("point").reset_index()
        summary = {
            "signatures": signatures.set_index("signature")["value"].to_dict(),
            "skipped": skipped.set_index("signature")["reason"].to_dict(),
        }
        return cls(
            title="How customers explore",
            summary=found.counts | summary,
            signatures=signatures,
            skipped=skipped,
            curves=curves.astype({"observations": int}),
            ledger=ledger,
            notes=_notes(found),
            import_note=import_note,
            **found.tables,
        )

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

    def brief(self) -> TextTable:
        """Effects that can be set against the paper come first."""
        shown = self.signatures.sort_values("direction", key=pd.isna, kind="stable")
        return _table(shown[["signature", "value", "low", "high", "published", "direction"]], max_rows=12)

    def sections(self) -> list[Section]:
        sections = []
        for topic, signatures in SIGNATURES.items():
            if (rows := self.signatures[self.signatures["signature"].isin(signatures)]).empty:
                continue
            shown = rows[["description", "value", "low", "high", "published", "direction"]]
            text = f"{INTRODUCTIONS[topic]} {self.notes.get(topic, '')}"
            table = _table(shown.rename(columns={"description": "signature", "value": "this_log"}))
            sections.append(Section(TITLES[topic], [text, *self._pictures(topic), table]))
        if len(self.skipped):
            names = self.skipped.groupby("reason", sort=False)["signature"].agg(", ".join)
            sections.append(Section("Skipped", [names.reset_index(name="signatures")]))
        method = (
            'Published values are from Schulz, Bhui, Love, Brier, Todd and Gershman (2019), "Structured, '
            'uncertainty-driven exploration in real-world consumer choice". Low and high bound a 95% '
            "interval, and an effect is unclear when that includes zero. These are associations, not causes."
        )
        imported = (
            [] if self.ledger is None else [self.import_note, TextTable(self.ledger, caption="Rows read")]
        )
        return [*sections, Section("Method", [method, *imported])]

    def _pictures(self, topic: Topic) -> list[Block]:
        if topic == Topic.CUISINES:
            return self._cuisine_pictures()
        if topic == Topic.CITIES:
            return [self._city_charts()]
        curves = self.curves.groupby("curve", sort=False)
        return [[_curve_chart(rows, *CURVES[topic][name]) for name, rows in curves if name in CURVES[topic]]]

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
        return [links, members.reset_index(name="cuisines").astype(str), self._move_charts()]

    def _move_charts(self) -> list[charts.Chart]:
        if self.cluster_moves is None:
            return []
        return [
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

    def _city_charts(self) -> list[charts.Chart]:
        assert self.cities is not None
        axes = [
            ("mean_rating", "exploration", Axis("Mean restaurant rating (points)"), EXPLORING),
            (
                "predictability",
                "rating_new",
                Axis("Predictability of ratings (r)"),
                Axis("Rating when exploring (points)"),
            ),
        ]
        return [
            charts.scatter(
                self.cities, x, y, x_title=along.title, y_title=up.title, y_format=up.format, label="market"
            )
            for x, y, along, up in axes
            if self.cities[x].notna().any()
        ]


def _notes(found: Findings) -> dict[Topic, str]:
    trends = "Trends follow the {:,} customers with {} to {} orders. All other figures use every customer."
    notes = {Topic.TIME: trends.format(*found.followed)}
    for topic, fit in found.regressions.items():
        sample = "a random sample of " if fit.sampled else ""
        notes[topic] = (
            "Each β is the change in the log odds of exploring per standard deviation, in one mixed-effects "
            f"regression on {sample}{fit.customers:,} customers ({fit.orders:,} orders)."
            if fit.converged
            else "The mixed-effects regression did not converge, and is left out."
        )
    return notes


def _beside_published(found: Findings) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, skipped = [], []
    for topic, signatures in SIGNATURES.items():
        for name, signature in signatures.items():
            estimate = found.estimates.get(name, Estimate())
            if np.isfinite(estimate.value):
                figures = (*estimate[:3], signature.published, estimate.observations)
                rows.append(
                    (name, *figures, _direction(signature, estimate), TITLES[topic], signature.description)
                )
                continue
            missing = [
                column + DERIVED.get(column, "")
                for column in signature.needs.split()
                if column in found.absent
            ]
            reason = f"needs {', '.join(missing)}" if missing else "too little data, or no variation"
            skipped.append((name, reason, TITLES[topic]))
    figure_types = dict.fromkeys(("value", "low", "high", "published"), float)
    columns = ["signature", *figure_types, "observations", "direction", "topic", "description"]
    table = pd.DataFrame(rows, columns=columns).astype(figure_types)
    return table, pd.DataFrame(skipped, columns=["signature", "reason", "topic"])


def _direction(signature: Signature, estimate: Estimate) -> str | None:
    if not signature.signed or signature.published is None:
        return None
    if estimate.low <= 0 <= estimate.high:
        return UNCLEAR
    return SAME if estimate.value * signature.published > 0 else OPPOSITE


def _table(rows: pd.DataFrame, max_rows: int = 50) -> TextTable:
    return TextTable(rows, dict.fromkeys(rows.select_dtypes(float), ".3f"), max_rows=max_rows)


def _curve_chart(rows: pd.DataFrame, title: str, x: Axis, y: Axis) -> charts.Chart:
    return charts.lines(
        rows,
        "x",
        "value",
        by="series" if rows["series"].iloc[0] else None,
        low="low",
        high="high",
        title=title,
        x_title=x.title,
        y_title=y.title,
        x_format=x.format,
        y_format=y.format,
    )
