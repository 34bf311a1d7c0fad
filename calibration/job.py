"""The schema of a calibration job."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from abm.io.schema import Names, Strict, UnknownKey
from abm.runtime.errors import suggest
from abm.stages.demand import DemandSpec
from abm.state.network import NetworkSpec
from abm.state.space import Scales
from abm.terms import TERMS, Parameter, Term, declared_parameters
from abm.terms.base import TREMBLING_HAND, plain_terms
from calibration.data import DataSpec
from calibration.search import SearchSettings

Objective = Literal["log_loss", "hit_rate", "shares"]
Rule = Literal["logit", "max"]


class Model(NamedTuple):
    terms: tuple[str, ...]  # `name:*` stands for each categorical attribute, or each kind of promotion
    choice: Rule
    objective: Objective
    tries_segments: bool = False


_SOURCE_TERMS = ("ideal_point", "price", "promotion", "social")
_FULL_TERMS = (
    *("appeal", *_SOURCE_TERMS, "promotion:*"),
    *("memory", "memory:*", "recency", "last_choice"),
    *("taste", "taste:*", "loyalty", "lookalikes", "leaning:*"),
    *("popularity", "popularity:store", "trend", "past_deals"),
)
LEARNERS = {
    "delta_rule": ("delta_mean",),
    "win_stay_lose_shift": ("win_stay",),
    "mean_tracker": ("tracker_mean",),
    "directed_exploration": ("tracker_mean", "tracker_uncertainty"),
    "random_exploration": ("tracker_confidence",),
    "directed_and_random": ("tracker_mean", "tracker_uncertainty", "tracker_confidence"),
    "gp_mean": ("gp_mean",),
    "gp_ucb": ("gp_mean", "gp_uncertainty"),
    "decision_biasing": ("delta_mean", "copying"),
    "value_shaping": ("shaped_mean",),
}
MODELS = {
    "max_utility": Model(_SOURCE_TERMS, "max", "hit_rate"),
    "habitual": Model((*_SOURCE_TERMS, "memory"), "max", "hit_rate"),
    "full": Model(_FULL_TERMS, "logit", "log_loss", tries_segments=True),
    **{name: Model(terms, "logit", "log_loss") for name, terms in LEARNERS.items()},
}


class Rival(Strict):
    """One of the models that a job compares."""

    model: str | None = None
    """A named model; by default the one that this entry is called."""
    terms: Names | None = None
    """Terms to fit in place of a named model's."""
    extra_terms: Names = []  # noqa: RUF012
    """Terms to fit beside them, in this model alone."""
    fixed: dict[str, float] = {}  # noqa: RUF012
    """Values to hold in this model alone."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.model and self.terms:
            raise ValueError("give `model` or `terms`. To add terms to a model, use `extra_terms`")
        return self


class Lab(Strict):
    """How a laboratory task was run. A `round` column in the log restarts beliefs in any case."""

    reveals: int = Field(0, ge=0)
    """How many trials at the start of each round were shown or forced. They teach, and are not scored."""
    others_choices: dict[str, str] = {}  # noqa: RUF012
    """For each product, the log's column that counts the choices of it which the person could see."""
    own_choice_counted: bool = False
    """Whether those counts include the person's own previous choice, which is then taken off."""

    @model_validator(mode="after")
    def _has_counts(self) -> Self:
        if self.own_choice_counted and not self.others_choices:
            raise ValueError("`own_choice_counted` is about the counts in `others_choices`. Give those too")
        return self

    @property
    def columns(self) -> dict[str, str]:
        """The counts, as entries of `data.columns`."""
        return {f"others who chose {product}": header for product, header in self.others_choices.items()}


