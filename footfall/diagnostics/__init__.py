"""Signatures of exploration in an order log, after Schulz et al.'s (2019) study of Deliveroo."""

from footfall.diagnostics.api import diagnose
from footfall.diagnostics.result import Diagnosis

__all__ = ["Diagnosis", "diagnose"]
