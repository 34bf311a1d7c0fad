"""From an analyst's files to clean tables, with a ledger of what was left out."""

from calibration.data.dataset import Dataset
from calibration.data.draft import draft_job
from calibration.data.loading import load_dataset, load_source
from calibration.data.source import Source
from calibration.data.spec import DataSpec

__all__ = ["DataSpec", "Dataset", "Source", "draft_job", "load_dataset", "load_source"]
