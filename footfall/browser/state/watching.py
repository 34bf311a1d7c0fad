"""A market that remembers why some of its consumers chose as they did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.market import Market
from abm.model import MarketModel
from abm.state.occasions import Block, Purchases
from abm.terms.mixture import choice_probabilities
from abm.values import dense
from footfall.studies.runs import threads_for


@dataclass(frozen=True)
class Choice:
    """The chosen product comes first, and then its likeliest rival."""

    day: int
    products: np.ndarray  # catalog rows
    probability: np.ndarray
    parts: np.ndarray  # (terms, products): utility, against the average product on the shelf
    had_best_utility: bool


class WatchedModel(MarketModel):
    """A purchase changes memory, so its reasons can only be read while it is made."""

    def __init__(self, market: Market, watched: np.ndarray) -> None:
        super().__init__(market)
        self.watched = np.zeros(len(market.population), bool)
        self.watched[watched] = True
        self.choices: dict[int, Choice] = {}
        for earlier in market.history():  # so that a fitted market starts in its customers' own colours
            self.last_product.put(earlier.consumer, earlier.product)

    def step(self) -> None:
        with threads_for(self.market):
            super().step()

    def shop(self, block: Block) -> Purchases:
        bought = super().shop(block)
        if len((seen := bought.take(self.watched[bought.consumer])).consumer):
            self._explain(block.take(np.isin(block.key, seen.key)), seen)
        return bought

    def _explain(self, block: Block, bought: Purchases) -> None:
        values, beta = self.values(block), self.coefficients.beta[block.segment]
        chances, on_sale = (
            choice_probabilities(block, values, self.coefficients),
            block.shelf.available[block.row],
        )
        parts = np.stack([dense(forms, block.shape) for forms in values] or [np.zeros(block.shape)], axis=1)
        parts = np.where(on_sale[:, None], parts * (beta[..., None] if values else 0), np.nan)
        parts -= np.nanmean(parts, axis=2, keepdims=True)
        for i, chosen in enumerate(bought.product - block.products.start):
            rivals = np.argsort(-chances[i], kind="stable")[:2]
            shown = np.array([chosen, *rivals[(rivals != chosen) & on_sale[i, rivals]][:1]])
            utility = parts[i].sum(axis=0)
            best = bool(utility[chosen] >= np.nanmax(utility) - 1e-5)
            choice = Choice(
                block.day, shown + block.products.start, chances[i, shown], parts[i][:, shown], best
            )
            self.choices[int(bought.consumer[i])] = choice

    def reasons(self, row: int) -> pd.DataFrame:
        """Each term's part in the latest choice of a watched consumer: a column per product."""
        choice, terms = self.choices[row], [term.name for term in self.coefficients.terms]
        table = pd.DataFrame(choice.parts[: len(terms)], terms, self.market.catalog.ids[choice.products])
        return table[self.coefficients.beta[self.market.population.segment[row]] != 0]
