"""Beliefs and strategies against published figures, brute force and scikit-learn."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import footfall
from abm.behavior import Behavior, as_weights, coefficients_of
from abm.learning import gaussian_process
from abm.learning.draws import beta_draws
from abm.learning.optimal import BellmanPolicy, bellman_states
from abm.model import MarketModel
from abm.runtime.draws import mix
from abm.runtime.errors import InputError
from abm.state.occasions import Occasions
from abm.values import dense

# Gittins's indices at a discount of 0.9, as in Christian and Griffiths (2016). Rows are losses, columns wins.
GITTINS = """
.7029 .8001 .8452 .8723 .8905 .9039 .9141 .9221 .9287 .9342
.5001 .6346 .7072 .7539 .7869 .8115 .8307 .8461 .8588 .8695
.3796 .5163 .6010 .6579 .6996 .7318 .7573 .7782 .7956 .8103
.3021 .4342 .5184 .5809 .6276 .6642 .6940 .7187 .7396 .7573
.2488 .3720 .4561 .5179 .5676 .6071 .6395 .6666 .6899 .7101
.2103 .3245 .4058 .4677 .5168 .5581 .5923 .6212 .6461 .6677
.1815 .2871 .3647 .4257 .4748 .5156 .5510 .5811 .6071 .6300
.1591 .2569 .3308 .3900 .4387 .4795 .5144 .5454 .5723 .5960
.1413 .2323 .3025 .3595 .4073 .4479 .4828 .5134 .5409 .5652
.1269 .2116 .2784 .3332 .3799 .4200 .4548 .4853 .5125 .5373
"""


def market(weights, history, products="abc", people=1, network="complete", **behavior):
    """`history` is (customer, product, outcome): a day apart for each customer, up to yesterday."""
    log = pd.DataFrame(history, columns=["customer", "product", "outcome"])
    log["day"] = -1 - log.groupby("customer").cumcount(ascending=False)
    return MarketModel(
        {
            "products": pd.DataFrame({"product": list(products)}) if isinstance(products, str) else products,
            "consumers": {"count": people},
            "network": {"kind": network},
            "behavior": {"weights": weights, **behavior},
            "history": log,
        }
    )


def visit(model, times=1):
    zeros = np.zeros(times, np.int32)
    return model.stages.block(Occasions(0, zeros, zeros, mix(np.arange(1, times + 1, dtype=np.uint64)), 0))


def chances(model):
    block = visit(model)
    return model.stages.choice.probabilities(block)[0]


def values(model, term=0):
    block = visit(model)
    return dense(model.stages.choice.values(block)[term], block.shape)[0]


def test_all_cells_of_the_gittins_table():
    computed = [[footfall.gittins_index(wins, losses) for wins in range(10)] for losses in range(10)]
    published = np.array(GITTINS.split(), float).reshape(10, 10)
    assert np.argwhere(np.round(computed, 4) != published).tolist() == [[3, 8]]
    # The table rounds that cell the wrong way. Bisection in 40 digits, bounded from both sides, gives this.
    assert computed[3][8] == pytest.approx(0.739549815, abs=1e-9)


def test_gittins_index_falls_to_the_mean_with_the_horizon():
    indices = [footfall.gittins_index(1, 1, horizon=left) for left in (1, 2, 5, 20, 1000)]
    assert indices == sorted(set(indices))
    assert indices[0] == footfall.gittins_index(1, 1, discount=0) == 0.5


@pytest.mark.parametrize("arguments", [(-1, 0), (0, float("nan")), (1, 1, 1.0), (1, 1, 0.9, 0)])
def test_gittins_index_refuses_nonsense(arguments):
    with pytest.raises(InputError):
        footfall.gittins_index(*arguments)


def best_of_every_plan(records, first, plays):
    """Tries every assignment of an option to every sequence of wins and losses."""
    pasts = [past for length in range(1, plays) for past in product((0, 1), repeat=length)]
    totals = []
    for options in product(range(len(records)), repeat=len(pasts)):
        plan, total = {(): first, **dict(zip(pasts, options, strict=True))}, 0.0
        for results in product((0, 1), repeat=plays):
            counts, chance = [[wins + 1, losses + 1] for wins, losses in records], 1.0
            for play, lost in enumerate(results):
                option = counts[plan[results[:play]]]
                chance *= option[lost] / sum(option)
                option[lost] += 1
            total += chance * results.count(0)
        totals.append(total)
    return max(totals)


@pytest.mark.parametrize("records", [[(0, 0), (0, 0)], [(9, 6), (1, 1)], [(2, 1), (0, 0), (2, 1)]])
def test_bellman_matches_brute_force(records):
    policy, tried = BellmanPolicy(len(records)), tuple(arm for arm in records if arm != (0, 0))
    for first, arm in enumerate(records):
        assert policy.worth(tried, arm, 3) == pytest.approx(best_of_every_plan(records, first, 3))


def test_bellman_counts_its_states_and_refuses_too_many():
    policy = BellmanPolicy(3)
    policy.worth((), (0, 0), 8)
    assert bellman_states(3, 7) == len(policy._known) + 1
    with pytest.raises(InputError, match="shorter horizon"):
        market({"bellman": 1}, [("1", "a", 1)], horizon=60)


@pytest.mark.parametrize("planner", ["bellman", "gittins"])
def test_a_diner_about_to_leave_explores_less(planner):
    history = [("1", "a", won) for won in (1, 1, 1, 0, 0)]
    leaving, staying = (market({planner: 1}, history, "ab", choice="max", horizon=h) for h in (6, 25))
    assert chances(leaving).tolist() == [1, 0]
    assert chances(staying).tolist() == [0, 1]


@pytest.mark.parametrize("at_home", [30, 20])
@pytest.mark.parametrize("cells", [1 << 22, 10])
def test_gaussian_process_agrees_with_scikit_learn(cells, at_home, monkeypatch):
    monkeypatch.setattr(gaussian_process, "_KERNEL_CELLS", cells)
    monkeypatch.setattr(gaussian_process, "_KEPT_CELLS", cells)
    generator = np.random.default_rng(0)
    products = pd.DataFrame(generator.random((30, 3)), columns=[*"xyz"]).assign(
        product=[f"p{n:02}" for n in range(30)], market=["a"] * at_home + ["b"] * (30 - at_home)
    )
    tried, outcomes = generator.integers(30, size=25), generator.normal(size=25)
    outcomes[::4] = np.nan
    history = [("1", f"p{n:02}", outcome) for n, outcome in zip(tried, outcomes, strict=True)]
    settings = {"length_scale": 0.6, "noise_variance": 0.2, "prior_variance": 2, "prior_mean": 0.5}
    model = market({"gp_mean": 1, "gp_uncertainty": 1}, history, products, people=3, **settings)
    assert model.stages.choice.terms[0].belief is model.stages.choice.terms[1].belief
    posterior, places = (
        model.stages.choice.terms[0].belief.posterior(visit(model, 3)),
        model.market.catalog.space.positions,
    )
    oracle = GaussianProcessRegressor(ConstantKernel(2) * RBF(0.6), alpha=0.2, optimizer=None)
    rated = np.isfinite(outcomes)
    mean = oracle.fit(places[tried[rated]], outcomes[rated] - 0.5).predict(places) + 0.5
    _, spread = oracle.fit(places[tried], np.zeros(25)).predict(places, return_std=True)
    assert np.allclose(posterior.means(), mean[:at_home], atol=1e-5)
    assert np.allclose(posterior.spreads(), spread[:at_home], atol=1e-5)


def test_simple_beliefs_by_hand():
    history = [("1", "a", 1), ("1", "a", 0), ("1", "a", 1), ("1", "b", np.nan)]
    assert values(market({"beta_mean": 1}, history)) == pytest.approx([3 / 5 - 0.5, 0, 0])
    assert values(market({"delta_mean": 1}, history, learning_rate=0.5)) == pytest.approx([0.625, 0, 0])
    assert values(market({"tracker_mean": 1}, history)) == pytest.approx([0.5, 0, 0])
    assert values(market({"tracker_uncertainty": 1}, history)) == pytest.approx([-0.5, 0.5**0.5 - 1, 0])
    total = (1 / 4 + 1 / 2) ** 0.5
    assert values(market({"tracker_confidence": 1}, history, "ab")) == pytest.approx([0.5 / total, 0])


def test_trusted_ratings_are_the_prior_and_surprises_count_against_them():
    products = pd.DataFrame({"product": [*"ab"], "mean_rating": [2, -1], "rating_count": 1e9})
    model = market({"gp_mean": 1}, [("1", "a", 4)], products, trust_in_ratings=1, generalization=0.5)
    assert values(model) == pytest.approx([2 + 2 / 2, -1 + 0.5 * 2 / 2], abs=1e-4)


def test_win_stay_lose_shift():
    assert chances(market({"win_stay": 1}, [("1", "b", 1)], choice="max")).tolist() == [0, 1, 0]
    assert chances(market({"win_stay": 1}, [("1", "b", 0)], choice="max")).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    ("term", "expected"), [("beta_thompson", 2 / 3), ("tracker_thompson", stats.norm.cdf(0.5 / 1.5**0.5))]
)
def test_thompson_picks_an_option_by_its_chance_of_being_best(term, expected):
    model = market({term: 1}, [("1", "a", 1)], "ab", choice="max")
    block = visit(model, 20_000)
    assert (model.stages.choice.shop(block).chosen == 0).mean() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("shapes", [(0.2, 3), (1, 1), (40, 7)])
def test_beta_draws_follow_their_distribution(shapes):
    keys = mix(np.arange(20_000, dtype=np.uint64))
    draws = beta_draws(*(np.full(len(keys), shape) for shape in shapes), keys)
    assert stats.kstest(draws, stats.beta(*shapes).cdf).pvalue > 0.001


GROUP = [("1", "c", 1), ("2", "a", 2), ("3", "a", 4), ("4", "b", -1)]


@pytest.mark.parametrize("network", ["complete", "small_world"])
def test_copying_is_a_mixture_with_the_consumers_own_rule(network):
    written = as_weights({"tracker_mean": 2, "copying": 0.3}, tremble=0.1)
    model = market(history=GROUP, people=4, network=network, conformity=2, **written)
    own, others = np.exp([0, 0, 1]), np.array([2.1, 1.1, 0.1]) ** 2
    expected = 0.6 * own / own.sum() + 0.3 * others / others.sum() + 0.1 / 3
    assert chances(model) == pytest.approx(expected, abs=1e-6)
    block = visit(model, 40_000)
    assert np.bincount(model.stages.choice.shop(block).chosen) / 40_000 == pytest.approx(expected, abs=0.01)


def test_chances_above_one_are_refused():
    with pytest.raises(InputError, match="chance"):
        coefficients_of([Behavior(weights={"copying": 0.7, "trembling_hand": 0.7}, weight_total=1)], False)


def test_neighbours_rewards_and_value_shaping():
    assert values(market({"peer_reward": 1}, GROUP, people=4)) == pytest.approx([3, -1, 0])
    shaped = {"people": 4, "shaping_rate": 0.5, "learning_rate": 0.2}
    assert values(market({"shaped_mean": 1}, GROUP, **shaped)) == pytest.approx([0.75, 0.5, 0.2])
    by_rewards = market({"shaped_mean": 1}, GROUP, rewards_seen=1, **shaped)
    assert values(by_rewards) == pytest.approx([2.25, -0.5, 0.2])
