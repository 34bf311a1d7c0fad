"""From a recording to coefficients: the objectives, the hybrid's search over them, and the Newton polish."""
