"""Whether the columns taken for quantity, price and revenue behave as those do."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from calibration.data.columns import Columns, setting
from calibration.data.orders import ALMOST_ALL
from calibration.data.spellings import is_vague

ROUNDING = 0.02  # of a line's total: half a cent on a unit of 25 cents
FEWEST_LINES = 10  # to judge by
# Elasticities of a money column to an amount. A unit price has 0 or less, and a line's total has 1, less
# any discount for buying more: two for the price of one and a half gives 0.58, and at 40% off, 0.26.
GROWS_AS_A_TOTAL = 0.58
GROWS_AT_ALL = 0.25


class MoneyCheck:
    """Tests the guesses on a sample of the log's `lines`, and amends `columns` or leaves a question there."""

    def __init__(self, columns: Columns, lines: pd.DataFrame, orders: pd.Series | None) -> None:
        self.columns, self.rows = columns, lines.index
        self.product = lines["product"].cat.codes
        moment = [lines[name] for name in ("customer", "date", "time") if name in lines]
        self.order = [orders.loc[self.rows]] if orders is not None else moment if len(moment) > 1 else []

    def settle(self) -> None:
        columns = self.columns
        self._check_quantity()
        while columns.kind == "transactions" and "revenue" in columns and self._is_an_order_total():
            problem = f"{columns.quoted('revenue')} is an order's total, not a line's"
            if "revenue" in columns.stated:
                columns.ask(["revenue"], problem, "")
                break
            (columns.notes if "price" in columns else columns.warnings).append(
                f"{problem}, so it is not used."
            )
            columns.pass_over("revenue")
        if "price" in columns and columns.kind == "sales":
            self._find_multiple()
        if "price" in columns and "revenue" in columns:
            self._reconcile()
        if "quantity" not in columns:
            self._find_quantity()
        elif ("price" in columns) != ("revenue" in columns):
            self._check_alone("price" if "price" in columns else "revenue")

    def unit_price(self) -> pd.Series:
        return self._values("price").fillna(self._values("revenue") / self._values("quantity", 1))

    def _values(self, role: str, default: float = np.nan) -> pd.Series:
        return self.columns.numbers(role, default).loc[self.rows]

    def _other_amounts(self) -> Iterator[tuple[str, pd.Series]]:
        """Columns without a role that hold numbers, and not the same one for each product."""
        table = self.columns.table
        for column in self.columns.others:
            if re.search("(^|_)(id|no|nr|number|code|date|time|timestamp|at|year|month|week|day)$", column):
                continue
            try:
                values = table.numbers(column).loc[self.rows]
            except InputError:
                continue
            if values.groupby(self.product).nunique().max() > 1:
                yield column, values

    def _elasticity(self, money: pd.Series, amount: pd.Series) -> float:
        """The median slope of log money on log amount, from each product's usual line to its others."""
        known = (money > 0) & (amount > 0)
        product, money, amount = self.product[known], np.log(money[known]), np.log(amount[known])
        step = amount - amount.groupby(product).transform("quantile", 0.5, interpolation="lower")
        rise = money - money.where(step == 0).groupby(product).transform("median")
        far = step.abs() >= np.log(1.5)
        return (rise[far] / step[far]).median() if far.sum() >= FEWEST_LINES else np.nan

    def _check_quantity(self) -> None:
        columns = self.columns
        if "quantity" not in columns or columns["quantity"] == "quantity":
            return
        if columns.kind == "sales" and (tied := columns.ties.get("quantity")):
            varying = [column for column in tied if not _mostly_ones(columns.table.numbers(column))]
            if len(varying) == 1:
                columns.assign("quantity", varying, "it varies as sales do")
        quantity = self._values("quantity")
        fixed = quantity.groupby(self.product).nunique().max() == 1 < quantity.nunique()
        if fixed and is_vague(columns["quantity"], "quantity") and "quantity" not in columns.stated:
            columns.notes.append(
                f"{columns.quoted('quantity')} never changes for a product, so is no quantity."
            )
            columns.pass_over("quantity")
        if columns.kind != "sales" or "quantity" not in columns or not _mostly_ones(quantity):
            return
        # Weekly sales vary. A column of ones beside other counts more likely says what the price is for.
        counts = [
            c for c, values in self._other_amounts() if _whole(values) and values.mean() > quantity.mean()
        ]
        if not counts:
            return
        suspect = columns["quantity"]
        if "quantity" in columns.stated or not columns.pass_over("quantity"):
            columns.found["quantity"] = [suspect]
            other = columns.header(counts[0])
            columns.ask(
                ["quantity"],
                f"{columns.quoted('quantity')} is nearly always 1, while '{other}' varies as sales do",
                f"Say which holds the units sold, as in {setting(quantity=other)}",
            )

    def _is_an_order_total(self) -> bool:
        """It stands once or alike on an order's lines, and grows with their number."""
        if not self.order:
            return False
        revenue = self._values("revenue")
        orders = revenue.groupby(self.order, observed=True)
        lines = orders.transform("size")
        mixed = self.product.groupby(self.order, observed=True).transform("nunique") > 1
        if mixed.sum() < FEWEST_LINES or (orders.transform("nunique")[mixed] == 1).mean() < 0.8:
            return False
        return (
            self._elasticity(orders.transform("max"), lines) > GROWS_AT_ALL
            or revenue[mixed].isna().mean() > 0.4
        )

    def _find_multiple(self) -> None:
        """Scanner data gives "2 for 5.00" as a price of 5.00 and a multiple of 2."""
        if (
            "price_per" in self.columns
            or "price_per" in self.columns.stated
            or "price" in self.columns.doubted
        ):
            return
        for column, values in self._other_amounts():
            if _mostly_ones(values) and self._elasticity(self._values("price"), values) > GROWS_AT_ALL:
                why = f"{self.columns.quoted('price')} is for that many units"
                self.columns.assign("price_per", [column], why)
                return

    def _reconcile(self) -> None:
        """A line's total is its price times its quantity."""
        columns, revenue = self.columns, self._values("revenue").abs()
        price = self._values("price").abs() / self._values("price_per", 1)
        known = (price > 0) & (revenue > 0)
        implied = (revenue / price)[known]

        def agreement(quantity: pd.Series) -> float:
            return ((implied / quantity.abs()[known] - 1).abs() <= ROUNDING).mean() if known.any() else 1

        quantity = self._values("quantity", 1)
        if agreement(quantity) >= ALMOST_ALL:
            return
        if "quantity" not in columns.stated:
            for column, values in self._other_amounts():
                if (
                    agreement(values) >= max(agreement(quantity) + 0.1, 0.5)
                    or agreement(values) >= ALMOST_ALL
                ):
                    columns.assign("quantity", [column], "times the price, it gives the line's total")
                    quantity = values
            if agreement(quantity if "quantity" in columns else implied.round()) >= ALMOST_ALL:
                return
        ratio = implied / quantity.abs()[known]
        discounted = (ratio <= 1 + ROUNDING).mean() >= ALMOST_ALL and agreement(quantity) >= 0.1
        # A tax, or a price for another unit than the quantity's.
        steady = (ratio / ratio.groupby(self.product[known]).transform("median") - 1).abs() <= ROUNDING
        scaled = steady.mean() >= ALMOST_ALL and not is_vague(columns["revenue"], "revenue")
        same = agreement(pd.Series(1.0, self.rows)) >= ALMOST_ALL
        problem = f"{columns.quoted('price')} times the quantity often is not {columns.quoted('revenue')}"
        if "price" not in columns.stated and discounted and "regular_price" not in columns and not same:
            columns.assign("regular_price", columns.found["price"], "the line's total is often less")
        elif "price" not in columns.stated and (discounted or scaled or same or "revenue" in columns.stated):
            columns.notes.append(f"{problem}, so prices are worked out from the latter.")
            columns.drop("price")
        elif "revenue" not in columns.stated and (
            "price" in columns.stated or is_vague(columns["revenue"], "revenue")
        ):
            columns.notes.append(f"{problem}, so the latter is not used.")
            columns.drop("revenue")
        else:
            advice = (
                f"Ignore the one that is not what was paid: {setting(price=None)} or {setting(revenue=None)}"
            )
            columns.ask(["price", "revenue"], problem, advice)

    def _check_alone(self, role: str) -> None:
        """With one column of money, its growth with the quantity tells a unit's price from a line's total."""
        columns = self.columns
        if "quantity" in columns.doubted:
            return
        growth = self._elasticity(self._values(role) / self._values("price_per", 1), self._values("quantity"))
        header = columns.matched[role]
        if role == "price" and growth > (GROWS_AS_A_TOTAL if columns.kind == "sales" else GROWS_AT_ALL):
            other, sure, problem = "revenue", growth > GROWS_AS_A_TOTAL, "grows with the quantity"
        elif role == "revenue" and growth < GROWS_AT_ALL and columns.kind == "transactions":
            other, sure, problem = "price", abs(growth) < ROUNDING, "does not grow with the quantity"
        else:
            return
        if sure and not columns.stated & {role, other}:
            columns.assign(other, columns.found[role], f"it {problem}")
        else:
            advice = (
                f"If it is a line's total, set {setting(revenue=header)}, or else {setting(price=header)}"
            )
            columns.ask([role], f"'{header}' {problem}", advice)

    def _find_quantity(self) -> None:
        columns = self.columns
        money = [role for role in ("revenue", "price") if role in columns]
        if len(money) != 1 or "quantity" in columns.stated or columns.kind != "transactions":
            return
        counts = {column: values for column, values in self._other_amounts() if _mostly_ones(values)}
        for column, values in counts.items():
            if abs(self._elasticity(self._values(money[0]), values) - 1) < 0.2:
                columns.assign("quantity", [column], f"{columns.quoted(money[0])} grows in step with it")
                self._check_alone(money[0])
                return
        for header in map(columns.header, list(counts)[:1]):
            columns.warnings.append(
                f"No column was taken for the quantity, so each line is one unit. If '{header}' is the "
                f"quantity, set {setting(quantity=header)}; if none is, {setting(quantity=None)}."
            )


def _whole(values: pd.Series) -> bool:
    return bool((values.dropna() % 1 == 0).all())


def _mostly_ones(values: pd.Series) -> bool:
    """Counts from 1 up, with 1 the commonest."""
    return _whole(values) and list(values.mode()[:1]) == [1] and (values < 1).mean() <= 1 - ALMOST_ALL
