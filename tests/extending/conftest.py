import pytest

from tests.registries import restored


@pytest.fixture(autouse=True)
def forget_new_classes():
    with restored():
        yield


@pytest.fixture(autouse=True)
def ensembles_of_busy_markets(monkeypatch):
    """Only a busy market shows a small difference, and by default its runs would never be stepped as one."""
    monkeypatch.setattr("abm.ensemble.MOST_DAILY_PURCHASES", 1e9)
