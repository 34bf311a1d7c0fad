"""The account of a log's rows, and the losses in it that the user must hear of."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

MATTERS = 0.03  # of the revenue or the rows: a loss above this is said before any result
KEPT = "kept"
OTHER_CATEGORIES = "other categories"
NO_CATEGORY = "no category"
NOT_OFFERED = "not available"
NOT_CHOSEN = "offered but not chosen"
NOTHING = "bought nothing"
OUTSIDE = "the option to buy nothing"
OUTSIZED = "outsized lines"
SKIPPED = "totals and notes"
_NO_LOSS = [KEPT, OTHER_CATEGORIES, NO_CATEGORY, NOT_OFFERED, NOT_CHOSEN, NOTHING, OUTSIDE, SKIPPED]


def first_reason(drops: Mapping[str, pd.Series], rows: pd.Index) -> pd.Series:
    """For each row, the first of the reasons that applies, or else that it is kept."""
    reasons = [KEPT, OTHER_CATEGORIES, NO_CATEGORY, *drops, OUTSIZED]
    applying = [np.asarray(dropped, bool) for dropped in drops.values()]
    codes = np.select(applying, [reasons.index(reason) for reason in drops], 0)
    return pd.Series(pd.Categorical.from_codes(codes, reasons), rows)


def ledger_of(lines: pd.DataFrame, reason: pd.Series, skipped: int) -> pd.DataFrame:
    """Rows, units and revenue by reason. `skipped` rows repeat the figures of others, so they add none."""
    codes, reasons = reason.cat.codes, reason.cat.categories
    weights = {"rows": None, "units": lines["quantity"], "revenue": lines["revenue"].fillna(0)}
    sums = pd.DataFrame(
        {name: np.bincount(codes, each, len(reasons)) for name, each in weights.items()}, reasons
    )
    sums.loc[SKIPPED] = [skipped, 0, 0]
    sums = pd.concat([sums.sum().to_frame("read").T, sums[(sums["rows"] > 0) | (sums.index == KEPT)]])
    return sums.round(4).astype({"rows": int}).rename_axis("reason").reset_index()


def loss_warnings(ledger: pd.DataFrame) -> list[str]:
    """Sentences on what the category lost, by revenue, or by rows where those say more."""
    sizes = ledger.set_index("reason")[["revenue", "rows"]].abs()
    lost = sizes.drop(["read", *_NO_LOSS], errors="ignore")
    shares = (lost / (lost.sum() + sizes.loc[KEPT])).fillna(0)
    warnings = []
    if len(measures := shares.columns[shares.sum() > MATTERS]):
        parts = shares[measures[0]].sort_values(ascending=False, kind="stable")
        listing = "; ".join(f"{reason}, {share:.1%}" for reason, share in parts.items() if share >= 0.0005)
        warnings.append(f"The fit leaves out {parts.sum():.0%} of the {measures[0]} ({listing}).")
    if NO_CATEGORY in sizes.index and (share := (sizes.loc[NO_CATEGORY] / sizes.loc["read"]).max()) > MATTERS:
        warnings.append(
            f"{share:.0%} of the log has no category, and is left out. Some may belong in this one."
        )
    return warnings
