"""The `data:` section of a calibration job."""

from typing import Literal, Self

from pydantic import Field, model_validator

from abm.io.schema import Names, Strict, TableSource

Category = str | list[str] | dict[str, str | list[str]]
LOGS = ("transactions", "choices", "sales")
SIDE_TABLES = ("products", "promotions", "consumers", "prices", "network", "ideal_points", "stores")


class DataSpec(Strict):
    """The tables to calibrate on. Give one of transactions, choices, sales and example."""

    transactions: TableSource | None = None
    """A row per purchase line: customer, product, and date or order; optionally quantity, price and more."""
    choices: TableSource | None = None
    """A row per product per occasion: occasion, customer, product, chosen; optionally price, promotion."""
    sales: TableSource | None = None
    """Totals without customer ids: week or date, product, units; optionally store, price, cost, and a
    column from 0 to 1 for each kind of promotion."""
    example: Literal["complete_journey"] | None = None
    """The published Complete Journey panel, with a product type as `category`."""
    products: TableSource | None = None
    """Product, then its attributes; optionally price, cost, market."""
    promotions: TableSource | None = None
    """Product, start, end (inclusive); optionally store, kind."""
    consumers: TableSource | None = None
    """Customer, then demographics and location."""
    prices: TableSource | None = None
    """Product, price; optionally start, end, store, regular_price, available."""
    network: TableSource | None = None
    """Customer, neighbour; optionally weight."""
    ideal_points: TableSource | None = None
    """Customer, then a column per attribute or per `attribute=level`."""
    stores: TableSource | None = None
    """Store, then attributes such as a price zone or demographics. For sales totals."""
    columns: dict[str, str | list[str] | None] = Field(default_factory=dict)
    """Your header for each of our names. Null ignores a column, and a list joins several into one id."""
    category: Category | None = None
    """Keeps part of the log: `{column: value}` in the log or the products table, or a value of `category`."""
    attributes: list[str] | None = None
    """The columns that describe a product. By default, all of the products table but names and barcodes."""
    statuses: Names | None = None
    """The order statuses that count as sales. By default, all but failed, cancelled and refunded ones."""
    no_purchase: Names | None = None
    """The alternatives of a choice table that stand for buying nothing, if not called "none" or the like."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read 01/02/2025, where the file itself does not settle it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the file itself does not settle it."""
    sheet: str | dict[str, str] | None = None
    """The log's sheet in a workbook, or a sheet for each table by name."""
    encoding: str | None = None
    """The encoding of text files that are neither Unicode nor Western European, such as cp1251."""

    @model_validator(mode="after")
    def _one_log(self) -> Self:
        given = [name for name in (*LOGS, "example") if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError("give exactly one of transactions, choices, sales and example")
        if isinstance(self.sheet, dict) and (unknown := set(self.sheet) - {*LOGS, *SIDE_TABLES}):
            raise ValueError(f"`sheet` names a table that does not exist: {min(unknown)}")
        return self

    @property
    def log(self) -> str:
        """Which kind of table holds the purchases."""
        return next((name for name in LOGS if getattr(self, name) is not None), "transactions")
