"""A laboratory task as a panel: each round of each person is a consumer who starts from the prior."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from abm.market import Market
from abm.runtime.errors import InputError, blame
from abm.terms import Term, TermKey
from abm.terms.base import SeenChoices
from calibration.data import Dataset
from calibration.job import Job, Lab
from calibration.replay.panel import DEFAULT_FRACTION, Panel

MOST_FOLDS = 50  # a budget: each is a fit of its own


def _in_rounds(dataset: Dataset) -> Dataset:
    log = dataset.purchases
    if "date" in log:
        raise InputError(
            "data: the log has both dates and rounds. For a task in rounds, name its trial number, as in "
            "`columns: {order: trial}`. For an order log, set `columns: {round: null}`."
        )
    if dataset.network is not None:
        raise InputError("data.network: in rounds, give what each person saw as `lab.others_choices`.")
    if log["round"].isna().any():
        raise InputError(
            f"data: {log['round'].isna().sum():,} rows have no round. Fill it in or remove them."
        )
    rounds = log.groupby(["customer", "round"])
    began = rounds["order"].transform("min")
    log = log.assign(
        person=log["customer"],
        round=began.groupby(log["customer"]).rank(method="dense").astype(int) - 1,
        customer=rounds.ngroup().astype(str),
        order=log["order"] - began,
    )
    return replace(dataset, purchases=log, consumers=None, ideal_points=None)


class LabPanel(Panel):
    """Also takes an order log, in which each customer is a person with one round."""

    def __init__(self, dataset: Dataset, job: Job) -> None:
        self.in_rounds = "round" in dataset.purchases
        lab = job.lab or Lab()
        self.leaves_one_out = job.holdout.rounds == "each"
        if job.holdout.rounds and not self.in_rounds:
            raise InputError(
                "holdout.rounds: the log has no rounds that restart its trials. Name both, as in "
                "`columns: {round: block, order: trial}`, or use `holdout: {fraction: 0.25}`."
            )
        if self.leaves_one_out and None in (job.scales.outcome_mean, job.scales.outcome_spread):
            raise InputError(
                "holdout.rounds: `each` holds out every round, so none may set the scale of the outcomes. "
                "Give it from the task's design, as in `scales: {outcome_mean: 25, outcome_spread: 50}`."
            )
        if job.lab and "date" in dataset.purchases:
            raise InputError("lab: it needs trials, not dates. Name them, as in `columns: {order: trial}`.")
        super().__init__(_in_rounds(dataset) if self.in_rounds else dataset, job)
        self.person, self.people = pd.factorize(self.log.get("person", self.log["customer"]), sort=True)
        self.round = self.log["round"].to_numpy() if self.in_rounds else np.zeros(len(self), int)
        if job.holdout.rounds and not self.round.any():
            raise InputError("holdout.rounds: nobody played more than one round. Give a `fraction`.")
        if self.leaves_one_out and self.round.max() >= MOST_FOLDS:
            raise InputError(
                f"holdout.rounds: `each` takes {MOST_FOLDS} rounds a person at most. Give a number."
            )
        free = self.dated | (self.day >= lab.reveals)
        self.scored = free & (self.leaves_one_out | ~self.training)
        """The held-out choices. When each round is left out in turn, all of them are."""
        self.training = free & self.training
        if not self.training.any():
            raise InputError(f"lab.reveals: {lab.reveals} leaves no choice to fit on. Give fewer.")
        if lab.others_choices:
            self.market = _WatchedMarket(self, lab)

    def _latest(self, log: pd.DataFrame, start: date | None, fraction: float | None) -> np.ndarray:
        if self.leaves_one_out and fraction is None:
            return np.zeros(len(log), bool)
        if start or not self.in_rounds or not log["round"].any():
            return super()._latest(log, start, fraction)
        count = log.groupby("person")["round"].transform("max") + 1
        held = self.job.holdout.rounds
        if not isinstance(held, int) or fraction is not None:
            held = np.ceil(count * (DEFAULT_FRACTION if fraction is None else fraction) - 1e-9)
            held = np.minimum(held, count - 1)
        return (log["round"] >= count - held).to_numpy()


class _WatchedMarket(Market):
    """Others' choices come from the log's own counts, and not from a network."""

    def __init__(self, panel: Panel, lab: Lab) -> None:
        super().__init__(panel.document)
        self.seen = np.zeros((len(panel), len(self.catalog)), np.float32)
        with blame("lab.others_choices"):
            columns = self.catalog.rows(list(lab.others_choices))
        for column, (name, header) in zip(columns, lab.columns.items(), strict=True):
            counts = panel.log[name]
            if counts.dtype.kind not in "if" or (counts < 0).any():
                raise InputError(f"lab.others_choices: '{header}' must hold counts of 0 or more.")
            self.seen[:, column] = counts.fillna(0)
        self._lines = pd.Series(np.arange(len(panel))).groupby([panel.consumer, panel.day]).first()
        if lab.own_choice_counted:
            following = self.line_after(panel.consumer, panel.day)
            self.seen[following[following >= 0], panel.product[following >= 0]] -= 1
            self.seen = self.seen.clip(0)

    def line_after(self, consumer: np.ndarray, day: np.ndarray) -> np.ndarray:
        """Each consumer's line on the next day, or -1."""
        return self._lines.reindex(pd.MultiIndex.from_arrays([consumer, day + 1]), fill_value=-1).to_numpy()

    def terms(self, keys: Iterable[TermKey]) -> list[Term]:
        terms = super().terms(keys)
        for term in terms:
            term.watch(SeenChoices(self.seen, self.line_after))
        return terms
