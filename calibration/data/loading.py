"""The two ways in: a whole source for a batch, or one dataset for a job."""

from calibration.data.dataset import Dataset
from calibration.data.example import CompleteJourney
from calibration.data.source import Source
from calibration.data.spec import DataSpec


def load_source(spec: DataSpec) -> Source:
    """Read a job's tables once, for any number of categories."""
    return CompleteJourney(spec) if spec.example else Source(spec)


def load_dataset(spec: DataSpec) -> Dataset:
    """Read a job's tables and keep its category."""
    return load_source(spec).dataset()
