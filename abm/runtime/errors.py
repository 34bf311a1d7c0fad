"""The one exception for mistakes that the user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


class InputError(ValueError):
    """Bad input. The message names the file, the key or row, and what to do."""


def suggest(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the nearest valid spelling, or lists the first few."""
    options = [str(option) for option in valid]
    folded = {option.casefold(): option for option in options[:50_000]}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    if not options:
        return "There are none to choose from."
    return f"Choose from: {', '.join(options[:20])}{', ...' if len(options) > 20 else '.'}"


@contextmanager
def blame(where: str) -> Iterator[None]:
    """Put the file or key at the head of any InputError from inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def positions_of(names: Any, index: "pd.Index", noun: str) -> "np.ndarray":
    """Where each name stands in `index`. An unknown one is the user's mistake."""
    positions = index.get_indexer(names)
    if (positions < 0).any():
        unknown = list(names)[positions.argmin()]
        raise InputError(f"there is no {noun} '{unknown}'. {suggest(unknown, index)}")
    return positions
