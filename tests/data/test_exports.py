"""Exports as shops' systems write them: each guess is tested against the values, or asked about."""

import numpy as np
import pandas as pd
import pytest
import yaml

import footfall
from abm.runtime.errors import InputError
from tests.data.made_up import counted, kept, load, shop_log

LOG = shop_log()
PLAIN = LOG[["customer", "date", "store", "product", "quantity", "price"]]
FIRST = LOG["line"] == 0
ORDER_TOTAL = LOG.groupby("basket")["revenue"].transform("sum")
CANCELLED = LOG["basket"] % 12 == 0


def through_init(table, folder):
    """The dataset of the job that `init` writes, and what `init` said."""
    table.to_csv(folder / "export.csv", index=False)
    drafted = footfall.init(folder / "export.csv", out=folder)
    data = yaml.safe_load(drafted.job.read_text())["data"]
    kind = next(iter(data))
    return load(**data | {kind: folder / data[kind]}), " ".join(drafted.lead())


def web_shop():
    return pd.DataFrame(
        {
            "Name": "#" + LOG["basket"].astype(str),
            "Email": "c" + LOG["customer"].astype(str) + "@example.com",
            "Financial Status": pd.Series(np.where(CANCELLED, "refunded", "paid")).where(FIRST),
            "Fulfillment Status": pd.Series("fulfilled", LOG.index).where(FIRST),
            "Total": (ORDER_TOTAL + 4.95).where(FIRST),
            "Created at": LOG["date"] + " 10:15:00 -0500",
            "Lineitem quantity": LOG["quantity"],
            "Lineitem name": LOG["brand"] + " - " + LOG["size"],
            "Lineitem price": LOG["price"],
            "Lineitem sku": LOG["product"],
            "Vendor": LOG["brand"],
        }
    )


@pytest.mark.parametrize("once", [[], ["Email", "Created at"]])
def test_a_web_shops_orders_are_read_by_line_less_the_refunded(once, tmp_path):
    export = web_shop()
    export[once] = export[once].where(FIRST)
    data, said = through_init(export, tmp_path)
    assert kept(data) == counted(LOG[~CANCELLED])
    assert list(data.products["product"]) == list("ABCDEF")
    assert data.ledger.set_index("reason").loc["status: refunded", "rows"] == CANCELLED.sum()
    assert "status: refunded" in said
    assert "status: refunded" in data.warnings[0]
    assert kept(load(transactions=export.sample(frac=1, random_state=1))) == kept(data)


def test_an_order_number_may_stand_on_the_first_line_only():
    export = PLAIN.assign(**{"Order ID": LOG["basket"]})
    once = ["Order ID", "customer", "date", "store"]
    export[once] = export[once].where(FIRST)
    pd.testing.assert_frame_equal(load(transactions=export).purchases, load(transactions=PLAIN).purchases)


@pytest.mark.parametrize(
    ("header", "sold", "unsold"),
    [
        ("Order Status", "wc-completed", "wc-failed"),
        ("state", "Partially refunded", "CANCELED"),
        ("Event Type", "Payment", "Refund"),
        ("Cancelled at", None, "2024-12-01"),
        ("is_refunded", "no", "yes"),
    ],
)
def test_orders_that_fell_through_are_not_purchases(header, sold, unsold):
    export = PLAIN.assign(**{header: np.where(CANCELLED, unsold, sold)})
    assert kept(load(transactions=export)) == counted(LOG[~CANCELLED])
    assert kept(load(transactions=export, columns={"status": None})) == counted(LOG)


@pytest.mark.parametrize(
    ("header", "values"), [("Member status", ["cancelled", "active"]), ("State", ["OK", "TX"])]
)
def test_the_status_of_something_else_drops_nothing(header, values):
    assert kept(load(transactions=PLAIN.assign(**{header: np.where(CANCELLED, *values)}))) == counted(LOG)


