"""What customers buy in the rest of the store informs the category, from the training period alone."""

import numpy as np
import pandas as pd
import pytest

import footfall

JARS = pd.DataFrame(
    {
        "product": list("abcdef"),
        "brand": ["Own", "A", "B"] * 2,
        "price": [2, 2, 2, 4, 4, 4],
        "category": "jars",
    }
)
TINS = JARS.assign(product=list("uvwxyz"), category="tins")
PRODUCTS = pd.concat([JARS, TINS], ignore_index=True)


@pytest.fixture(scope="module")
def log():
    """All buy many tins and two jars. Odd customers like the own brand, and every third dear things."""
    luck, people = np.random.default_rng(1), np.arange(900)
    utility = 2 * np.outer(people % 2, JARS["brand"] == "Own") + 2 * np.outer(
        people % 3 == 0, JARS["price"] > 3
    )
    parts = []
    for shelf, times in ((TINS, 40), (JARS, 2)):
        who = people.repeat(times)
        chosen = (utility[who] + luck.gumbel(size=(len(who), 6))).argmax(axis=1)
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(luck.integers(180, size=len(who)), unit="D")
        parts.append(shelf.iloc[chosen][["product", "price"]].assign(customer=who.astype(str), date=dates))
    return pd.concat(parts, ignore_index=True)


def fit(log):
    data = {"transactions": log, "products": PRODUCTS, "category": "jars"}
    return footfall.calibrate(
        {"data": data, "holdout": {"from": "2024-05-10"}, "search": {"evaluations": 24}}
    )


def test_other_categories_tell_tastes_and_the_saved_market_keeps_them(log, tmp_path):
    whole, alone = fit(log), fit(log[log["product"].isin(JARS["product"])])
    assert whole.summary["holdout"]["log_loss"] < alone.summary["holdout"]["log_loss"] - 0.08
    assert not any(name.startswith("leaning") for name in alone.summary["weights"])
    whole.save(tmp_path / "fit")
    bought = footfall.run(tmp_path / "fit", transactions=True).transactions
    own = bought["product"].isin(["a", "d"]).groupby(bought["customer"].astype(int) % 2).mean()
    assert list(own) == pytest.approx([1 / 3, np.e**2 / (np.e**2 + 2)], abs=0.07)


def test_other_categories_held_out_lines_reach_nothing(log):
    later = (log["date"] >= "2024-05-10") & log["product"].isin(TINS["product"])
    changed = log.assign(product=log["product"].mask(later, "u"), price=log["price"].mask(later, 9))
    assert fit(changed).summary["holdout"] == fit(log).summary["holdout"]


def test_who_first_buys_in_the_held_out_period_does_not_move_the_fit(log):
    earlier = (log["date"] < "2024-05-10") | log["product"].isin(TINS["product"])
    kept = log[earlier | (log["customer"].astype(int) % 2 == 0)]
    assert fit(kept).summary["weights"] == fit(log).summary["weights"]
