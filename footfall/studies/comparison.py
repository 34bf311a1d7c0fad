"""A base against its variants, in paired runs on common random numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from itertools import product as combinations

import numpy as np
import pandas as pd

from abm.day import Replicate
from abm.ensemble import batches
from abm.market import Market
from abm.runtime.executor import spread
from footfall.studies.costs import Costs
from footfall.studies.gaps import Gap, rests_on_data, shelf_gaps, unfitted_weights
from footfall.studies.intervals import interval, is_uncertain
from footfall.studies.measures import AMOUNTS, EVERYONE, MEASURES, Groups, Measurement, measure
from footfall.studies.runs import ROUNDING, one_blas_thread, pick, ratio, stacked, threads_for
from footfall.studies.variants import (
    check_comparable,
    event_days,
    roles,
)

# Student's t makes a 90% interval 43%, 11% and 7% wider at these counts than a known variance would.
FEWEST_REPLICATES, REPLICATES, UNCERTAIN_REPLICATES = 4, 10, 16
PURCHASES_ENOUGH = 5_000_000  # over all replicates; counting noise on a 1% share is then below 0.5%


@dataclass
class Differences:
    """Each variant against the base, by its name."""

    base: Market
    variants: dict[str, Market]
    costs: Costs
    replicates: int
    fit_uncertainty: bool
    changed: dict[str, pd.Index]
    gaps: dict[str, list[Gap]]
    unanswered: list[str]
    inert: list[str]
    tables: dict[str, pd.DataFrame]


@dataclass
class _Paired:
    """Each side's runs at the fitted coefficients, and then at drawn ones if there are any."""

    base: list[list[Measurement]]
    variant: list[list[Measurement]]
    launches: bool
    """Only a launch is uncertain by a factor. Elsewhere one draw near zero would inflate the far end."""

    def contrast(self, read: Callable[[Measurement], np.ndarray], labels: pd.DataFrame) -> pd.DataFrame:
        before, after = (
            np.array([[np.ravel(read(run)) for run in runs] for runs in side])
            for side in (self.base, self.variant)
        )
        rounding = np.isclose(after, before, rtol=ROUNDING, atol=0)
        fitted, *drawn = np.where(rounding, 0, after - before)
        change, low, high = interval(fitted, drawn[0] if drawn else None, self.launches)
        table = labels.assign(
            base=before[0].mean(axis=0), value=after[0].mean(axis=0), change=change, low=low, high=high
        )
        return table.dropna(subset="change")


