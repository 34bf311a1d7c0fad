"""Fitting consumers who learn: to order logs and laboratory tasks, pooled or per person."""
