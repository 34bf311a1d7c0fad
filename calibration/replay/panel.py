"""A dataset as a market and the arrays of its purchase lines, split into training and held-out."""

from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.market import Market
from abm.runtime.errors import InputError
from abm.state.catalog import NOT_ATTRIBUTES
from abm.state.network import NetworkSpec, edge_list
from abm.terms import term_class
from abm.terms.leaning import PREFIX
from calibration.data import Dataset
from calibration.data.lines import has_local_products
from calibration.data.other_categories import leanings
from calibration.job import Job
from calibration.replay.amounts import as_counts, purchase_unit
from calibration.replay.outcomes import listings_of, outcome_scales, outcomes_of, without_later_ratings

DEFAULT_FRACTION = 0.25  # held out: of a year, the last quarter
MIN_TRAINING = 10  # purchases; a judgement
MAX_DAYS = 40_000  # over a century, which only a wrong date gives
REGULAR_QUANTILE = 0.75  # of the prices paid, where the log does not give regular prices


def commonest(frame: pd.DataFrame, per: str, of: str) -> pd.Series:
    counts = frame.groupby([per, of]).size().sort_values(ascending=False, kind="stable").reset_index()
    return counts.drop_duplicates(per).set_index(per)[of]


def _home_market(log: pd.DataFrame, training: pd.DataFrame, per: str) -> pd.Series:
    """The commonest in the training lines, or else on a newcomer's first day."""
    first = log[log["day"] == log.groupby(per)["day"].transform("min")]
    return commonest(training, per, "market").combine_first(commonest(first, per, "market"))