def _labels(*axes: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell of an array with these axes."""
    rows = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    return pd.concat(
        [axis.iloc[at].reset_index(drop=True) for axis, at in zip(axes, rows, strict=True)], axis=1
    )


def _run(
    shared: tuple[list[Market], Groups, list[np.ndarray]], job: tuple[int, list[Replicate]]
) -> list[Measurement]:
    markets, groups, costs = shared
    market, runs = job
    return measure(markets[market], groups, costs[market], runs)


def _enough(market: Market) -> int:
    """Replicates. A large market averages out its own noise."""
    purchases = market.population.purchase_rate.sum() * market.scenario.steps
    return int(np.clip(np.ceil(PURCHASES_ENOUGH / (1 + purchases)), FEWEST_REPLICATES, REPLICATES))


@one_blas_thread
def compare_markets(
    base: Market,
    variants: dict[str, Market],
    costs: Costs,
    count: int | None,
    first: int = 0,
    focus: pd.Index | None = None,
) -> Differences:
    """Run `count` replicates from `first` on. `focus` is a further set of products to measure."""
    markets = [base, *variants.values()]
    for market in markets:
        check_comparable(base, market)
        market.terms(market.coefficients.terms)  # replays the history once, before workers share the market
    parts = [roles(base, variant) for variant in variants.values()]
    named = {(str(number), role): ids for number, part in enumerate(parts) for role, ids in part.items()}
    groups = Groups(markets, named | ({} if focus is None else {("focus", "focus"): focus}))
    unit_costs = costs.per_unit(markets)
    fit_uncertainty = any(map(is_uncertain, markets))
    draws = [False, True] if fit_uncertainty else [False]
    replicates = range(first, first + (count or (UNCERTAIN_REPLICATES if fit_uncertainty else _enough(base))))
    each = batches(base, [Replicate(replicate, uncertain) for uncertain in draws for replicate in replicates])
    jobs = combinations(range(len(markets)), each)
    with threads_for(base, len(each[0])):
        done = chain(*spread(_run, (markets, groups, unit_costs), jobs, "Comparing"))
    runs = [[[next(done) for _ in replicates] for _ in draws] for _ in markets]
    launches = [not each.catalog.ids.isin(base.catalog.ids).all() for each in variants.values()]
    tables = {
        name: _tables(
            _Paired(runs[0], runs[number + 1], launches[number]), groups, str(number), base, variant
        )
        for number, (name, variant) in enumerate(variants.items())
    }
    gaps = {
        name: shelf_gaps(base, variant) + unfitted_weights(base, base, variant)
        for name, variant in variants.items()
    }
    unanswered = [
        name
        for name, own in tables.items()
        if gaps[name] and rests_on_data(base) and not pick(own["measures"], measure="units")["change"].any()
    ]
    inert = [
        name
        for name, own in tables.items()
        if not (own["measures"]["change"].any() or own["metrics"]["change"].any())
    ]
    for name in unanswered:
        tables[name] = {kind: _blanked(table) for kind, table in tables[name].items()}
    kinds = next(iter(tables.values()))
    joined = {kind: stacked({name: own[kind] for name, own in tables.items()}, "variant") for kind in kinds}
    if joined["metrics"].empty:
        del joined["metrics"]
    changed = {name: part["changed"] for name, part in zip(variants, parts, strict=True)}
    return Differences(
        base, variants, costs, len(replicates), fit_uncertainty, changed, gaps, unanswered, inert, joined
    )


def _blanked(table: pd.DataFrame) -> pd.DataFrame:
    """With the base's figures alone, since a zero would pass for an answer."""
    figures = table.select_dtypes(float).columns.difference(["base", "base_units"])
    return table.assign(**dict.fromkeys(figures, np.nan))


def _periods(paired: _Paired, changed: int, running: np.ndarray) -> pd.DataFrame:
    """Days before the first event belong to neither period. Those between two come after one."""
    days = np.array([running, np.logical_or.accumulate(running) & ~running])
    labels = pd.DataFrame({"period": ["during", "after"]})
    periods = paired.contrast(lambda run: days @ run.by_day[:, changed], labels).assign(days=days.sum(axis=1))
    return periods[periods["days"].between(1, len(running) - 1)]


def _tables(
    paired: _Paired, groups: Groups, number: str, base: Market, variant: Market
) -> dict[str, pd.DataFrame]:
    labels = groups.labels.to_frame(index=False)
    labels["level"] = labels["level"].replace(number, "role")

    def own(table: pd.DataFrame) -> pd.DataFrame:
        """Without the other variants' roles, and without roles if this one changes no product."""
        return table[~table["level"].str.isdigit() & ((table["level"] != "role") | has_roles)]

    changed, kin, rivals = (
        groups.labels.get_loc((number, role)) for role in ("changed", "own brand", "rivals")
    )
    has_roles = bool(groups.members[[changed]].sum())
    has_rest = has_roles and bool(groups.members[[kin, rivals]].sum())
    cells = _labels(pd.DataFrame({"segment": groups.segments}), labels, pd.DataFrame({"measure": MEASURES}))
    measures = own(paired.contrast(lambda run: run.totals, cells[["level", "name", "segment", "measure"]]))
    steps = pd.DataFrame({"step": range(1, base.scenario.steps + 1)})
    cells = _labels(steps, labels[: groups.followed], pd.DataFrame({"measure": AMOUNTS}))
    over_time = own(paired.contrast(lambda run: run.by_step, cells))
    sources = paired.contrast(
        lambda run: run.totals[0, [kin, rivals, 0], 0] * [-1, -1, 1],
        pd.DataFrame({"source": ["own brand", "rivals", "new demand"]}),
    )
    sources = sources.drop(columns=["base", "value"]).rename(columns={"change": "units"})
    periods = _periods(paired, changed - groups.named.start, event_days(base, variant))
    return {
        "effects": _effects(measures),
        "measures": measures,
        "sources": sources.assign(share=ratio(sources["units"], sources["units"].sum()))[: 3 * has_rest],
        "periods": periods[: 2 * has_roles],
        "over_time": over_time[(over_time["level"] != "product") | (over_time["measure"] == "units")],
        "metrics": _metrics(paired),
    }


def _effects(measures: pd.DataFrame) -> pd.DataFrame:
    rows = pick(measures, level="product", segment=EVERYONE)
    by_measure = {name: part.set_index("name").loc[:, "base":] for name, part in rows.groupby("measure")}
    effects = by_measure["units"].rename(columns={"base": "base_units", "value": "variant_units"})
    for money in ("revenue", "margin"):
        if money in by_measure and by_measure[money]["base"].any():
            effects = effects.join(by_measure[money][["change", "low", "high"]].add_prefix(f"{money}_"))
    return effects.rename_axis("product").reset_index()


def _metrics(paired: _Paired) -> pd.DataFrame:
    """What learners and platforms measure, where both markets measure it."""
    index = paired.base[0][0].metrics.index
    return paired.contrast(lambda run: run.metrics.reindex(index).to_numpy(), index.to_frame(index=False))
