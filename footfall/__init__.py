"""Footfall: an agent-based consumer-market simulator.

The imports below are the public API. Each happens when its name is first used, so start-up stays quick.
A module directly under `footfall` must not share a name with one of them: importing it would hide the name.
"""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from abm.consumer import Consumer as Consumer
    from abm.events import Event as Event
    from abm.learning import gittins_index as gittins_index
    from abm.model import MarketModel as MarketModel
    from abm.platform import Ranking as Ranking
    from abm.runtime.errors import InputError as InputError
    from abm.scenario import load_scenario as load_scenario
    from abm.stages.base import Stage as Stage
    from abm.terms import Parameter as Parameter
    from abm.terms import Term as Term
    from footfall.api.calibrate import calibrate as calibrate
    from footfall.api.compare import compare as compare
    from footfall.api.demo import demo as demo
    from footfall.api.diagnose import diagnose as diagnose
    from footfall.api.elasticities import elasticities as elasticities
    from footfall.api.forecast import forecast as forecast
    from footfall.api.init import init as init
    from footfall.api.optimize import optimize as optimize
    from footfall.api.ranking import rank_cuisines as rank_cuisines
    from footfall.api.recommend import recommend as recommend
    from footfall.api.run import run as run
    from footfall.api.sweep import sweep as sweep
    from footfall.browser.server import app as app
    from footfall.reports.output import Result as Result
    from footfall.reports.output import load_result as load_result
    from footfall.studies.recommender import Recommender as Recommender

    __version__: str
else:

    @cache
    def _homes() -> dict[str, str]:
        """The module of each public name, read from the imports that type checkers see."""
        nodes = ast.walk(ast.parse(Path(__file__).read_bytes()))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        return {name.asname: node.module for node in imports for name in node.names if name.asname}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(_homes())
        if name == "__version__":
            return import_module("importlib.metadata").version("footfall")
        if name not in _homes():
            raise AttributeError(f"module 'footfall' has no attribute '{name}'")
        return getattr(import_module(_homes()[name]), name)

    def __dir__() -> list[str]:
        return sorted(_homes())