class Panel:
    """Lines are sorted by day, local market and consumer. The log's last day is -1; without dates, a day
    is the customer's purchase count, from 0."""

    def __init__(self, dataset: Dataset, job: Job) -> None:
        self.dataset, self.job = dataset, job
        log = dataset.purchases
        self.dated = "date" in log
        self.start: date | None = (log["date"].max() + pd.Timedelta(days=1)).date() if self.dated else None
        log = log.assign(day=self.days_of(log["date"]) if self.dated else log["order"])
        if np.ptp(log["day"]) > MAX_DAYS:
            raise InputError(f"The log spans more than {MAX_DAYS:,} days or orders. Check its dates.")
        training = ~self._latest(log, job.holdout.start, job.holdout.fraction)
        if training.sum() < MIN_TRAINING:
            raise InputError(
                f"holdout: it leaves {training.sum()} purchases to fit on, and {MIN_TRAINING} are the least. "
                "Hold out less, or give a longer log."
            )
        if job.holdout.start and training.all():
            last = log["date"].max()
            raise InputError(f"holdout.from: the log ends on {last:%Y-%m-%d}. Give an earlier date.")
        self.market = self._market(log, log[training])
        catalog, population = self.market.catalog, self.market.population
        consumer = population.rows(log["customer"])
        product = catalog.rows(log["product"]).astype(np.int32)
        order = np.lexsort((product, consumer, catalog.local[product], log["day"]))
        self.log = log = log.iloc[order].reset_index(drop=True)
        self.consumer, self.product, self.training = consumer[order], product[order], training[order]
        self.day = log["day"].to_numpy(np.int64)
        self.local = catalog.local[self.product]
        self.store = self.stores_of(log).clip(0)
        self.number = log.groupby(["day", "customer"]).cumcount().to_numpy(np.uint64)
        self.price, self.quantity = log["price"].to_numpy(float), log["quantity"].to_numpy(float)
        self.outcome, self.listing = outcomes_of(log), listings_of(log)

    def __len__(self) -> int:
        return len(self.log)

    @cached_property
    def days_per_date(self) -> float:
        """More than one where the log is dated by week or month."""
        gaps = np.diff(np.unique(self.day))
        return float(np.median(gaps)) if len(gaps) else 1.0

    @cached_property
    def unit(self) -> float:
        """The quantity that one counted unit stands for."""
        return purchase_unit(self.quantity[self.training], self.job)

    @cached_property
    def counts(self) -> np.ndarray:
        """Each line's quantity in counted units."""
        return as_counts(self.quantity, self.unit)

    def days_of(self, dates: pd.Series) -> np.ndarray:
        return (dates - pd.Timestamp(self.start)).dt.days.to_numpy()

    def week_of(self, day: Any) -> Any:
        """Weeks that begin on Monday, counted from the one that holds day 0."""
        return (day + (self.start.weekday() if self.start else 0)) // 7

    def monday_of(self, week: np.ndarray) -> pd.DatetimeIndex:
        start = pd.Timestamp(self.start)
        return start + pd.to_timedelta(7 * week - start.weekday(), unit="D")

    def stores_of(self, table: pd.DataFrame) -> np.ndarray:
        """Positions among the market's stores: 0 for none in particular, -1 for one that it does not have."""
        if "store" not in table:
            return np.zeros(len(table), np.int32)
        return self.market.stores.get_indexer(table["store"].fillna("")).astype(np.int32)

    def _latest(self, log: pd.DataFrame, start: date | None, fraction: float | None) -> np.ndarray:
        fraction = DEFAULT_FRACTION if fraction is None else fraction
        if start and not self.dated:
            raise InputError("holdout.from: the log has no dates. Use `holdout: {fraction: 0.25}`.")
        if start:
            return (log["date"] >= pd.Timestamp(start)).to_numpy()
        if not self.dated:
            count = log.groupby("customer")["day"].transform("max") + 1
            return (log["day"] >= count - np.floor(count * fraction + 1e-9)).to_numpy()
        days = np.sort(log["day"])
        held = int(len(days) * fraction)
        return log["day"].to_numpy() >= (max(days[-held], days[0] + 1) if held else 0)

    @cached_property
    def validation(self) -> np.ndarray:
        """The latest quarter of the training lines, on which settings are chosen."""
        latest = np.zeros(len(self), bool)
        latest[self.training] = self._latest(self.log[self.training], None, DEFAULT_FRACTION)
        return latest

    def _products(self, log: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
        products = self.dataset.products.set_index("product")
        offers = self.dataset.offers
        if "market" not in products and "market" in log and has_local_products(log):
            products["market"] = _home_market(log, training, "product")
        if "market" in products:
            products["market"] = products["market"].fillna("other")
        if offers is not None:
            training = offers[offers["occasion"].isin(training["occasion"])]
        reference = regular_prices(training).reindex(products.index)
        # A price counts only once it has been seen, so a first sighting gives nothing away.
        first = log[log["day"] == log.groupby("product")["day"].transform("min")]
        listed = [regular_prices(table) for table in (self.dataset.prices, offers) if table is not None]
        for fallback in [products.get("price"), *listed, regular_prices(first) if self.dated else None]:
            reference = reference if fallback is None else reference.fillna(fallback)
        reference = reference.where(reference > 0)
        own = self.job.attributes or [name for name in products if name not in NOT_ATTRIBUTES]
        self.categories = [name for name in own if name in products and products[name].dtype.kind != "f"]
        products = products.drop(columns=["appeal", "appeal_error", "off_shelf"], errors="ignore")
        products = without_later_ratings(products, log).assign(**products.filter(self.job.attributes or []))
        return products.assign(price=reference, reference_price=reference).reset_index()

    def _consumers(self, log: pd.DataFrame, training: pd.DataFrame, products: pd.DataFrame) -> pd.DataFrame:
        dataset = self.dataset
        tables = [log, dataset.consumers, dataset.ideal_points, dataset.network]
        ids = [t[name] for t in tables if t is not None for name in ("customer", "neighbour") if name in t]
        consumers = pd.DataFrame(index=pd.Index(pd.concat(ids).unique(), name="customer"))
        if dataset.consumers is not None:
            ours = ["purchase_rate", "buy_probability", "quantity", "counted", "first_step", "last_step"]
            given = dataset.consumers.drop(columns=ours, errors="ignore").set_index("customer")
            consumers = consumers.join(
                given.rename(columns=lambda n: f"given_{n}" if n.startswith("segment") else n)
            )
        wanted = any(term_class(name).reads_leanings for name in self.job.wanted_terms)
        if wanted and dataset.other_categories is not None:
            found = leanings(dataset.other_categories, training["date"].max() + pd.Timedelta(days=1))
            consumers = consumers.join(
                found.add_prefix(PREFIX).drop(columns=consumers.columns, errors="ignore")
            )
        if "store" in log:
            consumers["store"] = commonest(training, "customer", "store")
        if "market" in products:
            where = log.assign(market=log["product"].map(products.set_index("product")["market"]))
            consumers["market"] = _home_market(where, where.loc[training.index], "customer")
            consumers["market"] = consumers["market"].fillna(products["market"].min())
        return consumers.reset_index()

    def _market(self, log: pd.DataFrame, training: pd.DataFrame) -> Market:
        job, dataset = self.job, self.dataset
        products = self._products(log, training)
        consumers = self._consumers(log, training, products)
        # Not leanings: the held-out period's newcomers have them too, and would rewire the network.
        traits = [n for n in consumers if n not in ("customer", "market") and not n.startswith(PREFIX)]
        known = consumers[traits].notna().to_numpy().any()
        # A few look-alike neighbours only add something once another term knows the whole market.
        local = {"kind": "similarity", "columns": traits} if known else {"kind": "none"}
        knows_market = job.wants(lambda kind: kind.is_log_sales)
        network: Any = job.network or (local if knows_market else {"kind": "complete"})
        if dataset.network is None and NetworkSpec.model_validate(network).kind == "complete":
            # The market's size scales the social term, and later newcomers are not known yet.
            consumers["counted"] = consumers["customer"].isin(training["customer"]).astype(float)
        scales = outcome_scales(training) | job.scales.model_dump(exclude_unset=True, exclude_none=True)
        if job.scales.price is None:
            level = training["price"].mean()
            common = float(level) if level > 0 else 1.0
            scales["price"] = "product" if job.wants(lambda kind: kind.is_appeal) else common
        kinds = {}
        if dataset.promotions is not None and self.dated:
            before = dataset.promotions[dataset.promotions["start"] <= training["date"].max()]
            spells = max(1, len(before.drop_duplicates(["product", "store", "start"])))
            kinds = (before["kind"].value_counts().sort_index() / spells).clip(upper=1).to_dict()
        self.document: Document = {
            "name": job.name or "Fitted market",
            "seed": job.seed,
            "step": "week" if self.dated else "day",
            "start": self.start,
            "products": {"table": products},
            "attributes": job.attributes,
            "categories": self.categories
            + [n for n in consumers.columns[1:] if consumers[n].dtype.kind != "f"],
            "consumers": {
                "table": consumers,
                "ideal_points": dataset.ideal_points,
                "unknown_tastes": "average",
            },
            "stores": {name: {} for name in log["store"].dropna().unique()} if "store" in log else {},
            "network": network if dataset.network is None else {"edges": dataset.network},
            "delivery": {"crossing_minutes": job.crossing_minutes} if job.crossing_minutes else None,
            "scales": scales,
            "promotion_kinds": kinds if len(kinds) > 1 else {},
            "history": log[["customer", "product", "day"]][:0],
        }
        """The market as a scenario, without behavior or history."""
        market = Market(self.document)
        self.document["attributes"] = market.catalog.attributes  # hours or a platform must not change them
        if market.scenario.network.kind not in ("none", "complete"):
            # Later versions of the consumers' table must not rewire it.
            self.document["network"] = {"edges": edge_list(market.network, market.population.ids)}
        return market


def regular_prices(table: pd.DataFrame) -> pd.Series:
    """Each product's usual undiscounted price."""
    paid = table.groupby("product")["price"].quantile(REGULAR_QUANTILE, interpolation="nearest")
    if "regular_price" not in table:
        return paid
    return table.groupby("product")["regular_price"].median().fillna(paid)
