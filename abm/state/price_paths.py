"""Telling deals from regular prices. An array's last axis is weeks, and NaN is unknown."""

import numpy as np

LONGEST_DEAL = 6  # weeks, an even number; a cut that lasts longer without a flag is a new regular price
SMALLEST_CUT = 0.05  # the usual threshold for a temporary price reduction in scanner data


def regular_path(log_price: np.ndarray, flagged: np.ndarray, seen: np.ndarray | bool = True) -> np.ndarray:
    """Fill the short valleys of a price path, and keep its steps: a morphological closing.

    The path is mirrored at its ends, so a cut that is still running is a deal for half as long.
    """
    from scipy.ndimage import grey_closing, rank_filter  # here, as most commands have no plan to read

    log_price = np.fmax(*nearest_known(log_price))
    around_promotion = np.fmin(*nearest_known(np.where(flagged | ~np.asarray(seen), np.nan, log_price)))
    lifted = np.where(flagged, np.fmax(log_price, around_promotion), log_price)
    # A price must show twice in a quarter to be one that others are cut from.
    rows = (1,) * (lifted.ndim - 1)
    twice = rank_filter(lifted, -2, (*rows, 2 * LONGEST_DEAL + 1), mode="constant", cval=-np.inf)
    ceiling = np.fmax(grey_closing(np.minimum(lifted, twice), (*rows, LONGEST_DEAL + 1)), log_price)
    is_deal = flagged | (ceiling - log_price > SMALLEST_CUT)
    return np.where(is_deal, ceiling, log_price)


def planned_regular(today: np.ndarray, price: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The regular prices of planned weeks, which follow a long run at `today`'s."""
    start, lead_in = np.log(today)[..., None], LONGEST_DEAL + 1
    log_price = np.where(np.isnan(price), start, np.log(price))
    path = np.concatenate([start.repeat(lead_in, axis=-1), log_price], axis=-1)
    flags = np.concatenate([np.zeros((*today.shape, lead_in), bool), flagged], axis=-1)
    return np.exp(regular_path(path, flags)[..., lead_in:])


def nearest_known(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest known value at or before each week, and at or after it."""

    def carried(path: np.ndarray) -> np.ndarray:
        latest = np.where(np.isnan(path), 0, np.arange(path.shape[-1]))
        return np.take_along_axis(path, np.maximum.accumulate(latest, axis=-1), axis=-1)

    return carried(values), carried(values[..., ::-1])[..., ::-1]
