"""Keys of a job that would change nothing, given its other keys or its kind of data. They are refused."""

from collections.abc import Callable, Iterable

from abm.runtime.errors import InputError
from abm.terms import Term, term_class
from abm.terms.base import TREMBLING_HAND, classes_in, parameters_of
from calibration.data import Dataset
from calibration.job import Job

Reasons = dict[str, str]  # why each key is idle


def refuse(idle: Reasons) -> None:
    for key, reason in idle.items():
        raise InputError(f"{key}: {reason}, so it would have no effect. Leave it out.")


def idle_in_all(each: Iterable[Reasons]) -> Reasons:
    """A key that several models share need only bear on one of them."""
    first, *others = each
    return {key: reason for key, reason in first.items() if all(key in other for other in others)}


def idle_parameters(fixed: Iterable[str], terms: Iterable[str]) -> Reasons:
    declared = {TREMBLING_HAND, *parameters_of(terms)}
    return {f"fixed.{name}": "no fitted term has this parameter" for name in fixed if name not in declared}


def idle_for_model(job: Job) -> Reasons:
    """What the job's terms and its way of fitting have no use for."""
    idle = idle_parameters(job.fixed, job.wanted_terms)
    if job.segments not in ("auto", 1):
        if not job.by_likelihood:
            idle["segments"] = "only `objective: log_loss` with `choice: logit` fits segments"
        elif job.per_person or job.holdout.rounds == "each":
            idle["segments"] = "fits per person or per round have no segments"
    if not job.shrinkage and job.goal != "shares" and not job.by_likelihood:
        idle["shrinkage"] = "a fit by hits has no prior on its weights"
    if job.per_person:
        for name in sorted(job.search.model_dump(exclude_defaults=True).keys() - {"evaluations"}):
            idle[f"search.{name}"] = "fits per person try a grid of `search.evaluations` points"
    return idle


def idle_for_data(job: Job, dataset: Dataset, compares: bool) -> Reasons:
    """What this kind of data has no use for. In rounds, each round of a person is a new consumer."""
    idle: Reasons = {}
    in_rounds = compares and "round" in dataset.purchases and "date" not in dataset.purchases
    if dataset.sales is not None or in_rounds:
        reason = "every round starts anew" if in_rounds else "sales totals name no customers"
        tables = ("consumers", "network", "ideal_points")
        idle |= {f"data.{name}": reason for name in tables if getattr(job.data, name) is not None}
    if dataset.offers is not None:
        if job.data.promotions is not None:
            idle["data.promotions"] = "a choice table gives promotions in a `promotion` column of its own"
        if job.data.prices is not None and dataset.offers["price"].isna().all():
            idle["data.prices"] = "a choice table gives prices in a `price` column of its own"
    if job.network and dataset.network is not None:
        idle["network"] = "`data.network` already says who is linked"
    places = dataset.products, dataset.consumers
    if job.crossing_minutes and not all(table is not None and "district" in table for table in places):
        idle["crossing_minutes"] = "the products and the consumers do not both have a `district`"
    if job.demand and (in_rounds or job.per_person or job.lab):
        idle["demand"] = "a laboratory task or a fit per person gives no market"
    return idle


def unread_warnings(job: Job, terms: Iterable[str]) -> list[str]:
    """Of what is kept in the fitted market, but that none of these terms reads.

    It is not refused, so that one `data` section can serve several models.
    """
    kinds = {kind for name in terms for kind in classes_in(name)}
    if any(not kind.__module__.startswith("abm.") for kind in kinds):  # a user's term may read anything
        return []
    given: dict[str, tuple[bool, Callable[[type[Term]], bool]]] = {
        "data.network": (job.data.network is not None, _watches),
        "network": (job.network is not None and job.network.kind not in ("none", "complete"), _watches),
        "lab.others_choices": (bool(job.lab and job.lab.others_choices), _watches),
        "data.ideal_points": (job.data.ideal_points is not None, lambda kind: kind.reads_ideal_points),
        "crossing_minutes": (job.crossing_minutes > 0, lambda kind: kind.reads_crossings),
    }
    return [
        f"`{key}` has no effect on this fit, as none of its terms reads it."
        for key, (is_given, reads) in given.items()
        if is_given and not any(map(reads, kinds))
    ]


def unread_by_totals(job: Job) -> list[str]:
    """Totals have one model. What describes customers is not refused, so that one job can serve a log too."""
    if job.rule != "logit":
        raise InputError("choice: sales totals are fitted with `logit`. Remove `choice`.")
    for name in job.stated_terms:
        kind = term_class(name)
        if kind.stable or kind.learns or kind.is_choice_mode:
            raise InputError(f"terms: {name} needs customers' own purchases, which sales totals lack.")
    keys = {"model", "terms", "extra_terms", "fixed", "network", "scales", "shrinkage"}
    return [
        f"`{key}` has no effect on sales totals, which are always fitted with price, deals, promotions, "
        "stock and season."
        for key in job.model_dump(include=keys, exclude_defaults=True)
    ]


def _watches(kind: type[Term]) -> bool:
    return kind.reads_network
