"""A market that remembers why some of its consumers chose as they did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.market import Market
from abm.model import MarketModel
from abm.stages.base import Stage
from abm.stages.choice import Choice, shelf_average
from abm.state.occasions import Block
from footfall.studies.runs import threads_for


@dataclass(frozen=True)
class Explanation:
    """The chosen product comes first, and then its likeliest rival."""

    day: int
    products: np.ndarray  # catalog rows
    probability: np.ndarray
    parts: np.ndarray  # (terms, products): utility, against the average product on the shelf
    had_best_utility: bool


class _Explaining(Stage):
    """A purchase changes memory, so its reasons can only be read while it is made."""

    def __init__(self, choice: Choice, watched: np.ndarray) -> None:
        self._choice, self._watched = choice, watched
        self.latest: dict[int, Explanation] = {}

    def shop(self, block: Block) -> Block:
        if (seen := self._watched[block.consumer]).any():
            self._explain(block.take(seen))
        return block

    def _explain(self, block: Block) -> None:
        chances, on_sale = self._choice.probabilities(block), block.shelf.available[block.row]
        parts = self._choice.contributions(block)
        parts -= shelf_average(parts, on_sale)[..., None]
        for i, chosen in enumerate(np.asarray(block.chosen)):
            rivals = np.argsort(-chances[i], kind="stable")[:2]
            shown = np.array([chosen, *rivals[(rivals != chosen) & on_sale[i, rivals]][:1]])
            utility = parts[i].sum(axis=0)
            best = bool(utility[chosen] >= utility[on_sale[i]].max() - 1e-5)
            self.latest[int(block.consumer[i])] = Explanation(
                block.day, shown + block.products.start, chances[i, shown], parts[i][:, shown], best
            )


class WatchedModel(MarketModel):
    def __init__(self, market: Market, watched: np.ndarray) -> None:
        super().__init__(market)
        self.watched = np.zeros(len(market.population), bool)
        self.watched[watched] = True
        explaining = _Explaining(self.stages.choice, self.watched)
        self.stages.replace(explaining=explaining)
        self.choices = explaining.latest
        for earlier in market.history():  # so that a fitted market starts in its customers' own colours
            self.consumers.observe(earlier)

    def step(self) -> None:
        with threads_for(self.market):
            super().step()

    def reasons(self, row: int) -> pd.DataFrame:
        """Each term's part in the latest choice of a watched consumer: a column per product."""
        choice, rule = self.choices[row], self.market.coefficients
        names = [term.name for term in rule.terms]
        table = pd.DataFrame(choice.parts, names, self.market.catalog.ids[choice.products])
        return table[rule.beta[self.market.population.segment[row]] != 0]
