"""The headers that suggest each of our roles. A suggestion still has to stand the test of the values."""

import re
from collections.abc import Iterable

from abm.io.tables.headers import snake_case, squash


def _keyed(nouns: str) -> str:
    return " ".join(
        noun + ending for noun in nouns.split() for ending in ("id", "no", "nr", "number", "code", "key")
    )


_PEOPLE = "customer cust household hh consumer client user shopper member panelist card loyalty loyaltycard"
_PLACES = "store shop branch outlet"
_DATES = "transaction trans txn purchase order invoice sale sales receipt"

# A role's own name always wins. After it come these spellings, surest tier first.
SPELLINGS = {
    "customer": [
        _keyed(_PEOPLE),
        f"{_PEOPLE} subject subjectid participant participantid",
        "email emailaddress customeremail",
        "customername",
    ],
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
    "quantity": ["qty units quantitysold unitssold qtysold salesunits unitsales move movement", "volume"],
    "price": [
        "unitprice priceperunit pricepaid paidprice priceeach",
        "sellingprice saleprice shelfprice itemprice",
    ],
    "revenue": [
        "salesvalue linetotal lineamount linevalue salesamount netsales totalprice extendedprice turnover",
        "sales spend amount total totalamount value",
    ],
    "price_per": ["pricemultiple pricequantity bundle"],
    "regular_price": ["listprice baseprice fullprice normalprice originalprice compareatprice"],
    "store": [_keyed(_PLACES), f"{_PLACES} storename"],
    "rating": ["stars", "vendorrating"],
    "mean_rating": [],
    "rating_count": [],
    "reward": ["payoff"],
    "market": ["marketid", "city cityid cityname"],
    "round": ["block"],
    "basket": [],
    "status": [],
    "occasion": ["occasionid obsid chid choiceid situation", "trip tripid"],
    "chosen": ["choice selected purchased bought ischosen"],
    "promotion": ["promo onpromotion onpromo promoted promoflag"],
    "deal": ["ondeal dealflag tpr"],
    "feature": ["feat featured leaflet flyer mailer"],
    "display": ["disp ondisplay"],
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
    " rating mean_rating rating_count reward market round basket status",
    "choices": "occasion chosen customer product date order quantity price promotion available store",
    "sales": "product date store quantity price price_per revenue cost promotion deal feature display status",
    "products": "product price cost market",
    "promotions": "product start end store kind promotion",
    "consumers": "customer",
    "stores": "store",
    "plan": "product date store quantity price revenue cost available promotion deal feature display",
    "prices": "product price start end store regular_price available",
    "network": "customer neighbour weight",
    "ideal_points": "customer",
}
_LAST_RESORT = {
    ("transactions", "date"): "time",
    ("transactions", "order"): "round",
    ("choices", "customer"): "id",
    ("choices", "promotion"): "feature feat",
    ("promotions", "promotion"): "feature feat",
    ("plan", "date"): "period step",
    ("plan", "product"): "brand",
    ("stores", "store"): "id",
    ("sales", "store"): "retailer account",
    ("plan", "store"): "retailer account",
    ("sales", "date"): "period step",
    ("sales", "product"): "brand",
    ("products", "product"): "id name",
    ("consumers", "customer"): "id",
    ("ideal_points", "customer"): "id",
    ("network", "customer"): "source",
}
ALIASES = {"units": "quantity", "week": "date", "neighbor": "neighbour", "city": "market"}
FOUND_BY_VALUES = ("basket", "status")
PROMOTION_KINDS = ("promotion", "deal", "feature", "display")
NUMBERS = ("quantity", "price", "price_per", "revenue", "regular_price", "cost")

# Words around a name that leave its meaning alone, as in "Lineitem sku" and "Email (Billing)".
_QUALIFIERS = "lineitem|line|item|product|variant|ordered|purchased|sold|billing|buyer|unique"
_QUALIFIED_ROLES = ("customer", "product", "quantity", "price", "revenue", "regular_price")
_CURRENCIES = "(usd|eur|gbp|chf|cad|aud|inr)$"


def spellings(kind: str) -> list[str]:
    """Every header that is recognised in one kind of table."""
    return [word for role in ROLES[kind].split() for tier in _tiers(kind, role) for word in tier]


def role_spelt(name: str, kind: str) -> str | None:
    """The role that `name` is a spelling of."""
    roles = ROLES[kind].split()
    return next((role for role in roles if any(squash(name) in tier for tier in _tiers(kind, role))), None)


def is_vague(column: str, role: str) -> bool:
    """Whether a header is among the least sure of a role's spellings, as "Amount" is for the revenue."""
    return not _forms(column, role).isdisjoint(SPELLINGS[role][-1].split())


def candidates(headers: Iterable[tuple[str, str]], kind: str, role: str) -> list[list[str]]:
    """The columns whose headers, as written, suggest a role: groups of equals, with the surest first."""
    tiers = _tiers(kind, role)
    ranked: dict[float, list[str]] = {}
    for column, written in headers:
        name = _plain(written, role)
        ranks: list[float] = [rank for rank, tier in enumerate(tiers) if name in tier]
        if not ranks and kind in ("transactions", "choices", "sales", "plan") and role in _QUALIFIED_ROLES:
            # A qualified name comes after the plain spellings that are as sure.
            forms = _forms(written, role)
            ranks = [max(rank, 1) + 0.5 for rank, tier in enumerate(tiers) if not forms.isdisjoint(tier)]
        if ranks:
            ranked.setdefault(min(ranks), []).append(column)
    return [ranked[rank] for rank in sorted(ranked)]


def _tiers(kind: str, role: str) -> list[list[str]]:
    tiers = [squash(role), *SPELLINGS[role], *_LAST_RESORT.get((kind, role), "").split()]
    return [tier.split() for tier in tiers]


def _plain(header: str, role: str) -> str:
    return re.sub(_CURRENCIES, "", squash(header)) if role in NUMBERS else squash(header)


def _forms(header: str, role: str) -> set[str]:
    """A header as it is, without its qualifiers, and with only a line item's "line" taken off."""
    words = snake_case(re.sub(r"\(.*\)", "", header)).split("_")
    bare = "_".join(word for word in words if not re.fullmatch(_QUALIFIERS, word))
    return {_plain(form, role) for form in (header, bare, re.sub("^line_?(?=item)", "", "_".join(words)))}
