"""The market runs on its own choices through the held-out occasions, prices and promotions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm.day import choice_of
from abm.market import Market
from abm.runtime.progress import report_progress
from abm.stages.expectation import ExpectedSales
from abm.stages.sales import PurchaseLog
from abm.stages.shelves import Shelves
from abm.state.catalog import Catalog
from abm.state.occasions import Occasions, Purchases
from abm.state.shelf import Shelf
from calibration.objectives.statistics import Z_90
from calibration.replay.loop import on_log, run_days
from calibration.replay.panel import Panel
from calibration.replay.shelves import ShelfFacts

NAIVE_DAYS = 91  # a quarter
MOST_REPLICATES = 6  # a budget
PURCHASES_ENOUGH = 30_000  # simulated in all; a large log needs few replicates


@dataclass(frozen=True)
class Backtest:
    weekly: pd.DataFrame  # week, product, actual, simulated, naive: purchases
    groups: pd.DataFrame  # the same by week and group, with low and high
    grouping: str  # brand, or product where there are no brands
    error: float  # half the summed absolute difference by week and group, over all purchases
    naive_error: float
    reach: pd.DataFrame | None = None  # by group: penetration and repeat rate, actual and simulated


class _KeptShelves(Shelves):
    """A log's shelves are costly to rebuild, so replicates share them."""

    def __init__(self, source: Shelves, kept: dict[int, tuple[Shelf, np.ndarray]]) -> None:
        super().__init__(source.market, source.timeline)
        self._source, self._kept = source, kept

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        first = int(np.asarray(occasions.line)[0])
        if first not in self._kept:
            self._kept[first] = self._source.shelf(occasions, segment)
        return self._kept[first]


def backtest(facts: ShelfFacts, market: Market) -> Backtest:
    """`market` starts from the training purchases."""
    panel, catalog = facts.panel, market.catalog
    held, days = ~panel.training, panel.day[~panel.training]
    weeks = np.arange(panel.week_of(days[0]), panel.week_of(-1) + 1)
    actual, expected = np.zeros((2, len(weeks), len(catalog)))
    np.add.at(actual, (panel.week_of(days) - weeks[0], panel.product[held]), 1)
    replicates = int(np.clip(PURCHASES_ENOUGH // held.sum(), 1, MOST_REPLICATES))
    shelves: dict[int, tuple[Shelf, np.ndarray]] = {}
    runs = []
    for replicate in range(replicates):
        report_progress("Backtest", replicate, replicates)
        stages = on_log(facts, "actual", market, choice_of(market), replicate)
        log = PurchaseLog()
        stages.replace(shelves=_KeptShelves(stages.shelves, shelves), sales=log)
        expectation = ExpectedSales(stages, len(weeks), lambda block: panel.week_of(block.day) - weeks[0])
        run_days(stages, days)
        expected += expectation.totals[..., 0].sum(axis=1)
        runs.append(Purchases.join(log.days))
    report_progress("Backtest", replicates, replicates)
    weekly = pd.DataFrame(
        {
            "week": panel.monday_of(weeks).repeat(len(catalog)),
            "product": np.tile(catalog.ids, len(weeks)),
            "actual": actual.ravel().astype(int),
            "simulated": expected.ravel() / replicates,
            "naive": _naive(panel, actual, days[0]).ravel(),
        }
    )
    group = _groups(catalog).to_numpy()
    simulated = (
        pd.concat([_reach(run.consumer, group[run.product]) for run in runs]).groupby(level=0).sum()
        / replicates
    )
    reach = _reach(panel.consumer[held], group[panel.product[held]]).add_suffix("_actual")
    reach = reach.join(simulated.add_suffix("_simulated"))
    return replace(compared(weekly, catalog), reach=reach.reset_index())


def _groups(catalog: Catalog) -> pd.Series:
    grouping = "brand" if "brand" in catalog.table and catalog.table["brand"].nunique() > 1 else "product"
    return catalog.table[grouping].fillna(f"no {grouping}")


def compared(weekly: pd.DataFrame, catalog: Catalog) -> Backtest:
    """`weekly` has a row for each week and product, in the catalog's order."""
    group = _groups(catalog)
    groups = by_group(weekly, np.resize(group.to_numpy(), len(weekly)))
    errors = share_error(groups, "simulated"), share_error(groups, "naive")
    return Backtest(weekly, groups, str(group.name), *errors)


def by_group(weekly: pd.DataFrame, group: np.ndarray) -> pd.DataFrame:
    """With a 90% band for the binomial noise of so few purchases."""
    groups = (
        weekly.drop(columns="product").assign(group=group).groupby(["week", "group"], as_index=False).sum()
    )
    total = groups.groupby("week")["actual"].transform("sum").clip(lower=1)
    reach = Z_90 * np.sqrt((groups["simulated"] * (1 - groups["simulated"] / total)).clip(lower=0))
    return groups.assign(low=(groups["simulated"] - reach).clip(lower=0), high=groups["simulated"] + reach)


def share_error(groups: pd.DataFrame, forecast: str) -> float:
    return float((groups[forecast] - groups["actual"]).abs().sum() / 2 / groups["actual"].sum())


def _naive(panel: Panel, actual: np.ndarray, first_day: int) -> np.ndarray:
    """The previous 13 weeks' shares of each local market, times each week's purchases there."""
    local = panel.market.catalog.local
    before = (
        np.bincount(
            panel.product[panel.training & (panel.day >= first_day - NAIVE_DAYS)], minlength=len(local)
        )
        + 1e-9
    )
    totals = np.add.reduceat(actual, [products.start for products in panel.market.catalog.slices], axis=1)
    return totals[:, local] * before / np.bincount(local, before)[local]


def _reach(consumer: np.ndarray, group: np.ndarray) -> pd.DataFrame:
    """The share of all buyers who bought each group, and the share of those who bought it again."""
    times = pd.DataFrame({"group": group, "consumer": consumer}).value_counts()
    by = (times > 1).groupby(level="group")
    return pd.DataFrame({"penetration": by.size() / len(np.unique(consumer)), "repeat_rate": by.mean()})
