"""The market runs on its own choices through the held-out occasions, prices and promotions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm.market import Market
from abm.runtime.executor import using
from abm.runtime.progress import report_progress
from abm.state.catalog import Catalog
from abm.state.occasions import Block, Occasions, Purchases
from abm.state.shelf import Shelf
from abm.terms.mixture import choice_probabilities
from abm.values import Values
from calibration.replay.loop import OnLog
from calibration.replay.panel import Panel
from calibration.replay.shelves import ShelfFacts

NAIVE_DAYS = 91
MOST_REPLICATES = 6
PURCHASES_ENOUGH = 30_000  # simulated in all; a large log needs few replicates


@dataclass(frozen=True)
class Backtest:
    weekly: pd.DataFrame  # week, product, actual, simulated, naive: purchases
    groups: pd.DataFrame  # the same by week and group, with low and high
    grouping: str  # brand, or product where there are no brands
    error: float  # half the summed absolute difference by week and group, over all purchases
    naive_error: float
    reach: pd.DataFrame | None = None  # by group: penetration and repeat rate, actual and simulated


class FreeRun(OnLog):
    """Tallies each occasion's probabilities, which are steadier than its one choice."""

    def __init__(
        self, facts: ShelfFacts, market: Market, replicate: int, shelves: dict, expected: np.ndarray
    ) -> None:
        super().__init__(facts, "actual", market.coefficients, replicate, market)
        self._shelves, self._expected = shelves, expected
        self.bought: list[Purchases] = []
        self.recorders = [self.bought.append]

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        first = int(np.asarray(occasions.line)[0])
        if first not in self._shelves:
            self._shelves[first] = super().shelf(occasions, segment)
        return self._shelves[first]

    def choose(self, block: Block, values: list[Values]) -> np.ndarray:
        chances = choice_probabilities(block, values, self.coefficients)
        self._expected[self.panel.week_of(block.day) - self.panel.week_of(-1) - 1, block.products] += (
            chances.sum(axis=0)
        )
        return super().choose(block, values)


def backtest(facts: ShelfFacts, market: Market) -> Backtest:
    """`market` starts from the training purchases."""
    panel, catalog = facts.panel, market.catalog
    held, days = ~panel.training, panel.day[~panel.training]
    weeks = np.arange(panel.week_of(days[0]), panel.week_of(-1) + 1)
    actual, expected = np.zeros((2, len(weeks), len(catalog)))
    np.add.at(actual, (panel.week_of(days) - weeks[0], panel.product[held]), 1)
    replicates, runs, shelves = (
        int(np.clip(PURCHASES_ENOUGH // held.sum(), 1, MOST_REPLICATES)),
        [],
        dict[int, tuple](),
    )
    with using(workers=1):
        for replicate in range(replicates):
            report_progress("Backtest", replicate, replicates)
            model = FreeRun(facts, market, replicate, shelves, expected)
            model.run_days(days)
            runs.append(Purchases.join(model.bought))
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


def compared(weekly: pd.DataFrame, catalog: Catalog, unit: float = 1) -> Backtest:
    """`weekly` has a row for each week and product, in the catalog's order. A purchase is of one `unit`."""
    group = _groups(catalog)
    groups = by_group(weekly, np.resize(group.to_numpy(), len(weekly)), unit)
    errors = share_error(groups, "simulated"), share_error(groups, "naive")
    return Backtest(weekly, groups, str(group.name), *errors)


def by_group(weekly: pd.DataFrame, group: np.ndarray, unit: float = 1) -> pd.DataFrame:
    """With a 90% band for the sampling noise of so few purchases."""
    groups = (
        weekly.drop(columns="product").assign(group=group).groupby(["week", "group"], as_index=False).sum()
    )
    total = groups.groupby("week")["actual"].transform("sum").clip(lower=unit)
    reach = 1.645 * np.sqrt(unit * (groups["simulated"] * (1 - groups["simulated"] / total)).clip(lower=0))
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
