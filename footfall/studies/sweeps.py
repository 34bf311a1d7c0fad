"""A scenario over a grid of settings, or the Sobol or Morris sensitivity of its results."""

import json
import math
from dataclasses import dataclass
from itertools import product as combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from abm.day import Replicate
from abm.market import Market
from abm.runtime.errors import InputError, blame, suggest
from abm.runtime.executor import spread
from abm.runtime.files import write_atomically
from abm.scenario import Scenario, load_scenario
from footfall.studies.gaps import Gap, rests_on_data, shelf_gaps, unfitted_weights
from footfall.studies.intervals import interval
from footfall.studies.measures import MEASURES, Groups, measure
from footfall.studies.runs import ROUNDING, one_blas_thread
from footfall.studies.sensitivity import Sensitivity
from footfall.studies.study import Study
from footfall.studies.variants import departing_from
from footfall.studies.varied_keys import refuse_new_column

MAX_RUNS = 200_000


class SweepStudy(Study):
    """A scenario, run over many settings."""

    method: Literal["grid", "sobol", "morris"] = "grid"
    """`grid` tries every combination. `sobol` splits the results' variance; `morris` ranks more cheaply."""
    vary: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    """Scenario keys as `--set` names them, each with its values for a grid, or else [low, high].
    A percentage is a part of the scenario's value, unless the key holds a share, as a discount does."""
    samples: int | None = Field(None, ge=2)
    """Sobol's base samples (64 by default, and a power of 2), or Morris's trajectories (10)."""
    measure: str | None = None
    """The result that the report leads with; by default the share of the `focus`, or else revenue."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        samples = self.samples or 64
        points = samples * (len(self.vary) + 2)  # in Saltelli's design, and about so in Morris's
        if self.method == "grid":
            points = math.prod(map(len, self.vary.values()))
        if points * self.runs_per_point > MAX_RUNS:
            raise ValueError(f"that is {points * self.runs_per_point:,} runs, of {MAX_RUNS:,} at most")
        if self.method == "grid" and self.samples:
            raise ValueError("a grid tries every combination, so leave out `samples`, or choose a `method`")
        if "replicates" in self.vary or ("seed" in self.vary and self.seed is not None):
            raise ValueError("vary: the study's own `replicates` and `seed` hold at every point")
        if self.method == "sobol" and samples.bit_count() != 1:
            raise ValueError("Sobol needs `samples` to be a power of 2, such as 64")
        return self

    @property
    def runs_per_point(self) -> int:
        return self.replicates or (3 if self.method == "grid" else 1)

    def scenario_at(self, point: dict[str, Any]) -> Scenario:
        return load_scenario(self.scenario, point, None if "seed" in point else self.seed)


@dataclass
class Swept:
    spec: SweepStudy
    base: Market
    leading: str
    """The measure that the study is about."""
    gaps: dict[str, list[Gap]]
    idle: list[str]
    """The keys that move nothing."""
    answered: bool
    tables: dict[str, pd.DataFrame]


def _run_point(shared: tuple[SweepStudy, Market], scenario: Scenario) -> dict[str, dict[str, Any]]:
    """Each measure's value in each replicate, and each product's mean units."""
    spec, base = shared
    market = departing_from(base, scenario)
    with blame("focus"):
        focus = spec.focus.ids(market) if spec.focus else market.catalog.ids
    groups = Groups([market], {("focus", "focus"): focus})
    [cost] = spec.per_unit([market])
    runs = measure(market, groups, cost, [*map(Replicate, range(spec.runs_per_point))])
    totals = np.array([run.totals[0] for run in runs])
    products = totals[:, -len(groups.products) :]
    measures = {name: totals[:, 1, i] for i, name in enumerate(MEASURES) if spec.focus or name != "share"}
    measures["herfindahl"] = (products[..., MEASURES.index("share")] ** 2).sum(axis=1)
    for metric, segment in runs[0].metrics.index:
        values = [run.metrics.get((metric, segment), np.nan) for run in runs]
        measures[f"{metric}:{segment}".removesuffix(":all")] = np.array(values)
    units = dict(zip(groups.products, products[..., 0].mean(axis=0).tolist(), strict=True))
    return {"measures": {name: values.tolist() for name, values in measures.items()}, "units": units}


def _run_all(
    spec: SweepStudy, base: Market, scenarios: list[Scenario], folder: Path | None, leading: str
) -> list[dict[str, Any]]:
    done = {
        int(file.stem): json.loads(file.read_bytes())
        for file in (folder.glob("[0-9]*.json") if folder else ())
    }
    todo = [number for number in range(len(scenarios)) if number not in done]
    for number, result in zip(
        todo, spread(_run_point, (spec, base), [scenarios[n] for n in todo], "Sweeping"), strict=True
    ):
        if leading not in result["measures"]:
            raise InputError(f"measure: there is no '{leading}'. {suggest(leading, result['measures'])}")
        done[number] = result
        if folder:
            write_atomically(folder / f"{number}.json", json.dumps(result))
    return [done[number] for number in range(len(scenarios))]


def _shown(values: pd.Series) -> pd.Series:
    """Numbers where all values are, and otherwise text."""
    text = values.astype(str)
    numbers = pd.to_numeric(text, errors="coerce")
    return numbers if numbers.notna().all() and not text.str.match("0[0-9]").any() else text


def _gaps_by_key(spec: SweepStudy, base: Market) -> dict[str, list[Gap]]:
    """What the market cannot answer about each key. The others stay at their last values meanwhile."""
    last = {key: values[-1] for key, values in spec.vary.items()}
    final = departing_from(base, spec.scenario_at(last))
    gaps = {}
    for key, values in spec.vary.items():
        first = departing_from(base, spec.scenario_at(last | {key: values[0]}))
        refuse_new_column(key, base, first)
        gaps[key] = shelf_gaps(first, final) + unfitted_weights(base, first, final)
    return gaps


def _moves(settings: pd.DataFrame, results: pd.DataFrame, key: str) -> bool:
    """Whether any result differs between two points that differ in this key alone."""
    others = [settings[other] for other in settings if other != key] or [np.zeros(len(settings))]
    alike = results.groupby(others)
    return bool((alike.max() - alike.min() > ROUNDING * results.abs().max()).any(axis=None))


@one_blas_thread
def run_sweep(spec: SweepStudy, base: Market, checkpoints: Path | None) -> Swept:
    scenario = base.scenario
    design = None
    if spec.method != "grid":
        design = Sensitivity(spec.method, spec.vary, spec.scenario_at, spec.samples, scenario.seed)
    values = design.points if design else combinations(*spec.vary.values())
    points = [dict(zip(spec.vary, row, strict=True)) for row in values]
    leading = spec.measure or ("share" if spec.focus else "revenue")
    scenarios = [spec.scenario_at(point) for point in points]
    gaps = _gaps_by_key(spec, base)
    results = _run_all(spec, base, scenarios, checkpoints, leading)
    settings = (
        pd.DataFrame(points, range(1, len(points) + 1), dtype=object).apply(_shown).rename_axis("point")
    )
    each_run = [
        pd.DataFrame(result["measures"]).rename(index=lambda number: number + 1) for result in results
    ]
    runs = pd.concat(each_run, keys=settings.index, names=["point", "replicate"]).dropna(axis=1, how="all")
    by_replicate = runs.to_numpy().reshape(len(points), spec.runs_per_point, -1).swapaxes(0, 1)
    means, low, high = interval(by_replicate)
    cells = pd.MultiIndex.from_product([settings.index, runs.columns], names=["point", "measure"])
    estimates = pd.DataFrame({"value": means.ravel(), "low": low.ravel(), "high": high.ravel()}, cells)
    units = pd.concat(
        [pd.Series(result["units"]) for result in results], keys=settings.index, names=["point", "product"]
    )
    by_product = units.unstack()
    everything = pd.DataFrame(means, settings.index).join(by_product)
    varied = [key for key in spec.vary if settings[key].nunique() > 1]
    idle = [key for key in varied if not gaps[key] and not _moves(settings, everything, key)]
    moves_units = any(_moves(settings, by_product, key) for key in varied)
    answered = moves_units or not (rests_on_data(base) and any(gaps.values()))
    if not answered:  # a flat line would pass for an answer
        runs, estimates, units = (table * np.nan for table in (runs, estimates, units))
    tables = {
        "points": settings.join(estimates).reset_index(),
        "runs": settings.join(runs).reset_index(),
        "products": units.rename("units").reset_index(),
    }
    if design and answered:
        tables["sensitivity"] = design.indices(pd.DataFrame(means, columns=runs.columns))
    return Swept(spec, base, leading, gaps, idle, answered, tables)
