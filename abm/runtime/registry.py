"""The classes that a file may name, a user's own among them. Workers are sent them all."""

from typing import Generic, TypeVar

Entry = TypeVar("Entry")

_REGISTRIES: dict[str, "Registry"] = {}


class Registry(dict[str, Entry], Generic[Entry]):
    """Classes of one kind, by name."""

    def __init__(self, kind: str) -> None:
        _REGISTRIES[kind] = self
