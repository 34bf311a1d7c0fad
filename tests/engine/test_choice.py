"""The choice rules, and the compact forms of a term's values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from abm.ragged import Ragged
from abm.rules import ABSENT, NOTHING, Utility, pick, probabilities, to_probabilities
from abm.runtime.draws import keys_of, mix
from abm.values import Closeness, Sparse, Table, dense

seeded = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def draws(count, width):
    return mix(np.arange(count, dtype=np.uint64)), keys_of([f"p{j}" for j in range(width)]).astype(np.uint32)


def picks(utility, logit, count):
    rows = np.tile(np.float32(utility), (count, 1))
    return pick(rows, np.full(count, logit), *draws(*rows.shape))


@pytest.mark.parametrize(("width", "level"), [(2, 0), (7, -40), (70, 300)])
def test_logit_frequencies_are_softmax(width, level):
    utility = np.float32(level + np.linspace(0, 4, width))
    counts = np.bincount(picks(utility, True, 100_000), minlength=width)
    assert chisquare(counts, 100_000 * softmax(np.float64(utility))).pvalue > 0.001
    assert probabilities(utility[None], True)[0] == pytest.approx(softmax(utility), rel=1e-4)


def test_only_exact_ties_share_the_maximum():
    below = np.nextafter(np.float32(1), np.float32(0))
    counts = np.bincount(picks([1, below, 1, ABSENT, 1, below], False, 30_000), minlength=6)
    assert counts[1::2].sum() == 0
    assert chisquare(counts[::2]).pvalue > 0.001
    assert set(picks([0.0, -0.0, -1], False, 100)) == {0, 1}


@pytest.mark.parametrize("logit", [False, True])
def test_an_empty_shelf_and_a_shelf_of_one(logit):
    assert set(picks([ABSENT] * 3, logit, 50)) == {NOTHING}
    assert set(picks([ABSENT, -1e9, ABSENT], logit, 50)) == {1}
    assert set(picks([2], logit, 50)) == {0}


def forms_and_arrays(generator, count, width):
    def numbers(*shape):
        return generator.random(shape, np.float32)

    row, table = generator.integers(3, size=count, dtype=np.int32), numbers(3, width)
    points, positions = numbers(count, 8), numbers(8, width)
    edges = np.r_[0, generator.integers(4, size=count).cumsum()]
    column, value = generator.integers(width, size=edges[-1], dtype=np.int32), numbers(edges[-1])
    entries, group = np.zeros((count, width)), np.arange(width, dtype=np.int32) // 2 * 2
    np.add.at(entries, (np.repeat(np.arange(count), np.diff(edges)), column), value)
    return [
        (Table(table, row), table[row]),
        (Closeness(points, positions), -np.linalg.norm(points[:, :, None] - positions, axis=1)),
        (Sparse(edges[:-1], edges[1:], column, value), entries),
        (Sparse(edges[:-1], edges[1:], column // 2 * 2, value, group), entries @ (group[:, None] == group)),
    ]


@seeded
@given(st.integers(1, 20), st.integers(1, 90))
def test_each_form_acts_as_its_array(count, width):
    generator = np.random.default_rng([count, width])
    shares, rows = generator.random((count, width), np.float32), generator.integers(count, size=5)
    for form, array in forms_and_arrays(generator, count, width):
        np.testing.assert_allclose(form.dot(shares), (shares * array).sum(axis=1), rtol=1e-4)
        joined = form.join([form.take(rows), form])
        np.testing.assert_allclose(dense([joined], (5 + count, width)), [*array[rows], *array], rtol=1e-5)


def test_a_large_block_chooses_as_its_pieces_do():
    generator, count, width = np.random.default_rng(0), 2101, 130
    values = [[form] for form, _ in forms_and_arrays(generator, count, width)]
    absent = np.where(generator.random((2, width)) < 0.2, ABSENT, np.float32(0))
    row, mode = generator.integers(2, size=(2, count), dtype=np.int32)
    utility = Utility(Table(absent, row), values, generator.normal(size=(2, 4)), mode)
    logit, keys = generator.random(count) < 0.5, draws(count, width)
    assert np.array_equal(utility.pick(logit, *keys), pick(utility(), logit, *keys))


@seeded
@given(st.integers(1, 12), st.integers(1, 200), st.integers(1, 300))
def test_ragged_rows_keep_their_counts_as_they_grow(owners, keys, batch):
    generator, ragged = np.random.default_rng(batch), Ragged(owners, fields=1)
    expected = np.zeros((owners, keys))
    for _ in range(6):
        who, what = (generator.integers(n, size=batch, dtype=np.int32) for n in (owners, keys))
        slots = ragged.slots(who, what)
        np.add.at(ragged.arena, (slots, 1), 1)
        np.add.at(expected, (who, what), 1)
    first = keys // 3
    start, stop, key, fields = ragged.read(np.arange(owners, dtype=np.int32), slice(first, keys))
    assert np.array_equal(
        dense([Sparse(start, stop, key, fields[0])], (owners, keys - first)), expected[:, first:]
    )


@pytest.mark.parametrize("logit", [True, False])
def test_probabilities_in_place_match_those_in_full_precision(logit):
    utility = np.random.default_rng(0).normal(0, 5, (40, 37)).astype(np.float32)
    utility[0], utility[1, 3:], utility[2], utility[3] = ABSENT, ABSENT, utility[2] - 500, 0
    shares, total = utility.copy(), np.linspace(0.1, 1, 40, dtype=np.float32)
    worth = to_probabilities(shares, np.full(40, logit), total)
    assert shares == pytest.approx(total[:, None] * probabilities(utility.astype(float), logit), rel=1e-5)
    assert worth == pytest.approx((logsumexp if logit else np.max)(utility.astype(float), axis=1), abs=1e-5)
