"""The Market view."""

from functools import partial
from typing import Any

import reacton.ipyvuetify as v
import solara

from footfall.browser.state.player import Player
from footfall.browser.state.scene import Frame, groupings
from footfall.browser.state.sliders import sliders_of
from footfall.browser.views import parts
from footfall.browser.views.parts import box, button, problem, select, text
from footfall.formats import words
from footfall.reports.output.report import fragment
from footfall.reports.wording import span

HEIGHT = 290


@solara.component_vue("network.vue")
def _Network(links: str, consumers: str, selected: str | None, event_pick: Any) -> None:
    """Plain SVG, where a step only recolours the dots. Plotly would lay all of them out again."""


@solara.component
def MarketView(player: Player) -> None:
    parts.use_changes(player)
    with box("view"):
        with box("side"):
            select("Market", player.name, list(player.choices), player.open)
            label = "Upload a scenario and its tables"
            parts.drop_zone(player, "market", label, player.uploads, player.uploaded)
            if player.frame:
                shown = id(player.base), player.segment, player.settings, player.by, player.local
                _Settings(player, (*shown, player.errors.get("sliders")))
        with box("main"):
            _bar(player)
            problem(player, "play")
            parts.saving(player)
            if frame := player.frame:
                parts.Markup(html=fragment("key_figures", frame.figures))
                _cards(player, frame)


@solara.component
def _Settings(player: Player, shown: tuple) -> Any:
    """Drawn again only when `shown` differs, and so not at every step."""
    with box("stack") as stack:
        _settings(player)
    return stack


def _settings(player: Player) -> None:
    market, base, segment = player.model.market, player.base, player.segment
    if len(market.catalog.markets) > 1:
        places = dict(enumerate(market.catalog.markets))
        select("Local market", player.local, places, lambda local: player.show(local=local))
    if len(columns := groupings(market)) > 1:
        select("Colour by", player.by, {c: words(c) for c in columns}, lambda by: player.show(by=by))
    text("How consumers choose", "h3")
    if base.segments:
        select("Segment", segment, list(base.segments), player.choose_segment)
    for each in sliders_of(base, segment):
        value = player.settings.get((segment, each.key), each.value)
        about = {name: getattr(each, name) for name in ("label", "help", "low", "high", "log")}
        slider = parts.Range(**about, value=value, event_move=partial(player.set, each.key))
        slider.key(f"{player.name}/{segment}/{each.key}")
    problem(player, "sliders")
    text("A change applies from the start, and the steps so far run again.", css_class="note")
    button("Restore the settings", player.restore, small=True, disabled=not player.settings)


def _bar(player: Player) -> None:
    with box("bar"):
        if not (frame := player.frame):
            return parts.status(player)
        scenario = player.scenario
        if player.playing:
            button("Pause", player.pause, "mdi-pause", main=True, width=100)
        else:
            button("Play", player.play, "mdi-play", main=True, width=100)
        button("Step", player.step, disabled=frame.step >= scenario.steps)
        button("Reset", player.reset)
        clock = f"{scenario.step.capitalize()} {frame.step} of {scenario.steps}"
        parts.status(player, clock, frame.step / scenario.steps)
        actions = {
            "Scenario": player.download_scenario,
            "Tables": player.download_tables,
            "Report": player.download_report,
        }
        parts.Downloads(actions, f"Each covers all {span(player.model.market)}, with the settings on screen.")
        return None


def _cards(player: Player, frame: Frame) -> None:
    def pick(customer: str) -> None:
        player.show(customer=customer)

    # In a market that learns, the first two curves come before the network.
    names = list(frame.panels)
    before = 4 if len(names) >= 4 else 2
    with box("legend"):
        for name, color in frame.legend.items():
            text(name, "span", style_=f"--color: {color}")
    with box("cards"):
        for name in names[:before]:
            parts.CardView(frame.panels[name], name, HEIGHT, pick).key(name)
        with box("card network").key("network"):
            sample = frame.sample
            text("Social network" if sample.links else "Consumers", "h2")
            text(f"{sample.caption}, coloured by latest choice. Click one.", css_class="note")
            people = frame.consumers.to_json(orient="values", double_precision=1)
            _Network(links=sample.links, consumers=people, selected=frame.selected, event_pick=pick)
        with box("card consumer").key("consumer"):
            why = frame.consumer[0] if frame.consumer else None
            text(why.title if why else "One consumer", "h2")
            _Finder(player)
            problem(player, "consumer")
            text(why.caption if why else "", css_class="note")
            if why and why.chart:
                parts.chart(why.chart, HEIGHT)
            elif not why:
                parts.empty(
                    "",
                    "Click a consumer to see why they chose as they did, and what they remember or believe.",
                )
        for place, panel in enumerate(frame.consumer[1:]):
            parts.CardView(panel, "detail", HEIGHT - 40).key(f"detail {place}")
        for name in names[before:]:
            parts.CardView(frame.panels[name], name, HEIGHT).key(name)


@solara.component
def _Finder(player: Player) -> None:
    typed, set_typed = solara.use_state("")
    field = v.TextField(
        placeholder="Find by id",
        prepend_inner_icon="mdi-magnify",
        v_model=typed,
        on_v_model=set_typed,
        class_="finder",
        dense=True,
        hide_details=True,
    )
    v.use_event(field, "change", lambda *event: player.show(customer=(event[-1] or "").strip()))
