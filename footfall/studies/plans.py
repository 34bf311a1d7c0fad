"""A user's plan, laid on a market."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd

from abm.market import Market
from abm.scenario import Scenario
from calibration.data.plans import for_market, plan_table

PlanSource: TypeAlias = str | Path | pd.DataFrame
_TABLES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}


def is_plan(source: object) -> bool:
    """Whether a variant is a table, and not a scenario."""
    if isinstance(source, str | Path):
        return not _TABLES.isdisjoint(map(str.lower, Path(source).suffixes))
    return isinstance(source, pd.DataFrame)


def with_plan(market: Market, source: PlanSource) -> tuple[Scenario, list[str]]:
    """The market's scenario under this plan in place of its own, and warnings of rows that were left out."""
    source = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    plan, warnings = for_market(plan_table(source, market), market)
    return market.scenario.model_copy(update={"plan": plan}), warnings
