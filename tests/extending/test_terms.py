"""For every term, built in or a user's, the studies agree with each other."""

import numpy as np
import pandas as pd
import pytest

import footfall
from abm.day import Replicate
from abm.ensemble import batches
from abm.market import Market
from abm.terms import TERMS, Appeal, Leaning, Memory, Price
from tests.extending.agreement import DEMANDS, PEOPLE, PRODUCTS, assert_studies_agree, market

BUILT_IN = sorted(name for name, kind in TERMS.items() if kind.__module__.startswith("abm."))
LEANINGS = [{"customer": n + 1, "purchase_rate": 4, "leaning_price": n % 7 - 2} for n in range(PEOPLE)]
ARGUMENTS = {"leaning": "leaning:price", "untried": "untried:price"}
each_demand = pytest.mark.parametrize("demand", DEMANDS.values(), ids=DEMANDS)


def market_for(name, **changes):
    """With the term beside `price`, and whatever it reads."""
    kind = TERMS[name]
    if kind.learns:
        changes["world"] = {}
    if kind.reads_position:
        changes["platform"] = {"by": "product"}
    if columns := ["appeal"] if kind is Appeal else kind.columns:
        products = pd.DataFrame({"product": PRODUCTS, "price": [3.5, 3.8, 3.1, 2.4]})
        changes["products"] = products.assign(**{column: [1, 0, 2, 0.5] for column in columns})
    if kind is Leaning:
        changes["consumers"] = LEANINGS
    return market({"price": 0.5, ARGUMENTS.get(name, name): 0.45}, **changes)


@pytest.mark.parametrize(
    ("name", "demand"),
    # A term that ignores the shelf takes the same path in both, and demand only adds to that path.
    [(name, "category demand") for name in BUILT_IN]
    + [(name, "fixed market") for name in BUILT_IN if TERMS[name].reads_shelf],
)
def test_a_built_in_term(name, demand):
    tolerance = 0.15 if TERMS[name].draws else 0.05  # elasticities rest on one draw per consumer
    assert assert_studies_agree(market_for(name, demand=DEMANDS[demand]), tolerance) < -0.3


def test_these_markets_take_the_shortcut_of_an_ensemble():
    runs = [Replicate(0), Replicate(1)]
    assert batches(Market(market_for("memory")), runs) == [runs]


def by_segment():
    class Own(footfall.Term):
        name = "own"
        reads_shelf = False

        def values(self, block):
            return block.segment[:, None] == np.arange(block.shape[1])


def relative_price():
    class Own(footfall.Term):
        name = "own"

        def values(self, block):
            price = block.shelf.price[block.row]
            return -price / price.mean(axis=1, keepdims=True)


def personal_budget():
    class Own(footfall.Term):
        name = "own"

        def prepare(self):
            self.budget = np.linspace(2, 4, len(self.market.population))

        def values(self, block):
            return np.minimum(0, self.budget[block.consumer, None] - block.shelf.price[block.row])


def memory_with_a_bandwagon():
    class Own(Memory):
        name = "own"

        def prepare(self):
            super().prepare()
            self.sold = np.zeros(len(self.market.catalog))

        def observe(self, purchases):
            super().observe(purchases)
            np.add.at(self.sold, purchases.product, 1)

        def strength(self, entries, block):
            return super().strength(entries, block) * self.sold[entries.key] / 1000


def memory_of_cheap_products():
    class Own(Memory):
        name = "own"

        def strength(self, entries, block):
            return super().strength(entries, block) * (3 / block.shelf.price[0, entries.key]) ** 3


def price_against_the_cheapest():
    class Own(Price):
        name = "own"

        def values(self, block):
            return block.per_shelf(np.log(block.shelf.price.min(axis=1, keepdims=True) / block.shelf.price))


def price_by_income():
    class Own(Price):
        name = "own"

        def prepare(self):
            self.thrift = np.linspace(0, 2, len(self.market.population))

        def values(self, block):
            return -self.thrift[block.consumer, None] * np.log(block.shelf.price[block.row])


@each_demand
@pytest.mark.parametrize(
    "define",
    [
        by_segment,
        personal_budget,
        memory_with_a_bandwagon,
        price_against_the_cheapest,
        memory_of_cheap_products,
        price_by_income,
    ],
)
def test_a_users_term(define, demand):
    define()
    assert assert_studies_agree(market_for("own", demand=demand)) < -0.3


@pytest.mark.parametrize("demand", [{}, {"attraction": 0.5}], ids=str)
def test_a_price_relative_to_the_shelf_is_elastic_by_itself(demand):
    relative_price()
    assert assert_studies_agree(market({"own": 1}, demand=demand)) < -1


def taken_one_by_one():
    class Wary(footfall.Term):
        """Changes no utility, but does not declare that it ignores rivals."""

        name = "wary"

        def values(self, block):
            return np.zeros(1)


SHELVES = {
    "logit": {},
    "max": {"segments": {"strict": {"choice": "max"}, "easy": {}}},
    "stores": {"stores": {"all": {}, "some": {"products": ["sku1", "sku4"]}, "one": {"products": ["sku2"]}}},
    "a deal": {"events": [{"kind": "promotion", "products": ["sku1"], "discount": 0.3}]},
}
WEIGHTS = {
    "habit": {"price": 0.5, "memory": 0.3, "ideal_point": 0.2},
    "copying": {"price": 0.5, "copying": 0.3},
    "no price weight": {"memory": 0.5},
}
CASES = [(shelf, "habit") for shelf in SHELVES] + [("logit", "copying"), ("stores", "no price weight")]


@each_demand
@pytest.mark.parametrize(("shelf", "weights"), CASES)
def test_the_closed_form_gives_what_changing_each_product_gives(shelf, weights, demand):
    taken_one_by_one()
    scenario = market(WEIGHTS[weights], demand=demand, **SHELVES[shelf])
    closed = footfall.elasticities(scenario, change=0.1)
    slow = footfall.elasticities(scenario, change=0.1, overrides={"behavior.weights.wary": 0.1})
    assert closed.matrix().to_numpy() == pytest.approx(slow.matrix().to_numpy(), abs=1e-3)
    assert closed.diversion["share"].tolist() == pytest.approx(slow.diversion["share"].tolist(), abs=1e-3)


def test_diversion_on_a_platform_is_that_of_a_delisting():
    scenario = market_for("position", steps=1)
    change = footfall.compare(scenario, [{"kind": "delist", "products": ["sku3"]}]).effects
    change = change.set_index("product")["change"]
    diversion = footfall.elasticities(scenario).diversion.query("removed == 'sku3'").set_index("goes_to")
    direct = change.drop("sku3") / -change["sku3"]
    assert diversion["share"][direct.index].tolist() == pytest.approx(direct.tolist(), rel=0.05, abs=0.02)
