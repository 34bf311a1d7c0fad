"""The page that Solara serves."""

from typing import Any

import solara

from footfall.browser.state.tab import Opening, Tab
from footfall.browser.views.calibrate import CalibrateView
from footfall.browser.views.market import MarketView
from footfall.browser.views.parts import Markup, box, text
from footfall.browser.views.what_if import WhatIfView
from footfall.reports.output.report import fragment

opening: Opening
"""Set by the server before the first tab connects."""


@solara.component
def Layout(children: list[Any]) -> Any:
    """In place of Solara's own bars."""
    return solara.Div(children=children)


@solara.component
def Page() -> None:
    tab = solara.use_memo(lambda: Tab(opening), [])  # noqa: F821
    solara.use_effect(lambda: tab.close, [])
    view, set_view = solara.use_state(tab.first_view)

    def show(name: str) -> None:
        tab.player.pause()
        set_view(name)

    def open_fitted(name: str) -> None:
        tab.open_fitted()
        show(name)

    solara.Title("Footfall")
    Markup(html=fragment("style"))
    with box("app"):
        with box("top"):
            text("Footfall", "div", "logo")
            for name in ("Market", "What-if", "Calibrate"):
                current = ["current"] if name == view else []
                solara.Button(name, on_click=lambda name=name: show(name), text=True, classes=current)
        if view == "Market":
            MarketView(tab.player)
        elif view == "What-if":
            WhatIfView(tab.what_if)
        else:
            CalibrateView(tab.fitting, open_fitted)
