from datetime import date
from pathlib import Path

import pytest

from cbct_correction.datasets.kinds import Kind, kind_of
from cbct_correction.datasets.names import date_in, split_path

CBCT, CT = Kind.CBCT, Kind.PLANNING_CT


@pytest.mark.parametrize(
    ("path", "patient", "kind"),
    [
        ("P1/cbct.nii.gz", "p1", CBCT),
        ("P1/week 2/kV-CBCT (3).NRRD", "p1", CBCT),
        ("P1/Cone Beam CT.mha", "p1", CBCT),
        ("P1/CBCTs/monday.mha", "p1", CBCT),
        ("P1/planningCT.nii", "p1", CT),
        ("P1/low-dose CT.nii", "p1", CT),
        ("P1/pCT_2.nii", "p1", CT),
        ("P1/CBCT 3/ct.nii", "p1", CT),
        ("CT001/cbct.nii", "ct001", CBCT),
        ("CBCT study 4/image.nii", "cbct study 4", Kind.UNNAMED),
        ("p1_CT.nii", "p1", CT),
        ("p1 - cbct 2.nii", "p1", CBCT),
        ("ct/p1.nii", "p1", CT),
        ("CBCT/p1/first.nii", "p1", CBCT),
        ("ct.nii", "", CT),
        ("cbct_2024-03-01.nii.gz", "", CBCT),
        *((f"{name}_ct.nrrd", name.lower(), CT) for name in ("Segal", "Maskell", "Labelle", "Roiz", "Doser", "Xvier")),
        *((f"P1/ct_{word}.nrrd", "p1", Kind.NO_SCAN) for word in ("segmentation", "labels", "roi2", "synthetic")),
        ("P1/ct_mask.nii", "p1", Kind.NO_SCAN),
        ("P1/ct.seg.nrrd", "p1", Kind.NO_SCAN),
        ("P1/ct/rtdose.nrrd", "p1", Kind.NO_SCAN),
        ("P1/ct/structures/bladder.nrrd", "p1", Kind.NO_SCAN),
        ("P1/rectum.nrrd", "p1", Kind.UNNAMED),
        ("P1/cbct-corrected.nii", "p1", Kind.NO_SCAN),
        ("P1/cbct_to_ct.nii", "p1", Kind.UNDECIDED),
    ],
)
def test_a_path_tells_the_patient_and_the_kind(path, patient, kind):
    found, names = split_path(Path(path))
    assert (found, kind_of(names)) == (patient, kind)


@pytest.mark.parametrize(
    "name", ["cbct_2024-03-05", "20240305 cbct", "ct 2024.03.05", "ct_20240305141500", "2024_03_05t14"]
)
def test_a_date_is_read_in_the_usual_spellings(name):
    assert date_in([name]) == date(2024, 3, 5)


@pytest.mark.parametrize("name", ["cbct 05-03-2024", "ct_120240305", "ct_20241399"])
def test_an_ambiguous_or_impossible_date_is_no_date(name):
    assert date_in([name]) is None
