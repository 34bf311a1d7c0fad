"""The controls and layouts that the views share."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import reacton.ipyvuetify as v
import solara

from abm.io.tables.files import MAX_FILE_BYTES
from footfall.browser.state.portrait import Card
from footfall.browser.state.transfers import Uploads
from footfall.browser.state.work import Work
from footfall.reports import charts

FIELD: dict[str, Any] = {"outlined": True, "dense": True, "hide_details": "auto"}


@solara.component_vue("chart.vue")
def _Chart(figure: str, height: int, event_pick: Any = None) -> None: ...


@solara.component_vue("markup.vue")
def Markup(html: str, config: dict[str, Any] = charts.CONFIG) -> None:
    """HTML from the reports' templates, which escape users' text, with its charts drawn."""


@solara.component_vue("slider.vue")
def Range(
    label: str, help: str, value: float, low: float, high: float, log: bool, event_move: Any
) -> None: ...


@solara.component_vue("saved_report.vue")
def SavedReport(html: str, event_link: Any) -> None:
    """A report from a folder, which anyone may have written, in a frame that cannot reach the app."""


@solara.component_vue("drop.vue")
def _Drop(label: str, limit: int, event_piece: Any, event_finish: Any) -> None: ...


@solara.component_vue("save.vue")
def _Save(filename: str, content: str, event_done: Any) -> None: ...


def use_changes(work: Work) -> None:
    """Draw the calling component again whenever `work` changes."""
    _, set_count = solara.use_state(0)

    def redraw() -> None:
        set_count(lambda count: count + 1)

    def follow() -> Callable[[], None]:
        work.listeners.append(redraw)
        redraw()  # for what changed before this began to listen
        return lambda: work.listeners.remove(redraw)

    solara.use_effect(follow, [work])


def box(css_class: str) -> Any:
    return v.Html(tag="div", class_=css_class)


@cache
def _text_component(tag: str) -> Any:
    """One per tag: Solara reuses a widget for the next element of its kind, but its tag cannot change."""

    @solara.component
    def Text(content: str, options: dict[str, Any]) -> Any:
        return v.Html(tag=tag, children=[content], **options)

    return Text


def text(content: str, tag: str = "p", css_class: str = "", **more: Any) -> None:
    _text_component(tag)(content, {"class_": css_class, **more})


def problem(work: Work, *controls: str) -> None:
    """The place is always there, so that a message does not make the controls after it start anew."""
    message = "\n".join(filter(None, map(work.errors.get, controls)))
    text(message, css_class="problem" if message else "d-none", attributes={"role": "alert"})


def empty(title: str, advice: str) -> None:
    with box("empty"):
        text(title, "h2")
        text(advice)


def button(
    label: str, action: Callable[[], object], icon: str | None = None, main: bool = False, **more: Any
) -> None:
    look = {"color": "primary", "depressed": True} if main else {"outlined": True}
    solara.Button(label, on_click=action, icon_name=icon, **look | more)


def select(
    label: str, value: Any, options: Iterable[str] | Mapping[Any, str], choose: Any, **more: Any
) -> None:
    """Long lists can be searched by typing."""
    names = options if isinstance(options, Mapping) else {option: option for option in options}
    items = [{"value": key, "text": name} for key, name in names.items()]
    kind = v.Autocomplete if len(items) > 20 else v.Select

    def chosen(new: Any) -> None:
        if new != value and (new is not None or more.get("clearable")):
            choose(new)

    kind(label=label, items=items, v_model=value, on_v_model=chosen, **FIELD, **more).key(label)


def entry(
    work: Work, label: str, value: str, enter: Callable[[str], None], error: str = "", **more: Any
) -> None:
    def typed(content: str | None) -> None:
        enter(content or "")
        work.changed()

    messages: str | list[str] = work.errors.get(error, [])
    v.TextField(label=label, v_model=value, on_v_model=typed, error_messages=messages, **FIELD, **more).key(
        label
    )


def drop_zone(work: Work, control: str, label: str, uploads: Uploads, finish: Callable[[], None]) -> None:
    def piece(about: dict[str, Any], buffers: list[bytes] | None = None) -> None:
        uploads.receive(about["name"], about["size"], about["offset"], buffers[0] if buffers else b"")

    _Drop(label=label, limit=MAX_FILE_BYTES, event_piece=piece, event_finish=lambda _: finish())
    problem(work, control)


def status(work: Work, otherwise: str = "", done: float | None = None) -> None:
    """The running job with its progress and a way to cancel it, or else `otherwise`."""
    progress, busy = work.progress, bool(work.doing or work.progress)
    if busy:
        otherwise = f"{progress.task if progress else work.doing}…"
        done = progress.done / max(progress.total, 1) if progress else None
    with box("status"):
        text(otherwise, "span")
        if busy or done is not None:
            v.ProgressLinear(value=100 * (done or 0), indeterminate=done is None, rounded=True, height=5)
        if busy:
            button("Cancel", work.cancel, small=True)


@solara.component
def Downloads(actions: dict[str, Callable[[], None]], note: str = "") -> None:
    activator = solara.Button("Download", icon_name="mdi-download", outlined=True, v_on="menu.on")
    slot = {"name": "activator", "variable": "menu", "children": activator}
    with v.Menu(v_slots=[slot], offset_y=True, left=True, max_width=280), v.List(dense=True):
        for label, action in actions.items():
            _MenuItem(label, action)
        if note:
            text(note, css_class="caption grey--text text--darken-1 px-4 pt-1 mb-1")


@solara.component
def _MenuItem(label: str, action: Callable[[], None]) -> Any:
    item = v.ListItem(children=[v.ListItemTitle(children=[label])], link=True)
    v.use_event(item, "click", lambda *_: action())
    return item


def saving(work: Work) -> None:
    """Hands a finished download to the browser."""
    problem(work, "download")
    with box("d-none"):
        if download := work.download:
            name, content = download
            saver = _Save(
                filename=name, content=b64encode(content).decode(), event_done=lambda _: work.downloaded()
            )
            saver.key(str(id(download)))


def chart(figure: charts.Chart, height: int, pick: Callable[[str], None] | None = None) -> None:
    layout = figure["layout"] | {"height": height, "title": {}}
    layout["margin"] = layout["margin"] | {"t": 12}
    layout["legend"] = layout["legend"] | {"font": {"size": 12}}
    content = json.dumps({"data": figure["data"], "layout": layout, "config": charts.CONFIG}, allow_nan=False)
    _Chart(figure=content, height=height, event_pick=pick)


@solara.component
def CardView(panel: Card, name: str, height: int, pick: Callable[[str], None] | None = None) -> None:
    with box(f"card {name}"):
        text(panel.title, "h2")
        text(panel.caption, css_class="note")
        if panel.chart:
            chart(panel.chart, height, pick)