class Holdout(Strict):
    start: date | None = Field(None, alias="from")
    """The first date that the fit may not see."""
    fraction: float | None = Field(None, ge=0, le=0.9)
    """The latest share of the purchases, or without dates of each customer's. 0 fits on everything."""
    rounds: Literal["each"] | Annotated[int, Field(ge=1)] | None = None
    """In a log with rounds: how many of each person's last ones, or `each` to leave one out at a time."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.start, self.fraction, self.rounds)) > 1:
            raise ValueError("give `from` or `fraction` or `rounds`, and set the others to null")
        return self


class Job(Strict):
    """A calibration: which data, which model, and how to search."""

    name: str | None = None
    """A title for the report and the fitted market."""
    data: DataSpec
    """The tables to calibrate on."""
    holdout: Holdout = Field(default_factory=lambda: Holdout())
    """What is kept from the fit to score it; by default the latest quarter of the purchases."""
    model: str = "full"
    """`full`, `habitual`, `max_utility` or a learner such as `gp_ucb`: terms, a rule and an objective."""
    terms: Names | None = None
    """Terms to fit in place of the model's."""
    extra_terms: Names = []  # noqa: RUF012
    """Terms to fit beside the model's."""
    compare_models: dict[str, Rival] = {}  # noqa: RUF012
    """Models to fit and rank by held-out log loss: a list of names, or settings under a name for each."""
    per_person: bool = False
    """Whether each person gets weights and parameters of their own."""
    lab: Lab | None = None
    """Free reveals and others' observed choices, in a laboratory task."""
    objective: Objective | None = None
    """What the search minimises, in place of the model's default."""
    choice: Rule | None = None
    """The choice rule, in place of the model's. Log loss implies `logit` unless this says `max`."""
    fixed: dict[str, float] = {}  # noqa: RUF012
    """Values to hold and not fit: `trembling_hand`, or a parameter such as `memory_half_life`."""
    segments: Literal["auto"] | Annotated[int, Field(ge=1, le=8)] = "auto"
    """How many latent segments. `auto` gives `full` up to three, while each improves validation."""
    shrinkage: bool = True
    """False gives plain maximum likelihood: no prior on coefficients or appeal, and no sign constraint."""
    attributes: Names | None = None
    """The product columns that ideal points and likeness use; by default all."""
    network: NetworkSpec | None = None
    """A network to generate where the data has none. By default `full` links customers who are alike in
    store and demographics, and models without `popularity` link everyone."""
    scales: Scales = Field(default_factory=lambda: Scales())
    """References for the terms, as in a scenario."""
    demand: DemandSpec | None = None
    """Stated category demand, such as {category_elasticity: -0.5}, in place of what the log shows."""
    crossing_minutes: float = Field(0, ge=0, le=1000)
    """What delivery from another `district` adds to `delivery_time`. Products and consumers need one each."""
    search: SearchSettings = Field(default_factory=lambda: SearchSettings())
    """The method and its budget."""
    seed: int = Field(1, ge=0)
    """Decides the search, the samples and the backtest's random draws."""

    @field_validator("model")
    @classmethod
    def _known_model(cls, model: str) -> str:
        if model not in MODELS:
            raise ValueError(f"there is no model '{model}'. {suggest(model, MODELS)}")
        return model

    @field_validator("compare_models", mode="before", json_schema_input_type=dict[str, Rival | None] | Names)
    @classmethod
    def _named_rivals(cls, models: object) -> object:
        if isinstance(models, dict):
            return {name: settings or {} for name, settings in models.items()}
        return {str(name): {} for name in (models if isinstance(models, list | tuple) else [models]) if name}

    @field_validator("compare_models")
    @classmethod
    def _known_rivals(cls, rivals: dict[str, Rival]) -> dict[str, Rival]:
        for name, rival in rivals.items():
            if rival.model or not rival.terms:
                cls._known_model(rival.model or name)
            cls._known_terms([*(rival.terms or ()), *rival.extra_terms])
            cls._known_parameters(rival.fixed)
        return rivals

    @field_validator("terms", "extra_terms")
    @classmethod
    def _known_terms(cls, terms: list[str] | None) -> list[str] | None:
        for name in terms or ():
            if name.partition(":")[0] not in TERMS:
                raise ValueError(f"there is no term '{name}'. {suggest(name, TERMS)}")
        return terms

    @field_validator("fixed")
    @classmethod
    def _known_parameters(cls, fixed: dict[str, float]) -> dict[str, float]:
        declared = declared_parameters() | {TREMBLING_HAND: Parameter(TREMBLING_HAND, 0, 0, 0.99)}
        for name, value in fixed.items():
            if name not in declared:
                raise UnknownKey(name, declared)
            declared[name].checked(value)
        return fixed

    @property
    def goal(self) -> Objective:
        return self.objective or ("shares" if self.data.log == "sales" else MODELS[self.model].objective)

    @property
    def rule(self) -> Rule:
        return self.choice or (MODELS[self.model].choice if self.goal == "hit_rate" else "logit")

    @property
    def stated_terms(self) -> list[str]:
        """Those that the user named, and that no model brought along."""
        return [*(self.terms or ()), *self.extra_terms]

    @property
    def wanted_terms(self) -> list[str]:
        return list(dict.fromkeys([*(self.terms or MODELS[self.model].terms), *self.extra_terms]))

    @property
    def by_likelihood(self) -> bool:
        """Whether the objective is smooth in the weights, so that Newton steps can fit them."""
        return (self.goal, self.rule) == ("log_loss", "logit")

    def wants(self, trait: Callable[[type[Term]], Any]) -> bool:
        """Whether one of its terms without an argument has this trait."""
        return bool(plain_terms(self.wanted_terms, trait))

    @model_validator(mode="after")
    def _reads_lab_columns(self) -> Self:
        if self.lab and not self.lab.columns.items() <= self.data.columns.items():
            self.data = self.data.model_copy(update={"columns": self.data.columns | self.lab.columns})
        return self

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if self.rule == "max" and self.goal == "log_loss" and self.fixed.get(TREMBLING_HAND) == 0:
            raise ValueError(
                "with `max` and no trembling hand, one missed purchase makes the log loss infinite. "
                "Let the trembling hand be fitted, or use `choice: logit` or `objective: hit_rate`"
            )
        if self.data.log == "sales" and self.goal != "shares":
            raise ValueError(
                "sales totals name no customers, so they can only be fitted by `objective: shares`"
            )
        return self
