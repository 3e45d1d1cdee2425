from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from cbct_correction import CBCTError
from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.pairing import PlanningCts
from cbct_correction.io.dicom.files import DicomFile


def ct(path, day=None, kind=Kind.PLANNING_CT, **facts):
    """A path without an extension is a DICOM series."""
    files = () if Path(path).suffix else (DicomFile(Path(path)),)
    day = None if day is None else date(2024, 1, 1) + timedelta(day)
    return FoundScan(Path(path), Path(path), kind, day=day, files=files, **facts)


def cbct(path, day=None, **facts):
    return ct(path, day, Kind.CBCT, **facts)


def chosen(scan, *others):
    return PlanningCts([scan, *others], lambda one: one.series or str(one.place)).of(scan).place.as_posix()


def test_the_nearest_ct_is_chosen_in_any_order():
    rng = np.random.default_rng(0)
    for _ in range(30):
        days, day = (4 * rng.permutation(30)[:4]).tolist(), 4 * int(rng.integers(30)) + 1
        cts = [ct(f"p/{other}", other) for other in days] + [ct("q/stranger", day)]
        assert chosen(cbct("p/x", day), *cts) == f"p/{min(days, key=lambda other: abs(other - day))}"


def test_one_ct_needs_no_date_and_its_copy_is_no_second_ct():
    assert chosen(cbct("p/x"), ct("p/a", series="1"), ct("p/b", series="1")) == "p/a"


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ([ct("p/a", 0), ct("p/b", 10)], "equally near"),
        ([ct("p/a", 5), ct("p/b")], "dates are missing"),
        ([ct("p/a", 0), ct("p/b", 4, Kind.UNDECIDED)], "undecided"),
        ([ct("q/a", 0)], "no planning CT"),
        ([ct("p/a", 0, born="19600101")], "date of birth"),
        ([ct("p/other/ct", 0), cbct("p/other/cbct", 0)], "another patient's"),
    ],
)
def test_a_doubtful_choice_is_refused(others, cause):
    with pytest.raises(CBCTError, match=cause):
        chosen(cbct("p/x", 5, born="19500101"), *others)


@pytest.mark.parametrize("nobody", ["", "Anonymous", "ANON", "0000", "Anonymized patient", "XXXX", "PatientID"])
def test_patients_without_a_real_id_are_told_apart_by_folder(nobody):
    cts = ct("p/a", 0, patient_id=nobody), ct("q/b", 5, patient_id=nobody)
    assert chosen(cbct("p/x", 5, patient_id=nobody), *cts) == "p/a"
    with pytest.raises(CBCTError, match="no planning CT"):
        chosen(cbct("r/x", 5, patient_id=nobody), *cts)


def test_patients_in_deeper_folders_keep_their_own_cts():
    scans = [make(f"task/{p}/{name}.nii") for p in "abc" for make, name in ((cbct, "cbct"), (ct, "ct"))]
    assert chosen(scans[2], *scans) == "task/b/ct.nii"


def test_an_id_counts_before_any_folder_and_a_folder_joins_a_file_to_a_series():
    own, other = ct("q/a", patient_id="7"), ct("p/b", patient_id="8")
    assert chosen(cbct("p/x", patient_id="7"), own, other) == "q/a"
    assert chosen(cbct("p/cbct.nii"), own, other) == "p/b"
