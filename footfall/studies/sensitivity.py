"""Sobol's and Morris's designs and indices, by SALib."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from footfall.studies.intervals import CONFIDENCE
from footfall.studies.runs import ROUNDING, stacked


class Sensitivity:
    """`load` checks a point, and tells which keys take whole numbers only."""

    def __init__(
        self,
        method: str,
        vary: dict[str, list[Any]],
        load: Callable[[dict[str, Any]], object],
        samples: int | None,
        seed: int,
    ) -> None:
        from SALib.sample import morris, sobol  # slow to import, and a grid does without them

        self.method = method
        self.seed = seed % 2**31 + 1  # SALib takes 0 for no seed
        bounds = np.array([_bounds(key, listed) for key, listed in vary.items()])
        whole = [_takes_whole_numbers(key, ends, load) for key, ends in zip(vary, bounds, strict=True)]
        self.problem: dict[str, Any] = {"num_vars": len(vary), "names": list(vary), "bounds": bounds.tolist()}
        if method == "sobol":
            self.sample = sobol.sample(self.problem, samples or 64, calc_second_order=False, seed=self.seed)
        else:
            self.sample = morris.sample(self.problem, samples or 10, seed=self.seed)
        self.points = [
            [round(x) if w else x for x, w in zip(row, whole, strict=True)] for row in self.sample.tolist()
        ]

    def indices(self, results: pd.DataFrame) -> pd.DataFrame:
        """measure, key, importance (Sobol's total index or Morris's mu*), low, high, and further indices."""
        return stacked({name: self._of(values.to_numpy()) for name, values in results.items()}, "measure")

    def _of(self, values: np.ndarray) -> pd.DataFrame:
        from SALib.analyze import morris, sobol

        names = {
            "sobol": ("ST", {"first_order": "S1"}),
            "morris": ("mu_star", {"mean_effect": "mu", "sigma": "sigma"}),
        }
        main, others = names[self.method]
        settings = {"conf_level": CONFIDENCE, "seed": self.seed}
        found: Any
        if not np.ptp(values) > ROUNDING * np.abs(values).max():  # constant, or missing somewhere
            nothing = np.zeros(self.problem["num_vars"]) * values.sum()
            found = dict.fromkeys([main, f"{main}_conf", *others.values()], nothing)
        elif self.method == "sobol":
            found = sobol.analyze(self.problem, values, calc_second_order=False, **settings)
        else:
            found = morris.analyze(self.problem, self.sample, values, **settings)
        importance, reach = np.asarray(found[main]), np.asarray(found[f"{main}_conf"])
        table = {
            "key": self.problem["names"],
            "importance": importance,
            "low": (importance - reach).clip(0),
            "high": importance + reach,
        }
        return pd.DataFrame(table | {name: np.asarray(found[key]) for name, key in others.items()})


def _bounds(key: str, listed: list[Any]) -> list[float]:
    ends = pd.to_numeric(pd.Series(map(str, listed)), errors="coerce").astype(float).tolist()
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise InputError(f"vary.{key}: sensitivity needs two numbers, the lower one first.")
    return ends


def _takes_whole_numbers(key: str, ends: np.ndarray, load: Callable[[dict[str, Any]], object]) -> bool:
    try:
        load({key: float(ends[0] + (ends[1] - ends[0]) / np.pi)})
    except InputError:
        load({key: round(ends[0]) if ends[0].is_integer() else float(ends[0])})
        return True
    return False
