"""Reading scenarios: `extends`, overrides, limits, and messages about mistakes."""

import copy
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from abm.io import documents
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.errors import InputError
from abm.scenario import load_scenario
from tests.engine.markets import JARS, finish, jars, log_of, units

GROCERY = Path(__file__).parents[2] / "scenarios" / "grocery.yaml"
SMALL = "products: {generate: 3}\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="market.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def coefficients(source, overrides=()):
    found = Market(load_scenario(source, overrides)).coefficients
    return {term.name: beta for term, beta in zip(found.terms, found.beta[0], strict=True)} | {
        "tremble": found.tremble[0]
    }


def test_ids_stay_as_typed(write):
    names = ["007", "7", "7.0", "1234567890123456789", "no", "NA", "1e3", "2020-01-01", "=1+1"]
    rows = "".join(f"  - {{product: {name}, price: 2}}\n" for name in names)
    rest = "consumers: [{customer: NA, purchase_rate: 50}, {customer: 010}]\n"
    rest += "events: [{kind: delist, products: [007, no]}]"
    path = write(f"products:\n{rows}{rest}")
    log = log_of(path)
    assert set(log["product"]) == set(names) - {"007", "no"}
    assert set(log["customer"]) == {"NA", "010"}


def test_extends_adds_events_and_finds_tables_beside_each_file(write):
    write("product,price\na,1\nb,2\n", "base/jars.csv")
    write("steps: 3\nproducts: jars.csv\nevents: [{kind: delist, products: [a], end: 1}]", "base/base.yaml")
    sold = units(write("extends: base/base.yaml\nevents: [{kind: delist, products: [b], start: 3}]"))
    assert (sold > 0).to_numpy().tolist() == [[False, True], [True, True], [True, False]]


def test_changing_one_weight_leaves_the_other_coefficients_alone(write):
    expected = pytest.approx(coefficients(GROCERY) | {"price": 6})
    assert coefficients(GROCERY, ["behavior.weights.price=0.6"]) == expected
    assert coefficients(write(f"extends: {GROCERY}\nbehavior: {{weights: {{price: 0.6}}}}")) == expected
    assert coefficients(load_scenario(GROCERY), {"behavior.weights.price": 0.6}) == expected
    assert coefficients(jars(), ["behavior.weights.price=0.6"]) == expected
    assert coefficients(MarketModel(GROCERY, price=0.6).market.scenario) == expected


def test_written_weights_are_normalised():
    found = coefficients(jars(behavior={"weights": {"price": 30, "memory": 60, "trembling_hand": 10}}))
    assert found == pytest.approx({"price": 3, "memory": 6, "tremble": 0.1})


def test_overrides_reach_list_items():
    market = Market(
        load_scenario(GROCERY, ["products.light.price=9", "events.0.end=11", "consumers.count=5"])
    )
    assert market.catalog.price[market.catalog.rows(["light"])] == 9
    assert (market.scenario.events[0].end, len(market.population)) == (11, 5)


