"""pyswarms and DEAP without their side effects on logging, the working folder and global generators."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import numpy as np

# Each Reporter that pyswarms makes, some on import, writes report.log and replaces the root log handlers.
_previous = os.environ.get("LOG_CFG")
os.environ["LOG_CFG"] = str(Path(__file__).with_name("pyswarms_logging.yaml"))
try:
    import pyswarms
finally:
    if _previous is None:
        del os.environ["LOG_CFG"]
    else:
        os.environ["LOG_CFG"] = _previous
pyswarms.utils.Reporter._setup_logger = lambda *_: None

_lock = Lock()


@contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Both libraries draw from the global generators: lend them out seeded, to one search at a time."""
    seed = int(rng.integers(2**32))
    with _lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            random.seed(seed)
            np.random.seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
