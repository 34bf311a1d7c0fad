"""The Calibrate view."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import solara

from calibration.data.spec import SIDE_TABLES
from calibration.job import MODELS
from footfall.browser.state.fitting import Fitting, ShownFit
from footfall.browser.state.portrait import Card
from footfall.browser.state.sliders import term_label
from footfall.browser.views import parts
from footfall.browser.views.parts import box, button, entry, problem, select, text
from footfall.reports import charts

USUAL_ROLES = ("customer", "product", "date", "quantity", "price")
FORMATS = {
    "date_order": ("Dates", {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}),
    "decimal": ("Decimals", {".": "Point: 1.5", ",": "Comma: 1,5"}),
}


@solara.component
def CalibrateView(state: Fitting, open_fitted: Callable[[str], None]) -> None:
    parts.use_changes(state)
    everything, show_everything = solara.use_state(False)
    outcome = None if state.doing == "Calibrating" else state.outcome
    with box("view"):
        with box("side"):
            _side(state)
        with box("main"):
            with box("bar"):
                if outcome and outcome.scenario:
                    button("Open in Market", partial(open_fitted, "Market"), main=True)
                    button("Open in What-if", partial(open_fitted, "What-if"))
                advice = "Check the data, then press Calibrate." if state.job and not outcome else ""
                parts.status(state, advice)
                if outcome:
                    _downloads(state, outcome)
            parts.saving(state)
            if state.doing == "Calibrating":
                parts.CardView(_search(state), "search", 380)
            elif outcome and outcome.saved_report:
                parts.SavedReport(html=outcome.saved_report, event_link=state.follow_link)
            elif outcome:
                parts.Markup(html=outcome.body)
            elif state.job:
                _data(state, everything, lambda: show_everything(True))
            else:
                parts.empty(
                    "Fit a market to your purchases",
                    "Drop in a CSV, Excel or Parquet file with a row per purchase: customer, product, date "
                    "and, if you have it, price. It stays on this computer.",
                )


def _side(state: Fitting) -> None:
    text("Data", "h3")
    label = "Upload transactions, with any tables or job that go with them"
    parts.drop_zone(state, "source", label, state.uploads, state.uploaded)
    select("Or take an example", state.example, state.examples, state.take_example)
    if state.job:
        text("Fit", "h3")
        models = {name: term_label(name) for name in MODELS}
        several = (state.job.get("matrix") or {}).get("models")
        model = None if several else state.job.get("model", "full")
        select(
            "Model", model, models, state.choose_model, placeholder=", ".join(map(term_label, several or ()))
        )
        own = state.job.get("holdout", {})
        usual = f"from {own['from']}" if own.get("from") else f"{100 * float(own.get('fraction', 0.25)):g}"
        typed = partial(setattr, state, "holdout")
        entry(
            state, "Latest purchases held out", state.holdout, typed, "holdout", suffix="%", placeholder=usual
        )
        problem(state, "calibrate")
        button("Calibrate", state.calibrate, main=True, disabled=bool(state.doing))
        if state.outcome:
            button("Back to the data", state.back, small=True)
    text("Earlier results", "h3")
    entry(state, "Result folder", state.folder, partial(setattr, state, "folder"))
    problem(state, "folder")
    button("Open the folder", state.open_folder, small=True, disabled=not state.folder.strip())
    if len(state.saved) > 1:
        select("Job", state.saved_name, list(state.saved), state.show_saved)


def _downloads(state: Fitting, outcome: ShownFit) -> None:
    actions = {"Scenario": state.download_scenario} if outcome.scenario else {}
    actions |= {"Job, with its data": state.download_job} if outcome.job else {}
    parts.Downloads(actions | {"Tables": state.download_tables, "Report": state.download_report})


def _search(state: Fitting) -> Card:
    if not state.losses:
        return Card("Calibrating", "The search will show here once the first fit is done.")
    curve = charts.lines(
        state.convergence(), "evaluations", "loss", x_title="Evaluations", y_title="Best loss so far"
    )
    last = state.losses[-1]
    return Card("The search", f"The best loss is {last.loss:.4f} after {last.done:,} evaluations.", curve)


def _data(state: Fitting, everything: bool, show_everything: Callable[[], None]) -> None:
    data = state.job["data"]

    def optional(label: str, value: Any, options: Any, choose: Any, usual: bool = False, **more: Any) -> None:
        if value or usual or everything or "data" in state.errors:
            select(label, value, options, choose, clearable=True, **more)

    with box("card columns" if state.headers else "d-none"):
        text("Confirm the columns", "h2")
        text(
            "These were recognised from the file's headers. The ledger follows each change.", css_class="note"
        )
        with box("fields"):
            for role in state.roles if state.headers else ():
                header = (state.guessed | data.get("columns", {})).get(role)
                choose = partial(state.set_column, role)
                optional(term_label(role), header, state.headers, choose, role in USUAL_ROLES)
            for column, values in state.categories.items() if state.headers else ():
                value = data.get("category", {}).get(column)
                optional(f"Only this {column}", value, values, partial(state.set_category, column), True)
            for role in SIDE_TABLES if state.tables else ():
                name, choose = Path(data[role]).name if role in data else None, partial(state.set_table, role)
                optional(
                    f"{term_label(role)} table", name, list(state.tables), choose, role in SIDE_TABLES[:2]
                )
            for key, (label, options) in FORMATS.items():
                optional(
                    label, data.get(key), options, partial(state.set_data, key), placeholder="As written"
                )
            if not everything:
                button(
                    "More columns and formats", show_everything, outlined=False, text=True, color="primary"
                )
    problem(state, "data")
    parts.Markup(html=state.ledger)
