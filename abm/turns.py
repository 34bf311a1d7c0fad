"""Calling agents' own `step` and `advance` once in each step of the market."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import mesa

HOOKS = ("step", "advance")


class Turns:
    """A model's own `step` may call the hooks too, as Mesa models do. They still run once."""

    def __init__(self) -> None:
        self._hooks: dict[str, dict[mesa.Agent, Callable[..., Any]]] = {name: {} for name in HOOKS}
        self._called_by_user: set[tuple[str, mesa.Agent]] = set()
        self._called_by_market: set[tuple[str, mesa.Agent]] = set()

    def add(self, agent: mesa.Agent, name: str, hook: Callable[..., Any]) -> None:
        self._hooks[name][agent] = hook
        vars(agent)[name] = partial(self._call_for_user, name, agent, hook)

    def remove(self, agent: mesa.Agent) -> None:
        for hooks in self._hooks.values():
            hooks.pop(agent, None)

    def take(self, random: Random) -> None:
        """Every `step` and then every `advance`, in random order, bar those that were called already."""
        for name, hooks in self._hooks.items():
            due = [agent for agent in hooks if (name, agent) not in self._called_by_user]
            for agent in random.sample(due, len(due)):
                if agent in hooks:  # an earlier one may have removed it
                    hooks[agent]()
                    self._called_by_market.add((name, agent))
        self._called_by_user.clear()

    def end_step(self) -> None:
        self._called_by_market.clear()

    def _call_for_user(
        self, name: str, agent: mesa.Agent, hook: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        self._called_by_user.add((name, agent))
        return None if (name, agent) in self._called_by_market else hook(*args, **kwargs)
