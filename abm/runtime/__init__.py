"""Errors, progress, draws, kernels and the executor. None of it knows of markets."""
