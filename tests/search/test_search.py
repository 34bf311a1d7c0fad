import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abm.runtime.errors import InputError
from abm.runtime.progress import listening
from calibration.search import Dimension, SearchSettings, checkpoint, search

METHODS = ["hybrid", "pso", "ga"]
DIMENSIONS = [
    Dimension("weight", 0, 1),
    Dimension("half_life", 1, 365, log=True),
    Dimension("count", 0, 9, integer=True),
    Dimension("fixed", 0.3, 0.3),
]
PLANTED = np.array([0.7, 30, 4, 0.3])


def bowl(values):
    return ((values / PLANTED - 1) ** 2).sum(axis=1)


def patchy(values):
    return np.select([values[:, 0] < 0.2, values[:, 0] > 0.9], [np.nan, -np.inf], bowl(values))


def run(loss=bowl, dimensions=DIMENSIONS, seed=1, path=None, starts=None, **options):
    chosen = SearchSettings(**{"evaluations": 320, "population": 16} | options)
    return search(loss, dimensions, chosen, seed=seed, checkpoint=path, starts=starts)


def recording(loss, seen):
    def recorded(values):
        seen.extend(values.tolist())
        return loss(values)

    return recorded


def assert_same(first, second):
    assert np.array_equal(first.elite, second.elite)
    assert first.history.equals(second.history)
    assert first.stopped == second.stopped


@pytest.mark.parametrize("method", METHODS)
def test_finds_planted_values_among_failures(method):
    result = run(patchy, method=method, evaluations=1000)
    assert result.best == pytest.approx(PLANTED, rel=0.05)
    assert result.loss == bowl(result.best[None])[0] == result.history.loss.iloc[-1]
    assert result.history.loss.is_monotonic_decreasing
    assert len(np.unique(result.elite, axis=0)) == len(result.elite) > 1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from(METHODS),
    st.integers(1, 200),
    st.integers(4, 21),
    st.lists(
        st.tuples(st.integers(1, 50), st.integers(0, 9), st.booleans(), st.booleans()), min_size=0, max_size=5
    ),
)
def test_keeps_to_bounds_and_budget_and_repeats_nothing(method, budget, population, shapes):
    dimensions = [Dimension("x", low, low + span, log, integer) for low, span, log, integer in shapes]
    seen = []
    loss = recording(lambda values: -values.sum(axis=1), seen)
    result = run(loss, dimensions, method=method, evaluations=budget, population=population)
    assert result.evaluations == len(seen) == len(set(map(tuple, seen))) <= budget
    for dimension, column in zip(dimensions, np.array(seen).T, strict=True):
        assert dimension.low <= column.min() <= column.max() <= dimension.high
        assert not dimension.integer or (column == column.round()).all()


def test_the_hybrid_beats_its_halves_in_a_slanted_valley():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0] * np.geomspace(1, 30, 6)
    cube = [Dimension(f"x{n}", 0, 1) for n in range(6)]

    def valley(values):
        return (((values - 0.4) @ turn) ** 2).sum(axis=1)

    hybrid = run(valley, cube, evaluations=500).loss
    assert all(hybrid < run(valley, cube, method=half, evaluations=1000).loss for half in ("pso", "ga"))


def test_picks_a_range_from_many_yes_or_no_choices():
    wanted = np.random.default_rng(0).integers(0, 2, 40)
    switches = [Dimension(f"stock{n}", 0, 1, integer=True) for n in range(40)]
    assert run(lambda values: abs(values - wanted).sum(axis=1), switches, evaluations=1500).loss == 0


def test_starts_are_scored_as_given():
    assert run(starts=PLANTED, evaluations=1).loss == 0


def test_no_finite_loss_is_an_input_error():
    with pytest.raises(InputError, match="finite loss"):
        run(lambda values: np.full(len(values), np.nan))


@pytest.mark.parametrize("bounds", [(2, 1), (0, np.inf), (0, 1, True), (0.2, 0.8, False, True)])
def test_impossible_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="'price' runs from"):
        Dimension("price", *bounds)


def test_says_why_it_stopped(tmp_path):
    assert run().stopped == "evaluations"
    flat = run(lambda values: np.ones(len(values)), patience=3)
    assert (flat.stopped, flat.evaluations) == ("converged", 64)
    hurried = run(seconds=1e-9, path=tmp_path / "search.json")
    assert (hurried.stopped, hurried.evaluations) == ("time", 16)
    assert_same(hurried, run(seconds=1e-9, path=tmp_path / "search.json"))


def test_the_seed_decides_the_result_even_in_threads():
    alone = [run(seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for first, second in zip(alone, pool.map(lambda seed: run(seed=seed), range(4)), strict=True):
            assert_same(first, second)
    assert len({result.loss for result in alone}) == 4


def test_global_generators_are_restored():
    def next_draws(work):
        random.seed(5)
        np.random.seed(5)
        work()
        return random.random(), np.random.random()

    assert next_draws(run) == next_draws(list)


def test_leaves_logging_and_the_folder_alone(tmp_path):
    script = """
import logging, os
from calibration.search import *
logging.root.addHandler(handler := logging.NullHandler())
search(lambda x: x[:, 0], [Dimension("x", 0, 1)], SearchSettings(evaluations=50), seed=1)
assert logging.root.handlers == [handler] and logging.root.level == logging.WARNING
assert "LOG_CFG" not in os.environ
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", METHODS)
def test_resumes_to_the_unbroken_result(method, tmp_path):
    path, seen = tmp_path / "search.json", []
    for stop_at in (16, 160, 240):

        def interrupt(progress, stop_at=stop_at):
            assert progress.loss == np.nanmin(abs(patchy(np.array(seen))))
            if progress.done >= stop_at:
                raise KeyboardInterrupt

        with listening(interrupt), pytest.raises(KeyboardInterrupt):
            run(recording(patchy, seen), path=path, method=method)
    for _ in range(2):
        assert_same(run(recording(patchy, seen), path=path, method=method), run(patchy, method=method))
    assert len(seen) == 320


def test_resumes_from_what_a_kill_would_leave(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    path, snapshots = tmp_path / "search.json", []
    with listening(lambda _: snapshots.append(path.read_text())):
        unbroken = run(path=path)
    path.write_text(snapshots[7])
    assert len(json.loads(snapshots[7])["generations"]) == 8
    assert_same(run(path=path), unbroken)


def test_a_checkpoint_that_does_not_fit_starts_the_search_again(tmp_path):
    path = tmp_path / "search.json"
    unbroken = run(path=path)
    saved = path.read_text()
    assert_same(run(path=path, seed=2, method="ga"), run(seed=2, method="ga"))
    altered = json.loads(saved)
    checksum, losses = altered["generations"][3]
    altered["generations"][3] = checksum + 1, [-1.0] * len(losses)
    for text in (json.dumps(altered), saved[:50]):
        path.write_text(text)
        assert_same(run(path=path), unbroken)
        assert json.loads(path.read_text())["generations"] == json.loads(saved)["generations"]
