"""The questions that the made-up world has answers to, put to a fitted market through forecasts."""

import numpy as np
import pandas as pd

import footfall
from tests.volume.world import SETTLING_WEEKS, World

WEEKS = SETTLING_WEEKS + 13


def list_prices(world: World) -> pd.DataFrame:
    products = [f"P{number:03}" for number in range(world.products)]
    return pd.DataFrame({"product": products, "price": world.list_prices})


def answers_of(fit, world: World) -> dict[str, float]:
    """By their names in `Answers`."""
    listed = list_prices(world)
    first = np.arange(len(listed)) == 0

    def sales(plan):
        without_errors = {"uncertainty": None, "demand.season": None}
        weekly = footfall.forecast(fit, plan, weeks=WEEKS, overrides=without_errors).by_product
        table = weekly.pivot(index="week", columns="product", values="units")
        return table.reindex(columns=listed["product"], fill_value=0).to_numpy()[SETTLING_WEEKS:]

    week = pd.Timestamp(fit.scenario.start) + pd.Timedelta(weeks=SETTLING_WEEKS)
    deal = listed[:1].assign(week=week, price=0.7 * listed["price"][0], deal=1)
    usual = sales(listed)
    extra = sales(pd.concat([listed, deal])) - usual
    dearer = sales(listed.assign(price=listed["price"] * 1.1**first))
    all_dearer = sales(listed.assign(price=listed["price"] * 1.1))
    delisted = sales(listed.assign(available=1 - first))
    return {
        "own_elasticity": np.log(dearer[:, 0].sum() / usual[:, 0].sum()) / np.log(1.1),
        "category_elasticity": np.log(all_dearer.sum() / usual.sum()) / np.log(1.1),
        "deal_lift": extra[0, 0] / usual[0, 0],
        "category_growth": extra[0].sum() / extra[0, 0],
        "left_after_dip": extra.sum() / extra[0, 0],
        "lost_on_delisting": (usual.sum() - delisted.sum()) / usual[:, 0].sum(),
    }
