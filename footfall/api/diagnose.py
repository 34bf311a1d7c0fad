"""`footfall.diagnose`: from a user's files to a diagnosis."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
from pydantic import Field

from abm.io.documents import Overrides, name_of, override, read_document, validate
from abm.io.schema import Strict
from abm.io.tables import snake_case
from abm.runtime.errors import InputError
from calibration.data import Dataset, DataSpec, load_source
from footfall.api.command import LocalOptions, Request, command, is_yaml
from footfall.reports.diagnosis import Diagnosis
from footfall.studies.diagnostics.orders import NUMBERS
from footfall.studies.diagnostics.signatures import exploration_signatures


class DiagnosisJob(Strict):
    """What `diagnose` reads. Of a calibration job it takes these keys, and ignores the others."""

    data: DataSpec
    """The order log as `transactions`, and the restaurants as `products`."""
    seed: int = Field(0, ge=0)
    """Decides the samples of customers and of cities' orders."""
    min_orders: int = Field(5, ge=1)
    """Trends over time follow customers with at least this many orders."""
    max_orders: int = Field(100, ge=2)
    """Trends over time leave out accounts with more orders, which several people may share."""


@command
def diagnose(
    orders: str | Path | pd.DataFrame | Mapping[str, Any],
    restaurants: str | Path | pd.DataFrame | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[LocalOptions],
) -> Request[Diagnosis]:
    """How the customers in an order log explore, beside the values published for Deliveroo.

    `orders` is a table or a calibration job. `restaurants` is a table with a row per product.
    `columns` names headers that are not recognised, as in `{"customer": "eater_id"}`.
    """
    document: dict[str, Any] = {"data": {"transactions": orders}}
    if is_yaml(orders) or isinstance(orders, Mapping):
        document = {k: v for k, v in read_document(orders).items() if k in DiagnosisJob.model_fields}
    given = {"data.products": restaurants, "seed": seed}
    given = {key: value for key, value in given.items() if value is not None}
    given |= {f"data.columns.{role}": header for role, header in (columns or {}).items()}
    job = validate(DiagnosisJob, override(override(document, overrides), given), name_of(orders))
    return Request(lambda _: _diagnose(job), job, job.seed)


def _diagnose(job: DiagnosisJob) -> Diagnosis:
    columns = {"market" if role == "city" else role: header for role, header in job.data.columns.items()}
    spec = job.data.model_copy(update={"columns": columns, "attributes": None})
    dataset = _load(spec)
    orders = dataset.purchases
    if "time" in orders:
        orders = orders.assign(date=orders["time"])
    renamed = {role: snake_case(header) for role, header in columns.items() if isinstance(header, str)}
    products = dataset.products
    products = products.assign(
        **{k: products[v] for k, v in renamed.items() if v in products and k not in products}
    )
    found = exploration_signatures(
        orders, products, seed=job.seed, min_orders=job.min_orders, max_orders=job.max_orders
    )
    return Diagnosis.of(found, dataset.ledger, " ".join(dataset.notes))


def _load(spec: DataSpec) -> Dataset:
    """As for a calibration, but keeping the per-order columns that only a diagnosis reads."""
    if spec.sales is not None:
        raise InputError("data.sales: a diagnosis needs customers' own orders. Give them as `transactions`.")
    source = load_source(spec)
    table, lines = source.log.table, source.log.frame
    for name, header in [*((name, name) for name in NUMBERS), ("market", "city")]:
        if name not in lines and name not in spec.columns and (column := table.find(header)):
            lines[name] = table.numbers(column) if name in NUMBERS else table.ids(column)
    return source.dataset()
