"""The parts of a calibration job that concern learners."""

from typing import Self

from pydantic import Field, model_validator

from abm.io.schema import Names, Strict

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
