"""Fitting a market to data: import, replay, objectives, search and validation."""
