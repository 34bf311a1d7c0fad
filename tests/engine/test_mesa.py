"""What a Mesa user expects to work."""

import gc
import weakref

import mesa
import numpy as np
import pandas as pd
import pytest

import abm.model
from abm.consumer import Consumer
from abm.errors import InputError
from abm.events import Promotion
from abm.events.base import EVENTS
from abm.market import Market
from abm.model import MarketModel
from abm.terms import TERMS, Parameter, Term
from tests.engine.markets import finish, jars, log_of, shares, units


def test_agents_are_made_when_asked_for_and_change_nothing():
    model = MarketModel(jars(50))
    assert not model.views
    assert len(model.agents) == len(model.agents_by_type[Consumer]) == 50
    assert len(set(model.agents.get("unique_id"))) == 50
    log = log_of(model)
    assert log.equals(log_of(jars(50)))
    latest = log.groupby("customer")["product"].last().to_dict()
    assert {a.customer: a.last_product for a in model.agents.select(lambda a: a.last_product)} == latest
    assert all(model.consumer(7) in other.neighbours for other in model.consumer(7).neighbours)


def test_data_collectors():
    model = MarketModel(jars(30))
    own = mesa.DataCollector(agent_reporters={"product": "last_product"})
    while model.running:
        model.step()
        own.collect(model)
    assert len(own.get_agent_vars_dataframe()) == 4 * 30
    collected = model.datacollector.get_model_vars_dataframe().set_index("step")
    assert collected["revenue"].to_numpy() == pytest.approx(
        model.sales.table().groupby("step")["revenue"].sum()
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("luck", ["replicate", "seed"])  # Mesa 3.5 overwrites a parameter called rng
def test_batch_run_keeps_the_last_step(tmp_path, luck):
    path = tmp_path / "jars.yaml"
    path.write_text(
        "steps: 3\nproducts: {generate: 4}\nconsumers: {count: 99}\nevents: [{kind: delist, start: 3}]"
    )
    parameters = {"scenario": [str(path)], luck: [1, 2], "price": [0.1, 0.9]}
    runs = pd.DataFrame(
        mesa.batch_run(MarketModel, parameters, data_collection_period=1, display_progress=False)
    )
    assert runs["RunId"].nunique() == 4
    for (number, price), run in runs.groupby([luck, "price"]):
        assert run["step"].tolist() == [1, 2, 3]
        assert run["units"].tolist() == units(path, price=price, **{luck: int(number)}).sum(axis=1).tolist()
        assert run["units"].iloc[-1] == 0 < run["units"].iloc[0]
    assert runs["revenue"].nunique() == 4 * 2 + 1


def test_rng_is_the_scenarios_seed():
    assert units(jars(), rng=5).equals(units(jars(seed=5)))
    assert not units(jars(), rng=5).equals(units(jars()))


def test_a_subclass_chooses_for_itself_among_the_rest():
    class BigSpender(Consumer):
        def choose(self, options, suggested):
            assert options["probability"].sum() == pytest.approx(1)
            return options["shelf_price"].idxmax()

    class Abstainer(Consumer):
        def choose(self, options, suggested):
            return None

    scenario = jars(40, steps=8, network={"kind": "none"})
    model, usual = MarketModel(scenario), log_of(scenario)
    BigSpender(model, "5"), Abstainer(model, "6")
    log = log_of(model)
    assert set(log.query("customer == '5'")["product"]) == {"light"}
    assert "6" in set(usual["customer"]) - set(log["customer"])
    others = "customer not in ('5', '6')"
    assert log.query(others).to_numpy().tolist() == usual.query(others).to_numpy().tolist()
    assert len(model.agents) == 40
    assert len(model.agents_by_type[BigSpender]) == 1


def test_a_subclass_cannot_buy_what_is_absent():
    class Stubborn(Consumer):
        def choose(self, options, suggested):
            return "value"

    model = MarketModel(jars(3, steps=20, events=[{"kind": "delist", "products": ["value"]}]))
    Stubborn(model, "1")
    with pytest.raises(InputError, match="value"):
        finish(model)


@pytest.fixture
def sweet_tooth():
    class SweetTooth(Term):
        name = "sweet_tooth"
        columns = ("sweetness",)
        parameters = (Parameter("bliss", 0.9, 0, 1),)

        def prepare(self):
            self.seen = 0

        def values(self, block):
            sweetness = self.market.catalog.numbers("sweetness")[block.products]
            return -np.abs(sweetness - self.bliss) * np.ones((len(block), 1))

        def observe(self, purchases):
            self.seen += len(purchases)

    yield
    del TERMS["sweet_tooth"]


def test_a_term_in_plain_numpy(sweet_tooth):
    scenario = jars(behavior={"weights": {"sweet_tooth": 1}, "choice": "max"})
    assert shares(scenario)["tangy"] == 1
    assert shares(scenario, bliss=0.45)["light"] == 1
    model = finish(MarketModel(scenario))
    assert model.terms[0].seen == model.sales.table()["purchases"].sum()
    assert model.consumer(1).options()["sweet_tooth"].idxmax() == "tangy"
    with pytest.raises(InputError, match="bliss"):
        MarketModel(scenario, bliss=2)


def test_finished_models_are_freed_without_waiting_for_the_collector(monkeypatch):
    monkeypatch.setattr(abm.model, "COLLECT_AFTER", 50 * 20)
    market, alive, most = Market(jars(20, steps=1, step="day")), weakref.WeakSet(), 0
    gc.disable()
    try:
        for replicate in range(200):
            model = finish(MarketModel(market, replicate=replicate))
            assert len(model.agents) == 20
            alive.add(model)
            most = max(most, len(alive))
    finally:
        gc.enable()
    assert most <= 52


def test_only_a_class_that_names_a_kind_registers_an_event():
    before = dict(EVENTS)

    class Unnamed(Promotion): ...

    assert before == EVENTS