def test_a_saved_scenario_runs_the_same(write):
    scenario = load_scenario(GROCERY, ["consumers.count=100", "behavior.weights.price=0.6"])
    for name, content in documents.as_files(scenario, "saved.yaml").items():
        write(content if isinstance(content, str) else content.to_csv(index=False), name)
    assert units(write("extends: saved.yaml")).equals(units(scenario))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stpes: 3", ["line 2", "stpes", "'steps'"]),
        ("behavior: {weights: {prize: 1}}", ["line 2", "behavior.weights.prize", "'price'"]),
        ("behavior: {memory_halflife: 9}", ["behavior.memory_halflife", "'memory_half_life'"]),
        ("behavior: {memory_half_life: -1}", ["behavior", "memory_half_life", "0.1"]),
        ("behavior: {weights: {'memory:bland': 1}}", ["bland", "'brand'"]),
        ("network: {kind: smallworld}", ["network.kind", "'small_world'"]),
        ("events: [{kind: promotoin}]", ["events.0", "'promotion'"]),
        ("events: [{kind: promotion, discont: 0.1}]", ["events.0.discont", "'discount'"]),
        ("events: [{kind: promotion, discount: 20}]", ["events.0.discount", "less than 1"]),
        ("events: [{kind: delist, products: [sku11]}]", ["events.0", "'sku1'"]),
        ("events: [{kind: delist, start: 5, end: 4}]", ["events.0", "before it starts"]),
        ("events: [{kind: delist, brand: []}]", ["events.0", "brand"]),
        ("segments: {a: {shar: 1}}", ["segments.a.shar", "'share'"]),
        ("steps: many", ["line 2", "steps", "'many'"]),
        ("steps: 3\nsteps: 4", ["line 3", "given once"]),
        ("network:\n\tdegree: 4", ["line 3", r"'\tdegree: 4'"]),
        ("scales: {distance: 1e-300}", ["far beyond its scale"]),
        ("steps: [3", ["cannot be read as YAML"]),
        ("name: !!python/object/apply:os.getcwd []", ["line 2", "cannot be read as YAML"]),
        ("extends: market.yaml", ["loop"]),
        ("steps: 1000000000", ["steps", "20000"]),
        ("consumers: {count: 1000000000000}", ["consumers.count", "20000000"]),
        ("consumers: {count: 5, purchase_rate: 1e9}", ["purchase_rate", "700"]),
        ("consumers: {count: 500000}\nnetwork: {degree: 1000}", ["network", "links"]),
        ("name: " + "[" * 5000 + "]" * 5000, ["nest"]),
        (
            "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30)),
            ["values at most"],
        ),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(1500)), ["32 deep"]),
        ("name: " + "[" * 40 + "]" * 40, ["32 deep"]),
        ("name: &self [*self]", ["recursive"]),
        ("network: &self {edges: *self}", ["recursive"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_mistake_is_named(write, text, words):
    with pytest.raises(InputError) as error:
        MarketModel(write(SMALL + text))
    for word in ["market.yaml", *words]:
        assert word in str(error.value)


TAGS = ["map", "seq", "set", "omap", "pairs", "binary", "null", "int", "timestamp", "merge", "python/name:id"]
MALFORMED = [f"!!{tag} {value}" for tag in TAGS for value in ("x", "[x]", "{x: 1}")]
MALFORMED += [
    "!own x",
    "2024-13-45",
    "9" * 5000,
    "*none",
    "{<<: 3}",
    "{[a]: 1}",
    '"\\ud800"',
    '"a\\nb"',
    "\x00",
]


@pytest.mark.parametrize(
    "place", ["a: {}", "steps: {}", "start: {}", "events: [{{kind: delist, start: {} }}]"]
)
def test_malformed_yaml_is_refused_in_one_line(write, place):
    for value in set(MALFORMED) - {"!!null x"}:
        with pytest.raises(InputError) as error:
            Market(write(SMALL + place.format(value)))
        assert len(str(error.value).splitlines()) == 1
        assert len(str(error.value)) < 500


def test_sizes_past_the_limits_are_refused(write, monkeypatch):
    with pytest.raises(InputError, match="Run fewer steps"):
        Market({"products": {"generate": 20_000}, "steps": 20_000})
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="may hold 10 bytes"):
        load_scenario(write(SMALL))


def test_an_absurd_appeal_is_refused():
    with pytest.raises(InputError, match="appeal"):
        MarketModel(jars(products=[JARS[0] | {"appeal": 1e300}, *JARS[1:]]))


def test_aliases_and_merge_keys_work(write):
    scenario = load_scenario(
        write(SMALL + "events: [&cut {kind: price, change: -0.1}, {<<: *cut, start: 3}]")
    )
    assert [(event.change, event.start) for event in scenario.events] == [(-0.1, 1), (-0.1, 3)]


RICH = {
    "name": "Everything",
    "seed": 1,
    "steps": 2,
    "step": "day",
    "start": "2020-01-06",
    "products": [JARS[0] | {"appeal": 0.2, "cost": 1}, *JARS[1:]],
    "attributes": ["brand", "sweetness"],
    "consumers": {
        "table": [{"customer": "a", "x": 1, "y": 2, "segment": "few"}, {"customer": "b", "purchase_rate": 3}],
        "purchase_rate": 2,
        "rate_spread": 0.1,
        "ideal_points": [{"customer": "a", "sweetness": 0.2}],
    },
    "stores": {"s": {"share": 1, "products": ["light", "value"], "prices": {"light": 2}}},
    "shelves": [{"store": "t", "product": "tangy", "price": 3}],
    "network": {"kind": "similarity", "degree": 2},
    "behavior": {
        "weights": {"price": 1, "memory": 1, "social": 1, "ideal_point": 1},
        "sharpness": 3,
        "memory_half_life": 9,
    },
    "segments": {"few": {"share": 1, "weights": {"trembling_hand": 0.1}}, "many": {"choice": "max"}},
    "demand": {"category_elasticity": -1, "quantity": 2, "quantity_elasticity": -1},
    "scales": {"price": 3, "distance": 1, "attributes": {"sweetness": 1}},
    "history": [{"customer": "a", "product": "light", "day": -3}],
    "events": [
        {
            "kind": "promotion",
            "where": {"sweetness": [0.5]},
            "discount": 0.1,
            "start": "2020-01-07",
            "stores": ["s"],
        },
        {"kind": "price", "brand": "A", "price": 3, "end": 2, "segments": ["few"]},
        {"kind": "launch", "product": {"product": "new", "price": 2, "brand": "C"}, "start": 2},
    ],
}
ODD = [None, "", "x", "edges", "0001-01-01", True, 0, -1, 0.5, 1e-300, 1e300, 10**30, np.nan, np.inf]
ODD += [{"edges": [{"source": "a", "target": "b", "weight": 2}]}, [], {}, [[]], [{}], [None], ["x"], {"x": 1}]


def paths(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield (key,)
        if isinstance(value, dict | list):
            yield from ((key, *rest) for rest in paths(value))


def run_spoiled(path, edits):
    document = copy.deepcopy(RICH)
    for (*parents, key), value in sorted(edits, key=lambda edit: -len(edit[0])):
        node = document
        for parent in parents:
            node = node[parent]
        node[key] = value
    path.write_text(yaml.dump(document))
    with suppress(InputError), warnings.catch_warnings(action="error", category=RuntimeWarning):
        model = MarketModel(path)
        model.step(), model.step()
        assert np.isfinite(model.sales.totals).all()


def test_the_rich_scenario_runs():
    assert finish(MarketModel(RICH)).sales.table()["units"].sum() > 0


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from(list(paths(RICH))), st.sampled_from(ODD)), min_size=1, max_size=2))
def test_a_spoiled_scenario_runs_or_is_refused(tmp_path_factory, edits):
    run_spoiled(tmp_path_factory.getbasetemp() / "spoiled.yaml", edits)
