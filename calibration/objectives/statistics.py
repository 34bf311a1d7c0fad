"""What all intervals share: their level, and errors that allow for related observations."""

import numpy as np

Z_90 = 1.645  # the normal distribution's 95th percentile, so that an interval of ± this holds 90%


def sums_by(values: np.ndarray, group: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of each column over each group's rows."""
    return np.column_stack([np.bincount(group, column, count) for column in values.T])


def clustered_error(influence: np.ndarray, cluster: np.ndarray) -> float:
    """The cluster-robust (sandwich) standard error, from how far each observation moves the estimate."""
    return float(np.linalg.norm(np.bincount(cluster, influence)))
