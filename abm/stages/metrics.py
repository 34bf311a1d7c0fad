"""How learners fare and how a platform performs, step by step and segment by segment."""

from collections import defaultdict
from threading import Lock

import numpy as np
import pandas as pd

from abm.ragged import Ragged
from abm.rules import NOTHING
from abm.stages.base import Stage
from abm.stages.sales import Sales
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases

COLUMNS = ["step", "segment", "metric", "value"]
_ADDING = Lock()


class Metrics(Stage):
    """Each metric is a mean, kept as its sum and its count per step and segment."""

    def __init__(self, market: MarketState, slots: int | None) -> None:
        """`slots` are the places of a platform's list that count as seen; None without a platform."""
        self.market, self._slots = market, slots
        self._sums: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self._tried = Ragged(len(market.population), fields=1)
        for purchases in market.history():
            self._is_new(purchases)

    def _add(self, metric: str, occasions: Block | Purchases, values: np.ndarray) -> None:
        segment, count = self.market.population.segment[occasions.consumer], len(self.market.segments)
        sums = np.array([np.bincount(segment, values, count), np.bincount(segment, minlength=count)], float)
        step = occasions.day // self.market.clock.step_days
        with _ADDING:
            self._sums[metric][step] = self._sums[metric].get(step, 0) + sums

    def _is_new(self, bought: Purchases) -> np.ndarray:
        slots = self._tried.slots(bought.consumer, bought.product)
        first = np.unique(slots, return_index=True)[1]
        new = np.zeros(len(slots), bool)
        new[first] = self._tried.arena[slots[first], 1] == 0
        self._tried.arena[slots, 1] = 1
        return new

    def observe(self, bought: Purchases) -> None:
        measures = {"exploration_rate": self._is_new(bought), "mean_outcome": bought.outcome}
        for metric, values in (measures | {"regret": bought.regret}).items():
            if values is not None:
                self._add(metric, bought, values)

    def shop(self, block: Block) -> Block:
        if self._slots:
            assert block.position is not None and block.chosen is not None
            seen = block.position[np.arange(len(block)), block.preferred] <= self._slots
            self._add("click_through", block, seen & (block.preferred != NOTHING))
            self._add("conversion", block, block.chosen != NOTHING)
        return block

    def table(self, orders: np.ndarray) -> pd.DataFrame:
        """`orders` is (steps, segments, products). A step without orders has no row."""
        (steps, segments, _), names = orders.shape, self.market.segments
        sums = {
            metric: np.stack([by_step.get(step, np.zeros((2, segments))) for step in range(steps)], axis=1)
            for metric, by_step in sorted(self._sums.items())
        }
        if "regret" in sums:
            consumers = np.bincount(self.market.population.segment, minlength=segments)
            sums["cumulative_regret"] = np.stack(np.broadcast_arrays(sums["regret"][0].cumsum(0), consumers))
        if segments > 1 and self._slots and "all" not in names:  # an A/B test's one answer
            names, orders = names.insert(0, "all"), _with_total(orders, axis=1)
            sums = {metric: _with_total(each, axis=2) for metric, each in sums.items()}
        # The chance that two orders in one market go to the same product: Herfindahl's index without bias.
        local = np.add.reduceat(orders, [part.start for part in self.market.catalog.slices], axis=2)
        sums["concentration"] = np.stack([(count * (count - 1)).sum(axis=2) for count in (orders, local)])
        parts = []
        for metric, (total, count) in sums.items():
            step, segment = cells = np.nonzero(count)
            columns = step + 1, names[segment], metric, total[cells] / count[cells]
            parts.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
        return pd.concat(parts, ignore_index=True)


def metric_table(metrics: Metrics | None, sales: Sales | None) -> pd.DataFrame:
    """Empty for a market that has no metrics, or has not run."""
    if metrics is None or sales is None or not sales.totals:
        return pd.DataFrame(columns=COLUMNS)
    return metrics.table(np.array([step[..., 0] for step in sales.totals]))


def _with_total(by_segment: np.ndarray, axis: int) -> np.ndarray:
    return np.concatenate([by_segment.sum(axis=axis, keepdims=True), by_segment], axis=axis)
