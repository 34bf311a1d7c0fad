import pandas as pd
import pytest

import footfall

VARIED = {
    "demand": {"category_elasticity": -0.8, "quantity": 1.6, "quantity_elasticity": -1.5},
    "stores": {"north": {}, "south": {"products": ["sku1", "sku2", "sku3"]}, "kiosk": {"products": ["sku1"]}},
    "segments": {"strict": {"choice": "max"}, "keen": {"sharpness": 60}, "loose": {}},
    "history": [
        {"customer": str(1 + i % 500), "product": f"sku{1 + i % 6}", "day": -1 - i % 9} for i in range(700)
    ],
}


def test_the_matrix_is_labelled_the_right_way_round(command, jars):
    command("elasticities", "s.yaml", "-o", "out", s=jars | {"steps": 1})
    matrix = pd.read_csv("out/elasticities.csv").set_index(["price_of", "demand_for"])["elasticity"]
    assert matrix["big", "small"] == pytest.approx(2 * 0.7, rel=0.02)
    assert matrix["small", "big"] == pytest.approx(2 * 0.1, rel=0.02)
    for product in ("big", "mid", "small"):
        events = [{"kind": "price", "products": [product], "change": 0.01}]
        command("compare", "s.yaml", "v.yaml", "--replicates", "1", "-o", product, v={"events": events})
        direct = pd.read_csv(f"{product}/effects.csv")
        assert matrix[product].tolist() == pytest.approx(
            (100 * direct["change"] / direct["base_units"]).tolist(), rel=1e-3
        )


def test_they_match_direct_runs_in_a_varied_market(shelf):
    market = shelf | VARIED | {"steps": 1, "step": "day", "consumers": {"count": 600, "purchase_rate": 30}}
    result = footfall.elasticities(market, change=0.1)
    rise, removal = (
        [{"kind": "price", "products": ["sku1"], "change": 0.1}],
        [{"kind": "delist", "products": ["sku1"]}],
    )
    direct = footfall.compare(market, rise, replicates=4).effects
    assert result.matrix().loc["sku1"].tolist() == pytest.approx(
        (10 * direct["change"] / direct["base_units"]).tolist(), rel=0.05, abs=0.003
    )
    change = footfall.compare(market, removal, replicates=4, overrides={"demand.quantity": 1}).effects[
        "change"
    ]
    shares = [*(change[1:] / -change[0]), change.sum() / change[0]]
    assert result.diversion.query("removed == 'sku1'")["share"].tolist() == pytest.approx(shares, abs=0.005)
    some = footfall.elasticities(market, change=0.1, products=["sku4", "sku2"]).matrix()
    pd.testing.assert_frame_equal(some, result.matrix().loc[["sku2", "sku4"]], atol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        VARIED,
        {"behavior": {"choice": "max"}},
        {"products": {"generate": 6, "markets": 2}},
        {"products": {"generate": 1}},
        {"behavior": {"weights": {"price": 0.6, "copying": 0.4}}},
    ],
)
def test_diversion_sums_to_one(shelf, changes):
    result = footfall.elasticities(shelf | changes, after=1)
    sums = result.diversion.groupby("removed")["share"].sum()
    assert len(sums) and sums.tolist() == pytest.approx([1] * len(sums), abs=1e-3)
    assert "<html" in result.html()


def test_a_stated_category_elasticity_comes_back_with_the_fits_interval(jars):
    market = jars | {
        "demand": {"category_elasticity": -0.6},
        "uncertainty": {"names": ["price"], "covariance": [[0.04]]},
    }
    summary = footfall.elasticities(market, replicates=100).summary
    assert summary["category_elasticity"]["estimate"] == pytest.approx(-0.6, rel=0.02)
    own = summary["own_elasticity"]
    assert own["low"] < 1.1 * own["estimate"] and 0.9 * own["estimate"] < own["high"] < 0


def test_a_market_without_prices_is_refused():
    with pytest.raises(footfall.InputError, match="need prices"):
        footfall.elasticities({"products": [{"product": "a"}, {"product": "b"}]})


def test_consumers_who_have_not_joined_do_not_count(jars):
    people = [{"customer": n, "purchase_rate": 1, "first_step": 1 + n % 2} for n in range(10)]
    assert footfall.elasticities(jars | {"consumers": people}).own["units"].sum() == pytest.approx(5)
