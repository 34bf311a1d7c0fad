"""The What-if view."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import solara

from footfall.browser.state.sliders import term_label
from footfall.browser.state.what_if import KINDS, WhatIf, describe
from footfall.browser.views import parts
from footfall.browser.views.parts import box, button, entry, problem, select, text
from footfall.reports.notes import fixed_market_note
from footfall.reports.wording import span

EMPTY = {
    "compare": (
        "What would happen if…",
        "Describe a change and press Compare. The market runs with and without it, on the same random draws.",
    ),
    "elasticities": ("Elasticities", "How each product's demand responds to each price."),
}


@solara.component
def WhatIfView(state: WhatIf) -> None:
    parts.use_changes(state)
    player = state.player
    parts.use_changes(player)
    if not player.frame or player.doing:
        with box("main"), box("bar"):
            parts.status(player)
        return
    state.follow_market()
    answer = state.answers.get(state.question)
    with box("view"):
        with box("side"):
            select("Base market", player.name, list(player.choices), player.open)
            problem(player, "market")
            moved = ", with the sliders as you set them" if player.settings else ""
            text(f"It runs for {span(player.model.market)}{moved}.", css_class="note")
            _form(state)
            _assumptions(state)
        with box("main"):
            with box("bar"):
                for question, label in {"compare": "Effects", "elasticities": "Elasticities"}.items():
                    color = "primary" if question == state.question else None
                    button(label, partial(state.ask, question), color=color)
                parts.status(state)
                if answer:
                    parts.Downloads(
                        {
                            "Scenario": state.download_scenario,
                            "Tables": state.download_tables,
                            "Report": state.download_report,
                        }
                    )
            problem(state, "elasticities")
            parts.saving(state)
            if answer and answer.market is not player.scenario:
                text("The market's sliders have moved since this was worked out.", css_class="notice")
            if answer:
                parts.Markup(html=answer.body)
            else:
                parts.empty(*EMPTY[state.question])


def _form(state: WhatIf) -> None:
    form, market = state.form, state.player.model.market
    catalog, unit = market.catalog, market.scenario.step

    def then_draw(action: Callable[..., None], *arguments: Any) -> Callable[[Any], None]:
        def act(value: Any) -> None:
            action(*arguments, value)
            state.changed()

        return act

    def typed(label: str, name: str, **more: Any) -> None:
        entry(state, label, getattr(form, name), partial(setattr, form, name), name, **more)

    text("The change", "h3")
    for place, event in enumerate(state.kept):
        with box("kept"):
            text(describe(event, unit))
            remove = {"aria-label": "Remove"}
            solara.Button(
                icon_name="mdi-close", icon=True, on_click=partial(state.drop, place), attributes=remove
            )
    select("Kind", form.kind, KINDS, then_draw(setattr, form, "kind"))
    names = catalog.table["name"].fillna("") if "name" in catalog.table else [""] * len(catalog)
    products = {key: f"{key} {name}".strip() for key, name in zip(catalog.ids, names, strict=True)}
    if form.kind == "launch":
        select("Start from", form.like, products, then_draw(form.copy_product, market))
        for column, value in form.new.items():
            label = "Name" if column == "product" else term_label(column)
            entry(state, label, value, partial(form.new.__setitem__, column), column)
    else:
        many: dict[str, Any] = {"multiple": True, "small_chips": True, "deletable_chips": True}
        errors: str | list[str] = state.errors.get("products", [])
        select(
            "Products",
            form.products,
            products,
            then_draw(form.choose, "products"),
            error_messages=errors,
            **many,
        )
        if "brand" in catalog.table:
            brands = sorted(catalog.table["brand"].dropna().unique())
            select("Or whole brands", form.brands, brands, then_draw(form.choose, "brands"), **many)
    if form.kind == "price":
        typed("Price change", "change", suffix="%")
    if form.kind == "promotion":
        typed("Discount", "discount", suffix="%")
    with box("pair").key("when"):
        typed(f"First {unit}", "start")
        typed(f"Last {unit}", "end", placeholder="no end")
    problem(state, "compare")
    button("Compare", state.compare, main=True, disabled=bool(state.doing))
    button("Add another change", state.keep, small=True)


def _assumptions(state: WhatIf) -> None:
    market = state.player.model.market
    priced = np.isfinite(market.catalog.price)

    def typed(label: str, name: str, note: str, **more: Any) -> None:
        entry(state, label, getattr(state, name), partial(setattr, state, name), name, **more)
        text(note, css_class="note hint")

    text("Assumptions", "h3")
    if np.isnan(market.catalog.cost[priced]).any():
        typed("Assumed margin", "margin", "For products without a cost.", suffix="%")
    if priced.any() and fixed_market_note(market):
        note = (
            "At -0.5 the category sells 0.5% less when all prices rise by 1%. Left empty, its size is fixed."
        )
        typed("Category elasticity", "elasticity", note)
    typed("Paired runs", "runs", "Fewer are quicker, and more give narrower intervals.")
