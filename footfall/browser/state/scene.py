"""A running model as the figures and charts of the Market view."""

from dataclasses import dataclass
from html import unescape

import numpy as np
import pandas as pd

from abm.market import Market
from abm.terms.ideal_point import IdealPoint
from footfall.browser.state.portrait import UNDECIDED, Card, portrait
from footfall.browser.state.sample import Sample
from footfall.browser.state.sliders import term_label
from footfall.browser.state.watching import WatchedModel
from footfall.formats import counted, words
from footfall.reports import charts
from footfall.reports.charts.theme import GREY, short_text
from footfall.reports.output import KeyFigure
from footfall.reports.wording import event_marks

LEADERS = 8
MOST_RESTAURANTS, MOST_PRODUCTS = 400, 60
METRICS = ("exploration_rate", "regret", "mean_outcome", "conversion")


@dataclass(frozen=True)
class Frame:
    """All that the view draws, so that it never reads a model in mid-step."""

    step: int
    figures: list[KeyFigure]
    legend: dict[str, str]
    """The colour of each name, in all panels."""
    panels: dict[str, Card]
    sample: Sample
    consumers: pd.DataFrame
    """The sample's customer, x, y, label and color."""
    selected: str | None
    consumer: list[Card]
    """What there is to say about the selected one."""


def groupings(market: Market) -> list[str]:
    """What shares can be added up by. The first suits the size of the shelf best."""
    table, most = market.catalog.table, max(part.stop - part.start for part in market.catalog.slices)
    labels = [c for c in dict.fromkeys(["brand", *market.catalog.attributes]) if c in table]
    counts = {c: table[c].nunique() for c in labels if table[c].dtype.kind not in "iuf"}
    labels = sorted(
        (c for c in counts if counts[c] > 1), key=lambda c: c != "brand" and counts[c] > LEADERS + 1
    )
    return ["product", *labels] if most <= LEADERS + 1 else [*labels, "product"]


def product_names(market: Market) -> pd.Series:
    """What to call each product, by its id: its name, with the id only where the name is not enough."""
    table = market.catalog.table.set_index("product", drop=False)
    if "name" not in table:
        return table["product"]
    names = table["name"].fillna(table["product"])
    return names.mask(names.duplicated(keep=False), names + " (" + table["product"] + ")")


def _hold_still(layout: charts.Chart) -> None:
    """Margins that follow the labels would make a chart jump from step to step."""
    layout["margin"] |= {"l": 64, "b": 48}
    for name, standoff in (("xaxis", 10), ("yaxis", 20)):
        layout[name]["automargin"] = False
        layout[name]["title"]["standoff"] = standoff


