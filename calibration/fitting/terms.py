"""Which terms a job fits: those that it asks for, that suit its data, and that the data can tell."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from abm.runtime.errors import InputError
from abm.terms import Parameter, term_class
from abm.terms.base import parameters_of, plain_terms
from calibration.fitting.points import own_parameters, scaled, unscaled
from calibration.idle_keys import refuse
from calibration.replay.panel import Panel
from calibration.replay.recording import Recording

MAX_GROUPINGS = 3  # attributes that get a memory and a taste of their own
MOST_LEVELS = 0.6  # per product, for a label to group products and not just name them; a judgement
PRIOR_REACH = 2.5  # standard deviations, which hold 99% of a prior
ENDLESS = 100_000  # days: a half-life that fades nothing
LEAST_UNDATED_HALF_LIFE = 0.3  # purchases: each then leaves a tenth of the one before


def _groupings(panel: Panel) -> list[str]:
    """Labels that several products share: brand first, then the coarsest."""
    catalog = panel.market.catalog
    levels = {name: catalog.table[name].nunique() for name in catalog.attributes if name in panel.categories}
    shared = [
        name for name, count in levels.items() if 1 < count <= MOST_LEVELS * catalog.table[name].count()
    ]
    return sorted(shared, key=lambda name: (name != "brand", levels[name], name))[:MAX_GROUPINGS]


def terms_for(panel: Panel) -> list[str]:
    """The job's terms with `name:*` spelled out, and without `appeal`, which has no weight."""
    market, job, names = panel.market, panel.job, []
    for name in job.wanted_terms:
        kind = term_class(name)
        family, _, argument = name.partition(":")
        if kind.draws:
            raise InputError(f"terms: {name} draws its values at random, so it has no likelihood to fit.")
        if kind.is_choice_mode and not job.by_likelihood:
            raise InputError(f"terms: {name} is a chance, so set `objective: log_loss` and `choice: logit`.")
        if kind.reads_attributes and not market.catalog.space.names:
            raise InputError(f"{name} generalises over attributes, and the products have none. Give some.")
        if argument == "*":
            spelled = [f"{family}:{each}" for each in kind.arguments(market, _groupings(panel))]
            if not spelled and name in job.stated_terms:
                refuse({f"terms: {name}": "this data has nothing for the * to stand for"})
            names += spelled
        elif name in job.stated_terms or kind.suits(market, argument, panel.dated):
            names.append(name)
    appeal = plain_terms(names, lambda kind: kind.is_appeal)
    return [name for name in dict.fromkeys(names) if name not in appeal]


def has_learner(names: Iterable[str]) -> bool:
    return any(term_class(name).is_learner for name in names)


def can_interpolate(names: Sequence[str], parameters: Sequence[Parameter]) -> bool:
    """Whether every term is a coefficient's, and has at most one of these parameters, which is smooth."""
    single = all(len(own_parameters(name, parameters)) <= 1 for name in names)
    mixes = any(term_class(name).is_choice_mode for name in names)
    return single and not mixes and all(each.smooth for each in parameters)


def _ageless(parameter: Parameter, panel: Panel) -> bool:
    """Without dates a day is one of a customer's own purchases, so what others buy does not age."""
    return parameter.half_life_of == "others" and not panel.dated


def starting_settings(panel: Panel, names: Sequence[str]) -> dict[str, float]:
    settings = {}
    for name, each in parameters_of(names).items():
        settings[name] = panel.job.fixed.get(name, ENDLESS if _ageless(each, panel) else each.default)
    for each in free_parameters(panel, names):
        settings[each.name] = float(np.clip(each.default, *each.search_bounds))
    return settings


def free_parameters(panel: Panel, names: Sequence[str]) -> list[Parameter]:
    """Those to fit, with bounds that suit the log."""
    job = panel.job
    declared = [each for each in parameters_of(names).values() if each.name not in job.fixed]
    free = [_suited(each, panel, names) for each in declared if each.fit]
    optional = [each for each in declared if each.prior_spread and not (each.fit or _ageless(each, panel))]
    on_grid = job.per_person or job.holdout.rounds == "each"
    # Any other search pays dearly for each further parameter.
    if job.by_likelihood and not on_grid and can_interpolate(names, free + optional):
        free += map(_near_default, optional)
    return free


def _suited(parameter: Parameter, panel: Panel, names: Sequence[str]) -> Parameter:
    if parameter.half_life_of != "own":
        return parameter
    shortest, longest = parameter.search_bounds
    if plain_terms(names, lambda kind: kind.measures_taste):
        # A memory that the log does not see halve three times cannot be told from taste.
        longest = float(np.clip(np.ptp(panel.day[panel.training]) / 3, 5 * shortest, longest))
    return replace(parameter, fit=(shortest if panel.dated else LEAST_UNDATED_HALF_LIFE, longest))


def _near_default(parameter: Parameter) -> Parameter:
    centre = scaled(parameter, parameter.default)
    reach = PRIOR_REACH * parameter.prior_spread
    return replace(parameter, fit=(unscaled(parameter, centre - reach), unscaled(parameter, centre + reach)))


def varies(recording: Recording, name: str) -> bool:
    """Whether the term ever sets one product on a shelf apart from another."""
    for chunk in recording:
        values, offered = chunk.dense([name])[0], chunk.on_shelf
        own = values[np.arange(len(values)), chunk.chosen][:, None]
        if (np.abs(values - own) > 1e-6)[offered].any():
            return True
    return False
