"""Consumers who learn. A learner is a term whose values come from beliefs; importing this registers them."""

from abm.learning.beliefs import DeltaRule
from abm.learning.optimal import gittins_index
from abm.learning.planners import Bellman, Gittins
from abm.learning.social import Copying, ShapedValues
from abm.learning.strategies import Learner

__all__ = ["Bellman", "Copying", "DeltaRule", "Gittins", "Learner", "ShapedValues", "gittins_index"]
