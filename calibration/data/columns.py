"""Which of the user's columns plays each of our roles."""

from collections.abc import Mapping
from difflib import get_close_matches

import pandas as pd

from abm.errors import InputError, suggest
from abm.tables import Table, as_text, open_table
from abm.tables.headers import squash
from calibration.data.spec import LOGS, DataSpec


def _keyed(nouns: str) -> str:
    return " ".join(
        noun + ending for noun in nouns.split() for ending in ("id", "no", "nr", "number", "code", "key")
    )


_PEOPLE = "customer cust household hh consumer client user shopper member panelist card loyalty loyaltycard"
_PLACES = "store shop branch outlet"
_DATES = "transaction trans txn purchase order invoice sale sales receipt"

# A role's own name always wins. After it come these spellings, surest tier first.
SPELLINGS = {
    "customer": [_keyed(_PEOPLE), f"{_PEOPLE} subject subjectid participant participantid", "customername"],
    "product": [
        f"{_keyed('product prod item article sku')} sku stockcode",
        "upc ean gtin barcode",
        "item article productname itemname itemdescription productdescription alternative alt",
        "restaurant restaurantid vendor vendorid merchant merchantid choice arm description",
    ],
    "date": [
        " ".join(f"{noun}date" for noun in _DATES.split()) + " datum",
        " ".join(f"{noun}timestamp {noun}datetime" for noun in _DATES.split()) + " timestamp datetime",
        "createdat orderedat purchasedat day",
        "week weekstart weekstarting weekcommencing weekending weekend weekno weeknumber",
    ],
    "time": ["transactiontime purchasetime ordertime timeofday"],
    "order": ["trial sequence seq purchasenumber visitnumber", "ordernumber"],
    "quantity": ["qty units quantitysold unitssold qtysold salesunits unitsales", "volume"],
    "price": [
        "unitprice priceperunit pricepaid paidprice priceeach",
        "sellingprice saleprice shelfprice itemprice",
    ],
    "revenue": [
        "salesvalue linetotal lineamount linevalue salesamount netsales totalprice extendedprice turnover",
        "sales spend amount total totalamount value",
    ],
    "regular_price": ["listprice baseprice fullprice normalprice originalprice"],
    "store": [_keyed(_PLACES), f"{_PLACES} storename"],
    "rating": ["stars", "vendorrating"],
    "mean_rating": [],
    "rating_count": [],
    "reward": ["payoff"],
    "market": ["marketid", "city cityid cityname"],
    "round": ["block"],
    "occasion": ["occasionid obsid chid choiceid situation", "trip tripid"],
    "chosen": ["choice selected purchased bought ischosen"],
    "promotion": ["promo onpromotion onpromo promoted promoflag", "feature feat"],
    "available": ["availability instock"],
    "cost": ["unitcost costprice costperunit", "cogs"],
    "start": ["startdate from validfrom datefrom fromdate effectivedate begin startweek", "date day week"],
    "end": ["enddate to until validto dateto todate endweek"],
    "kind": ["type promotiontype promotype mechanic"],
    "neighbour": ["neighbor neighbourid neighborid friend friendid target"],
    "weight": ["strength"],
}
ROLES = {
    "transactions": "customer product date time order quantity price revenue regular_price cost store"
    " rating mean_rating rating_count reward market round",
    "choices": "occasion chosen customer product date order quantity price promotion available store",
    "sales": "product date quantity price revenue promotion",
    "products": "product price cost market",
    "promotions": "product start end store kind promotion",
    "consumers": "customer",
    "prices": "product price start end store regular_price available",
    "network": "customer neighbour weight",
    "ideal_points": "customer",
}
_LAST_RESORT = {
    ("transactions", "date"): "time",
    ("transactions", "order"): "round",
    ("choices", "customer"): "id",
    ("sales", "date"): "period step",
    ("sales", "product"): "brand",
    ("products", "product"): "id name",
    ("consumers", "customer"): "id",
    ("ideal_points", "customer"): "id",
    ("network", "customer"): "source",
}
_ALIASES = {"units": "quantity", "week": "date", "neighbor": "neighbour", "city": "market"}


def spellings(kind: str) -> list[str]:
    """Every header that is recognised in one kind of table."""
    return [word for role in ROLES[kind].split() for tier in _tiers(kind, role) for word in tier]


def open_named(spec: DataSpec, name: str) -> Table:
    """Open one of the job's tables with the job's settings."""
    expected = spellings(name) + [header for headers in mapping(spec).values() for header in headers]
    sheets = spec.sheet if isinstance(spec.sheet, dict) else {spec.log: spec.sheet}
    settings = {"decimal": spec.decimal, "date_order": spec.date_order, "encoding": spec.encoding}
    return open_table(getattr(spec, name), expected=expected, name=name, sheet=sheets.get(name), **settings)


def mapping(spec: DataSpec) -> dict[str, list[str]]:
    """The job's `columns`, each as a list of headers."""
    return {
        _ALIASES.get(role, role): [headers] if isinstance(headers, str) else headers or []
        for role, headers in spec.columns.items()
    }


