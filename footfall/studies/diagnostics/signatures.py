"""Every analysis of one order log, gathered beside the published values."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from abm.runtime.progress import report_progress
from footfall.reports.diagnosis import OPPOSITE, SAME, UNCLEAR, Diagnosis
from footfall.studies.diagnostics import features, generalization, learning
from footfall.studies.diagnostics.estimates import Estimate, Findings
from footfall.studies.diagnostics.orders import measure_orders
from footfall.studies.diagnostics.published import SIGNATURES, Signature

TASK = "Analysing orders"
DERIVED = dict.fromkeys(("mean_rating", "rating_count", "rating_variance"), " (or rating and date)")


def exploration_signatures(
    orders: pd.DataFrame,
    restaurants: pd.DataFrame | None = None,
    *,
    seed: int = 0,
    min_orders: int = 5,
    max_orders: int = 100,
) -> Diagnosis:
    """Analyse a clean log: customer, product, and date (a date or a day number) or order.

    Optional columns are rating and, here or per product in `restaurants`, price, delivery_time, mean_rating,
    rating_count, rating_variance, cuisine and market. Trends follow customers within the two limits.
    """
    analyses: list[Callable[[pd.DataFrame, Findings], None]] = [
        partial(learning.over_time, min_orders=min_orders, max_orders=max_orders),
        learning.after_surprises,
        partial(features.by_features, seed=seed),
        partial(features.by_uncertainty, seed=seed),
        generalization.across_cuisines,
        partial(generalization.across_cities, seed=seed),
    ]
    report_progress(TASK, 0, len(analyses))
    log, found = measure_orders(orders, restaurants), Findings()
    for done, analyse in enumerate(analyses, 1):
        analyse(log, found)
        report_progress(TASK, done, len(analyses))

    signatures, skipped = _beside_published(found, absent=set(log.columns[log.isna().all()]))
    curves = pd.concat(found.curves, names=["curve", "series", "point"]).droplevel("point").reset_index()
    summary = {
        "orders": len(log),
        "customers": log["customer"].nunique(),
        "restaurants": log["product"].nunique(),
        "signatures": signatures.set_index("signature")["value"].to_dict(),
        "skipped": skipped.set_index("signature")["reason"].to_dict(),
    }
    return Diagnosis(
        title="How customers explore",
        summary=summary,
        signatures=signatures,
        skipped=skipped,
        curves=curves.astype({"observations": int}),
        notes=found.notes,
        **found.tables,
    )


def _beside_published(found: Findings, absent: set[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, skipped = [], []
    for topic, signatures in SIGNATURES.items():
        for name, signature in signatures.items():
            estimate = found.estimates.get(name, Estimate())
            if np.isfinite(estimate.value):
                figures = (*estimate[:3], signature.published, estimate.observations)
                rows.append((name, *figures, _direction(signature, estimate), topic, signature.description))
                continue
            missing = [
                column + DERIVED.get(column, "") for column in signature.needs.split() if column in absent
            ]
            reason = f"needs {', '.join(missing)}" if missing else "too little data, or no variation"
            skipped.append((name, reason, topic))
    figure_types = dict.fromkeys(("value", "low", "high", "published"), float)
    columns = ["signature", *figure_types, "observations", "direction", "topic", "description"]
    table = pd.DataFrame(rows, columns=columns).astype(figure_types)
    return table, pd.DataFrame(skipped, columns=["signature", "reason", "topic"])


def _direction(signature: Signature, estimate: Estimate) -> str | None:
    if not signature.signed or signature.published is None:
        return None
    if estimate.low <= 0 <= estimate.high:
        return UNCLEAR
    return SAME if estimate.value * signature.published > 0 else OPPOSITE
