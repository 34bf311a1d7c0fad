"""The one exception for mistakes that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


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
