"""Sliders, made from what the terms of a market declare."""

from dataclasses import dataclass

from abm.behavior import Behavior
from abm.io.documents import Document, merge, read_document
from abm.scenario import Scenario, load_scenario
from abm.terms import meaning, term_class
from abm.terms.base import TREMBLING_HAND
from footfall.formats import words


@dataclass(frozen=True)
class Slider:
    key: str
    label: str
    help: str
    value: float
    low: float
    high: float
    log: bool = False


def _behavior(scenario: Scenario, segment: str | None) -> Behavior:
    return scenario.behavior if segment is None else scenario.segments[segment].over(scenario.behavior)


def term_label(name: str) -> str:
    return words(name.replace(":", ": ")).capitalize().replace("Gp ", "GP ")


def sliders_of(scenario: Scenario, segment: str | None) -> list[Slider]:
    """The weights, as shares of their written total, and then the parameters that a slider can span."""
    behavior = _behavior(scenario, segment)
    terms = {name: term_class(name) for name in behavior.weights if name != TREMBLING_HAND}
    sliders = []
    for name in [*terms, TREMBLING_HAND]:
        kind, weight = terms.get(name), behavior.weights.get(name, 0) / behavior.total
        high = max(1, abs(weight))
        low = -high if kind and kind.signed else 0
        sliders.append(Slider(name, term_label(name), meaning(name).replace("`", ""), weight, low, high))
    if behavior.choice == "logit":
        about, sharpness = "How strictly choices follow the utilities.", behavior.sharpness
        sliders.append(Slider("sharpness", "Sharpness", about, sharpness, 0, max(40, round(2 * sharpness))))
    for each in dict.fromkeys(parameter for kind in terms.values() for parameter in kind.parameters):
        value, (low, high) = (behavior.model_extra or {}).get(each.name, each.default), each.search_bounds
        if each.fit or high - low <= 1:
            label = term_label(each.name).replace("half life", "half-life")
            label += " (days)" * bool(each.half_life_of)
            bounds = min(low, value), max(high, value)
            sliders.append(Slider(each.name, label, each.description, value, *bounds, log=each.log))
    return sliders


def with_settings(scenario: Scenario, settings: dict[tuple[str | None, str], float]) -> Scenario:
    """The scenario with sliders' values, by segment and key. A weight leaves the others' effects alone."""
    document = read_document(scenario)
    for (segment, key), value in settings.items():
        behavior = _behavior(scenario, segment)
        change: Document = {key: value}
        if key in (*behavior.weights, TREMBLING_HAND):
            change = {"weights": {key: value * behavior.total}, "weight_total": behavior.total}
        document = merge(
            document, {"behavior": change} if segment is None else {"segments": {segment: change}}
        )
    return load_scenario(document) if settings else scenario
