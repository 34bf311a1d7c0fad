"""`footfall.demo`: a calibration, and one what-if on the market that it fitted."""

from dataclasses import fields
from typing import Unpack

import pandas as pd

from abm.io.documents import Overrides
from abm.runtime.errors import InputError
from footfall.api.calibrate import calibrate, load_job
from footfall.api.command import Request, RunOptions, command
from footfall.api.compare import compare
from footfall.examples import examples_folder
from footfall.reports.calibration.result import Calibration
from footfall.reports.demo import DISCOUNT, FIRST_WEEK, LAST_WEEK, Demo

RECENT_DAYS = 91  # the best seller is that of the last quarter


@command
def demo(
    *,
    seed: int | None = None,
    replicates: int | None = None,
    overrides: Overrides = (),
    **_: Unpack[RunOptions],
) -> Request[Demo]:
    """Calibrate mayonnaise in the example panel, then promote its best seller. `overrides` change the job."""
    job = load_job(examples_folder() / "calibrate_mayo.yaml", overrides, seed)

    def work(_: object) -> Demo:
        fitted = calibrate(job)
        history = fitted.scenario.history if isinstance(fitted, Calibration) else None
        if not isinstance(history, pd.DataFrame):
            raise InputError("The demo fits one model to one log. For other jobs, use `footfall calibrate`.")
        best = history.loc[history["day"] >= -RECENT_DAYS, "product"].mode()[0]
        promotion = {"kind": "promotion", "products": [best], "discount": DISCOUNT}
        promotion |= {"start": FIRST_WEEK, "end": LAST_WEEK}
        what_if = compare(
            fitted.scenario, {"name": "Promotion", "events": [promotion]}, replicates=replicates
        )
        parts = {field.name: getattr(fitted, field.name) for field in fields(fitted)}
        parts |= {
            "title": f"{job.name}: from receipts to a what-if",
            "summary": fitted.summary | {"what_if": what_if.summary},
        }
        return Demo(**parts, what_if=what_if, promotion=promotion, effects=what_if.effects)

    return Request(work, {"job": job, "replicates": replicates}, job.seed)
