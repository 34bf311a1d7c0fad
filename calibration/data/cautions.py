"""Sentences on what looks odd in a category's tables, though it can be fitted."""

from collections.abc import Mapping

import pandas as pd

from calibration.data.joins import loosely
from calibration.data.ledger import MATTERS


def unlisted_warnings(products: pd.Series, side_tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """`products` are those of the kept lines."""
    warnings = []
    for name in sorted(side_tables.keys() & {"prices", "products"}):
        unlisted = ~products.isin(side_tables[name]["product"].unique())
        if unlisted.mean() > MATTERS:
            warnings.append(
                f"{unlisted.mean():.0%} of the lines are of products that are not in {name}, such as "
                f"'{products[unlisted].mode()[0]}'."
            )
    return warnings


def twin_warning(products: pd.Index) -> list[str]:
    loose = loosely(products)
    if not loose.has_duplicates:
        return []
    first, second = sorted(products[loose == loose[loose.duplicated()].min()])[:2]
    return [f"'{first}' and '{second}' count as two products. If they are one, write them alike."]


def stray_text_notes(products: pd.DataFrame) -> list[str]:
    notes = []
    for name in products.select_dtypes(exclude="number"):
        values = products[name].dropna()
        stray = values[~values.str.fullmatch("-?[0-9.,]+")]
        if 0 < len(stray) < len(values) / 2:
            notes.append(
                f"The attribute '{name}' is read as text, not numbers, because of '{stray.iloc[0]}'."
            )
    return notes


def crowd_warning(purchases: pd.DataFrame) -> list[str]:
    lines = purchases["customer"].value_counts()
    if len(lines) < 50 or lines.iloc[0] < 0.2 * len(purchases):
        return []
    return [
        f"Customer '{lines.index[0]}' has {lines.iloc[0] / len(purchases):.0%} of the purchases. "
        "If that id stands for unknown customers, leave those cells blank."
    ]
