"""The What-if view's state: a form for events, and the answers about the market on screen."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from abm.events.prices import MAX_RISE
from abm.io.documents import Document, as_files
from abm.market import Market
from abm.scenario import Scenario, load_scenario
from footfall.api.compare import compare
from footfall.api.elasticities import elasticities
from footfall.browser.state.player import Player
from footfall.browser.state.transfers import Files, zipped, zipped_tables
from footfall.browser.state.work import FieldError, Work, number
from footfall.formats import some_of
from footfall.reports.notes import Advised
from footfall.reports.output import Result

KINDS = {"price": "Price change", "promotion": "Promotion", "launch": "Launch", "delist": "Delisting"}


@dataclass
class Form:
    """An event, as typed."""

    kind: str = "price"
    products: list[str] = field(default_factory=list)
    brands: list[str] = field(default_factory=list)
    change: str = "5"
    discount: str = "20"
    start: str = "1"
    end: str = ""
    like: str = ""
    new: dict[str, str] = field(default_factory=dict)
    """The row of the product to launch."""

    def choose(self, kind: str, names: list[str] | None) -> None:
        """Products or brands: choosing one kind clears the other."""
        if names:
            self.products, self.brands = [], []
        setattr(self, kind, names or [])

    def copy_product(self, market: Market, product: str) -> None:
        catalog = market.catalog
        row = catalog.table.iloc[catalog.rows([product])[0]]
        columns = dict.fromkeys(["price", "cost", "brand", "market", "district", *catalog.attributes])
        cells = {c: "" if pd.isna(row[c]) else row[c] for c in columns if c in row}
        self.like, self.new = product, {"product": self.new.get("product", "new product")}
        self.new |= {c: cell if isinstance(cell, str) else f"{cell:.10g}" for c, cell in cells.items()}

    def event(self, market: Market) -> Document:
        steps = market.scenario.steps
        event: Document = {"kind": self.kind}
        if self.kind == "launch":
            if not (name := self.new["product"].strip()) or name in market.catalog.ids:
                raise FieldError("product", "Give it a name that no other product has.")
            event["product"] = {column: text.strip() for column, text in self.new.items() if text.strip()}
        elif not self.products and not self.brands:
            raise FieldError("products", "Choose at least one product or brand.")
        else:
            event |= {
                key: names for key, names in (("products", self.products), ("brand", self.brands)) if names
            }
        if self.kind == "price":
            event["change"] = number("change", self.change, -99, 100 * MAX_RISE) / 100
        if self.kind == "promotion":
            event["discount"] = number("discount", self.discount, 0, 99) / 100
        event["start"] = int(number("start", self.start, 1, steps, whole=True))
        if self.end.strip():
            event["end"] = int(number("end", self.end, event["start"], steps, whole=True))
        return event


def describe(event: Document, unit: str) -> str:
    names = some_of(event.get("products") or event.get("brand") or [event["product"]["product"]], 2)
    what = {
        "price": f"Price of {names} {100 * event.get('change', 0):+g}%",
        "promotion": f"{100 * event.get('discount', 0):g}% off {names}",
        "launch": f"Launch {names}",
        "delist": f"Delist {names}",
    }[event["kind"]]
    start, end = event["start"], event.get("end")
    return f"{what}, {unit}s {start} to {end}" if end else f"{what} from {unit} {start}"


@dataclass(frozen=True)
class Answer:
    result: Result
    market: Scenario
    """The one in the Market view when this was asked."""
    body: str
    files: Files
    """What the command needs to give the same result."""


class WhatIf(Work):
    def __init__(self, scratch: Path, player: Player) -> None:
        super().__init__(scratch)
        self.player, self.form = player, Form()
        self.margin, self.elasticity, self.runs = "", "", ""
        """The assumptions, as typed."""
        self.kept: list[Document] = []
        """Events that apply together with the one in the form."""
        self.answers: dict[str, Answer] = {}
        self.question = "compare"
        self._opened: Scenario | None = None
        self._measured = ""  # the category elasticity that the elasticities assume

    def follow_market(self) -> None:
        """Start afresh when another market has been opened: the form names its products."""
        if self._opened is not self.player.base:
            market = self.player.model.market
            appeal = np.nan_to_num(market.catalog.numbers("appeal"))
            first = market.catalog.ids[np.where(market.catalog.listed, appeal, -np.inf).argmax()]
            self.cancel()
            self._opened, self.form = self.player.base, Form(products=[first])
            self.form.copy_product(market, first)
            self.kept, self.answers, self.errors = [], {}, {}
            self.margin, self.elasticity = "", ""

    def _event(self) -> Document | None:
        self.errors = {}
        try:
            return self.form.event(self.player.model.market)
        except FieldError as error:
            self.errors[error.name] = str(error)
            return None
        finally:
            self.changed()

    def keep(self) -> None:
        if event := self._event():
            self.kept = [*self.kept, event]
            self.form = Form(kind=self.form.kind, like=self.form.like, new=self.form.new | {"product": ""})
            self.changed()

    def drop(self, place: int) -> None:
        self.kept = self.kept[:place] + self.kept[place + 1 :]
        self.changed()

    def compare(self) -> None:
        form, self.question, self.errors = self.form, "compare", {}
        blank = not (form.new["product"] if form.kind == "launch" else form.products or form.brands)
        if self.kept and blank:
            self.submit("compare", lambda: self._compare(self.kept), "Comparing")
        elif event := self._event():
            self.submit("compare", lambda: self._compare([*self.kept, event]), "Comparing")

    def _markets(self) -> tuple[Scenario, Scenario]:
        """The market on screen, and the same with the assumed category elasticity."""
        self.player.wait()
        market = self.player.scenario
        if not self.elasticity.strip():
            return market, market
        elasticity = number("elasticity", self.elasticity, -20, 0)
        return market, load_scenario(
            market, {"demand.category_elasticity": elasticity, "demand.attraction": None}
        )

    def _compare(self, events: list[Document]) -> None:
        market, base = self._markets()
        options: dict[str, Any] = {}
        if self.margin.strip():
            options["margin"] = number("margin", self.margin, 0, 99) / 100
        if self.runs.strip():
            options["replicates"] = int(number("runs", self.runs, 2, 1000, whole=True))
        changes = {"name": "; ".join(describe(event, base.step) for event in events), "events": events}
        result = compare(base, load_scenario({"extends": base, **changes}), **options)
        command = "footfall compare base.yaml what_if.yaml" + "".join(
            f" --{k} {v}" for k, v in options.items()
        )
        text = yaml.safe_dump({"extends": "base.yaml", **changes}, sort_keys=False, allow_unicode=True)
        files = as_files(base, "base.yaml") | {"what_if.yaml": f"# Run it: {command}\n{text}"}
        self._answer("compare", result, market, files)

    def ask(self, question: str) -> None:
        self.question, self.errors = question, {}
        self.changed()
        if question == "elasticities":
            self.submit(question, self._elasticities, "Measuring elasticities")

    def _elasticities(self) -> None:
        typed, (market, base), known = self.elasticity, self._markets(), self.answers.get("elasticities")
        if not known or known.market is not market or typed != self._measured:
            self._answer("elasticities", elasticities(base), market, as_files(base, "base.yaml"))
            self._measured = typed

    def _answer(self, question: str, result: Result, market: Scenario, files: Files) -> None:
        report = result.report(dict(self.player.colors))
        report = replace(
            report, lead=[line.fact if isinstance(line, Advised) else line for line in report.lead]
        )
        if question == "compare":  # the charts before the table of totals, which the key figures repeat
            report = replace(report, sections=report.sections[::-1])
        self.answers[question] = Answer(result, market, report.body(), files)

    def download_scenario(self) -> None:
        answer = self.answers[self.question]
        self.offer("what_if.zip", lambda: zipped(answer.files))

    def download_tables(self) -> None:
        answer = self.answers[self.question]
        self.offer("tables.zip", lambda: zipped_tables(answer.result))

    def download_report(self) -> None:
        answer = self.answers[self.question]
        self.offer("report.html", lambda: answer.result.report(dict(self.player.colors)).html().encode())
