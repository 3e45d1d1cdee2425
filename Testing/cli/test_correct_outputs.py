import shlex
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CorrectionOptions, Record, correct_with_uncertainty, read_volume
from cbct_correction.cli.main import main
from support.dicom import cbct_slices, grid, save
from support.guiding import cbct, patient, planning_ct
from support.scans import TINY_SPACING_MM, tiny_scan, voxels


def run(command):
    return main(shlex.split(command))


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(cbct_slices(tiny_scan(), TINY_SPACING_MM), Path("scan"))
    save(cbct_slices(tiny_scan(cut=True), TINY_SPACING_MM), Path("cut"))


@pytest.mark.parametrize("destreak", [False, True])
def test_the_file_is_what_python_returns_and_may_replace_an_earlier_one(destreak):
    for _ in range(2):
        assert run("correct scan out.nrrd --uncertainty error.nii.gz" + " --destreak" * destreak) == 0
    image, error = correct_with_uncertainty(read_volume("scan").image, options=CorrectionOptions(destreak=destreak))
    assert np.array_equal(voxels(sitk.ReadImage("error.nii.gz")), voxels(error))
    assert np.array_equal(voxels(sitk.ReadImage("out.nrrd")), voxels(image))
    assert (voxels(error)[tiny_scan() > -1000] > 0).all() and Record.of(image).destreaked == destreak


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("scan out.nrrd --uncertainty out.nrrd", "name of its own"),
        ("scan out.mhd --uncertainty out.nhdr", "name of its own"),
        ("scan out --uncertainty out/error.nrrd", "name of its own"),
        ("scan out.nrrd --uncertainty mine.nrrd", "--overwrite"),
        ("scan out.nrrd --uncertainty error.txt", "image extension"),
        ("cut out --uncertainty error.nrrd", "cuts the body"),
    ],
)
def test_neither_file_is_written_if_one_cannot_be(arguments, cause, capsys):
    Path("mine.nrrd").write_text("mine")
    before = set(Path().iterdir())
    assert run(f"correct {arguments}") == 1
    assert cause in capsys.readouterr().err and set(Path().iterdir()) == before


def test_borrowed_voxels_have_no_estimate():
    sitk.WriteImage(cbct(patient(), field_mm=100)[10:78, :, 4:20], "narrow.nrrd")
    sitk.WriteImage(planning_ct(), "ct.nrrd")
    assert run("correct narrow.nrrd out.nrrd --planning-ct ct.nrrd --extend --uncertainty error.nrrd") == 0
    error, borrowed = sitk.ReadImage("error.nrrd"), sitk.ReadImage("out-borrowed.nrrd")
    assert grid(error) == grid(borrowed) and np.array_equal(voxels(error) == -1, voxels(borrowed) == 1)


def test_the_report_names_the_patient_unless_it_is_anonymous():
    for flag, named in (("", True), ("--anonymous", False)):
        assert run(f"correct scan out.nrrd --report report.html {flag}") == 0
        assert ("ID-7731" in Path("report.html").read_text()) == named


@pytest.mark.parametrize("output", ["out.nrrd", "out.mha", "out.nii.gz", "out"])
def test_every_format_says_that_the_body_is_cut_and_destreaked(output):
    assert run(f"correct cut {output} --destreak --allow-truncated") == 0
    record = Record.of(read_volume(output).image)
    assert record.truncated and record.destreaked
