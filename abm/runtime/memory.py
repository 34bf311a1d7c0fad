"""Refusing a market that cannot fit in memory, before it is built."""

from collections.abc import Mapping

import psutil

from abm.runtime.errors import InputError

# Peak bytes for each, measured at a million consumers and rounded down, so that what fits is never refused.
CONSUMER_BYTES = 50
OCCASION_BYTES = 60
LINK_BYTES = 20
# The sizes of the arrays.
DIMENSION_BYTES = 4
SALES_CELL_BYTES = 24
SHELF_CELL_BYTES = 21
TARGET_BYTES = 16


def require_memory(needs: Mapping[str, float]) -> None:
    """`needs` are bytes, each under the advice that would lower it."""
    needed, total = sum(needs.values()), psutil.virtual_memory().total
    if needed > total:
        advice = max(needs, key=needs.__getitem__)
        raise InputError(
            f"this needs over {needed / 1e9:,.0f} GB of memory, and there are {total / 1e9:,.0f}. {advice}"
        )
