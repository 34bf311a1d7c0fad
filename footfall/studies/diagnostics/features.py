"""Which restaurants get explored: by their visible features, and by how uncertain their quality is."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from footfall.studies.diagnostics.estimates import (
    FEWEST_CLUSTERS,
    Findings,
    Regression,
    around,
    correlation,
    curve,
    mean,
    varies,
)
from footfall.studies.diagnostics.published import Topic

# A feature belongs to a restaurant, so its many orders are not many pieces of evidence.
CLUSTERS = ["customer", "product"]
REGRESSION_ORDERS = 100_000
FEWEST_REGRESSION_ORDERS = 200
FEWEST_REGRESSION_CUSTOMERS = 30


def by_features(log: pd.DataFrame, found: Findings, seed: int) -> None:
    who, explores = log[CLUSTERS], log["explores"]
    count, time = log["rating_count"], log["delivery_time"]
    found.estimates |= {
        "explore_by_price": correlation(log["relative_price"], explores, who),
        "explore_by_mean_rating": correlation(log["mean_rating"], explores, who),
        "explore_by_rating_count": correlation(count, explores, who),
        "explore_by_rating_count_over_500": correlation(count.where(count > 500), explores, who),
        "explore_at_short_delivery": mean(explores.where(time < 1), who),
        "explore_at_medium_delivery": mean(explores.where(time.between(1, 2.5)), who),
        "explore_at_long_delivery": mean(explores.where(time > 2.5), who),
    }
    features = ["relative_price", "mean_rating", "rating_count", "delivery_time"]
    found.curves |= {(name, ""): curve(log[name], explores, who) for name in features}
    _regress(log, [*features, "delivery_time_squared"], found, Topic.FEATURES, seed)


def by_uncertainty(log: pd.DataFrame, found: Findings, seed: int) -> None:
    who, explores, variance = log[CLUSTERS], log["explores"], log["relative_variance"]
    predictors = ["value_difference", "cuisine_price", "relative_variance"]
    found.estimates |= {f"explore_by_{name}": correlation(log[name], explores, who) for name in predictors}
    if varies(variance.dropna()):
        middle = variance.median()
        for half, rows in {"high": variance > middle, "low": variance <= middle}.items():
            found.estimates[f"explore_at_{half}_variance"] = mean(explores.where(rows), who)
            for name in predictors[:2]:
                found.curves[name, f"{half.title()} variance"] = curve(log[name], explores.where(rows), who)
    _regress(log, predictors, found, Topic.UNCERTAINTY, seed)


def _regress(log: pd.DataFrame, predictors: list[str], found: Findings, topic: Topic, seed: int) -> None:
    """Exploring on those of the standardised predictors that the log has, with an intercept per customer."""
    predictors = [name for name in predictors if varies(log[name].dropna())]
    usable = log[[*CLUSTERS, "explores", *predictors]].dropna()
    rows = _sample_customers(usable, seed)
    predictors = _independent(rows, predictors)
    customers = rows["customer"].nunique()
    enough = len(rows) >= FEWEST_REGRESSION_ORDERS and customers >= FEWEST_REGRESSION_CUSTOMERS
    if (
        not (predictors and enough and varies(rows["explores"]))
        or rows["product"].nunique() < FEWEST_CLUSTERS
    ):
        return
    standard = (rows[predictors] - usable[predictors].mean()) / usable[predictors].std()
    codes = (pd.factorize(rows[name])[0] for name in CLUSTERS)
    fit = _mixed_logit(rows["explores"].to_numpy(), standard.to_numpy(), *codes)
    found.regressions[topic] = Regression(fit is not None, customers, len(rows), len(rows) < len(usable))
    if fit is not None:
        for name, beta, error in zip(predictors, *fit, strict=True):
            found.estimates[f"{topic.name.lower()}_beta_{name}"] = around(beta, error, len(rows))


def _sample_customers(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    if len(rows) <= REGRESSION_ORDERS:
        return rows
    sizes = np.bincount(rows["customer"])
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    count = max(np.searchsorted(sizes[shuffled].cumsum(), REGRESSION_ORDERS), FEWEST_REGRESSION_CUSTOMERS)
    return rows[rows["customer"].isin(shuffled[:count])]


def _independent(rows: pd.DataFrame, predictors: list[str]) -> list[str]:
    """Without those that the earlier ones determine, as a two-valued time does its square."""
    kept: list[str] = []
    for name in predictors:
        if varies(rows[name]) and np.linalg.eigvalsh(rows[[*kept, name]].corr())[0] > 1e-8:
            kept.append(name)
    return kept


def _mixed_logit(
    y: np.ndarray, x: np.ndarray, customer: np.ndarray, restaurant: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Slopes and their standard errors in a logit with random intercepts, fitted by variational Bayes."""
    from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    # In these units a slope is about as certain as a customer's intercept, and the fit takes a third as long.
    unit = len(y) ** 0.5 / 10
    design = np.column_stack([np.ones(len(x)), x]) / unit
    members = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), customer)))
    model = BinomialBayesMixedGLM(y, design, members, np.zeros(members.shape[1], int), fe_p=2 * unit)
    start = np.repeat([0.2, (2 * members.shape[1]) ** -0.5, 0.5], [design.shape[1], 1, members.shape[1]])
    # Convergence is checked below.
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        options = {"ftol": 1e-8, "maxiter": 3000, "maxcor": 30}  # a shorter memory stalls before the best
        mixed = model.fit_vb(sd=start, fit_method="L-BFGS-B", minim_opts=options)
        pooled = [
            GLM(y, design, Binomial()).fit(cov_type="cluster", cov_kwds={"groups": groups})
            for groups in (customer, restaurant)
        ]
    if not (mixed.optim_retvals.success and pooled[0].converged):
        return None
    # A variational fit understates its own spread. The errors are the pooled logit's, clustered
    # and stretched by as much as random intercepts flatten its slopes (Zeger, Liang and Albert, 1988).
    # Their constant is (16 √3 / 15 π)², from matching the logistic distribution to the normal.
    stretch = np.sqrt(1 + 0.346 * np.exp(2 * mixed.vcp_mean[0]))
    errors = np.max([mixed.fe_sd, *(fit.bse * stretch for fit in pooled)], axis=0)
    return mixed.fe_mean[1:] / unit, errors[1:] / unit
