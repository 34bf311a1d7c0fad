"""90% intervals for an expected value. More runs shrink their noise, but not the fit's uncertainty."""

import numpy as np
from scipy.special import stdtrit

from abm.market import Market


def is_uncertain(market: Market) -> bool:
    """Whether it has a fit's uncertainty, or a product whose appeal is only predicted."""
    has_appeal = any(term.name == "appeal" for term in market.coefficients.terms)
    return market.scenario.uncertainty is not None or (has_appeal and bool(market.catalog.appeal[1].any()))


def interval(
    fitted: np.ndarray, drawn: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The estimate, and the low and high ends. Runs lie along the first axis.

    `fitted` holds runs at the fitted coefficients, which differ by luck alone. `drawn` holds runs with
    the same luck at coefficients drawn from the fit's uncertainty, which is what they vary beyond `fitted`.
    """
    count, estimate = len(fitted), fitted.mean(axis=0)
    if count < 2:
        return estimate, estimate * np.nan, estimate * np.nan
    noise, reach = fitted.var(axis=0, ddof=1), stdtrit(count - 1, 0.95)
    total = noise if drawn is None else ((drawn - estimate) ** 2).mean(axis=0)
    variance = np.maximum(total - noise, 0) + noise / count
    half = reach * np.sqrt(variance)
    if drawn is None:
        return estimate, estimate - half, estimate + half
    # What never changes sign, such as a launch's sales, is uncertain by a factor, and more so upwards.
    with np.errstate(all="ignore"):
        by_factor = (drawn * estimate > 0).all(axis=0) & (total > 2 * noise)
        factor = np.exp(reach * np.sqrt((np.log(drawn / estimate) ** 2).mean(axis=0) * variance / total))
        low, high = np.sort(
            np.where(by_factor, [estimate / factor, estimate * factor], [estimate - half, estimate + half]),
            axis=0,
        )
    return estimate, low, high