def test_unknown_statuses_are_asked_about():
    export = PLAIN.assign(Status=np.where(CANCELLED, 9, 1))
    with pytest.raises(InputError, match="has the statuses 1, 9"):
        load(transactions=export)
    assert kept(load(transactions=export, statuses=[1])) == counted(LOG[~CANCELLED])
    with pytest.raises(InputError, match="no line has the status '2'"):
        load(transactions=export, statuses=[1, 2])


KEYS = PLAIN[["customer", "date", "product"]]
MONEY = {
    "a price that is the line's total": {"quantity": LOG["quantity"], "item-price": LOG["revenue"]},
    "an amount that is the unit's price": {"Qty": LOG["quantity"], "Amount": LOG["price"]},
    "a list price": {"Qty": LOG["quantity"], "Price": LOG["regular"], "Total": LOG["revenue"]},
    "a price in cents": {"Qty": LOG["quantity"], "Price": LOG["price"] * 100, "Net sales": LOG["revenue"]},
    "an order's total": {"Qty": LOG["quantity"], "Price": LOG["price"], "Sales value": ORDER_TOTAL},
    "an unknown quantity": {"Menge": LOG["quantity"], "Price": LOG["price"], "Line total": LOG["revenue"]},
    "an unknown quantity and no price": {"Menge": LOG["quantity"], "Line total": LOG["revenue"]},
    "no quantity": {"Price": LOG["price"], "Line total": LOG["revenue"]},
    "an amount that is a count": {
        "Price": LOG["price"],
        "Amount": LOG["quantity"],
        "Turnover": LOG["revenue"],
    },
    "units that are words": {
        "Units": "each",
        "Quantity ordered": LOG["quantity"],
        "Price (EUR)": LOG["price"],
    },
}


@pytest.mark.parametrize("case", MONEY)
def test_the_values_settle_which_column_is_which(case, tmp_path):
    export, right = KEYS.assign(**MONEY[case]), load(transactions=PLAIN.drop(columns="store"))
    for data in (load(transactions=export), through_init(export, tmp_path)[0]):
        assert kept(data) == counted(LOG)
        pd.testing.assert_frame_equal(data.purchases[right.purchases.columns], right.purchases)


def test_an_orders_total_is_never_a_lines_price():
    data = load(transactions=KEYS.assign(Total=ORDER_TOTAL))
    assert data.purchases["price"].isna().all()
    assert "is an order's total" in data.warnings[0]


def test_a_customer_id_per_order_gives_way_to_the_real_one():
    export = PLAIN.drop(columns="customer").assign(customer_id=LOG["basket"])
    assert (
        load(transactions=export.assign(customer_unique_id=LOG["customer"])).matched["customer"]
        == "customer_unique_id"
    )
    with pytest.raises(InputError, match="no 'customer_id' comes back"):
        load(transactions=export)


TILL = PLAIN.drop(columns="product").assign(**{"Item": LOG["brand"], "Price Point Name": LOG["size"]})


@pytest.mark.parametrize("export", [TILL, TILL.assign(SKU=LOG["product"].mask(LOG["brand"] == "Cedar"))])
def test_products_without_ids_or_with_variants_are_asked_about(export):
    with pytest.raises(InputError, match=r"product: \[Item, Price Point Name\]"):
        load(transactions=export)
    data = load(transactions=export, columns={"product": ["Item", "Price Point Name"]})
    assert (len(data.products), kept(data)) == (6, counted(LOG))


def test_a_vendor_of_several_goods_is_asked_about():
    export = PLAIN.drop(columns="product").assign(Vendor=LOG["brand"], Artikel=LOG["brand"] + LOG["size"])
    with pytest.raises(InputError, match="one 'Vendor' has several prices"):
        load(transactions=export)
    assert "several prices" in load(transactions=export, columns={"product": "Vendor"}).warnings[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"transactions": PLAIN.assign(price=-LOG["price"])}, "change the sign"),
        ({"transactions": PLAIN.assign(Currency=np.where(CANCELLED, "EUR", "USD"))}, "several currencies"),
        ({"transactions": PLAIN.assign(turnover=LOG["revenue"] + LOG["basket"] % 7)}, "not what was paid"),
        ({"transactions": KEYS.assign(Menge=1), "columns": {"qty": "Menge"}}, "Did you mean 'quantity'"),
    ],
)
def test_what_the_values_leave_open_is_asked(keys, message):
    with pytest.raises(InputError, match=message):
        load(**keys)


