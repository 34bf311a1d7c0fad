"""Every key of a job takes effect, or is refused."""

import pandas as pd
import pytest

import footfall
from tests.fitting.test_amounts import DATA, LOG, totals

PEOPLE = pd.DataFrame({"customer": ["1", "2"], "age": [30, 40]})
LINKS = pd.DataFrame({"customer": ["1"], "neighbour": ["2"]})
OFFERS = LOG[:300].rename_axis("occasion").reset_index().drop(columns="quantity")
CHOICES = pd.concat([OFFERS.assign(chosen=1), OFFERS.assign(chosen=0, product="5")])
MEMORY = {"fixed": {"memory_half_life": 20}}


def fit(**job):
    return footfall.calibrate({"data": DATA, "search": {"evaluations": 4}} | job, workers=1)


@pytest.mark.parametrize(
    ("job", "key"),
    [
        ({"model": "max_utility"} | MEMORY, "fixed.memory_half_life"),
        ({"compare_models": {"cheap": {"terms": ["price"]}}} | MEMORY, "fixed.memory_half_life"),
        ({"compare_models": {"habitual": None, "max_utility": MEMORY}}, "max_utility: fixed.memory"),
        ({"compare_models": {"mine": {"model": "habitual", "terms": ["price"]}}}, "`model` or `terms`"),
        ({"compare_models": ["full"], "model": "habitual"}, "model: habitual is not among"),
        ({"compare_models": ["full"], "matrix": {"models": ["full"]}}, "`matrix.models` or"),
        ({"model": "habitual", "segments": 2}, "segments: only"),
        ({"model": "habitual", "shrinkage": False}, "shrinkage: "),
        ({"terms": ["price"], "per_person": True, "search": {"seconds": 5}}, "search.seconds"),
        ({"terms": ["price"], "per_person": True, "demand": {"quantity": 2}}, "demand: "),
        ({"extra_terms": ["memory:*"]}, r"memory:\*"),
        ({"objective": "shares", "extra_terms": ["trend"]}, "terms: trend"),
        ({"crossing_minutes": 10}, "crossing_minutes"),
        ({"lab": {"own_choice_counted": True}}, "others_choices"),
        ({"matrix": {"seeds": [1], "least_rows": 5}}, "least_rows"),
        ({"matrix": {"seeds": [1], "column": "aisle"}}, "`column`"),
        ({"data": DATA | {"network": LINKS}, "network": {"kind": "complete"}}, "network: "),
        ({"data": totals() | {"consumers": PEOPLE}}, "consumers"),
        ({"data": totals(), "segments": 2}, "segments: only"),
        ({"data": {"choices": CHOICES, "promotions": DATA["promotions"]}}, "promotions"),
    ],
)
def test_a_key_that_would_change_nothing_is_refused(job, key):
    with pytest.raises(footfall.InputError, match=key):
        fit(**job)


def test_an_extra_term_is_fitted_although_the_model_would_leave_it_out():
    assert "last_choice" in fit(model="habitual", extra_terms=["last_choice"]).summary["coefficients"]


def test_a_matrix_gives_a_key_to_the_models_that_it_bears_on():
    batch = fit(name="m", matrix={"models": ["max_utility", "habitual"]}, **MEMORY)
    assert batch.summary["failed"] == {} and batch["m-habitual"].summary["memory_half_life"] == 20


def test_a_table_that_no_term_reads_is_named_first():
    assert "`data.network` has no effect" in fit(data=DATA | {"network": LINKS}, terms=["price"]).lead()[0]
