"""What a calibration says of its own use."""

import footfall
from footfall.examples import examples_folder


def test_a_fit_that_cannot_see_promotions_is_not_called_good_for_pricing():
    """The only price change here is a promotion, whose whole lift is then put down to the price."""
    few = {"consumers.count": 600}
    log = footfall.run(examples_folder() / "grocery.yaml", transactions=True, overrides=few).transactions
    fit = footfall.calibrate(log, overrides={"search.evaluations": 24})
    assert fit.summary["unconstrained_price"]["low"] > 2 * 2.0  # twice what was planted
    assert fit.summary["backtest"]["error"] < fit.summary["backtest"]["naive_error"]
    assert fit.lead()[1].startswith("Use it for pricing with care")
    assert "knows of no promotions" in fit.lead()[1]
