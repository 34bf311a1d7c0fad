"""How consumers choose: the weights that users write, and the coefficients that the engine uses."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

import abm.learning  # noqa: F401 (registers its terms)
from abm.io.documents import Document, merge
from abm.io.schema import Strict, UnknownKey
from abm.runtime.errors import InputError
from abm.terms import TERMS, Appeal, TermKey, declared_parameters, term_class
from abm.terms.base import TREMBLING_HAND, is_chance
from abm.terms.mixture import Coefficients

DEFAULT_WEIGHTS = {
    "ideal_point": 0.25,
    "price": 0.2,
    "promotion": 0.1,
    "social": 0.05,
    "memory": 0.35,
    TREMBLING_HAND: 0.05,
}


def _is_weight(name: object) -> bool:
    return name == TREMBLING_HAND or str(name).partition(":")[0] in TERMS


class _Choosing(Strict):
    """Further keys are the terms' own parameters, such as `memory_half_life`."""

    model_config = ConfigDict(extra="allow")

    weights: dict[str, float] = {}  # noqa: RUF012
    """A weight per term, and `trembling_hand`: the chance of a choice at random."""
    choice: Literal["logit", "max"] = "logit"
    """`max` takes the highest utility; `logit` draws from softmax(sharpness × utility)."""
    sharpness: float = Field(10, ge=0, le=1e6)
    """How strictly `logit` follows the utilities."""
    weight_total: float | None = Field(None, gt=0)
    """What the weights are divided by. It is their sum as first written, so that changing one weight
    later leaves the others' effects alone."""

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), *declared_parameters()]

    @model_validator(mode="before")
    @classmethod
    def _terms_before_parameters(cls, section: Any) -> Any:
        """A term that is not defined is the cause, and its unknown parameters only the symptom."""
        weights = section.get("weights") if isinstance(section, dict) else None
        if isinstance(weights, dict) and not all(map(_is_weight, weights)):
            return {"weights": weights}
        return section

    @field_validator("weights")
    @classmethod
    def _known_terms(cls, weights: dict[str, float]) -> dict[str, float]:
        for name, weight in weights.items():
            if not _is_weight(name):
                raise UnknownKey(name, [*TERMS, TREMBLING_HAND])
            if weight < 0 and (name == TREMBLING_HAND or not term_class(name).signed):
                raise ValueError(f"the weight of {name} cannot be negative")
            if abs(weight) > 1e6:
                raise ValueError(f"the weight of {name} is too large. Weights usually sum to 1")
        return weights

    @model_validator(mode="after")
    def _parameters_in_bounds(self) -> Self:
        extra = self.model_extra or {}
        extra.update({str(name): declared_parameters()[name].checked(value) for name, value in extra.items()})
        return self


class Behavior(_Choosing):
    """Further keys are the terms' own parameters, such as `memory_half_life`."""

    weights: dict[str, float] = DEFAULT_WEIGHTS
    """A weight per term, and `trembling_hand`: the chance of a choice at random. They are scaled to sum to
    1, and a term that is left out has no weight."""

    @property
    def total(self) -> float:
        return self.weight_total or sum(map(abs, self.weights.values())) or 1.0


class Segment(_Choosing):
    """Further keys are the terms' own parameters, such as `memory_half_life`."""

    share: float = Field(1, ge=0)
    """Its share of the consumers who have no `segment` of their own, relative to the other segments'."""

    def over(self, behavior: Behavior) -> Behavior:
        changes = self.model_dump(exclude_unset=True, exclude={"share"})
        return Behavior.model_validate(extend_behavior(_with_total(behavior.model_dump()), changes))


