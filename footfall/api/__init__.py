"""The public functions. Each reads its input, runs a study or a fit, and returns a result."""
