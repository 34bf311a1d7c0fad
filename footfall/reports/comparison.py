"""A comparison's tables, and what they say."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import pandas as pd

from abm.market import Market
from footfall.formats import counted, decimals, words
from footfall.reports import charts
from footfall.reports.notes import cautions, cost_notes, fixed_market_note, gap_sentences, why_inert
from footfall.reports.output import Block, KeyFigure, Result, Section, TextTable
from footfall.reports.wording import (
    change_figure,
    change_text,
    event_marks,
    products_called,
    readable_changes,
    relative_text,
    span,
)
from footfall.studies.comparison import Differences
from footfall.studies.measures import AMOUNTS, EVERYONE
from footfall.studies.runs import pick, ratio

MOST_BARS = 12
NOTICEABLE = 1e-4  # of units; the sources of a smaller change are mostly rounding


class Comparison(Result):
    """`change` is the variant's `value` less the `base`, and `low` to `high` is its 90% interval."""

    workbook: ClassVar[str] = "comparison.xlsx"

    base: Market
    variants: dict[str, Market]
    changed: dict[str, pd.Index]
    """The products that each variant changes."""
    inert: dict[str, str]
    """The variants that change nothing, and why."""
    effects: pd.DataFrame
    """variant, product, base_units, variant_units, change, low, high; then those of revenue and margin."""
    measures: pd.DataFrame
    """variant, level (market, role, brand, product), name, segment, measure, base, value, change, ..."""
    sources: pd.DataFrame
    """Where the changed products' gain came from: variant, source, units, low, high, share."""
    periods: pd.DataFrame
    """The changed products' units on the `days` when events run (`during`), and `after` one has ended."""
    over_time: pd.DataFrame
    """As `measures`, by step in place of segment."""
    metrics: pd.DataFrame | None = None
    """variant, metric, segment, base, value, change, low, high, where consumers learn or a platform ranks."""

    @classmethod
    def of(cls, found: Differences, warnings: Iterable[str] = ()) -> Self:
        base, variants = found.base, found.variants
        markets = [base, *variants.values()]
        about_sales = "metrics" not in found.tables
        notes = [*warnings, *(fixed_market_note(*markets) if about_sales else [])]
        notes += cost_notes(found.costs, markets) if found.costs.given or about_sales else []
        notes += [f"{name}: {note}" for name, variant in variants.items() for note in cautions(base, variant)]
        whole = pick(found.tables["measures"], level="market", segment=EVERYONE).set_index("measure")
        summary = {
            "replicates": found.replicates,
            "fit_uncertainty": found.fit_uncertainty,
            "market": {
                name: rows.loc[:, "base":].to_dict("index") for name, rows in whole.groupby("variant")
            },
            "notes": notes if len(found.unanswered) < len(variants) else [],
            "gaps": {name: gap_sentences(gaps) for name, gaps in found.gaps.items()},
            "unanswered": found.unanswered,
        }
        return cls(
            title=f"{base.scenario.name}: what if",
            summary=summary,
            inert={name: why_inert(base, variants[name]) for name in found.inert},
            base=base,
            variants=variants,
            changed=found.changed,
            **found.tables,
        )

    def _figures(self, variant: str, level: str, name: str) -> dict[str, Any]:
        rows = pick(self.measures, variant=variant, level=level, name=name, segment=EVERYONE)
        return {row["measure"]: row for row in rows.to_dict("records")}

    def _metrics(self, variant: str) -> pd.DataFrame:
        rows = pick(self.metrics, variant=variant) if self.metrics is not None else self.measures[:0]
        return pick(rows, segment=EVERYONE) if (rows["segment"] == EVERYONE).any() else rows

    def _has_figures(self, variant: str) -> bool:
        return variant not in self.inert and variant not in self.summary["unanswered"]

    def _answer(self, variant: str) -> list[str]:
        gaps = self.summary["gaps"][variant]
        if self._has_figures(variant):
            return [*gaps, *self._changes(variant)]
        return gaps or [f"Nothing changes: {self.inert[variant]}."]

    def _changes(self, variant: str) -> list[str]:
        sources = pick(self.sources, variant=variant)
        metrics = self._metrics(variant)
        parts = []
        own = self._figures(variant, "role", "changed") if len(sources) else {}
        whole = self._figures(variant, "market", EVERYONE)
        # Where products change, units and money are the answer.
        if len(metrics) and self.changed[variant].empty:
            listed = [
                f"{words(row['metric'])}{'' if row['segment'] == EVERYONE else ' of ' + row['segment']} "
                f"{change_text(row, row['metric'])}"
                for row in metrics.head(3 * metrics["segment"].nunique()).head(6).to_dict("records")
            ]
            parts.append(f"{'; '.join(listed)}.")
        if own:
            units, names = own["units"], products_called(self.variants[variant], self.changed[variant])
            relative = f", or {relative_text(units)}" if units["base"] else ""
            parts.append(f"units of {names} change by {change_text(units, 'units')}{relative}.")
        moved = [name for name in AMOUNTS if whole.get(name, {}).get("base") and whole[name]["change"]]
        money = [name for name in moved if name != "units"]
        changes = [
            f"{name} by {change_text(whole[name], name)}, or {relative_text(whole[name])}"
            for name in (money if own and money else moved)
        ]
        if changes:
            parts.append(f"Over {span(self.base)}, the whole market changes in {'; in '.join(changes)}.")
        if own and abs(own["units"]["change"]) > NOTICEABLE * own["units"]["base"]:
            gain = own["units"]["change"] > 0
            plain = {
                "own brand": "the rest of their brands",
                "new demand": "new demand" if gain else "buying less",
            }
            shares = [
                f"{row.share:.0%} {'from' if gain else 'to'} {plain.get(row.source, row.source)}"
                for row in sources.itertuples()
                if abs(row.share) >= 0.005
            ]
            parts.append(f"The volume {'comes' if gain else 'goes'} {', '.join(shares)}.")
        for row in pick(self.periods, variant=variant, period="during").query("base > 0").to_dict("records"):
            weeks, odd_days = divmod(row["days"], self.base.scenario.step_days)
            length = counted(row["days"], "day") if odd_days else counted(weeks, self.base.scenario.step)
            parts.append(
                f"In the {length} of the events, the changed products' units move by {relative_text(row)}."
            )
        for row in pick(self.periods, variant=variant, period="after").to_dict("records"):
            parts.append(f"Of the change in units, {change_text(row, 'units')} falls after the events end.")
        return [part[0].upper() + part[1:] for part in parts]

    def method(self) -> str:
        if self.summary["replicates"] == 1:
            return "One run gives no interval. Ask for more replicates."
        runs = counted(self.summary["replicates"], "paired run")
        carried = " and the fit's uncertainty" if self.summary["fit_uncertainty"] else ""
        return f"Brackets hold 90% intervals, which carry the noise of {runs}{carried}."

    def lead(self) -> list[str]:
        gaps_first = sorted(self.variants, key=lambda variant: not self.summary["gaps"][variant])
        answers = [f"{variant}: {' '.join(self._answer(variant))}" for variant in gaps_first]
        answers = answers if len(answers) > 1 else self._answer(*self.variants)
        method = [self.method()] if any(map(self._has_figures, self.variants)) else []
        return [*answers, *self.summary["notes"], *method]

    def _headline(self, variant: str) -> pd.DataFrame:
        rows = pick(self.measures, variant=variant, segment=EVERYONE)
        own = pick(rows, level="role", name="changed").assign(name="changed products")
        whole = pick(rows, level="market").assign(name="whole market")
        if pick(self.sources, variant=variant).empty:
            own = own[:0]  # They are the whole market.
        rows = pd.concat(
            [own[own["measure"].isin([*AMOUNTS, "share"])], whole[whole["measure"].isin(AMOUNTS)]]
        )
        metrics = self._metrics(variant)
        if len(metrics) and not len(self.changed[variant]):
            rows = pd.concat(
                [metrics.rename(columns={"metric": "measure"}).assign(name=metrics["segment"]), rows]
            )
        shown = ((rows["base"] != 0) | (rows["value"] != 0)) & self._has_figures(variant)
        return rows[shown].rename(columns={"name": "of"})

    def key_figures(self) -> list[KeyFigure]:
        variant, *others = self.variants
        rows = self._headline(variant)
        if len(self.changed[variant]):
            rows = rows[(rows["level"] == "market") | (rows["measure"] == "units")]
        return [
            change_figure(f"{words(row['measure']).capitalize()}, {row['of']}", row, row["measure"])
            for row in rows.head(0 if others else 4).to_dict("records")
        ]

    def brief(self) -> TextTable | None:
        rows = pd.concat(map(self._headline, self.variants))
        return TextTable(readable_changes(rows, "variant", "of"), max_rows=30) if len(rows) else None

    def sections(self) -> list[Section]:
        if (brief := self.brief()) is None:
            return []
        return [Section("In short", [brief]), *(Section(name, self.details(name)) for name in self.variants)]

    def details(self, variant: str) -> list[Block]:
        """The charts and tables of one variant."""
        if not self._has_figures(variant):
            return [*self._answer(variant)]
        effects, rows = pick(self.effects, variant=variant), pick(self.measures, variant=variant)
        effects = effects.loc[effects["change"].abs().sort_values(ascending=False, kind="stable").index]
        largest = effects.select_dtypes(float).abs().max()
        amounts = {column: f"z,.{decimals(size, 3)}f" for column, size in largest.items()}
        amount = amounts["change"]
        ranges: dict[str, Any] = {"low": "low", "high": "high", "value_format": amount[1:]}
        title = "Change in units" + (f": the {MOST_BARS} largest" if len(effects) > MOST_BARS else "")
        pictures = [
            charts.bars(
                effects.head(MOST_BARS),
                "product",
                "change",
                value_title="Units",
                title=title,
                color_labels=len(effects) <= len(charts.theme.PALETTE),
                **ranges,
            )
        ]
        if len(sources := pick(self.sources, variant=variant)):
            title = "Where the changed products' volume came from"
            if sources["units"].sum() < 0:
                title = "Where the changed products' volume went"
                sources = sources.replace({"source": {"new demand": "buying less"}})
                sources = sources.assign(units=-sources["units"], low=-sources["high"], high=-sources["low"])
            pictures.append(
                charts.bars(sources, "source", "units", value_title="Units", title=title, **ranges)
            )
        steps = pick(
            self.over_time, variant=variant, measure="units", level="role" if len(sources) else "market"
        )
        steps = steps[steps.groupby("name")["change"].transform("any") | (steps["name"] != "own brand")]
        step = self.base.scenario.step
        timeline = charts.lines(
            steps,
            "step",
            "change",
            by="name",
            low="low",
            high="high",
            x_title=step.capitalize(),
            y_title=f"Units per {step}",
            title="Change over time",
            events=event_marks(self.variants[variant]),
        )
        products = effects.drop(columns="variant").filter(regex="^(?!.*_(low|high)$)")
        products.insert(4, "relative", ratio(products["change"], products["base_units"]))
        formats = (
            amounts
            | dict.fromkeys(["base_units", "variant_units", "low", "high"], amount)
            | {"relative": "+z.1%"}
        )
        blocks: list[Block] = [
            pictures,
            timeline,
            TextTable(self.base.catalog.named(products), formats, "By product", 25),
        ]
        if self.metrics is not None:
            metrics = readable_changes(pick(self.metrics, variant=variant), "segment", measure="metric")
            blocks.insert(
                0, TextTable(metrics, caption=f"Means over the {step}s, or the last {step} where cumulative")
            )
        brands = pick(rows, level="brand", segment=EVERYONE)
        leaders = pick(brands, measure="units").set_index("name")["change"].abs().nlargest(5).index
        if len(leaders):
            brands = brands.set_index("name").loc[leaders].rename_axis("brand").reset_index()
            blocks.append(TextTable(readable_changes(brands, "brand"), caption="The brands that move most"))
        segments = pick(rows, level="role", name="changed") if len(sources) else pick(rows, level="market")
        caption = f"{'The changed products' if len(sources) else 'The whole market'}, by segment"
        return [*blocks, TextTable(readable_changes(segments, "segment"), caption=caption)]
