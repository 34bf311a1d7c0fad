"""Consumers who learn. A learner is a term whose values come from beliefs; importing this registers them."""

from abm.learning.beliefs import Belief, BetaCounts, DeltaRule, MeanTracker, Posterior
from abm.learning.gaussian_process import GaussianProcess
from abm.learning.optimal import gittins_index
from abm.learning.social import Copying, PeerReward, ShapedValues
from abm.learning.strategies import Learner

__all__ = [
    "Belief",
    "BetaCounts",
    "Copying",
    "DeltaRule",
    "GaussianProcess",
    "Learner",
    "MeanTracker",
    "PeerReward",
    "Posterior",
    "ShapedValues",
    "gittins_index",
]
