"""Sales totals as arrays of weeks by products, and a made-up market for them."""

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.runtime.errors import InputError
from calibration.data import Dataset
from calibration.job import Job
from calibration.replay.amounts import as_counts, totals_unit
from calibration.replay.panel import DEFAULT_FRACTION, MAX_DAYS, REGULAR_QUANTILE

PURCHASE_RATE = 0.25  # a week: totals cannot tell how often one customer buys
LEAST_WEEKS = 8
SURELY_SELLS = 8  # units a week: such a product sells nothing only when it is off the shelf
MOST_UNSEEN = 0.1  # of the weeks without a price, for a product's price moves to count
WEEK = pd.Timedelta(days=7)


class Weeks:
    """The first `training` weeks are for fitting. A week that is missing from the table is skipped."""

    def __init__(self, dataset: Dataset, job: Job) -> None:
        assert dataset.sales is not None
        self.dataset, self.job, sales = dataset, job, dataset.sales
        self.mondays = pd.DatetimeIndex(sales["week"].unique()).sort_values()
        if (self.mondays[-1] - self.mondays[0]).days > MAX_DAYS:
            raise InputError(f"The sales span more than {MAX_DAYS:,} days. Check their dates.")
        self.training = training = self._training_weeks()
        if (self.mondays[1:] - self.mondays[:-1]).min() > WEEK:
            raise InputError("The sales are further apart than a week. Give totals by week or by day.")
        products = dataset.products[dataset.products["product"].isin(sales["product"])]
        if "market" in products and products["market"].nunique() > 1:
            raise InputError("Sales totals are fitted one market at a time. Use `category: {market: NAME}`.")
        self.products = products.drop(columns=["market", "appeal", "appeal_error"], errors="ignore")
        self.ids = pd.Index(self.products["product"]).sort_values()
        self.products = self.products.set_index("product").loc[self.ids].reset_index()
        wide = {
            name: sales.pivot(index="week", columns="product", values=name).reindex(columns=self.ids)
            for name in ("units", "price", "promotion")
        }
        amounts = wide["units"].fillna(0).to_numpy(float)
        self.unit = totals_unit(amounts[:training], job)
        self.units = as_counts(amounts, self.unit)
        """Counted units, each of which stands for `unit` of the table's own."""
        known = wide["price"].where(wide["price"] > 0).fillna(self._by_week(dataset.prices, "price"))
        regular = known[:training].quantile(REGULAR_QUANTILE, interpolation="nearest")
        self.regular = regular.fillna(known.bfill().iloc[0]).to_numpy(float)
        self.known_price = known.to_numpy(float)
        calendar = self._by_week(dataset.promotions, None)
        self.promotion = np.fmax(wide["promotion"], calendar).fillna(0).to_numpy(np.float32)
        sold = self.units > 0
        # Each week is judged by the weeks up to it, so a held-out week changes no training shelf.
        usual = self.units.cumsum(axis=0) / np.maximum(sold.cumsum(axis=0), 1)
        idle = np.arange(len(sold))[:, None] - np.maximum.accumulate(np.arange(len(sold))[:, None] * sold)
        self.available = sold | ((usual > 0) & (usual * idle < SURELY_SELLS))
        # A slow seller shows a price only in a week that it sells, so its deals would seem always to work.
        unseen, offered = np.isnan(self.known_price), self.available[:training]
        self.patchy = (unseen[:training] & offered).sum(axis=0) > MOST_UNSEEN * offered.sum(axis=0)
        self.price = np.where(unseen | self.patchy, self.regular, self.known_price)

    def _training_weeks(self) -> int:
        holdout, count = self.job.holdout, len(self.mondays)
        if holdout.start:
            training = int((self.mondays + WEEK <= pd.Timestamp(holdout.start)).sum())
            if training == count:
                last = f"{self.mondays[-1]:%Y-%m-%d}"
                raise InputError(f"holdout.from: the last week begins on {last}. Give an earlier date.")
        else:
            training = count - int(
                count * (DEFAULT_FRACTION if holdout.fraction is None else holdout.fraction)
            )
        if training < LEAST_WEEKS:
            raise InputError(
                f"holdout: it leaves {training} weeks to fit on, and {LEAST_WEEKS} are the least. "
                "Hold out less, or give more weeks."
            )
        return training

    def _by_week(self, spells: pd.DataFrame | None, column: str | None) -> pd.DataFrame:
        """A price list's column, or 1 for a promotion, as it stands each Thursday."""
        values = np.full((len(self.mondays), len(self.ids)), np.nan)
        thursdays = self.mondays + pd.Timedelta(days=3)
        if spells is not None:
            rows = spells.sort_values("start", na_position="first", kind="stable")
            first = thursdays.searchsorted(rows["start"].fillna(thursdays[0]))
            ends = rows["end"].fillna(thursdays[-1]) if "end" in rows else [thursdays[-1]] * len(rows)
            stated = rows[column].where(rows[column] > 0) if column else np.ones(len(rows))
            places = self.ids.get_indexer(rows["product"])
            for a, b, j, value in zip(
                first, thursdays.searchsorted(ends, "right"), places, stated, strict=True
            ):
                values[a:b, j : j + 1 if j >= 0 else j] = value
        return pd.DataFrame(values, self.mondays, self.ids)

    def moves(self, values: np.ndarray) -> bool:
        """Whether these ever change for one product, in the training weeks."""
        seen = pd.DataFrame(np.where(self.available, values, np.nan)[: self.training])
        return bool((seen.max() - seen.min() > 1e-6 * seen.max()).any())

    def document(self, consumers: int) -> Document:
        """The market as a scenario, without behavior or history."""
        job, products = self.job, self.products
        regular = pd.Series(self.regular).fillna(products.get("price", np.nan))
        return {
            "name": job.name or "Fitted market",
            "seed": job.seed,
            "start": (self.mondays[-1] + WEEK).date(),
            "products": {"table": products.assign(price=regular, reference_price=regular)},
            "attributes": job.attributes,
            "categories": [name for name in products.columns[1:] if products[name].dtype.kind != "f"],
            "consumers": {"count": consumers, "purchase_rate": PURCHASE_RATE},
            "network": job.network.model_dump(exclude_unset=True) if job.network else {"kind": "none"},
            "scales": {"price": "product"} | job.scales.model_dump(exclude_unset=True),
        }
