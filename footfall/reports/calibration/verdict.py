"""A calibration in a few plain sentences: is it good for recommendations, and is it good for pricing?"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from abm.terms import TERMS, Term
from calibration.objectives.statistics import Z_90
from footfall.reports.output import KeyFigure

Summary = Mapping[str, Any]
BASELINES = {
    "random": "a random guess",
    "popular": "the best seller",
    "last_choice": "the same as last time",
    "frequency": "the customer's most frequent",
}
FEW_PURCHASES = 100  # below this, a hit rate is uncertain by up to 8 points either way
CLEAR_GAIN = 0.03  # of log loss: 3% more probability for what was bought; a judgement


def _best_baseline(summary: Summary, score: str) -> tuple[str, float]:
    pick = min if score == "log_loss" else max
    name = pick(summary["baselines"], key=lambda each: summary["baselines"][each][score])
    return BASELINES[name], summary["baselines"][name][score]


def declared(name: str) -> type[Term]:
    """A term's traits. A saved result may name a user's term that is not defined now."""
    return TERMS.get(name.partition(":")[0], Term)


def amount(value: float) -> str:
    """Three significant digits or more, whether the unit is grams or tonnes."""
    return (
        f"{value:,.0f}" if value >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")
    )


def is_missized(summary: Summary) -> bool:
    return "size_check" in summary and not summary["size_check"]["passed"]


def sizes(summary: Summary) -> str:
    """What the fitted market sells, against its log."""
    check = summary["size_check"]
    ours, theirs = check["market"], check["log"]
    earned = f" for {amount(ours['revenue'])}" if "revenue" in ours else ""
    logged = f" for {amount(theirs['revenue'])}" if "revenue" in ours else ""
    when = " from {} to {}".format(*check["period"]) if check["period"] else ""
    return (
        f"The fitted market sells {amount(ours['units'])} units{earned} per {check['per']}, against "
        f"{amount(theirs['units'])}{logged} in the log{when}."
    )


def cautions(summary: Summary) -> list[str]:
    """What the reader must hear before any result."""
    warnings = list(summary.get("warnings", ()))
    if not is_missized(summary):
        return warnings
    return [
        f"Do not rely on this market: it does not match its own log. {sizes(summary)} Look for stray dates, "
        "gaps, mixed units, or sales that grew or fell.",
        *warnings,
    ]


def _recommendations(summary: Summary) -> str:
    ours = summary["holdout"]
    (rule, hit_rate), (_, log_loss) = _best_baseline(summary, "hit_rate"), _best_baseline(summary, "log_loss")
    noise = Z_90 * np.sqrt(max(hit_rate * (1 - hit_rate), 0.01) / ours["purchases"])
    gain = ours["hit_rate"] - hit_rate
    if ours["purchases"] < FEW_PURCHASES:
        judgement = "Too few purchases are held out to judge recommendations"
    elif gain < -noise:
        judgement = "Not good for recommendations"
    elif gain > noise or ours["log_loss"] < log_loss - CLEAR_GAIN:
        judgement = "Good for recommendations"
        if gain <= noise:
            judgement += " by its probabilities, though its first guess only ties a simple rule"
    else:
        judgement = "For recommendations, no better than a simple rule"
    return (
        f"{judgement}: it names the product in {ours['hit_rate']:.1%} of {ours['purchases']:,} "
        "held-out purchases, "
        f"against {hit_rate:.1%} for “{rule}”. Its log loss is {ours['log_loss']:.2f}, against "
        f"{log_loss:.2f} "
        "for the best simple rule (lower is better)."
    )


def _pricing(summary: Summary) -> str:
    price, test = summary.get("unconstrained_price"), summary.get("backtest")
    beats_naive = test is not None and test["error"] < test["naive_error"]
    if any(declared(name).is_price for name in summary["cannot_be_estimated"]):
        return "Not for pricing: the price weight cannot be estimated, as the data shows no price changes."
    if not any(declared(name).is_price for name in summary["weights"]):
        return "Not for pricing: this model has no price term."
    if is_missized(summary):
        return "Not for pricing: its units and revenue are not those of the log."
    if price is None:
        judgement = (
            "Not for pricing: this gives the price response no interval. Fit the full model by log loss."
        )
    else:
        response = f"{price['estimate']:.2f} (90% interval {price['low']:.2f} to {price['high']:.2f})"
        if price["low"] <= 0:
            judgement = (
                "Not good for pricing: the data does not show that a lower price sells more. The price "
                f"coefficient is {response}."
            )
        else:
            estimated = summary["weights"].keys() - summary["cannot_be_estimated"]
            unmarked = not any(declared(name).is_promotion for name in estimated)
            sure = beats_naive and price["low"] > price["estimate"] / 2 and not unmarked
            advice = "Good for pricing" if sure else "Use it for pricing with care"
            judgement = f"{advice}: the price coefficient is {response}."
            if unmarked:
                judgement += (
                    " The fit knows of no promotions. If price cuts came with displays or leaflets, this "
                    "overstates the response to a regular price."
                )
    if not test:
        return f"{judgement} No backtest checks it."
    return (
        f"{judgement} Left to run freely, it puts {test['error']:.1%} of weekly sales in the wrong "
        f"{test['by']}, "
        f"against {test['naive_error']:.1%} for the last 13 weeks' shares."
    )


def sentences(summary: Summary) -> list[str]:
    lines = [_recommendations(summary)] if "holdout" in summary else []
    if "holdout" not in summary and "backtest" not in summary:
        lines.append("Nothing was held out, so nothing here says how well this fit predicts.")
    lines.append(_pricing(summary))
    if silent := [name for name in summary["cannot_be_estimated"] if not declared(name).is_price]:
        lines.append(
            f"The data holds nothing to estimate these weights from, so they are 0: {', '.join(silent)}."
        )
    return [*cautions(summary), *lines]


def key_figures(summary: Summary) -> list[KeyFigure]:
    figures = []
    if ours := summary.get("holdout"):
        for score, label, spec in (
            ("hit_rate", "Hit rate", ".1%"),
            ("top_5", "In the top five", ".1%"),
            ("log_loss", "Log loss", ".2f"),
        ):
            best = _best_baseline(summary, score)[1]
            figures.append(KeyFigure(label, format(ours[score], spec), f"best simple rule {best:{spec}}"))
    if test := summary.get("backtest"):
        figures.append(
            KeyFigure("Backtest error", f"{test['error']:.1%}", f"naive forecast {test['naive_error']:.1%}")
        )
    if price := summary.get("unconstrained_price"):
        figures.append(
            KeyFigure(
                "Price coefficient", f"{price['estimate']:.2f}", f"{price['low']:.2f} to {price['high']:.2f}"
            )
        )
    return figures
