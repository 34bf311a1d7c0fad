"""Choice tables in their usual shapes give one set of shelves, and a missing price tells nothing."""

import numpy as np
import pandas as pd
import pytest

import footfall
from abm.runtime.errors import InputError
from tests.data.made_up import choice_table, load

TABLE = choice_table()
LONG = TABLE[["occasion", "customer", "product", "chosen", "price"]]
SHELVED = TABLE["shelved"] == 1
RIGHT = load(choices=LONG[SHELVED])


def with_outside_option(name):
    """On every fourth occasion nothing is bought."""
    nothing = LONG.drop_duplicates("occasion").assign(product=name, price=0.0)
    nothing["chosen"] = (nothing["occasion"] % 4 == 0).astype(int)
    return pd.concat([LONG.assign(chosen=LONG["chosen"] * (LONG["occasion"] % 4 > 0)), nothing])


@pytest.mark.parametrize(
    "table",
    [
        LONG.assign(price=LONG["price"].where(SHELVED)),
        LONG.assign(price=LONG["price"] * SHELVED, avail=TABLE["shelved"]),
        LONG.assign(sold_out=np.where(SHELVED, "no", "yes")),
    ],
)
def test_what_was_off_the_shelf_is_found(table):
    pd.testing.assert_frame_equal(load(choices=table).offers, RIGHT.offers)


def test_blank_prices_off_the_shelf_leave_the_price_coefficient_right():
    table = LONG.assign(price=LONG["price"].where(SHELVED))
    fit = footfall.calibrate({"data": {"choices": table}, "terms": ["appeal", "price"]})
    assert fit.summary["coefficients"]["price"] == pytest.approx(3, abs=0.7)


def test_prices_that_are_missing_by_chance_keep_their_offers():
    assert len(load(choices=LONG.assign(price=LONG["price"].mask(LONG.index % 7 == 0))).offers) == len(LONG)


@pytest.mark.parametrize(
    ("price", "message"),
    [
        (LONG["price"].where(LONG["chosen"] == 1), "would give the choice away"),
        (LONG["price"] * LONG["chosen"], "would give the choice away"),
        (LONG["price"].where((LONG.index % 7 > 2) | ((LONG["chosen"] == 1) & (LONG.index % 5 > 0))), "away"),
        (-LONG["price"], "change of sign"),
    ],
)
def test_prices_that_would_mislead_are_refused(price, message):
    with pytest.raises(InputError, match=message):
        load(choices=LONG.assign(price=price))


@pytest.mark.parametrize(("name", "keys"), [("none", {}), ("No purchase", {}), ("7", {"no_purchase": [7]})])
def test_an_outside_option_is_buying_nothing(name, keys):
    data = load(choices=with_outside_option(name), **keys)
    assert list(data.products["product"]) == list("ABCDEF")
    assert data.ledger.set_index("reason")["rows"][["kept", "bought nothing"]].tolist() == [450, 150]


def test_an_alternative_that_never_has_a_price_is_asked_about():
    with pytest.raises(InputError, match="no_purchase"):
        load(choices=with_outside_option("walk"))
    assert "walk" in set(load(choices=with_outside_option("walk"), no_purchase=[]).products["product"])


def test_unlabelled_alternatives_are_products_by_their_attributes():
    shown = TABLE[SHELVED].sample(frac=1, random_state=1).sort_values("occasion", kind="stable")
    shown = shown.assign(alt=shown.groupby("occasion").cumcount() + 1).drop(columns=["product", "shelved"])
    data = load(choices=shown)
    assert data.products[["brand", "size"]].drop_duplicates().shape == (6, 2) == (len(data.products), 2)
    assert data.purchases["price"].tolist() == RIGHT.purchases["price"].tolist()
    with pytest.raises(InputError, match=r"product: \[Marke, size\]"):
        load(choices=shown.rename(columns={"brand": "Marke"}))


@pytest.mark.parametrize("header", ["price.{}", "{}_Price", "price{}"])
def test_a_column_per_alternative(header, tmp_path):
    wide = LONG.pivot(index="occasion", columns="product", values="price").rename(columns=header.format)
    chosen = LONG[LONG["chosen"] == 1].set_index("occasion")
    wide.assign(id=chosen["customer"], choice=chosen["product"]).to_csv(tmp_path / "wide.csv", index=False)
    pd.testing.assert_frame_equal(load(choices=tmp_path / "wide.csv").offers, load(choices=LONG).offers)
    assert "choices: wide.csv" in footfall.init(tmp_path / "wide.csv", out=tmp_path).job.read_text()


def test_offers_are_not_taken_for_purchases():
    with pytest.raises(InputError, match="Give it as `choices`"):
        load(transactions=LONG.assign(date="2024-01-01"))
