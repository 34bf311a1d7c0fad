"""The rows of a choice table: which were chosen, which were on the shelf, and which stand for nothing."""

import re

import pandas as pd

from abm.io.tables import snake_case
from abm.runtime.errors import InputError, suggest
from calibration.data.columns import Columns, setting
from calibration.data.ledger import NOT_CHOSEN, NOT_OFFERED, NOTHING, OUTSIDE

SURE_COUNT = 10  # choices expected: a Poisson count with this mean is 0 once in 22,000 times
_NOTHING = "none(_of_.*)?|neither|nothing|no_?(purchase|choice|buy|product)|opt_?out|outside(_.*)?"
_FLAG = r"(?i:[01](\.0)?|yes|no|y|n|true|false|t|f)"


def unbought_offers(columns: Columns, lines: pd.DataFrame, nothing: list[str] | None) -> dict[str, pd.Series]:
    """By reason, the rows that are no purchase. `nothing` are the user's names for buying nothing."""
    chosen = _chosen(columns, lines["product"])
    if "price" in columns:
        problem = "is negative. Give prices as they are on the shelf, without a change of sign"
        columns.table.reject(lines["price"] < 0, columns["price"], problem)
    outside = lines["product"].isin(_outside_options(columns, lines, nothing))
    if "available" not in columns and "available" not in columns.stated:
        offered = _found_availability(columns, lines, chosen)
    else:
        offered = columns.numbers("available", 1, flags=True) != 0
    offered = (offered | chosen) & ~outside
    offered &= ~_off_shelf_by_price(columns, lines, chosen, offered)
    occasion = [lines["customer"], lines["occasion"]]
    bought = (chosen & ~outside).groupby(occasion, observed=True, dropna=False).transform("any")
    # An occasion without a purchase counts once, however the table shows it.
    empty_handed = ~bought & ~lines.duplicated(["customer", "occasion"])
    return {NOTHING: empty_handed, OUTSIDE: outside, NOT_OFFERED: ~offered, NOT_CHOSEN: ~chosen}


def is_choice_table(columns: Columns) -> bool:
    """Whether a table lists offers, of which a flag marks a few as chosen."""
    if not all(role in columns for role in ("occasion", "chosen", "product")):
        return False
    return bool(columns.table.matches(columns["chosen"], f"{_FLAG}?").all())


def _chosen(columns: Columns, product: pd.Series) -> pd.Series:
    """Marked by a flag, or by naming the chosen product on each of the occasion's rows."""
    table, column = columns.table, columns["chosen"]
    named = table.labels(column)
    if not table.matches(column, f"{_FLAG}?").all() and named.dropna().isin(product.cat.categories).all():
        return named.astype(object) == product.astype(object)
    flags = columns.numbers("chosen", 0, flags=True)
    table.reject(~flags.isin([0, 1]), column, "should be 1 for the chosen product and 0 for the others")
    return flags == 1


def _outside_options(columns: Columns, lines: pd.DataFrame, stated: list[str] | None) -> list[str]:
    priced = (lines["price"] > 0).groupby(lines["product"], observed=True).any()
    if stated is not None:
        for name in set(stated) - set(priced.index):
            raise InputError(f"data.no_purchase: there is no product '{name}'. {suggest(name, priced.index)}")
        return stated
    free = list(priced.index[~priced])
    if named := [name for name in free if re.fullmatch(_NOTHING, snake_case(name))]:
        return named
    if len(free) == 1 and priced.any():
        columns.doubts.append(
            f"{columns.table.label}: '{free[0]}' never has a price. If it stands for buying nothing, set "
            f"`no_purchase: ['{free[0]}']` under `data`. If it is a product, set `no_purchase: []`."
        )
    return []


def _found_availability(columns: Columns, lines: pd.DataFrame, chosen: pd.Series) -> pd.Series:
    """A flag that comes and goes, and under one of whose values nothing is ever chosen, marks the shelf."""
    table = columns.table
    for column in columns.others:
        if not table.matches(column, _FLAG).all():
            continue
        flag = table.numbers(column, flags=True) == 1
        comes_and_goes = flag.groupby(lines["product"], observed=True).nunique().max() > 1
        for offered in (flag, ~flag) if comes_and_goes and not flag.equals(chosen) else ():
            if offered[chosen].all() and (~offered).sum() * chosen.mean() >= SURE_COUNT:
                columns.notes.append(
                    f"'{columns.header(column)}' is read as what was on the shelf, as only its "
                    f"{int(flag[chosen].iloc[0])}s are ever chosen."
                )
                return offered
    return pd.Series(True, table.rows)


def _off_shelf_by_price(
    columns: Columns, lines: pd.DataFrame, chosen: pd.Series, offered: pd.Series
) -> pd.Series:
    """A missing price must not tell what was chosen. If such a row is never chosen, it was not on offer."""
    priced = lines["price"] > 0
    product = lines["product"]
    unpriced = offered & ~priced & priced.groupby(product, observed=True, dropna=False).transform("any")
    if not unpriced.any():
        return unpriced
    rate = chosen.where(offered).astype(float).groupby(product, observed=True).transform("mean")
    expected, taken = rate[unpriced].sum(), (unpriced & chosen).sum()
    rivals = (offered & priced & ~chosen).sum()
    if expected >= SURE_COUNT and (rivals < chosen.sum() / 2 or 0 < taken < expected / 2):
        columns.table.reject(
            unpriced & ~chosen,
            columns["price"],
            "is no price, and mostly the chosen products have one, which would give the choice away. Fill in "
            "the shelf's prices, mark what was not `available`, give the purchases alone as `transactions`, "
            f"or set {setting(price=None)}",
        )
    return unpriced & (taken == 0)
