"""`correct` with a DICOM folder as its output, and `export`."""

import shlex
import stat
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import correct, read_volume
from cbct_correction.cli.main import main
from support.dicom import PATIENT, cbct_slices, grid, save
from support.rt import assert_valid, read_all, structure_set
from support.scans import TINY_SPACING_MM, tiny_scan, voxels

pytestmark = pytest.mark.filterwarnings("ignore::cbct_correction.CBCTWarning")


def run(command):
    return main(shlex.split(command))


@pytest.fixture(autouse=True)
def fractions(tmp_path, monkeypatch):
    """Prone scans on one grid, as a treatment machine makes them, and the first as an image file too."""
    monkeypatch.chdir(tmp_path)
    for name, hu in {"scan": tiny_scan(), "other": tiny_scan(seed=1), "cut": tiny_scan(cut=True)}.items():
        slices = cbct_slices(hu, TINY_SPACING_MM, orientation=(-1, 0, 0, 0, -1, 0))
        save([*slices, structure_set(slices)], Path(name))
    sitk.WriteImage(sitk.DICOMOrient(read_volume("scan").image, "LPI"), "scan.nrrd")


@pytest.fixture
def refusal(tmp_path, capfd):
    """Runs a command that must fail in one anonymous line and change nothing, and gives that line."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def refuse(command):
        before, _ = contents(), capfd.readouterr()
        assert run(command) == 1
        out, err = capfd.readouterr()
        assert (out, err.count("\n"), contents()) == ("", 1, before)
        assert PATIENT[:6] not in err
        return err

    return refuse


@pytest.mark.parametrize(
    "commands",
    [
        ["correct scan out"],
        ["correct scan.nrrd out --source scan"],
        ["correct scan later.nrrd", "export later.nrrd out --source scan"],
        ["correct scan.nrrd later.mha", "export later.mha out --source scan"],
    ],
)
def test_every_route_gives_the_corrected_scan_on_its_source(commands, capfd):
    assert [run(command) for command in commands] == [0] * len(commands)
    assert "5 CT slices, 1 RTSTRUCT" in capfd.readouterr().out
    scan, result = read_volume("scan").image, read_volume("out").image
    assert grid(result) == grid(scan)
    assert np.array_equal(voxels(result), voxels(correct(scan)))
    assert read_all(Path("out"))[0].SeriesDescription == "Corrected CBCT, shading"


def test_a_cut_body_needs_consent_also_when_exported_later(refusal):
    assert run("correct cut later.nrrd") == 0
    for out, command in enumerate(("correct cut {}", "export later.nrrd {} --source cut")):
        assert "--allow-truncated" in refusal(command.format(out))
        assert run(command.format(out) + " --allow-truncated") == 0
        assert all(piece.SeriesDescription.startswith("TRUNCATED") for piece in read_all(Path(str(out)), "*"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("correct scan other", "already holds files"),
        ("correct scan scan", "already holds files"),
        ("correct scan scan.nrrd/out", "Not a directory"),
        ("correct scan.nrrd out", "--source"),
        ("correct scan out --source other", "its own source"),
        ("correct scan out --patient-only", "needs --source"),
        ("correct scan.nrrd out --source other", "not corrected from this DICOM series"),
        ("correct scan.nrrd out --source scan.nrrd", "not DICOM"),
        ("export scan.nrrd out --source scan", "no record of a correction"),
    ],
)
def test_what_would_be_wrong_or_overwrite_is_refused(command, cause, refusal):
    assert cause in refusal(command)


def test_our_own_output_is_not_corrected_into_dicom_again(refusal):
    assert run("correct scan first") == run("correct scan first.nrrd") == 0
    assert "already been corrected" in refusal("correct first out")
    assert "already been corrected" in refusal("correct first.nrrd out --source scan")


def test_a_volume_that_was_moved_edited_or_lost_its_record_is_refused(refusal):
    image, moved, edited = (correct(read_volume("scan").image) for _ in range(3))
    moved.SetOrigin(np.add(image.GetOrigin(), (0, 0, 3)))
    edited[9, 9, 2] += 1
    for volume, name, cause in (
        (moved, "a.nrrd", "moved"),
        (edited, "b.nrrd", "edited"),
        (image, "c.nii", "no record"),
    ):
        sitk.WriteImage(volume, name)
        assert cause in refusal(f"export {name} out --source scan")


def test_a_scan_with_no_series_takes_a_patient_and_claims_no_alignment():
    image = sitk.ReadImage("scan.nrrd")[1:, :, 1:]
    image.SetSpacing((6, 5.5, 4))
    sitk.WriteImage(image, "reconstructed.nrrd")
    assert run("correct reconstructed.nrrd out --source other --patient-only") == 0
    written, lender = read_all(Path("out"), "*"), read_volume("other").source[0].header
    assert {piece.Modality for piece in written} == {"CT"}
    assert (written[0].PatientID, written[0].StudyInstanceUID) == (lender.PatientID, lender.StudyInstanceUID)
    assert written[0].FrameOfReferenceUID != lender.FrameOfReferenceUID
    assert "SourceImageSequence" not in written[0]
    result = sitk.DICOMOrient(read_volume("out").image, "LPI")
    assert grid(result) == pytest.approx(grid(image))
    assert np.array_equal(voxels(result), voxels(correct(image)))
    assert_valid(Path("out"))


def test_an_empty_folder_is_filled_and_stays_private():
    Path("out").mkdir(mode=0o700)
    before = stat.S_IMODE(Path("out").stat().st_mode)
    assert run("correct scan out --manufacturer 'Our clinic'") == 0
    assert stat.S_IMODE(Path("out").stat().st_mode) == before
    assert {piece.Manufacturer for piece in read_all(Path("out"), "*")} == {"Our clinic"}
