"""The settings that a sweep varies: percentages among their values, and keys that cannot take effect."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from abm.events.prices import MAX_RISE
from abm.io.tables import snake_case
from abm.market import Market
from abm.runtime.errors import InputError, suggest
from abm.scenario import Scenario
from footfall.studies.percentages import Percentage, read_range

Load = Callable[[dict[str, Any]], Scenario]


def in_numbers(key: str, values: list[Any], load: Load) -> list[Any]:
    """A percentage is the value itself where the key holds a share, and otherwise a part of today's value."""
    read = [Percentage.read(value) or value for value in values]
    if not any(isinstance(each, Percentage) for each in read):
        return values
    is_share = _accepts(load, key, 0.5) and not _accepts(load, key, MAX_RISE + 1)

    def number(percentage: Percentage) -> float:
        if is_share and not percentage.names_today:
            return percentage.share
        today = _today(load({}), key)
        value = percentage.of(today)
        return round(value) if isinstance(today, int) else float(f"{value:.12g}")

    read = [read[0], *(read_range((read[0], each))[1] for each in read[1:])]
    return [number(each) if isinstance(each, Percentage) else each for each in read]


def _accepts(load: Load, key: str, value: float) -> bool:
    try:
        load({key: value})
    except InputError:
        return False
    return True


def _today(scenario: Scenario, key: str) -> float:
    node: Any = scenario.model_dump()
    for part in key.split("."):
        if isinstance(node, dict) and part not in node:
            node = node.get("table")
        if isinstance(node, pd.DataFrame):
            node = node.to_dict("records")
        if isinstance(node, list):
            node = {str(place): row for place, row in enumerate(node)} | {
                str(row["product"]): row for row in node if isinstance(row, dict) and "product" in row
            }
        node = node.get(part) if isinstance(node, dict) else None
    today = pd.to_numeric(str(node), errors="coerce")
    if pd.isna(today):
        raise InputError(
            f"vary.{key}: no number stands here to take a percentage of. Check the key, or give numbers."
        )
    return node if isinstance(node, int) and not key.startswith("products.") else float(today)


def refuse_new_column(key: str, base: Market, varied: Market) -> None:
    """A misspelled cell of a product's row would otherwise become an attribute of its own."""
    column = snake_case(key.rpartition(".")[2])
    if column in varied.catalog.attributes and column not in base.catalog.table:
        raise InputError(
            f"vary.{key}: the products have no column '{column}'. {suggest(column, base.catalog.table)}"
        )
