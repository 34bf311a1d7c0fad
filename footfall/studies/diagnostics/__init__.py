"""Signatures of exploration in an order log, after Schulz et al.'s (2019) study of Deliveroo."""

from footfall.api.diagnose import diagnose
from footfall.reports.diagnosis import Diagnosis

__all__ = ["Diagnosis", "diagnose"]
