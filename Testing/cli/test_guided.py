"""`correct`, `export` and `batch` with a planning CT."""

import csv
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

from cbct_correction import read_volume
from cbct_correction.cli.main import main
from support import structures
from support.bodies import rigid
from support.dicom import cbct_slices, grid, save
from support.guiding import cbct, patient
from support.rt import assert_valid, read_all, run_program, structure_set
from support.scans import guided_by, voxels

SPACING_MM = (3, 3, 3)


def run(command):
    return main(shlex.split(command))


def fraction(**attributes):
    return cbct_slices(voxels(cbct(patient(), field_mm=100))[4:20, :, 10:78], SPACING_MM, **attributes)


def planning(seed=0, **attributes):
    return cbct_slices(patient(seed), SPACING_MM, ManufacturerModelName="Brilliance Big Bore", **attributes)


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slices = fraction(SeriesDate="20240310")
    save([*slices, structure_set(slices)], Path("in/scan"))
    save(planning(SeriesDate="20240301"), Path("in/ct"))


def test_an_extended_volume_is_valid_dicom_with_its_mask_as_a_contour_whether_written_now_or_later(capsys):
    assert run("correct in/scan now --planning-ct in/ct --extend --report report.html") == 0
    assert run("correct in/scan later.nrrd --planning-ct in/ct --extend") == 0
    assert run("export later.nrrd later --source in/scan") == 0
    expected, mask = sitk.ReadImage("later.nrrd"), sitk.ReadImage("later-borrowed.nrrd")
    for folder in map(Path, ("now", "later")):
        written = read_volume(folder).image
        assert grid(written) == pytest.approx(grid(expected)) and (voxels(written) == voxels(expected)).all()
        assert guided_by(written, read_volume("in/ct").image)
    heights = {piece.SOPInstanceUID: piece.ImagePositionPatient[2] for piece in read_all(Path("later"))}
    for found in read_all(Path("later"), "RTSTRUCT"):
        for contour in found.ROIContourSequence[0].ContourSequence:
            height = heights[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
            assert contour.ContourData[2] == pytest.approx(height)

    sitk.WriteImage(mask * 0, "later-borrowed.nrrd")
    assert run("export later.nrrd again --source in/scan") == 1 and "edited" in capsys.readouterr().err
    Path("later-borrowed.nrrd").unlink()
    assert run("export later.nrrd again --source in/scan") == 1 and "--borrowed" in capsys.readouterr().err

    assert_valid(Path("later"))
    Path("later/RTSTRUCT.1.dcm").unlink()
    run_program("plastimatch", "convert", "--input", "later", "--output-prefix", "masks", "--prefix-format", "nrrd")
    assert (voxels(sitk.ReadImage(next(Path("masks").iterdir()))) == voxels(mask)).all()


def test_the_registration_starts_from_a_dicom_reg_beside_the_scans_or_from_a_given_file():
    slices = planning(orientation=(0, 1, 0, -1, 0, 0))
    save(slices, Path("turned"))
    assert run("correct in/scan out.nrrd --planning-ct turned") == 1
    back = rigid((0, 0, -90))
    sitk.WriteTransform(sitk.AffineTransform(back[:3, :3].T.ravel(), (0, 0, 0)), "start.tfm")
    assert run("correct in/scan out.nrrd --planning-ct turned --transform start.tfm") == 0
    frames = read_volume("in/scan").tag("FrameOfReferenceUID"), slices[0].FrameOfReferenceUID
    save([structures.registration(*frames, back)], Path("in/scan/reg"))
    assert run("correct in/scan out.nrrd --planning-ct turned") == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("correct in/scan out.nrrd --planning-ct renamed", "another patient ID"),
        ("correct in/scan new.nrrd --planning-ct stranger --same-patient --extend", "bones do not match"),
        ("correct in/scan out-borrowed.nrrd --planning-ct out-borrowed.nrrd", "overwrite the input"),
        ("correct in/scan out.nrrd --planning-ct out-borrowed.nrrd --extend", "overwrite the input"),
        ("correct in/ct out.nrrd --planning-ct in/scan", "is a CBCT by its scanner"),
        ("correct in/scan out.nrrd --planning-ct CBCT_2.nrrd", "is a CBCT by its name"),
        ("correct in/scan out.nrrd --extend", "needs --planning-ct"),
        ("batch in out --extend", "needs --planning-ct"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(command, cause, capsys):
    save(planning(PatientID="other"), Path("renamed"))
    save(planning(seed=1), Path("stranger"))
    for name in ("out-borrowed.nrrd", "CBCT_2.nrrd"):
        sitk.WriteImage(read_volume("in/ct").image, name)
    before = set(Path().iterdir())
    assert run(command) == 1
    assert cause in capsys.readouterr().err and set(Path().iterdir()) == before


def summary():
    with Path("out/batch-summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["input"]: row for row in csv.DictReader(file) if row["status"] != "ignored"}


def test_a_batch_finds_the_nearest_ct_of_each_patient_and_reports_a_scan_that_has_none():
    save(planning(seed=1, SeriesDate="20230101"), Path("in/a year ago"))
    save(fraction(PatientID="alone"), Path("in/<alone>"))
    save(fraction(), Path("in/undated"))
    assert run("batch in out --planning-ct in --extend --report out/all.html") == 1
    rows = summary()
    assert (rows["scan"]["status"], rows["scan"]["truncated"].lower()) == ("corrected", "false")
    assert rows["scan"]["planning_ct"].startswith("ct ")
    assert "no planning CT" in rows["<alone>"]["message"] and "dates are missing" in rows["undated"]["message"]
    page = Path("out/all.html").read_text()
    assert f'href="{rows["scan"]["output"]}.html"' in page and "&lt;alone&gt;" in page and "ID-7731" not in page
    run("batch --report in out --planning-ct in --extend")
    assert summary()["scan"]["status"] == "finished earlier"
    run("batch in out --allow-truncated")
    assert summary()["scan"]["status"] == "corrected"


def test_a_batch_tells_anonymised_patients_apart_by_folder_and_picks_no_breathing_phase_by_chance():
    save(fraction(PatientID="Anonymous", SeriesDate="20240310"), Path("anon/a/scan"))
    save(planning(PatientID="ANONYMOUS", SeriesDate="20240201"), Path("anon/a/ct"))
    save(fraction(PatientID="Anonymous", SeriesDate="20240312"), Path("anon/b/scan"))
    for hour in ("0900", "0901"):
        save(planning(PatientID="Anonymous", SeriesDate="20240309", SeriesTime=hour), Path("anon/b", hour))
    assert run("batch anon out --planning-ct anon --allow-truncated") == 1
    rows = summary()
    assert rows["a/scan"]["status"] == "corrected" and rows["a/scan"]["planning_ct"].startswith("a/ct ")
    assert "equally near" in rows["b/scan"]["message"]


def test_a_batch_guides_an_image_file_with_the_ct_beside_it():
    Path("pairs/1").mkdir(parents=True)
    for name, folder in {"cbct": "in/scan", "ct": "in/ct"}.items():
        sitk.WriteImage(read_volume(folder).image, f"pairs/1/{name}.nii.gz")
    assert run("batch pairs out --planning-ct pairs") == 0
    result = Path("out", summary()["1/cbct.nii.gz"]["output"])
    assert guided_by(read_volume(result).image, read_volume("in/ct").image)
    Path("pairs/1/ct.nii.gz").rename("pairs/ct.nii.gz")
    assert run("batch pairs out --planning-ct pairs") == 1
    assert "no planning CT" in summary()["1/cbct.nii.gz"]["message"]


@pytest.mark.parametrize("name", ["once.nrrd", "once.nii.gz", "once"])
def test_a_result_is_not_corrected_again(name, capsys):
    assert run(f"correct in/scan {name} --allow-truncated") == 0
    assert run(f"correct {name} twice.nrrd") == 1 and "already been corrected" in capsys.readouterr().err


def test_plain_correction_imports_nothing_for_guidance_nor_scipy():
    code = "import sys, cbct_correction.cli.commands.correct, cbct_correction.correction.pipeline; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "cbct_correction.cli.commands.correct" in loaded and "guided" not in loaded and "deformation" not in loaded
    assert "scipy" not in loaded.split()
