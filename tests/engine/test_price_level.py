"""A stated category elasticity holds where no price weight carries prices into utility."""

import pytest

import footfall

MARKET = {
    "steps": 4,
    "products": [{"product": name, "price": 2.0} for name in "abcd"],
    "consumers": {"count": 20_000},
    "behavior": {"weights": {"memory": 0.1}, "sharpness": 1},
    "demand": {"category_elasticity": -1.5},
}


@pytest.mark.parametrize(("event", "index"), [({}, 1.1), ({"products": ["a"]}, 1.1**0.25)])
@pytest.mark.parametrize("direction", [1, -1])
def test_volume_follows_the_price_level(event, index, direction):
    events = [{"kind": "price", "change": 1.1**direction - 1} | event]
    before, after = (footfall.run(MARKET | {"events": each}).sales["units"].sum() for each in ([], events))
    assert after / before - 1 == pytest.approx(index ** (-1.5 * direction) - 1, rel=0.15)


def test_elasticities_give_back_the_stated_one():
    found = footfall.elasticities(MARKET).summary["category_elasticity"]["estimate"]
    assert found == pytest.approx(-1.5, rel=0.02)
