from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from cbct_correction import CBCTError
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.prepare.pairing import PlanningCts
from cbct_correction.datasets.prepare.sources import StudyScan


def source(code, day=None, kind=Kind.PLANNING_CT, folder="p", **facts):
    return StudyScan(
        Path(), kind, code, folder, day=None if day is None else date(2024, 1, 1) + timedelta(day), **facts
    )


def test_the_nearest_ct_is_chosen_in_any_order():
    rng = np.random.default_rng(0)
    for _ in range(30):
        days, day = (4 * rng.permutation(30)[:4]).tolist(), 4 * int(rng.integers(30)) + 1
        cts = PlanningCts([source(str(other), other) for other in days] + [source("stranger", day, folder="q")])
        assert cts.choose(source("x", day, Kind.CBCT)).code == str(min(days, key=lambda other: abs(other - day)))


def test_one_ct_needs_no_date_and_its_copy_is_no_second_ct():
    assert PlanningCts([source("a"), source("a")]).choose(source("x", kind=Kind.CBCT)).code == "a"


@pytest.mark.parametrize(
    ("cts", "cause"),
    [
        ([source("a", 0), source("b", 10)], "equally near"),
        ([source("a", 5), source("b")], "dates are missing"),
        ([source("a", 0), source("b", 4, Kind.UNDECIDED)], "undecided"),
        ([source("a", 0, folder="q")], "no planning CT"),
        ([source("a", 0, born="19600101")], "date of birth"),
    ],
)
def test_a_doubtful_choice_is_refused(cts, cause):
    with pytest.raises(CBCTError, match=cause):
        PlanningCts(cts).choose(source("x", 5, Kind.CBCT, born="19500101"))


@pytest.mark.parametrize("nobody", ["", "Anonymous", "ANON", "0000"])
def test_patients_without_a_real_id_are_told_apart_by_folder(nobody):
    cts = PlanningCts([source("a", 0, patient_id=nobody), source("b", 5, folder="q", patient_id=nobody)])
    assert cts.choose(source("x", 5, Kind.CBCT, patient_id=nobody)).code == "a"
