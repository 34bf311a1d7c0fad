"""A user's stage acts in every study, and a mistake in one is named."""

import numpy as np
import pandas as pd
import pytest

import footfall
from tests.extending.agreement import DEMANDS, assert_studies_agree, market

DEAL = [{"kind": "promotion", "discount": 0.4, "start": 3, "end": 3}]


@pytest.fixture(autouse=True)
def define_stages(forget_new_classes):
    class Season(footfall.Stage):
        name = "season"
        parameters = (footfall.Parameter("peak", 2, low=0, high=10),)

        def rate(self, day):
            return self.peak if day % 14 < 7 else 1

    class Stock(footfall.Stage):
        name = "stock"
        parameters = (footfall.Parameter("half_life", 7, low=1, high=100),)

        def prepare(self):
            self.units = np.zeros(len(self.market.population))

        def rate(self, day):
            return np.exp(-0.3 * self.units)

        def observe(self, purchases):
            np.add.at(self.units, purchases.consumer, purchases.quantity)

        def end_day(self, day):
            self.units *= 0.5 ** (1 / self.half_life)

    class Firm(footfall.Stage):
        """Marks up what sold best on the latest day."""

        name = "firm"
        parameters = (footfall.Parameter("markup", 0.25, low=0, high=1),)

        def prepare(self):
            self.factor = np.ones(len(self.market.catalog))

        def offer(self, block):
            block.shelf.price *= self.factor[block.products]

        def observe(self, purchases):
            self.factor[:] = 1
            self.factor[np.bincount(purchases.product).argmax()] += self.markup


def shop(stages, **changes):
    return {
        "steps": 4,
        "products": {"generate": 4},
        "consumers": {"count": 300, "purchase_rate": 2},
        "behavior": {"weights": {"price": 1}, "sharpness": 2},
        "stages": stages,
    } | changes


def weekly_units(result):
    return result.sales.groupby("step")["units"].sum().to_numpy() / result.summary["replicates"]


@pytest.mark.parametrize("demand", DEMANDS.values(), ids=DEMANDS)
@pytest.mark.parametrize("stages", [["season", "stock"], ["firm"]], ids="+".join)
def test_the_studies_agree(stages, demand):
    assert_studies_agree(market({"price": 0.6, "memory": 0.35}, stages=stages, demand=demand))


def test_a_season_multiplies_the_trips():
    scenario = shop({"season": {"peak": 3}})
    assert weekly_units(footfall.run(scenario, replicates=3)) == pytest.approx([1800, 600] * 2, rel=0.07)
    assert footfall.elasticities(scenario).own["units"].sum() == pytest.approx(1800)
    assert footfall.elasticities(scenario, after=1).own["units"].sum() == pytest.approx(600)


def test_a_stock_gives_a_dip_after_a_deal():
    def after_the_deal(stages):
        scenario = shop(stages, demand=DEMANDS["category demand"])
        during, after = footfall.compare(scenario, DEAL, replicates=4).periods.itertuples()
        assert during.low > 0
        return after

    assert after_the_deal(["stock"]).high < 0
    assert after_the_deal([]).change == 0


def test_a_stock_is_used_up_through_the_history_too():
    def units_at_the_start(day):
        history = pd.DataFrame({"customer": np.arange(1, 301), "product": "sku2", "day": day})
        return footfall.elasticities(shop(["stock"], history=history)).own["units"].sum()

    assert units_at_the_start(-7) == pytest.approx(600 * np.exp(-0.3 * 0.5))
    assert units_at_the_start(-70) == pytest.approx(600, rel=1e-3)


def test_a_firm_resets_the_prices_that_are_paid():
    scenario = shop(["firm"], steps=1)
    result = footfall.run(scenario, transactions=True)
    log = result.transactions
    regular = log["product"].map(result.market.catalog.table.set_index("product")["price"])
    markups = (log["price"] / regular).round(6).groupby([log["date"], log["product"]]).max().unstack()
    best_sellers = pd.crosstab(log["date"], log["product"]).idxmax(axis=1)
    assert (markups.iloc[0] == 1).all()
    assert markups.idxmax(axis=1).tolist()[1:] == best_sellers.tolist()[:-1]
    assert set(markups.max(axis=1)[1:]) == {1.25}


def test_a_variant_may_add_a_stage_or_change_its_parameter():
    for base, usual_peak in (([], 1), (["season"], 2)):
        effects = footfall.compare(shop(base, steps=1), {"stages": {"season": {"peak": 4}}}).effects
        assert effects["change"].sum() == pytest.approx(600 * (4 - usual_peak), rel=0.07)


@pytest.mark.parametrize("stages", [["season"], {"season": {"peak": 5}}], ids=str)
def test_a_sweep_varies_a_stages_parameter(stages):
    study = {"scenario": shop(stages, steps=1), "vary": {"stages.season.peak": [1, 3]}}
    points = footfall.sweep(study, replicates=2).points.query("measure == 'units'")
    assert points["value"].tolist() == pytest.approx([600, 1800], rel=0.07)


def test_replicates_have_their_own_state_whatever_the_workers(monkeypatch):
    monkeypatch.setattr("footfall.studies.runs.THREADS_PAY_FROM", 0)  # or so small a market gets one thread
    scenario = shop(["season", "stock", "firm"], steps=2)
    one, two = (footfall.run(scenario, replicates=3, workers=workers).sales for workers in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    alone = footfall.MarketModel(scenario, replicate=2)
    alone.run_model()
    assert one.query("replicate == 3")["units"].tolist() == alone.sales.table()["units"].tolist()
    delist = [{"kind": "delist", "products": ["sku2"]}]
    one, two = (footfall.compare(scenario, delist, replicates=3, workers=n).effects for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (["seasn"], "no stage 'seasn'.*Did you mean 'season'"),
        ({"season": {"peek": 2}}, "no parameter 'peek'. Did you mean 'peak'"),
        ({"season": {"peak": 11}}, "peak must be a number from 0 to 10"),
        ({"season": {"peak": "high"}}, "stages.season.peak"),
        ({"season": 2}, "stages.season"),
    ],
)
def test_a_mistake_in_the_scenario_is_named(stages, message):
    with pytest.raises(footfall.InputError, match=message):
        footfall.run(shop(stages))


@pytest.mark.parametrize("rate", [np.ones(4), np.ones((300, 1)), np.nan, np.inf, -1, None, "high"])
def test_a_wrong_rate_is_named(rate):
    type("Wrong", (footfall.Stage,), {"name": "wrong", "rate": lambda self, day: rate})
    with pytest.raises(footfall.InputError, match=r"stages\.wrong: its `rate` .* 300 consumers"):
        footfall.run(shop(["season", "wrong"]))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["rates"], "`rates`.*`rate`"),
        (["rate", "observe", "endday"], "`endday`.*`end_day`"),
        (["Offer", "observe"], "`Offer`.*`offer`"),
        (["prepare", "step"], "does nothing"),
    ],
)
def test_a_misspelt_hook_is_named(methods, message):
    type("Wrong", (footfall.Stage,), {"name": "wrong"} | dict.fromkeys(methods, lambda self, *given: 1))
    with pytest.raises(footfall.InputError, match=message):
        footfall.run(shop(["wrong"]))


def test_a_helper_may_be_named_like_a_hook_that_is_there():
    methods = dict.fromkeys(["rate", "rates", "_offers", "restock"], lambda self, day: 0)
    type("Closed", (footfall.Stage,), {"name": "closed"} | methods)
    assert footfall.run(shop(["closed"])).summary["purchases"] == 0
