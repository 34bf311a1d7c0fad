"""The `world` section of a scenario."""

from typing import Literal, Self

from pydantic import Field, model_validator

from abm.io.schema import Strict

# The mean and spread of quality, and the noise. Bernoulli's make the chance of a win uniform.
USUAL = {"gaussian": (0.0, 1.0, 1.0), "bernoulli": (0.5, 12**-0.5, 0.0), "rating": (4.3, 0.5, 0.6)}


class WorldSpec(Strict):
    outcomes: Literal["gaussian", "bernoulli", "rating"] = "gaussian"
    """What an order gives: quality plus normal noise, a win or a loss, or whole stars from 1 to 5."""
    mean: float | None = Field(None, ge=-1e9, le=1e9)
    """The mean quality of products without a `true_quality`: by default 0, a chance of 0.5, or 4.3 stars."""
    spread: float | None = Field(None, gt=0, le=1e9)
    """The standard deviation of their quality: by default 1, 0.29 or 0.5."""
    noise: float | None = Field(None, ge=0, le=1e9)
    """The standard deviation of one outcome, where no `true_noise` is given: by default 1, or 0.6 stars."""
    correlation: float = Field(0, ge=0, le=1)
    """The share of quality's variance that is smooth over the attributes, in each market's own way."""
    length_scale: float = Field(0.5, ge=1e-3, le=1e3)
    """How far that smoothness, and that of tastes, reaches. Two typical products are 1 apart."""
    market_spread: float = Field(0, ge=0, le=10)
    """How much local markets differ in mean quality, in units of `spread`."""
    market_variety: float = Field(0, ge=0, le=2)
    """How much local markets differ in their spread of quality: the standard deviation of its logarithm."""
    taste: float = Field(0, ge=0, le=10)
    """How much consumers differ on a product's quality, in units of `spread`. Tastes follow attributes."""
    share_rated: float = Field(1, ge=0, le=1)
    """The share of orders whose rating is made public. Consumers learn from the others too."""
    split: bool = False
    """Whether those who choose a product on the same day split its reward."""
    depletion: float = Field(0, ge=0, lt=1)
    """The share of what is left in a patch that each visit takes."""
    regrowth: float = Field(0, ge=0, le=1)
    """The share of what a patch lacks that grows back each day."""

    @model_validator(mode="after")
    def _fits_its_outcomes(self) -> Self:
        mean, spread, _ = self.moments
        if self.outcomes == "bernoulli" and spread**2 >= mean * (1 - mean):
            raise ValueError("chances of a win need a mean between 0 and 1, and spread² < mean × (1 - mean)")
        if self.outcomes == "rating" and not 1 <= mean <= 5:
            raise ValueError("the mean of ratings must be from 1 to 5")
        if self.outcomes == "rating" and (self.split or self.depletion):
            raise ValueError("ratings cannot be split or depleted. Use gaussian or bernoulli outcomes")
        return self

    @property
    def moments(self) -> tuple[float, float, float]:
        mean, spread, noise = USUAL[self.outcomes]
        mean = mean if self.mean is None else self.mean
        noise = noise if self.noise is None else self.noise
        return mean, self.spread or spread, noise