def test_a_possible_quantity_or_discount_is_pointed_out():
    export = KEYS.assign(Price=LOG["price"], Menge=LOG["quantity"], Discount=CANCELLED * 0.5)
    said = " ".join(load(transactions=export).warnings)
    assert "If 'Menge' is the quantity" in said
    assert "If 'Discount' is still to come off" in said


@pytest.mark.parametrize("date", ["2034-06-01", "2025-01-15", "2023-06-01", "9999-12-31", "1900-01-01"])
def test_a_far_off_date_goes_to_the_ledger_by_row(date):
    data = load(transactions=PLAIN.assign(date=LOG["date"].mask(LOG.index == 700, date)))
    assert kept(data) == counted(LOG.drop(700))
    assert f"row 701 (date {date})" in data.warnings[0]


def test_many_lines_of_an_unknown_date_are_left_out_and_a_far_period_is_refused():
    unknown = PLAIN.assign(date=LOG["date"].mask(LOG.index % 5 == 0, "1970-01-01"))
    assert kept(load(transactions=unknown)) == counted(LOG[LOG.index % 5 > 0])
    with pytest.raises(InputError, match="row 1, column 'date'"):
        load(transactions=PLAIN.assign(date=LOG["date"].mask(LOG.index < 300, "2004" + LOG["date"].str[4:])))


@pytest.mark.parametrize(("column", "value"), [("quantity", 5012345678900), ("price", 2400.0)])
def test_an_outsized_line_goes_to_the_ledger_by_row(column, value):
    data = load(transactions=PLAIN.assign(**{column: LOG[column].mask(LOG.index == 9, value)}))
    assert kept(data) == counted(LOG.drop(9))
    assert "row 10" in data.warnings[0]


def test_a_clean_log_raises_no_alarm():
    data = load(transactions=LOG.drop(columns=["regular", "line"]))
    assert (kept(data), data.warnings) == (counted(LOG), [])


SALES = (
    LOG.assign(week=(pd.to_datetime(LOG["date"]).dt.to_period("W").dt.start_time).dt.strftime("%Y-%m-%d"))
    .groupby(["product", "week"], as_index=False)
    .agg(units=("quantity", "sum"), price=("price", "first"), regular=("regular", "first"))
    .assign(units=lambda sales: sales["units"] * 10)
)


def test_a_price_for_several_items_is_divided(tmp_path):
    multiple = np.where(SALES["price"] < 0.75 * SALES["regular"], 2, 1)
    export = SALES[["product", "week"]].assign(
        MOVE=SALES["units"], QTY=multiple, PRICE=SALES["price"] * multiple
    )
    right = load(sales=SALES).sales
    pd.testing.assert_frame_equal(through_init(export, tmp_path)[0].sales, right)
    export = export.rename(columns={"MOVE": "Absatz"})
    with pytest.raises(InputError, match="quantity: Absatz"):
        load(sales=export)
    pd.testing.assert_frame_equal(load(sales=export, columns={"quantity": "Absatz"}).sales, right)


def test_sales_with_a_column_per_week(tmp_path):
    wide = {name: SALES.pivot(index="product", columns="week", values=name) for name in ("units", "price")}
    right = load(sales=SALES).sales
    data = through_init(wide["units"].assign(Total=wide["units"].sum(axis=1)).reset_index(), tmp_path)[0]
    assert data.sales.query("units > 0")["units"].tolist() == right["units"].tolist()
    assert data.sales["price"].isna().all()
    both = load(sales=pd.concat(wide, names=["Measure"]).reset_index()).sales
    pd.testing.assert_frame_equal(both.query("units > 0").reset_index(drop=True), right)


def test_weeks_written_as_year_and_number():
    numbered = SALES.assign(week=pd.to_datetime(SALES["week"]).dt.strftime("%G%V").astype(int))
    pd.testing.assert_frame_equal(load(sales=numbered).sales, load(sales=SALES).sales)
