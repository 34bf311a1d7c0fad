"""`footfall.recommend`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from abm.io.documents import Overrides
from abm.runtime.errors import InputError
from abm.scenario import ScenarioSource
from footfall.api.command import Request, SaveOptions, command
from footfall.reports.recommendations import Recommendations
from footfall.studies.ids import refuse_respelled
from footfall.studies.recommender import PurchaseTable, Recommender
from footfall.studies.runs import scenario_for


@command
def recommend(
    scenario: ScenarioSource,
    customer: str | int | Sequence[str | int] | None = None,
    *,
    top: int = 5,
    purchases: PurchaseTable | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[SaveOptions],
) -> Request[Recommendations]:
    """The `top` products for a customer, a list of them, or all, once the market has seen new `purchases`.

    To answer many calls quickly, keep a `Recommender`.
    """
    loaded = scenario_for(scenario, overrides, seed)
    customers = None if customer is None else [*map(str, np.atleast_1d(customer))]
    if customers is not None and not (customers and all(map(str.strip, customers))):
        raise InputError("customer: it is blank. Name a customer, or leave it out to ask for all.")

    def work(_: object) -> Recommendations:
        recommender = Recommender(loaded)
        known = recommender.market.population.ids
        if purchases is not None:
            recommender.observe(purchases)
        unknown = [*recommender.newcomers, *(each for each in customers or () if not recommender.knows(each))]
        refuse_respelled(pd.Index(unknown, dtype=str), known, "customer")
        table = recommender.table(customers, top)
        return Recommendations(
            title=f"{loaded.name}: recommendations",
            summary={"customers": table["customer"].nunique(), "top": top, "unknown": unknown},
            terms=recommender.terms,
            recommendations=recommender.market.catalog.named(table),
        )

    log = Path(purchases) if isinstance(purchases, str) else purchases
    settings = {"scenario": loaded, "customers": customers, "top": top, "purchases": log}
    return Request(work, settings, loaded.seed)
