"""What a scenario says takes effect, or is refused."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

import abm.market
from abm.day import Replicate
from abm.ensemble import Ensemble
from abm.events import PriceChange
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.errors import InputError
from abm.scenario import load_scenario
from abm.stages.sales import PurchaseLog
from tests.engine.markets import JARS, finish, jars, log_of, units

GROCERY = Path(__file__).parents[2] / "scenarios" / "grocery.yaml"
ALONE = {"kind": "none"}
UNPRICED = [{"product": "a"}, {"product": "b"}]
RISE = {"kind": "price", "change": 0.1}


def people(count=40, **first):
    """A table in which only customer 1 has these cells."""
    return {"table": [{"customer": "1", **first}, *({"customer": str(n + 2)} for n in range(count - 1))]}


def of_the_others(scenario):
    return log_of(scenario).query("customer != '1'").to_numpy().tolist()


@pytest.mark.parametrize("empty", [None, [], "", [" "]])
@pytest.mark.parametrize("key", ["products", "brand", "stores", "segments"])
def test_an_empty_selector_is_refused(key, empty):
    with pytest.raises(InputError, match=f"events.0.*{key}: this is empty"):
        Market(jars(events=[RISE | {key: empty}]))


@pytest.mark.parametrize(
    "line",
    [
        "events: [{kind: delist, products: }]",
        "events:\n  - kind: delist\n    end:",
        "delivery:",
        "history:",
        "stores: {north: {products: }}",
        "demand: {category_elasticity: }",
    ],
)
def test_a_blank_key_is_refused_by_its_line(tmp_path, line):
    (path := tmp_path / "variant.yaml").write_text(f"extends: {GROCERY}\n{line}")
    with pytest.raises(InputError, match=r"variant.yaml, line \d: \w+: this is blank"):
        load_scenario(path)


def test_blank_settings_are_refused_but_null_and_blank_cells_are_not(tmp_path):
    for setting in ("events.0.products=", "history= ", "events.0={kind: delist, brand: }"):
        with pytest.raises(InputError, match="--set"):
            load_scenario(GROCERY, [setting])
    assert load_scenario(GROCERY, ["events.0.end=null"]).events[0].end is None
    (path := tmp_path / "market.yaml").write_text("products: [{product: a, cost: }, {product: b, cost: 1}]")
    assert np.isnan(Market(path).catalog.cost).tolist() == [True, False]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"start": "2024-03-04", "events": [RISE | {"start": "2023-03-04", "end": "2024-03-03"}]},
            "before the market starts",
        ),
        ({"events": [RISE | {"start": 0}]}, "no step 0"),
        ({"events": [RISE | {"start": 20240304}]}, "Write a date as"),
        ({"events": [RISE | {"where": {}}]}, "where: this is empty"),
        ({"products": UNPRICED, "events": [RISE]}, "no price"),
        ({"products": UNPRICED, "events": [{"kind": "price", "price": 2}]}, "no price"),
        (
            {
                "products": [*JARS, *UNPRICED],
                "events": [{"kind": "promotion", "products": "a", "discount": 0.1}],
            },
            "no price",
        ),
        (
            {"products": [JARS[0] | {"off_shelf": 1}, JARS[1]], "events": [RISE | {"products": "classic"}]},
            "off the shelf",
        ),
        (
            {"stores": {"s": {"products": "light"}}, "events": [RISE | {"brand": "B", "stores": "s"}]},
            "in its stores",
        ),
        (
            {"consumers": people(1, store="s"), "stores": {"t": {}}, "events": [RISE | {"stores": "t"}]},
            "no consumer",
        ),
        ({"events": [{"kind": "launch", "brand": "A", "product": {"product": "x", "price": 1}}]}, "not both"),
        ({"stores": {"s": {"products": []}}}, "stores.s.products"),
        ({"shelves": [{"store": "s", "product": "light", "price": price} for price in (1, 2)]}, "two prices"),
        ({"products": {"table": JARS, "markets": 3}}, "products.markets"),
        ({"products": {"generate": 4, "turnover": 0.1}}, "products.turnover"),
        ({"products": [JARS[0] | {"first_step": 3}, JARS[1]]}, "delivery: {}"),
        ({"categories": ["sweetnes"]}, "'sweetness'"),
        ({"consumers": people(first_step=3, last_step=2)}, "before their first_step"),
        (
            {"consumers": {"count": 9, "ideal_points": [{"customer": 1, "sweetness": 1, "band": "A"}]}},
            "'brand'",
        ),
        ({"consumers": {"count": 9, "ideal_points": [{"customer": 1, "brand": "Z"}]}}, "no brand 'Z'"),
        ({"demand": {"buy_probability": 0.2}}, "size is fixed"),
        ({"demand": {"quantity_elasticity": -1}}, "beyond the first"),
        ({"network": {"columns": ["age"]}}, "network.columns"),
        ({"world": {"regrowth": 0.1}}, "depletion"),
        ({"world": {"share_rated": 0.1}}, "nothing is rated"),
        ({"platform": {"by": "brand", "order": ["B"]}}, "platform.order"),
        ({"uncertainty": {"names": ["prize"], "covariance": [[1]]}}, "'price'"),
        ({"start": "9999-12-20"}, "year 9999"),
    ],
)
def test_what_can_have_no_effect_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        MarketModel(jars(**changes))


@pytest.mark.parametrize(
    ("base", "setting", "words"),
    [
        ({"consumers": people(1, purchase_rate=1)}, "consumers.purchase_rate=2", "of their own"),
        ({"consumers": people(1, quantity=2)}, "demand.quantity=3", "of their own"),
        ({"consumers": {"count": 5, "arrivals": "daily"}}, "consumers.rate_spread=1", "daily"),
        ({"delivery": {}}, "delivery.travellers=0.1", "no other market"),
        ({"network": ALONE}, "network.degree=4", "kind is none"),
        (
            {"segments": {"a": {"weights": {"price": 1}}}},
            "behavior.weights.price=2",
            "segments.a.weights.price",
        ),
    ],
)
def test_a_change_that_its_base_overrules_is_refused(base, setting, words):
    Market(jars(**base))
    with pytest.raises(InputError, match=words):
        MarketModel(jars(**base), overrides=[setting])


@pytest.mark.parametrize(
    "changes",
    [
        {"steps": 4},
        {"network.kind": "none"},
        {"network.kind": "complete", "network.degree": 4},
        {"consumers.arrivals": "daily"},
        {"products.tangy.off_shelf": 1},
        {"demand": {"attraction": 0, "buy_probability": 0.2}},
    ],
)
def test_a_later_change_may_leave_earlier_keys_idle(changes):
    model = MarketModel(GROCERY, overrides={"consumers.count": 50} | changes)
    model.step()
    assert model.sales.table()["units"].sum() > 0


def test_new_products_replace_the_settings_of_made_up_ones():
    base = {"products": {"generate": 4, "brands": 2, "markets": 2}}
    assert load_scenario({"extends": base, "products": {"grid": [3]}}).model_dump(exclude_unset=True)[
        "products"
    ] == {"grid": [3], "markets": 2}


def test_a_study_may_try_events_that_do_nothing():
    market = Market(jars(products=[JARS[0] | {"off_shelf": 1}, *JARS[1:]]))
    tried = market.with_events([PriceChange(products=["classic"], change=0.1)])
    assert units(Market(tried.scenario)).equals(units(market))


def test_an_event_that_began_before_the_market_runs_on():
    dated = jars(start="2024-03-04", events=[RISE | {"brand": "A", "start": "2024-01-01"}])
    assert units(dated).equals(units(jars(events=[RISE | {"brand": "A"}])))


@pytest.mark.parametrize("consumers", [{"count": 40}, people()], ids=["made up", "listed"])
def test_one_history_row_or_ideal_point_changes_only_that_consumer(consumers):
    plain = jars(steps=12, network=ALONE, consumers=consumers)
    history = {"history": [{"customer": 1, "product": "tangy", "day": -1}]}
    pointed = {"consumers": consumers | {"ideal_points": [{"customer": 1, "brand": "B"}, {"customer": 2}]}}
    for changes in (history, pointed, history | pointed):
        assert of_the_others(plain | changes) == of_the_others(plain)
        before, after = (MarketModel(each).consumer(1).options() for each in (plain, plain | changes))
        assert not np.allclose(before["ideal_point"], after["ideal_point"])
        assert after["ideal_point"].idxmax() in ("tangy", "value")


def test_a_fitted_market_estimates_tastes_and_takes_strangers_as_average():
    history = [{"customer": n, "product": "tangy", "day": -1} for n in (1, 2)]
    fitted = jars(consumers=people(), history=history, attributes=["sweetness"], scales={"price": "product"})
    given = people() | {"ideal_points": [{"customer": 1, "sweetness": 0.3}]}

    def sweetness(scenario):
        model = MarketModel(scenario | {"behavior": {"weights": {"ideal_point": 1}}})
        points = model.stages.choice.terms[0].points[model.market.population.rows(["1", "2", "3"])]
        return model.market.catalog.space.describe(points)["sweetness"].tolist()

    average, estimate = 0.6, (0.9 + 0.25 * 0.6) / 1.25
    assert sweetness(fitted) == pytest.approx([estimate, estimate, average])
    stated = given | {"unknown_tastes": "average"}
    assert sweetness(fitted | {"consumers": stated}) == pytest.approx([0.3, estimate, average])
    # A fit of format 1 does not state that, and held everyone who is not listed at the average.
    assert sweetness(fitted | {"consumers": given}) == pytest.approx([0.3, average, average])
    assert sweetness(fitted | {"consumers": people() | {"unknown_tastes": "drawn"}})[2] != pytest.approx(
        average
    )


@pytest.mark.parametrize("cells", [{"x": 0.5, "y": 0.5}, {"x": 0.5}, {"market": "west"}, {"segment_b": 1}])
def test_a_blank_cell_counts_as_not_given(cells):
    products = [jar | {"market": place} for jar, place in zip(JARS, ["east", "west"] * 2, strict=True)]
    scenario = jars(products=products, segments={"a": {"share": 3}, "b": {}})

    def drawn(consumers):
        population = Market(scenario | {"consumers": consumers}).population
        facts = np.column_stack([population.location, population.local, population.segment])
        return pd.DataFrame(facts, population.ids, ["x", "y", "market", "segment_b"]).sort_index()

    after = drawn(people(**cells))
    assert after.drop("1").equals(drawn(people()).drop("1"))
    assert after.loc["1", list(cells)].tolist() == [1 if cell == "west" else cell for cell in cells.values()]


@pytest.mark.parametrize("delivery", [None, {}])
def test_consumers_shop_from_their_first_step_to_their_last(delivery):
    def scenario(**stay):
        return jars(steps=6, network=ALONE, delivery=delivery, consumers=people(purchase_rate=70, **stay))

    days = log_of(scenario(first_step=2, last_step=4)).query("customer == '1'")["day"]
    assert (days.min(), days.max()) == (7, 27)
    assert of_the_others(scenario(first_step=2, last_step=4)) == of_the_others(scenario())


def test_runs_stepped_together_keep_consumers_stays():
    model, days = (
        Ensemble(
            Market(jars(consumers=people(1, purchase_rate=70, last_step=1))), [Replicate(0), Replicate(1)]
        ),
        [],
    )
    model.stages.replace(log=PurchaseLog(days))
    model.run()
    assert [set(day.consumer) for day in days] == [{0, 1}] * 7


def test_a_stores_own_settings_are_laid_over_its_shelf():
    shelves = [{"store": "s", "product": "light", "price": 5}, {"store": "s", "product": "tangy", "price": 4}]

    def offer(store):
        return (
            MarketModel(jars(shelves=shelves, stores={"s": store}))
            .consumer(1)
            .options()["shelf_price"]
            .to_dict()
        )

    assert offer({"prices": {"tangy": 1}}) == {"light": 5, "tangy": 1}
    assert offer({"products": ["light", "value"]}) == {"light": 5, "value": 2.4}


def test_a_unit_scales_amounts_and_nothing_else():
    whole, weighed = (log_of(jars(demand={"quantity": 2, "unit": unit})) for unit in (1, 0.35))
    assert whole["quantity"].dtype.kind == "i"
    assert weighed["quantity"].to_numpy() == pytest.approx(0.35 * whole["quantity"])
    assert weighed.drop(columns="quantity").equals(whole.drop(columns="quantity"))
    collected = finish(MarketModel(jars(demand={"quantity": 2, "unit": 0.35}))).datacollector
    assert sum(collected.model_vars["units"]) == pytest.approx(weighed["quantity"].sum())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"network": {"degree": 1000}}, "links"),
        ({"network": {"degree": 20}}, "GB of memory.*degree"),
        (
            {"network": ALONE, "consumers": {"count": 20_000_000, "purchase_rate": 700}},
            "GB of memory.*purchase_rate",
        ),
    ],
)
def test_what_cannot_fit_is_refused_before_any_consumer_is_made(monkeypatch, changes, words):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9))
    monkeypatch.delattr(abm.market, "Population")
    with pytest.raises(InputError, match=words):
        Market(jars(20_000_000, **changes))
