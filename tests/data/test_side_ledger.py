"""Every row of a side table is used, or counted under the reason why not."""

import pandas as pd
import pytest

from abm.runtime.errors import InputError
from tests.data.made_up import RANGE, load, shop_log

LOG = shop_log()[["customer", "date", "store", "product", "quantity", "price"]]
PROMOTIONS = pd.DataFrame(
    {"product": "A", "store": ["11", "12", "14"], "start": "2024-03-04", "end": "2024-03-17"}
)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"promotions": PROMOTIONS.assign(store=["0011", "0012", "14"])}, "store '0011' is written '11'"),
        ({"promotions": PROMOTIONS.assign(product=["A", "a", "A"])}, "product 'a' is written 'A'"),
        (
            {"prices": pd.DataFrame({"product": ["A", "B"], "store": "1 1", "price": 2})},
            "'1 1' is written '11'",
        ),
        ({"products": RANGE.assign(product=list("ABCDEf"))}, "product 'f' is written 'F'"),
        ({"consumers": pd.DataFrame({"customer": ["1", "002"], "age": 30})}, "'002' is written '2'"),
        ({"network": pd.DataFrame({"customer": ["1"], "neighbour": ["02"]})}, "'02' is written '2'"),
    ],
)
def test_ids_that_nearly_match_stop_the_import(keys, message):
    with pytest.raises(InputError, match=message):
        load(transactions=LOG, **keys)


def test_the_side_ledger_adds_up_and_a_loss_is_said():
    odd = [
        PROMOTIONS.assign(product="Z"),
        PROMOTIONS[:1].assign(store="99"),
        PROMOTIONS[:2].assign(start="2030-01-01", end="9999-12-31"),
        PROMOTIONS[:1].assign(product="C"),
    ]
    data = load(
        transactions=LOG,
        products=RANGE,
        promotions=pd.concat([PROMOTIONS, PROMOTIONS[:1], *odd]),
        category={"brand": "alder"},
    )
    rows = data.side_ledger.set_index(["table", "reason"])["rows"]
    assert rows["products"].to_dict() == {"read": 6, "kept": 2, "other categories": 4}
    assert rows["promotions"].to_dict() == {
        "read": 11,
        "kept": 3,
        "other categories": 1,
        "product not in the log": 3,
        "store not in the log": 1,
        "outside the log's dates": 2,
        "repeated or switched off": 1,
    }
    assert "6 of the 10 rows of promotions match nothing" in data.warnings[0]


def test_products_that_the_table_lacks_are_said():
    assert "not in products, such as 'A'" in load(transactions=LOG, products=RANGE[1:]).warnings[0]
    cut = load(transactions=LOG, products=RANGE[1:], category={"size": "Small"})
    assert cut.ledger.set_index("reason")["rows"]["no category"] == (LOG["product"] == "A").sum()
    assert "has no category" in cut.warnings[0]
