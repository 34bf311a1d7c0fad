"""Defining a term, an event, a ranking or a stage registers it for the whole process."""

from contextlib import contextmanager

from abm.events.base import EVENTS
from abm.platform import RANKINGS
from abm.stages.base import STAGES
from abm.terms import TERMS


@contextmanager
def restored():
    """The classes that are defined inside are forgotten afterwards."""
    before = [(registry, dict(registry)) for registry in (TERMS, EVENTS, RANKINGS, STAGES)]
    try:
        yield
    finally:
        for registry, entries in before:
            registry.clear()
            registry.update(entries)
