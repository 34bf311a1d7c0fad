"""What a stage may do. The loop calls each hook on every stage that has it, in the order of the list."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from abm.runtime.errors import suggest
from abm.runtime.registry import Registry
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter

STAGES: Registry[type["Stage"]] = Registry("stages")
Observer = Callable[[Purchases], None]
HOOKS = ("rate", "offer", "shop", "settle", "observe", "observers", "end_day")
MISSPELT = 0.8  # in difflib's likeness, which is 0.8 for one wrong letter in five


class Stage:
    """A part of the day, with its own state. Defining a subclass with a `name` registers it for `stages`."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            STAGES[cls.name] = cls

    def __init__(self, market: MarketState, settings: Mapping[str, float]) -> None:
        self.market = market
        vars(self).update({each.name: settings.get(each.name, each.default) for each in self.parameters})
        self.prepare()
        history = {each.day: each for each in market.history()} if self.has("observe") else {}
        for day in range(min(history, default=0), 0):
            if day in history:
                self.observe(history[day])
            self.end_day(day)

    @classmethod
    def has(cls, hook: str) -> bool:
        return getattr(cls, hook) is not getattr(Stage, hook)

    def prepare(self) -> None:
        """Set up state. The arrays in `self.market` are shared, and must not change."""

    def rate(self, day: int) -> np.ndarray | float:
        """What multiplies that day's rate of shopping trips: one number, or one per consumer."""
        return 1.0

    def offer(self, block: Block) -> None:
        """Change what a block's shoppers see, such as `block.shelf.price`. Threads call this at once."""

    def shop(self, block: Block) -> Block:
        """Take a block's occasions a step toward their purchases. Threads call this at once."""
        return block

    def settle(self, purchases: Purchases) -> None:
        """Complete a day's purchases, once all are made and before any is observed."""

    def observe(self, purchases: Purchases) -> None:
        """Update state with a day's purchases."""

    def observers(self) -> list[Observer]:
        """Calls that are independent of each other, so that threads may share them."""
        return [self.observe] if self.has("observe") else []

    def end_day(self, day: int) -> None:
        """Update state, whether or not anybody bought."""


def by_name(stages: Any) -> Any:
    if isinstance(stages, dict):
        return {name: settings or {} for name, settings in stages.items()}
    return {str(name): {} for name in (stages if isinstance(stages, list) else [stages])}


def _check_hooks(stage: type[Stage]) -> None:
    """The loop would pass over a misspelt hook in silence."""
    unused = [hook for hook in ("prepare", *HOOKS) if not stage.has(hook) and hook != "observers"]
    for method in sorted(set(dir(stage)) - set(dir(Stage))):
        if callable(getattr(stage, method)) and not method.startswith("_"):
            for hook in get_close_matches(method.lower(), unused, 1, MISSPELT):
                raise ValueError(
                    f"nothing calls `{method}` of the stage {stage.name}. "
                    f"Name it `{hook}`, or `_{method}` if it is a helper"
                )
    if not any(map(stage.has, HOOKS)):
        raise ValueError(f"the stage {stage.name} does nothing. Give it rate, offer, observe or end_day")


def _known(stages: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    for name, settings in stages.items():
        if name not in STAGES:
            raise ValueError(f"there is no stage '{name}'. Define its class first. {suggest(name, STAGES)}")
        _check_hooks(STAGES[name])
        declared = {each.name: each for each in STAGES[name].parameters}
        for key, value in settings.items():
            if key not in declared:
                raise ValueError(f"the stage {name} has no parameter '{key}'. {suggest(key, declared)}")
            declared[key].checked(value)
    return stages


NamedStages = Annotated[
    dict[str, dict[str, float]],
    BeforeValidator(by_name, json_schema_input_type=dict[str, dict[str, float] | None] | list[str]),
    AfterValidator(_known),
]