def check_mapping(spec: DataSpec, tables: Mapping[str, Table]) -> None:
    """Refuse a misspelt role, or a header that no table has."""
    for role, headers in mapping(spec).items():
        if role not in SPELLINGS and (near := get_close_matches(role.lower(), SPELLINGS, 1, 0.85)):
            raise InputError(f"data.columns: '{role}' is not one of our names. Did you mean '{near[0]}'?")
        for header in headers:
            if not any(table.find(header) for table in tables.values()):
                tables[spec.log].require(header)


def _tiers(kind: str, role: str) -> list[list[str]]:
    tiers = [squash(role), *SPELLINGS[role], *_LAST_RESORT.get((kind, role), "").split()]
    return [tier.split() for tier in tiers]


class Columns:
    """A table, read by role."""

    def __init__(self, table: Table, kind: str, given: Mapping[str, list[str]], strict: bool = True) -> None:
        self.table, self.kind = table, kind
        self.doubts: list[str] = []
        roles = ROLES[kind].split()
        self.found: dict[str, list[str]] = {}
        for role, headers in given.items():
            if headers and all(map(table.find, headers)) and (role in roles or kind in LOGS):
                self.found[role] = [table.require(header) for header in headers]
                if len(headers) > 1 and role not in ("customer", "product", "store", "market", "round"):
                    raise InputError(f"data.columns.{role}: give one header. Only ids can be joined.")
        self.extras = [role for role in self.found if role not in roles]
        self.stated = set(self.found)
        for role in roles:
            ignored = given.get(role) == [] and kind in LOGS
            if role not in self.found and not ignored and (column := self._guess(role)):
                self.found[role] = [column]
        if "date" in roles and not ({"date", "order"} & self.found.keys() or self.doubts or "date" in given):
            dated = [column for column in self.others if "date" in column.split("_")]
            self.found |= {"date": dated} if len(dated) == 1 and kind != "choices" else {}
        if strict and self.doubts:
            raise InputError(self.doubts[0])

    def _guess(self, role: str) -> str | None:
        if {"date": "order" in self.stated, "order": "date" in self}.get(role):
            return None
        taken = {
            column for name, columns in self.found.items() if name not in self.extras for column in columns
        }
        free = {column: squash(column) for column in self.table.headers if column not in taken}
        tiers = _tiers(self.kind, role)
        if role == "revenue" and "price" in self:
            tiers = tiers[:2]  # Beside a price, 'amount' is as likely to be a count.
        if role in ("price", "revenue", "regular_price", "cost"):
            free = {column: _without_currency(name) for column, name in free.items()}
        for tier in tiers:
            columns = [column for column, name in free.items() if name in tier]
            if len(columns) > 1:
                first, second = (self.table.headers[column] for column in columns[:2])
                self.doubts.append(
                    f"{self.table.label}: both '{first}' and '{second}' could be the {role}. "
                    f"Choose one, as in `columns: {{{role}: {columns[0]}}}`."
                )
                return None
            if columns:
                return columns[0]
        return None

    def __contains__(self, role: str) -> bool:
        return role in self.found

    def __getitem__(self, role: str) -> str:
        return self.require(role)

    def require(self, role: str) -> str:
        """The column of a role that the table cannot do without."""
        if role not in self.found:
            raise InputError(
                f"{self.table.label}: no column was recognised as the {role}. Name it, as in "
                f"`columns: {{{role}: YOUR_HEADER}}`. {suggest(role, self.table.headers.values())}"
            )
        return self.found[role][0]

    @property
    def matched(self) -> dict[str, str]:
        """The header, as written, of each role."""
        return {role: " + ".join(self.table.headers[c] for c in found) for role, found in self.found.items()}

    @property
    def others(self) -> list[str]:
        """The columns that play no role."""
        return [c for c in self.table.headers if not any(c in found for found in self.found.values())]

    def ids(self, role: str) -> pd.Series:
        """An id, as a categorical. Several columns are joined with hyphens."""
        ids = self.table.ids(self[role])
        for column in self.found[role][1:]:
            ids = (as_text(ids) + "-" + as_text(self.table.ids(column))).astype("category")
        return ids

    def filled_ids(self, role: str) -> pd.Series:
        """As `ids`, where a blank is an error."""
        ids = self.ids(role)
        self.table.reject(ids.isna(), self[role], "is blank. Fill it in or remove the row")
        return ids

    def numbers(self, role: str, default: float = float("nan"), flags: bool = False) -> pd.Series:
        """A number per row: `default` where the cell or the whole column is missing."""
        if role not in self:
            return pd.Series(default, self.table.rows, float)
        return self.table.numbers(self[role], flags).fillna(default)


def _without_currency(name: str) -> str:
    return name[:-3] if name[-3:] in ("usd", "eur", "gbp", "chf", "cad", "aud", "inr") else name
