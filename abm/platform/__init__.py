"""A platform that decides in which order consumers see cuisines or products."""

from abm.platform.rankings import RANKINGS, Ranking

__all__ = ["RANKINGS", "Ranking"]
