import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import footfall
from abm.runtime.errors import InputError
from calibration.validation.ranking import ranking

UNITS = {"scales": {"outcome_mean": 0, "outcome_spread": 1}}


def play(sharpness, rounds=6, trials=15, copying=0.0, conformity=1.0, seed=0):
    """Delta-rule players of three arms, written apart from the engine. Their first trial is forced."""
    generator, rows = np.random.default_rng(seed), []
    for person, beta in enumerate(sharpness):
        for block in range(1, rounds + 1):
            quality, value, own = generator.normal(size=3), np.zeros(3), np.zeros(3, int)
            for trial in range(trials):
                seen = generator.multinomial(5, [1 / 3] * 3)
                crowd = (seen + 0.1) ** conformity
                chances = (1 - copying) * softmax(beta * value) + copying * crowd / crowd.sum()
                arm = generator.choice(3, p=chances) if trial else 0
                reward = quality[arm] + 0.5 * generator.normal()
                rows.append((f"p{person}", block, trial, "abc"[arm], reward, *(seen + own)))
                value[arm] += 0.4 * (reward - value[arm])
                own = np.eye(3, dtype=int)[arm]
    return pd.DataFrame(rows, columns=["subject", "block", "trial", "choice", "reward", "na", "nb", "nc"])


def fit(log, workers=None, **job):
    job = {"data": {"transactions": log}, "model": "delta_rule", "lab": {"reveals": 1}} | UNITS | job
    return footfall.calibrate(job, workers=workers)


def estimates(result):
    return result.summary["models"][result.summary["winner"]]["estimates"]


@pytest.fixture(scope="module")
def log():
    return play([1, 4] * 6, rounds=8)


def test_rounds_restart_beliefs_and_reveals_are_not_scored():
    result = fit(play([3] * 30), holdout={"rounds": 2})
    assert result.summary["holdout"]["purchases"] == 30 * 2 * 14
    assert result.summary["training"]["purchases"] == 30 * 4 * 14
    assert estimates(result)["delta_mean"] == pytest.approx(3, rel=0.2)
    assert estimates(result)["learning_rate"] == pytest.approx(0.4, abs=0.1)
    assert result.scenario is None


def test_people_get_their_own_weights_whatever_the_workers(log):
    job = {"per_person": True, "holdout": {"rounds": "each"}}
    result = fit(log, workers=2, **job)
    people = result.people.set_index("person")
    sharp = people.index.str[1:].astype(int) % 2 == 1
    assert people["pseudo_r2"][sharp].min() > people["pseudo_r2"][~sharp].max()
    assert people["delta_mean"][sharp].median() > 2 * people["delta_mean"][~sharp].median()
    assert (people["held_out"] == 8 * 14).all()
    pd.testing.assert_frame_equal(result.people, fit(log.sample(frac=1), workers=1, **job).people)


def test_one_persons_fit_is_the_pooled_fit_of_that_person(log):
    alone, job = log[log["subject"] == "p1"], {"fixed": {"learning_rate": 0.4, "trembling_hand": 0.02}}
    theirs = fit(log, per_person=True, **job).people.set_index("person").loc["p1"]
    pooled = fit(alone, **job)
    assert theirs["delta_mean"] == pytest.approx(estimates(pooled)["delta_mean"], rel=0.04)
    assert theirs["log_loss"] == pytest.approx(pooled.summary["holdout"]["log_loss"], abs=0.01)


@pytest.mark.parametrize("job", [{"per_person": True}, {"fixed": {"learning_rate": 0.4}}])
def test_leaving_each_round_out_equals_holding_each_out_in_turn(job):
    log = play([0, 6, 6, 6] * 2, rounds=3)
    turns = [log.assign(block=log["block"].replace(block, 9)) for block in (1, 2, 3)]
    losses = [fit(turn, holdout={"rounds": 1}, **job).models["log_loss"][0] for turn in turns]
    each = fit(log, holdout={"rounds": "each"}, **job)
    assert each.models["log_loss"][0] == pytest.approx(np.mean(losses), abs=0.002)


def test_a_person_who_saw_nobody_has_no_conformity():
    log = play([3, 3], copying=0.5, conformity=3)
    log.loc[log["subject"] == "p0", ["na", "nb", "nc"]] = 0
    job = {"model": "decision_biasing", "per_person": True, "search": {"evaluations": 9}}
    assert fit(log, lab=SOCIAL, **job).people["conformity"].isna().tolist() == [True, False]


@pytest.mark.parametrize("per_person", [False, True])
def test_held_out_rounds_do_not_reach_the_fit(log, per_person):
    last = log["block"] == 8
    changed = log.assign(choice=log["choice"].mask(last, "b"), reward=log["reward"].mask(last, 50))
    job = {"holdout": {"rounds": 1}, "per_person": per_person, "scales": {}}
    pd.testing.assert_frame_equal(fit(log, **job).estimates, fit(changed, **job).estimates)


SOCIAL = {"reveals": 1, "others_choices": {"a": "na", "b": "nb", "c": "nc"}, "own_choice_counted": True}


def test_copying_and_conformity_are_recovered_from_counts():
    log = play([3] * 50, copying=0.3, conformity=3)
    result = fit(log, lab=SOCIAL, compare_models=["delta_rule", "value_shaping", "decision_biasing"])
    assert result.summary["winner"] == "decision_biasing"
    assert estimates(result)["copying"] == pytest.approx(0.3, abs=0.06)
    assert estimates(result)["conformity"] == pytest.approx(3, abs=1.2)
    each = fit(log, lab=SOCIAL, model="decision_biasing", per_person=True, search={"evaluations": 16})
    assert estimates(each)["copying"] == pytest.approx(0.3, abs=0.1)


def test_the_simplest_model_within_a_standard_error_wins():
    noise = np.tile([0.5, -0.5], 50)
    losses = {"best": 1 + 0 * noise, "close": 1.03 + noise, "far": 1.2 + noise}
    lines = {
        name: pd.DataFrame({"log_loss": loss, "random_loss": 2, "paired_loss": np.log(2) / 4, "hit": 0})
        for name, loss in losses.items()
    }
    table = ranking(lines, {"best": 3, "close": 2, "far": 1}, np.arange(100)).set_index("model")
    assert list(table.index[table["winner"]]) == ["close"]
    assert table.loc["close", "behind_best_error"] == pytest.approx(0.05, abs=0.001)
    assert table.loc["best", ["pseudo_r2", "r2_against_average"]].tolist() == pytest.approx([0.5, 0.75])


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"compare_models": ["gp_usb"]}, "gp_ucb"),
        ({"compare_models": {"mine": {"terms": ["delta_men"]}}}, "delta_mean"),
        ({"lab": {"reveals": 15}}, "leaves no choice"),
        ({"lab": {"others_choices": {"z": "na"}}}, "lab.others_choices"),
        ({"lab": {"others_choices": {"a": "subject"}}}, "counts of 0 or more"),
        ({"holdout": {"rounds": 8}}, "holdout"),
        ({"holdout": {"fraction": 0}}, "no choice to score"),
        ({"model": "gp_ucb"}, "attributes"),
        ({"objective": "hit_rate"}, "likelihood"),
        ({"per_person": True, "extra_terms": ["appeal"]}, "appeal"),
    ],
)
def test_bad_jobs_say_what_to_change(log, job, message):
    with pytest.raises(InputError, match=message):
        fit(log, **job)


def test_leaving_each_round_out_needs_scales_from_outside_the_data(log):
    with pytest.raises(footfall.InputError, match="none may set the scale"):
        fit(log, holdout={"rounds": "each"}, scales={})
