"""Column names, and finding them below a title."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from statistics import median_high

HEADER_SEARCH_ROWS = 60


def snake_case(header: object) -> str:
    """'Household ID' and 'householdId' become household_id. In `attribute=level` the level is kept."""
    name, equals, level = unicodedata.normalize("NFC", str(header)).strip().partition("=")
    name = re.sub(r"(?<=[A-Za-z][a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", name).strip("_").lower() + equals + level


def squash(header: object) -> str:
    """A header without its word breaks, for comparing spellings."""
    return snake_case(header).replace("_", "")


def find_header(rows: Sequence[Sequence[object]], expected: Collection[str]) -> tuple[int, int]:
    """The header's position among a file's first rows, and how many expected names it holds."""
    wanted = {squash(name) for name in expected}
    filled = [[cell for cell in row if str(cell).strip()] for row in rows[:HEADER_SEARCH_ROWS]]
    if not any(filled):
        return 0, 0
    usual = median_high([len(cells) for cells in filled if len(cells) > 1] or [1])
    hits = [len(wanted & {squash(str(cell)[:100]) for cell in cells}) for cells in filled]
    # A header may be one short, above an unnamed column of row numbers.
    wide = [len(cells) >= (usual - 1 if usual > 2 else usual) for cells in filled]
    best = max(range(len(filled)), key=lambda row: (hits[row], wide[row], bool(filled[row])))
    return best, hits[best]
