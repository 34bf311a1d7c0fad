"""How the rows of a side table meet the log, and the account of those that do not."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from calibration.data.columns import Columns
from calibration.data.ledger import KEPT, MATTERS, OTHER_CATEGORIES, SKIPPED, first_reason

_LISTS = ("products", "consumers", "stores")  # These may well list more than the log shows.


def among(ids: pd.Series | pd.Index, others: pd.Series | pd.Index) -> np.ndarray:
    """As `isin`, which is slow for long lists of text. `others` are distinct."""
    return pd.Index(others).get_indexer(ids) >= 0


def loosely(ids: pd.Index) -> pd.Index:
    """Ids without what spreadsheets and typists change: case, spaces, leading zeros and a float's ending."""
    text = ids.astype("string[pyarrow]").str.lower().str.replace(r"\s|\.0$", "", regex=True)
    return text.str.replace(r"(^|[^0-9.])0+([0-9])", r"\1\2", regex=True)


def near_misses(theirs: pd.Index, ours: pd.Index) -> Iterable[tuple[str, str]]:
    """Pairs of an id that `ours` lacks and the one of `ours` that it differs from only loosely."""
    strangers = theirs[~among(theirs, ours)]
    if strangers.empty or ours.empty:
        return []
    twins = pd.Series(ours, loosely(ours))
    twins = twins[~twins.index.duplicated()].reindex(loosely(strangers))
    return zip(strangers[twins.notna()], twins.dropna(), strict=True)


@dataclass(frozen=True)
class Joined:
    """A side table, with the reason for keeping or dropping each row."""

    name: str
    frame: pd.DataFrame
    reason: pd.Series
    read: int
    skipped: int
    example: str

    def about(self, products: pd.Series) -> pd.DataFrame:
        return self.frame[among(self.frame["product"], products)].reset_index(drop=True)

    def ledger(self, products: pd.Series) -> pd.DataFrame:
        """table, reason, rows, for the category of these `products`."""
        reason = self.reason
        if "product" in self.frame:
            inside = among(self.frame["product"], products)
            reason = reason.mask(~inside & (reason == KEPT), OTHER_CATEGORIES)
            if self.name == "products":  # The category may take a product that never sold.
                reason = reason.mask(inside, KEPT)
        rows = reason.value_counts(sort=False).rename(str)
        rows["repeated or switched off"], rows[SKIPPED] = self.read - len(self.frame), self.skipped
        rows = pd.concat([pd.Series({"read": rows.sum()}), rows[(rows > 0) | (rows.index == KEPT)]])
        return pd.DataFrame({"table": self.name, "reason": rows.index, "rows": rows.to_numpy()})

    def warnings(self) -> list[str]:
        # A price list may well have products that never sold.
        harmless = [KEPT, "product not in the log"] if self.name == "prices" else [KEPT]
        lost = self.reason[~self.reason.isin(harmless)]
        if self.name in _LISTS or len(lost) <= MATTERS * len(self.frame):
            return []
        listing = "; ".join(f"{why}, {rows:,}" for why, rows in lost.value_counts().items() if rows)
        return [
            f"{len(lost):,} of the {len(self.frame):,} rows of {self.name} match nothing in the log "
            f"({listing}){self.example}."
        ]


def joined(columns: Columns, frame: pd.DataFrame, lines: pd.DataFrame, dates: pd.Series | None) -> Joined:
    """Refuse ids that were clearly meant to match the log's. `dates` are those of its kept lines."""
    drops, example = {}, ""
    for key in ("product", "customer", "neighbour", "store"):
        role = "customer" if key == "neighbour" else key
        if (
            key not in frame
            or (key == "store" and columns.kind in ("products", "consumers"))
            or not frame[key].notna().any()
        ):
            continue
        ours = lines[role].cat.remove_unused_categories().cat.categories if role in lines else pd.Index([])
        _check_ids(columns, role, pd.Index(frame[key].dropna().unique()), ours)
        drops[f"{key} not in the log"] = strange = frame[key].notna() & ~among(frame[key], ours)
        if strange.any() and not example and (key, columns.kind) != ("product", "prices"):
            example = f", such as {key} '{frame[key][strange].iloc[0]}'"
    if "start" in frame and dates is not None:
        ended = frame["end"] < dates.min() if "end" in frame else False
        drops["outside the log's dates"] = (frame["start"] > dates.max()) | ended
    table = columns.table
    reason = first_reason(drops or {"": pd.Series(False, frame.index)}, frame.index)
    return Joined(columns.kind, frame, reason, len(table.rows), table.skipped, example)


def _check_ids(columns: Columns, role: str, theirs: pd.Index, ours: pd.Index) -> None:
    label = columns.table.label
    for stranger, twin in near_misses(theirs, ours):
        # A list that has both 007 and 7 means two things by them.
        if columns.kind not in _LISTS or twin not in theirs:
            raise InputError(
                f"{label}: the {role} '{stranger}' is written '{twin}' in the log. Ids must match exactly, "
                "in zeros, case and spaces. Write them alike in both files."
            )
    if len(ours) and columns.kind != "promotions" and not among(theirs, ours).any():
        raise InputError(
            f"{label}: no {role} here, such as '{theirs[0]}', is in the log, which has ids such as "
            f"'{ours[0]}'. Write them alike, or set `columns`."
        )
