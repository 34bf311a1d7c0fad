"""What a Mesa user expects to work."""

import gc
import weakref

import mesa
import numpy as np
import pandas as pd
import pytest

import abm.model
from abm.consumer import Consumer
from abm.events import Promotion
from abm.events.base import EVENTS
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.errors import InputError
from abm.terms import TERMS, Parameter, Term
from tests.engine.markets import finish, jars, log_of, shares, units


def test_agents_are_made_when_asked_for_and_change_nothing():
    model = MarketModel(jars(50))
    assert not model.consumers.by_row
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
@pytest.mark.parametrize("varied", ["replicate", "seed"])  # Mesa 3.5 overwrites a parameter called rng
def test_batch_run_keeps_the_last_step(tmp_path, varied):
    path = tmp_path / "jars.yaml"
    path.write_text(
        "steps: 3\nproducts: {generate: 4}\nconsumers: {count: 99}\nevents: [{kind: delist, start: 3}]"
    )
    parameters = {"scenario": [str(path)], varied: [1, 2], "price": [0.1, 0.9]}
    runs = pd.DataFrame(
        mesa.batch_run(MarketModel, parameters, data_collection_period=1, display_progress=False)
    )
    assert runs["RunId"].nunique() == 4
    for (number, price), run in runs.groupby([varied, "price"]):
        assert run["step"].tolist() == [1, 2, 3]
        assert run["units"].tolist() == units(path, price=price, **{varied: int(number)}).sum(axis=1).tolist()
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
    assert model.stages.choice.terms[0].seen == model.sales.table()["purchases"].sum()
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


def test_rng_takes_what_mesa_takes():
    assert units(jars(), rng=np.random.default_rng(1)).equals(units(jars(), rng=np.random.SeedSequence(1)))
    assert units(jars(), seed=None).equals(units(jars()))
    with pytest.raises(InputError, match="not both"):
        MarketModel(jars(), rng=1, seed=2)


def test_a_removed_consumer_leaves_the_market_until_an_agent_takes_their_place():
    scenario = jars(consumers={"count": 30, "purchase_rate": 20}, behavior={"weights": {"price": 1}})
    model, usual = MarketModel(scenario), log_of(scenario)
    neighbour = model.consumer(5).neighbours[0]
    model.consumer(5).remove()
    assert len(model.agents) == 29
    assert "5" not in [other.customer for other in neighbour.neighbours]
    with pytest.raises(InputError, match="removed"):
        model.consumer(5)
    model.step()
    Consumer(model, 5)
    assert model.sales.table()["units"].sum() == len(usual.query("day < 7 and customer != '5'"))
    assert log_of(model).equals(usual.query("day >= 7").reset_index(drop=True))


def test_removing_all_agents_empties_the_market():
    model = MarketModel(jars(30))
    model.remove_all_agents()
    assert len(model.agents) == finish(model).sales.table()["units"].sum() == 0


class Noting(Consumer):
    def step(self):
        super().step()
        self.model.calls.append("step")

    def advance(self):
        self.model.calls.append("advance")


class Before(MarketModel):
    def step(self):
        self.agents.shuffle_do("step")
        super().step()


class After(MarketModel):
    def step(self):
        super().step()
        self.agents.do("step")
        self.agents.do("advance")


@pytest.mark.parametrize("kind", [MarketModel, Before, After])
def test_step_and_advance_run_once_a_step_whoever_calls_them(kind):
    model = kind(jars(30))
    model.calls = []
    Noting.create_agents(model, 2, customer=[3, 4])
    assert log_of(model).equals(log_of(jars(30)))
    assert model.calls == ["step", "step", "advance", "advance"] * 4


def test_an_agent_may_leave_or_stop_the_run_in_its_step():
    class Leaver(Consumer):
        def step(self):
            if self.model.current_step == 1:
                self.remove()

    class Regulator(mesa.Agent):
        def step(self):
            self.model.running = self.model.current_step < 2

    model = MarketModel(jars(steps=9, consumers={"count": 3, "purchase_rate": 70}))
    Leaver(model, 1), Regulator(model)
    assert log_of(model).groupby("customer")["day"].max().tolist() == [6, 20, 20]
    assert sorted(model.agents.get("unique_id")) == [2, 3, 4]


@pytest.mark.parametrize("demand", [{}, {"attraction": 1, "buy_probability": 0.2}])
def test_what_is_set_on_an_agent_takes_effect_in_that_run_alone(demand):
    market = Market(jars(3, demand=demand))
    model, usual = MarketModel(market), log_of(market)
    assert model.consumer(1).purchase_rate == pytest.approx(1)
    model.consumer(1).purchase_rate = 0
    model.consumer(2).purchase_rate = 50
    model.consumer(2).choose = lambda options, suggested: suggested and "light"
    model.consumer(3).step = model.consumer(3).remove
    log = log_of(model)
    assert log[["customer", "product"]].drop_duplicates().to_numpy().tolist() == [["2", "light"]]
    assert len(log) == pytest.approx(200, abs=45)
    assert log_of(market).equals(usual)


def test_hooks_that_cannot_work_are_refused():
    class Forgetful(MarketModel):
        def step(self):
            self.agents.shuffle_do("step")

    with pytest.raises(InputError, match=r"super\(\).step\(\)"):
        Forgetful(jars(3)).run_model()
    model = MarketModel(jars(3))
    model.agents.do("step")
    with pytest.raises(InputError, match=r"model.step\(\)"):
        model.agents.do("step")
    for arguments in ({}, {"customer": 1}):
        with pytest.raises(InputError, match="takes over a customer"):
            Noting.create_agents(model, 2, **arguments)
    for name in ("segment", "last_step", "ideal_point"):
        with pytest.raises(AttributeError, match=name):
            setattr(model.consumer(2), name, 1)
