"""Tables with a column per product or per week, turned into a row for each."""

import re

import numpy as np
import pandas as pd

from abm.io.tables import Table, as_text
from abm.io.tables.headers import squash
from abm.runtime.errors import InputError
from calibration.data.spellings import role_spelt

MOST_ALTERNATIVES = 2_000
FEWEST_PERIODS = 4
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"(?:[0-9]{{1,4}}|{_MONTH})(?:[-/., ]*(?:[0-9]+|w[0-9]+|{_MONTH})){{0,2}}(?:[ t]00:00:00)?"
_PERIOD = rf"(?i)(?P<unit>w/?e|week[ _]?end(?:ing)?|w|wk|week|d|day)?[-_.: ]*(?P<when>{_DATE})"
_SUMMARY = "(grand_|row_)?(totals?|sum|average|avg|mean)(_.*)?"  # of a row, and so no week's figure


def long_choices(table: Table, surely: bool) -> pd.DataFrame | None:
    """From a row per occasion with columns such as price.A and price.B, and one that names the choice.

    `surely` is whether the user calls it a choice table.
    """
    roles = {column: role_spelt(column, "choices") for column in table.headers}
    if {"product", "chosen"} <= set(roles.values()):
        return None
    timed = not {"date", "order"}.isdisjoint(roles.values())
    priced = sum("price" in column for column in roles) > 1
    for column in (c for c, role in roles.items() if role in ("chosen", "product") or (priced and not role)):
        chosen = list(table.labels(column).cat.remove_unused_categories().cat.categories)
        groups = _by_alternative(table, chosen) if 1 < len(chosen) <= MOST_ALTERNATIVES else {}
        # Without prices, what has a time and a choice is a plain log, whatever else it has.
        if "price" in groups or (groups and roles[column] and (surely or not timed)):
            return _offers(table, column, groups)
    return None


def _by_alternative(table: Table, chosen: list[str]) -> dict[str, dict[str, str]]:
    """For each measure such as price, its column for each alternative, chosen or not."""
    columns = {squash(column): column for column in table.headers}
    names = {squash(name): name for name in chosen}
    longest = max(names, key=len)
    groups: dict[str, dict[str, str]] = {}
    for header in columns if len(names) == len(chosen) else []:
        for before, after in ((header.removesuffix(longest), ""), ("", header.removeprefix(longest))):
            measure = before + after
            if measure in ("", header) or sum(before + name + after in columns for name in names) < 2:
                continue
            groups[measure] = {}
            for squashed, column in columns.items():
                if (match := re.fullmatch(f"{before}(.+){after}", squashed)) and match[1] in names:
                    groups[measure][names[match[1]]] = column
                elif match:
                    written = re.sub(f"(?i)^{before}|{after}$", "", table.headers[column])
                    groups[measure][written.strip("._-: ")] = column
    covered = {name for group in groups.values() for name in group}
    return groups if covered.issuperset(chosen) else {}


def _offers(table: Table, choice: str, groups: dict[str, dict[str, str]]) -> pd.DataFrame:
    used = {choice, *(column for group in groups.values() for column in group.values())}
    shared = _as_typed(table, [column for column in table.headers if column not in used])
    if not any(role_spelt(header, "choices") == "occasion" for header in shared):
        shared["occasion"] = table.rows
    chosen = as_text(table.labels(choice))
    parts = []
    for name in sorted({name for group in groups.values() for name in group}):
        own = {measure: table.inferred(group[name]) for measure, group in groups.items() if name in group}
        parts.append(shared.assign(product=name, chosen=chosen.isin([name]).astype(int), **own))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def long_sales(table: Table) -> pd.DataFrame | None:
    """From a row per product with a column per week. A column may say which rows hold units or prices."""
    periods = {c: match for c, header in table.headers.items() if (match := re.fullmatch(_PERIOD, header))}
    if len(periods) < FEWEST_PERIODS:
        return None
    values = np.column_stack([table.numbers(column) for column in periods])
    keys = _as_typed(table, [c for c in table.headers if c not in periods and not re.fullmatch(_SUMMARY, c)])
    unit = (next(iter(periods.values()))["unit"] or "week").lower()
    period = "day" if unit.startswith("d") else "week ending" if re.search("/|end|^we$", unit) else "week"
    when = [match["when"] for match in periods.values()]
    long = keys.loc[keys.index.repeat(len(periods))].assign(**{period: np.tile(when, len(keys))})
    measures = [key for key in keys if _names_measures(keys[key])]
    if not measures:
        return long.assign(units=values.ravel()).reset_index(drop=True)
    cells = pd.Series(values.ravel(), pd.MultiIndex.from_frame(long.fillna("")))
    if cells.index.has_duplicates:
        raise InputError(f"{table.label}: a product has two rows of one '{measures[0]}'. Keep one.")
    return cells.unstack(measures[0]).reset_index()


def _names_measures(labels: pd.Series) -> bool:
    return any(role_spelt(label, "sales") == "quantity" for label in labels.dropna().unique()[:20])


def _as_typed(table: Table, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({table.headers[c]: as_text(table.labels(c)) for c in columns}, table.rows)
