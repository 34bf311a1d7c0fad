"""The `search:` section of a job or a study."""

from typing import Literal

from pydantic import Field

from abm.io.schema import Strict


class SearchSettings(Strict):
    """How to search, and when to stop."""

    method: Literal["hybrid", "pso", "ga"] = "hybrid"
    """The hybrid, a particle swarm alone, or a genetic algorithm alone."""
    evaluations: int | None = Field(None, ge=1, le=1_000_000)
    """The most candidates to score. The default depends on what one evaluation costs."""
    population: int | None = Field(None, ge=4, le=4096)
    """Candidates per generation. The default is 64, or fewer on a small budget."""
    seconds: float | None = Field(None, gt=0)
    """Stop after this much time. The result then depends on the machine's speed."""
    patience: int = Field(40, ge=1)
    """The search has converged when this many generations together gain no more than `tolerance`."""
    tolerance: float = Field(1e-6, ge=0)
    """The gain that counts as none, as a fraction of the best loss."""
