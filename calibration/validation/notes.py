"""What a reader should know of how a log was fitted."""

import numpy as np

from abm.io.documents import Document
from abm.state.delivery import HOURS
from abm.terms.base import classes_in
from calibration.fitting.parameters import learner_sample
from calibration.fitting.problem import LogProblem
from calibration.fitting.terms import has_learner
from calibration.replay.outcomes import LISTING


def learner_notes(problem: LogProblem, searched: bool = True) -> list[str]:
    """Of learners' samples, and of public ratings and opening hours that could not be used."""
    panel, names, notes = problem.panel, [*problem.start.names, *problem.silent], []
    if searched and has_learner(names) and problem.parameters:
        lines = learner_sample(problem)
        markets = len(panel.market.catalog.markets)
        where = f", in {len(np.unique(panel.local[lines]))} of {markets:,} markets" if markets > 1 else ""
        if lines.sum() < panel.training.sum():
            notes.append(
                f"The learner's parameters were searched on a sample of {lines.sum():,} training choices"
                f"{where}. The weights were then fitted on all {panel.training.sum():,}."
            )
    given, used = panel.dataset.products, panel.market.catalog.table
    if any(kind.reads_ratings(problem.start.settings) for name in names for kind in classes_in(name)):
        notes += [
            f"The products table's {name} is not used: no order shows that it dates from the log's start, "
            "and a later one gives held-out orders away. Give each order's `mean_rating` and `rating_count`."
            for name in LISTING
            if name in given and name not in used
        ]
    stated = given.filter(HOURS).notna().any(axis=1).sum()
    hours = problem.facts.hours
    if unused := stated - (0 if hours is None else np.isfinite(hours).any(axis=0).sum()):
        notes.append(
            f"The opening hours of {unused:,} of {stated:,} products are not used: the orders have no times "
            "of day, or some fall outside those hours. Give both in local time."
        )
    return notes


def market_notes(problem: LogProblem, scenario: Document) -> list[str]:
    notes = []
    if gone := int(np.sum(scenario["products"]["table"].get("off_shelf", 0))):
        notes.append(
            f"Products that stopped selling well before the log ends are off the fitted market's shelf: "
            f"{gone:,}. A `launch` event brings one back."
        )
    if impossible := sum((~chunk.possible).sum() for chunk in problem.recording):
        notes.append(
            f"{impossible:,} purchases are of a product that the price list marks as not available. "
            "The fit leaves them out, and held-out ones count as misses."
        )
    return notes