class Scene:
    """One local market of a model, with its products coloured by the column `by`."""

    def __init__(
        self, model: WatchedModel, local: int, by: str, sample: Sample, colors: dict[str, str]
    ) -> None:
        self.model, self.market, self.by, self.sample = model, model.market, by, sample
        self.part = self.market.catalog.slices[local]
        self.table = self.market.catalog.table.iloc[self.part]
        self.names = product_names(self.market)
        self.unit = self.market.scenario.step
        groups = self.table[by].fillna(f"No {words(by)}")
        totals = [step[:, self.part].sum(axis=0) for step in model.sales.totals]
        self.totals = np.array(totals).reshape(-1, len(groups), 3)
        self.units = pd.DataFrame(self.totals[..., 1].T).groupby(groups.to_numpy()).sum()
        sold = pd.DataFrame({"group": groups, "units": self.totals[..., 1].sum(axis=0)})
        shown = charts.leaders_and_other(sold, "group", "units", LEADERS)
        self.leaders = list(shown.cat.categories)
        # A newcomer among the leaders takes over the colour of the one that dropped out.
        for name in set(groups).difference(self.leaders).intersection(colors):
            del colors[name]
        self.colors = colors
        with charts.shared_colors(colors):
            self.legend = charts.series_colors(self.leaders)
        self.color = np.full(len(self.market.catalog), GREY, object)  # travellers buy elsewhere too
        self.color[self.part] = shown.astype(str).map(self.legend)

    def frame(self, selected: str | None) -> Frame:
        consumers = self._consumers()
        panels = {"shares": self._shares(), "map": self._map(consumers)} | self._metrics()
        for panel in panels.values():
            if panel.chart and "title" in panel.chart["layout"]["xaxis"]:
                _hold_still(panel.chart["layout"])
        looks = pd.DataFrame({"name": self.names, "color": self.color})
        details = [] if selected is None else portrait(self.model, selected, looks)
        ordered = sorted(self.legend, key=lambda group: (group == charts.OTHER, self._called(group)))
        legend = {self._called(group): self.legend[group] for group in ordered}
        step = self.model.current_step
        return Frame(step, self._figures(), legend, panels, self.sample, consumers, selected, details)

    def _called(self, group: str) -> str:
        return self.names.get(group, group) if self.by == "product" else group

    def _figures(self) -> list[KeyFigure]:
        purchases, _, revenue = self.totals.sum(axis=(0, 1))
        units, local = self.units.sum(axis=1), self.table.get("market", pd.Series([""])).iloc[0]
        where = f"in {local}, so far" if len(self.market.catalog.slices) > 1 else "so far"
        leader = (
            (self._called(units.idxmax()), f"{units.max() / units.sum():.1%} of units")
            if units.any()
            else ("–", "")
        )
        products = f"among {counted(len(self.market.catalog), 'product')}"
        markets = len(self.market.catalog.slices)
        products = f"in {markets:,} local markets" if markets > 1 else products
        return [
            KeyFigure("Consumers", f"{len(self.market.population):,}", products),
            KeyFigure("Purchases", f"{purchases:,.0f}", where),
            *[KeyFigure("Revenue", f"{revenue:,.0f}", where)]
            * bool(np.isfinite(self.market.catalog.price).any()),
            KeyFigure(f"Leading {words(self.by)}", *leader),
        ]

    def _shares(self) -> Card:
        units, steps = self.units, self.market.scenario.steps
        units = units if self.model.current_step else units.reindex(columns=[0])
        sales = pd.DataFrame(
            {
                "group": units.index.repeat(units.shape[1]),
                "step": np.tile(units.columns.to_numpy(int) + 1, len(units)),
                "units": units.to_numpy(float).ravel(),
            }
        )
        with charts.shared_colors(self.colors):
            chart = charts.shares_over_time(
                sales,
                by="group",
                time_title=self.unit.capitalize(),
                top=LEADERS,
                events=event_marks(self.market),
            )
        for trace in chart["data"]:
            trace["name"] = short_text(self._called(unescape(trace["legendgroup"])))
        chart["layout"]["showlegend"] = False
        chart["layout"]["xaxis"] |= {"range": [0.5, steps + 0.5], "dtick": 1 if steps < 9 else None}
        drawn = [
            share or 0
            for trace in chart["data"]
            if trace.get("visible", True) is True
            for share in trace["y"]
        ]
        chart["layout"]["yaxis"]["range"] = [0, min(1.02, 1.2 * max(drawn, default=0) or 0.5)]
        some = f"The {LEADERS} leaders of {len(units):,}" if charts.OTHER in self.leaders else "Units sold"
        caption = (
            f"{some}, {self.unit} by {self.unit}." if self.model.current_step else "Press Play to begin."
        )
        if any(trace.get("visible") == "legendonly" for trace in chart["data"]):
            rest = units.drop(self.leaders[:-1]).to_numpy().sum() / units.to_numpy().sum()
            caption += f" All others together hold {rest:.0%}."
        return Card(f"Shares by {words(self.by)}", caption, chart)

    def _consumers(self) -> pd.DataFrame:
        rows, (x, y) = self.sample.rows, self.sample.places.T
        latest, ids = self.model.consumers.last_product[rows], self.market.population.ids[rows]
        bought = np.where(latest < 0, "nothing yet", self.names.iloc[latest])
        return pd.DataFrame(
            {
                "customer": ids,
                "x": x,
                "y": y,
                "label": [f"Consumer {who}: {what}" for who, what in zip(ids, bought, strict=True)],
                "color": np.where(latest < 0, UNDECIDED, self.color[latest]),
            }
        )

    def _map(self, consumers: pd.DataFrame) -> Card:
        scenario, table = self.market.scenario, self.table
        units = self.totals[-1:, :, 1].sum(axis=0)
        share = units / (units.sum() or 1)
        names = self.names.iloc[self.part].set_axis(table.index)
        about = names if self.by == "product" else names + ", " + table[self.by].fillna("")
        labels = [f"{name}: {part:.1%}" for name, part in zip(about, share, strict=True)]
        products = pd.DataFrame(
            {"name": names, "label": labels, "share": share, "color": self.color[self.part]}
        )
        size = f"Bubbles show the latest {self.unit}'s shares"
        if len(scenario.products.grid or "many") <= 2 and scenario.world:
            cells = products.assign(x=table["x1"], y=table.get("x2", 1), quality=table["true_quality"])
            return Card("The grid", f"Darker cells pay more. {size}.", charts.grid_map(cells))
        if len(products) > (most := MOST_RESTAURANTS if scenario.delivers else MOST_PRODUCTS):
            products = products.nlargest(most, "share").sort_index()
            size += f", for the top {most}"
        if scenario.delivers:
            city = charts.city_map(products.assign(district=table.get("district", "")))
            return Card("The city", f"Restaurants by district. {size}.", city)
        space = self.market.catalog.space
        if not space.names:
            return Card("Products and ideal points", "These products have no attributes to place them by.")
        consumers = consumers[:: 1 if len(table) <= MOST_PRODUCTS else 2]  # a full shelf leaves less room
        ideal = [
            term.points[self.sample.rows[consumers.index]]
            for term in self.model.stages.choice.terms
            if isinstance(term, IdealPoint)
        ]
        places, titles = self._flattened(np.vstack([space.positions[products.index], *ideal[:1]]))
        (products["x"], products["y"]), points = places[: len(products)].T, places[len(products) :]
        consumers = consumers[: len(points)].assign(x=points[:, 0], y=points[:, 1])
        caption = f"{size}; diamonds are tastes." if ideal else f"{size}."
        return Card("Products and ideal points", caption, charts.product_map(products, consumers, *titles))

    def _flattened(self, points: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Two numeric attributes in their own units, or else the products' two principal components."""
        space = self.market.catalog.space
        if len(numeric := [name for name in self.market.catalog.attributes if name in space.units][:2]) == 2:
            return space.describe(points)[numeric].to_numpy(), [term_label(name) for name in numeric]
        own = space.positions[self.part] - space.positions[self.part].mean(axis=0)
        directions = np.linalg.eigh(own.T @ own)[1].T[:-3:-1]
        titles, names = [], dict(enumerate(space.names))
        for direction in directions:
            strongest = max(names, key=np.abs(direction).__getitem__, default=0)
            direction *= np.sign(direction[strongest]) or 1
            name = words(names.pop(strongest, "")).replace("=", " ")[:24]
            titles.append(name and f"More {name} (typical distances)")
        return (points @ directions.T).astype(float), titles

    def _metrics(self) -> dict[str, Card]:
        metrics = self.model.metrics()
        if metrics.empty:
            return {}
        with charts.shared_colors():
            curves = charts.metric_curves(metrics[metrics["metric"].isin(METRICS)], self.unit.capitalize())
        caption = f"All consumers{', by segment' * (len(self.market.segments) > 1)}."
        return {name: Card(term_label(name), caption, curves[name]) for name in METRICS if name in curves}
