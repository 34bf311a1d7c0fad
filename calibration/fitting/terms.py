"""Which terms a job fits: those that it asks for, that suit its data, and that the data can tell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm.runtime.errors import InputError
from abm.terms import Parameter, term_class
from abm.terms.leaning import PREFIX
from abm.terms.lookalikes import MAX_PRODUCTS
from calibration.idle_keys import refuse
from calibration.replay.panel import Panel
from calibration.replay.tape import Tape

MAX_GROUPINGS = 3  # attributes that get a memory and a taste of their own
MAX_STORE_CELLS = 20_000_000
TRACKING = ("popularity", "trend", "past_deals")  # these follow a product's appeal through a log


def _groupings(panel: Panel) -> list[str]:
    """Labels that several products share: brand first, then the coarsest."""
    catalog = panel.market.catalog
    levels = {name: catalog.table[name].nunique() for name in catalog.attributes if name in panel.categories}
    shared = [name for name, count in levels.items() if 1 < count <= 0.6 * catalog.table[name].count()]
    return sorted(shared, key=lambda name: (name != "brand", levels[name], name))[:MAX_GROUPINGS]


def _arguments(panel: Panel, family: str) -> list[str]:
    if family == "promotion":
        return list(panel.market.scenario.promotion_kinds)
    if family == "leaning":
        columns = {name.partition("=")[0] for name in panel.market.population.table}
        return [name for name in ("price", *_groupings(panel)) if PREFIX + name in columns]
    return _groupings(panel)


def terms_for(panel: Panel) -> list[str]:
    """The job's terms with `name:*` spelled out, and without `appeal`, which has no weight."""
    market, job = panel.market, panel.job
    unsuited = {"appeal"}
    if not job.terms:
        # Without dates, memory already fades by purchases, as recency does.
        unsuited |= {"last_choice"} if panel.dated else {"recency", "trend", "past_deals"}
        if not 2 < len(market.stores) <= MAX_STORE_CELLS / len(market.catalog):
            unsuited.add("popularity:store")
        if np.bincount(market.catalog.local).max() > MAX_PRODUCTS:
            unsuited.add("lookalikes")
        unsuited -= set(job.extra_terms) - {"appeal"}
    names = []
    for name in job.wanted_terms:
        family, _, argument = name.partition(":")
        if term_class(name).draws:
            raise InputError(f"terms: {name} draws its values at random, so it has no likelihood to fit.")
        if term_class(name).followed_alone and (job.goal, job.rule) != ("log_loss", "logit"):
            raise InputError(f"terms: {name} is a chance, so set `objective: log_loss` and `choice: logit`.")
        if family.startswith("gp_") and not market.catalog.space.names:
            raise InputError(f"{name} generalises over attributes, and the products have none. Give some.")
        if argument == "*":
            names += (spelled := [f"{family}:{each}" for each in _arguments(panel, family)])
            if not spelled and name in job.stated_terms:
                refuse({f"terms: {name}": "this data has nothing for the * to stand for"})
        elif name not in unsuited:
            names.append(name)
    return list(dict.fromkeys(names))


def starting_settings(panel: Panel, names: list[str]) -> dict[str, float]:
    declared = {each.name: each.default for name in names for each in term_class(name).parameters}
    if not panel.dated:  # a day is then a purchase, and what others buy does not age
        declared |= {
            name: 100_000 for name in ("popularity_half_life", "social_half_life") if name in declared
        }
    return declared | {name: value for name, value in panel.job.fixed.items() if name in declared}


def free_parameters(panel: Panel, names: Sequence[str]) -> list[Parameter]:
    declared = {each.name: each for name in names for each in term_class(name).parameters}
    if memory := declared.get("memory_half_life"):
        shortest, longest = memory.search_bounds
        if "taste" in names:  # a memory that outlasts the log cannot be told from taste
            longest = float(np.clip(np.ptp(panel.day[panel.training]) / 3, 10, longest))
        declared[memory.name] = replace(memory, fit=(shortest if panel.dated else 0.3, longest))
    return [each for each in declared.values() if each.fit and each.name not in panel.job.fixed]


def varies(tape: Tape, name: str) -> bool:
    """Whether the term ever sets one product on a shelf apart from another."""
    for chunk in tape:
        values, offered = chunk.dense([name])[0], (chunk.absent.values == 0)[chunk.absent.row]
        own = values[np.arange(len(values)), chunk.chosen][:, None]
        if (np.abs(values - own) > 1e-6)[offered].any():
            return True
    return False
