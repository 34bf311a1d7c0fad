"""The classes that a file may name, a user's own among them. Workers are sent them all."""

from typing import Generic, TypeVar

Entry = TypeVar("Entry")
Content = TypeVar("Content")

_REGISTRIES: dict[str, "Registry"] = {}


class Registry(dict[str, Entry], Generic[Entry]):
    """Classes of one kind, by name."""

    def __init__(self, kind: str) -> None:
        _REGISTRIES[kind] = self


def users_classes() -> list[tuple[str, str, type]]:
    """The kind, name and class of each entry that is not built in."""
    return [
        (kind, name, entry)
        for kind, registry in _REGISTRIES.items()
        for name, entry in registry.items()
        if not entry.__module__.startswith("abm.")
    ]


class Parcel(Generic[Content]):
    """Something for another process, with the user's classes: that process has not run their script."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self._classes = users_classes()

    def open(self) -> Content:
        for kind, name, entry in self._classes:
            _REGISTRIES[kind][name] = entry
        return self._content