class Uncertainty(Strict):
    names: list[str]
    """Terms, and keys of `demand` such as `attraction`."""
    covariance: list[list[float]]
    """The covariance of their coefficients."""
    level_drift: float = Field(0, ge=0, le=10)
    """How far the category's log volume wanders in a week. This and the next two set forecast bands."""
    level_shock: float = Field(0, ge=0, le=10)
    """The standard deviation of a passing shock to it."""
    dispersion: float | None = Field(None, ge=0)
    """The variance of a product's weekly units in a store over their mean, from the chance of who shops."""
    whole_units: bool | None = None
    """Whether products sell in whole units. By default they do if `demand.unit` is whole."""

    @model_validator(mode="after")
    def _square(self) -> Self:
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.names)}:
            raise ValueError("covariance needs a row and a column for each of the names")
        return self

    def draw(self, generator: np.random.Generator) -> dict[str, float]:
        """How far each coefficient might be from its estimate."""
        variances, axes = np.linalg.eigh(np.reshape(self.covariance, (len(self.names),) * 2))
        errors = axes @ (np.sqrt(variances.clip(0)) * generator.standard_normal(len(self.names)))
        return dict(zip(self.names, errors, strict=True))


def _with_total(behavior: Document) -> Document:
    behavior = {"weights": DEFAULT_WEIGHTS} | behavior
    with suppress(AttributeError, TypeError, ValueError):  # the schema reports weights that are no numbers
        total = sum(abs(float(weight)) for weight in behavior["weights"].values())
        behavior["weight_total"] = behavior.get("weight_total") or (total if 0 < total < np.inf else None)
    return behavior


def extend_behavior(base: Document | None, changes: Document) -> Document:
    """Weights keep their base's total, unless every one of them is written anew."""
    if not isinstance(base, dict) or not isinstance(base.get("weights"), dict):
        return _with_total(changes)
    if isinstance(changes.get("weights"), dict) and changes["weights"].keys() >= base["weights"].keys():
        base = base | {"weight_total": None}
    return _with_total(merge(base, changes))


def as_weights(coefficients: Mapping[str, float], tremble: float) -> dict[str, Any]:
    """Coefficients as a `behavior` section's `weights` and `sharpness`.

    A term that is followed alone is given, and comes back, as its chance.
    """
    chances = {name: float(chance) for name, chance in coefficients.items() if is_chance(name)}
    total = float(sum(abs(beta) for name, beta in coefficients.items() if name not in chances))
    undecided = 1 - sum(chances.values())
    sharpness = total / (undecided - tremble) if tremble < undecided else 0.0
    weights = {name: float(beta / sharpness) if sharpness else 0.0 for name, beta in coefficients.items()}
    chances[TREMBLING_HAND] = float(tremble) if total else undecided
    return {"weights": weights | chances, "sharpness": sharpness}


def coefficients_of(behaviors: list[Behavior], appeal: bool) -> Coefficients:
    """A row per behavior. With `appeal`, the products' constants count too."""
    rows = []
    for behavior in behaviors:
        chances = {name: w for name, w in behavior.weights.items() if is_chance(name)}
        if sum(chances.values()) > behavior.total * (1 + 1e-9):
            raise InputError(f"behavior.weights.{' + '.join(chances)}: it is a chance, of 1 at most.")
        weights = {name: w for name, w in behavior.weights.items() if name != TREMBLING_HAND}
        betas = {
            name: (1 if name in chances else behavior.sharpness) * w / behavior.total
            for name, w in weights.items()
        }
        betas = ({Appeal.name: 1.0} if appeal else {}) | betas
        rows.append({TermKey.of(name, behavior.model_extra or {}): beta for name, beta in betas.items()})
    terms = tuple(sorted({term for row in rows for term in row}))
    written = np.array([[row.get(term, 0.0) for term in terms] for row in rows])
    alone = np.array([is_chance(term.name) for term in terms], bool)
    return Coefficients(
        terms,
        written * ~alone,
        np.array([behavior.weights.get(TREMBLING_HAND, 0) / behavior.total for behavior in behaviors]),
        np.array([behavior.choice == "logit" for behavior in behaviors]),
        written * alone if alone.any() else None,
    )
