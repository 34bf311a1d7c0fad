"""The fitted market: its behavior, its products' appeal, and the history that its customers start from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from abm.behavior import as_weights
from abm.io.documents import Document
from abm.terms import term_class
from abm.terms.base import plain_terms
from calibration.export.world import with_world
from calibration.fitting.newton import Prior
from calibration.fitting.problem import LogProblem
from calibration.objectives.fit import Fit


def settled(problem: LogProblem, fit: Fit, lines: np.ndarray) -> Fit:
    """The fit with appeal where the last of these lines left it, and without the terms that track it."""
    tracking = plain_terms(fit.names, lambda kind: kind.tracks_appeal)
    if not tracking:
        return fit
    appeal = np.zeros(len(problem.panel.market.catalog)) if fit.appeal is None else fit.appeal.copy()
    latest = {chunk.local: chunk for chunk in problem.recording.select(lines)}
    lasting = np.array([fit.mean_beta[name] * term_class(name).tracks_appeal for name in tracking])
    for chunk in latest.values():
        appeal[chunk.products] += lasting @ chunk.take(slice(-1, None)).dense(tracking)[:, 0]
        appeal[chunk.products] -= appeal[chunk.products].mean()
    return replace(fit.without(set(tracking)), appeal=appeal)


def behavior_of(fit: Fit) -> Document:
    """The `behavior` and `segments` of a scenario, which takes no negative weight for an unsigned term."""
    fit = replace(fit, beta=np.maximum(fit.beta, Prior().floors(fit.names)))
    used = {name for key in fit.keys.values() for name, _ in key.settings}
    behavior = as_weights(fit.mean_beta.to_dict(), fit.tremble) | {"choice": "logit" if fit.logit else "max"}
    behavior |= {name: float(value) for name, value in fit.settings.items() if name in used}
    segments = {
        str(number): {
            "share": float(share),
            **as_weights(dict(zip(fit.names, beta, strict=True)), fit.tremble),
        }
        for number, (share, beta) in enumerate(zip(fit.shares, fit.beta, strict=True), 1)
    }
    return {"behavior": behavior} | ({"segments": segments} if len(segments) > 1 else {})


def market_after(problem: LogProblem, fit: Fit, lines: np.ndarray) -> Document:
    """A scenario whose customers have made the purchases in `lines`."""
    panel, now = problem.panel, settled(problem, fit, lines)
    document = panel.document | behavior_of(now)
    products, consumers = panel.market.catalog.table.copy(), panel.market.population.table.copy()
    if now.appeal is not None:
        products["appeal"] = now.appeal
    if len(fit.beta) > 1:
        membership = fit.membership(panel, problem.recording.select(lines))
        consumers[[f"segment_{number}" for number in document["segments"]]] = membership.round(6)
    document |= with_world(panel.log[lines], products, now.names)
    if crossing := panel.document["delivery"]:
        document["delivery"] = document["delivery"] | crossing
    return document | {
        "products": {"table": products},
        "consumers": document["consumers"] | {"table": consumers},
        "history": _history(problem, lines),
    }


def _history(problem: LogProblem, lines: np.ndarray) -> pd.DataFrame:
    panel = problem.panel
    history = panel.log[[name for name in ("customer", "product", "day", "store") if name in panel.log]]
    history = (history if panel.outcome is None else history.assign(outcome=panel.outcome))[lines]
    if not panel.dated:  # each customer's last purchase was yesterday
        history = history.assign(day=history["day"] - history.groupby("customer")["day"].transform("max") - 1)
    return history.reset_index(drop=True)
