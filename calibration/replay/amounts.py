"""Amounts in a log's own unit, such as kilograms or cases, as the whole counts that a market draws."""

import numpy as np

from calibration.job import Job

PERCENTILES = np.arange(1, 100) / 100  # so that a few odd lines decide nothing
PURCHASE_STEPS = 100  # in a small purchase; an amount that needs more is weighed, not counted


def purchase_unit(quantities: np.ndarray, job: Job) -> float:
    """What one counted unit stands for: 1 for ordinary counts, and a small purchase for weighed goods."""
    usual = np.quantile(quantities, PERCENTILES, method="lower")
    return _stated_unit(job) or _common_step(usual, PURCHASE_STEPS) or float(usual[0])


def _stated_unit(job: Job) -> float | None:
    return job.demand.unit if job.demand and "unit" in job.demand.model_fields_set else None


def _common_step(amounts: np.ndarray, most_steps: int) -> float | None:
    """The largest amount of which all are whole multiples, if the smallest has at most so many of it."""
    steps = amounts.min() / np.arange(1, most_steps + 1)
    multiples = amounts / steps[:, None]
    whole = (np.abs(multiples - multiples.round()) < 1e-5).all(axis=1)
    return float(f"{steps[whole][0]:.12g}") if whole.any() else None


def as_counts(amounts: np.ndarray, unit: float) -> np.ndarray:
    return (amounts / unit).round(6)  # 1.05 / 0.35 is not quite 3
