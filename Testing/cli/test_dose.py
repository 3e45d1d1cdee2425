import json
import shutil
from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from benchmarks.dose import ArcsOnTarget
from cbct_correction import ActionLevels, CBCTWarning, DoseOptions, read_volume, recalculate_dose
from cbct_correction.cli.main import main
from cbct_correction.dose.export import PatientExport
from cbct_correction.dose.grids import values_within
from cbct_correction.dose.sample.arc_plan import arc_plan
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.io.dicom.rtdose import read_dose
from cbct_correction.io.dicom.rtstruct import read_structures
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import silent
from cbct_correction.simulation.fast.whole_scan import as_image
from support.bodies import rigid
from support.courses import COARSE, GRID, ORGAN, RADIUS_MM, TARGET_MM, add_day, new_export, thinner
from support.rt import run_program

OPTIONS = DoseOptions(grid_mm=8, arc_step_degrees=45)
MATCH, SETUP_ERROR_MM = rigid((2, 0, -2), (20, -12, 6)), np.array([10.0, 0, 0])


def dose(*arguments):
    with redirect_stdout(StringIO()) as printed:
        return main(["dose", *map(str, arguments), *COARSE]), printed.getvalue()


def change_percent(fraction):
    target = fraction["structures"]["PTV"]
    return 100 * (target["today"]["mean"] / target["planned"]["mean"] - 1)


@pytest.fixture(scope="module")
def arcs():
    return ArcsOnTarget(Scan.of(as_image(thinner(-9), GRID)), np.array(TARGET_MM), RADIUS_MM, OPTIONS)


@pytest.fixture(scope="module")
def course(tmp_path_factory, arcs):
    """Day 1 is as planned, day 8 lies beside the isocentre, and day 15 has lost weight. The machine gives 20% more."""
    folder = tmp_path_factory.mktemp("course")
    export = new_export(folder / "export")
    export.add_dose(arcs.calculation.grid.image(1.2 * arcs.planned))
    add_day(export, 15, thinner(12)).rename(export.folder / "a")
    add_day(export, 1, lying=MATCH, match=MATCH)
    add_day(export, 8, lying=MATCH @ rigid((0, 0, 0), SETUP_ERROR_MM), match=MATCH)
    code, printed = dose(export.folder, folder / "results", "--json")
    assert code == 0
    return export, folder / "results", json.loads(printed)


def test_the_json_lists_the_scans_by_date_and_is_what_is_kept(course):
    _, results, printed = course
    assert [(day["date"], day["placed_by"]) for day in printed["fractions"]] == [
        ("2024-03-01", "registration"),
        ("2024-03-08", "registration"),
        ("2024-03-15", "frame of reference"),
    ]
    assert printed == json.loads((results / "course.json").read_text())


def test_the_planning_ct_given_back_gets_the_planned_dose(course):
    first = course[2]["fractions"][0]
    assert change_percent(first) == pytest.approx(0, abs=0.5)
    assert first["gamma"] >= 99
    assert not [crossing for crossing in course[2]["crossings"] if crossing["fraction"] == 0]


def test_a_setup_error_stays_one_and_costs_what_it_does_on_the_true_volume(course, arcs):
    shifted = arcs.calculation.ct.scan.moved(rigid((0, 0, 0), SETUP_ERROR_MM))
    true = arcs.change_percent(arcs.calculation.anatomy(shifted), SETUP_ERROR_MM)
    second = course[2]["fractions"][1]
    assert true < -2
    assert change_percent(second) == pytest.approx(true, abs=1)
    assert "lies 10 mm from the best match" in second["notes"][0]


def test_weight_loss_raises_the_dose_as_it_does_on_the_true_volume(course, arcs):
    true, last = (
        arcs.change_percent(arcs.calculation.anatomy(Scan.of(as_image(thinner(12), GRID)))),
        course[2]["fractions"][2],
    )
    assert true > 3
    assert change_percent(last) == pytest.approx(true, abs=1)
    assert last["body_change_percent"] == pytest.approx(100 * (100 * 153 / (112 * 165) - 1), abs=2)
    assert last["depths_mm"]["Arc 1"]["change"] == pytest.approx(-12 * 0.9, abs=3)  # the tolerance of `measure`
    assert "body volume on 2024-03-15" in course[2]["summary"]


def test_the_dicom_is_valid_lies_in_the_plans_frame_and_holds_the_figures(course):
    export, results, printed = course
    folder = results / printed["fractions"][1]["folder"] / "dicom"
    names = ("CT.0001.dcm", "RTSTRUCT.dcm", "RTDOSE.dcm")
    instances = [pydicom.dcmread(folder / name) for name in names]
    assert {instance.FrameOfReferenceUID for instance in instances} == {export.ct.FrameOfReferenceUID}
    target, gy = read_structures(instances[1], 6).structures[0], read_dose(instances[2])
    assert target.bounds.mean(0) == pytest.approx(TARGET_MM + SETUP_ERROR_MM, abs=2)
    points = target.own_grid().positions(np.argwhere(target.mask(target.own_grid())))
    mean_gy = values_within(sitk.GetArrayFromImage(gy), VoxelGrid.of(gy), points).mean()
    assert mean_gy == pytest.approx(printed["fractions"][1]["structures"]["PTV"]["today"]["mean"], rel=0.01)
    for name in names:
        assert "Error" not in (report := run_program("dciodvfy", folder / name)), report
    assert "Error" not in (report := run_program("dcentvfy", *folder.iterdir())), report


def test_the_page_leads_with_the_sentence_and_keeps_names_as_text(course):
    page = (course[1] / "course.html").read_text("utf-8")
    assert page.index(course[2]["summary"]) < page.index("<img")
    assert "PHANTOM" in page and ORGAN not in page and "&lt;b&gt;Kidney" in page


def test_a_rerun_does_only_the_new_scan_and_goes_on_past_a_bad_one(course, tmp_path):
    export, results, printed = course
    export.folder, first = shutil.copytree(export.folder, tmp_path / "export"), export.folder
    results, steps = shutil.copytree(results, export.folder / "results"), []
    add_day(export, 4, lying=MATCH, match=MATCH, exact=True).joinpath("REG.dcm").unlink()
    add_day(export, 20, match=MATCH).joinpath("CT.0009.dcm").unlink()
    export.folder = first
    with pytest.warns(CBCTWarning) as warned:
        levels, log = ActionLevels(body_volume_percent=50), lambda _, step: steps.append(step)
        again = recalculate_dose(results.parent, results, OPTIONS, levels, anonymous=True, progress=log)
    new = again["fractions"].pop(1)
    assert again["fractions"] == printed["fractions"]
    assert {step[:6] for step in steps if step.startswith("Scan")} == {"Scan 1", "Scan 2"}
    assert [step for step in steps if "Calculating" in step] == ["Scan 1 of 2: Calculating the dose"] * 8
    assert (new["placed_by"], change_percent(new)) == ("own match", pytest.approx(0, abs=0.5))
    assert ["own match" in str(warned[0].message), "2024-03-20" in str(warned[1].message)] == [True, True]
    assert "cbct-" not in again["failed"][0]["error"]
    assert "body volume" not in again["summary"] and "1 scan could not be evaluated" in again["summary"]
    page = (results / "course.html").read_text("utf-8")
    assert "PHANTOM" not in page and "2024-" not in page


def test_a_wedge_on_a_feet_first_prone_patient_still_gets_contours_and_depths(tmp_path, capsys):
    def stored(image):
        return sitk.DICOMOrient(image, "LAI")

    plan = arc_plan(TARGET_MM, RADIUS_MM)
    first = plan.BeamSequence[0]
    first.NumberOfWedges, first.ControlPointSequence[0].GantryRotationDirection = 1, "NONE"
    first.ControlPointSequence[0].GantryAngle = first.ControlPointSequence[1].GantryAngle = 90
    add_day(new_export(tmp_path / "export", plan, stored, "FFP"), 1, thinner(12), stored=stored)
    code, printed = dose(tmp_path / "export", tmp_path / "results", "--json")
    (day,) = json.loads(printed)["fractions"]
    assert (code, day["gamma"], day["structures"]["PTV"]["today"]) == (0, None, None)
    assert "the beam 'Arc 1' has a wedge" in capsys.readouterr().err
    # Feet first and prone, gantry 90 is on the patient's left, 129 mm of mostly fat from the target.
    assert (day["depths_mm"]["Arc 1"]["planned"], day["depths_mm"]["Arc 1"]["change"]) == pytest.approx(
        (120, -11), abs=4
    )
    folder = tmp_path / "results" / day["folder"] / "dicom"
    assert [path.name for path in folder.glob("RT*")] == ["RTSTRUCT.dcm"]
    assert read_volume(folder).image.GetDirection() == pytest.approx(np.diag([1, -1, -1]).ravel())


def test_a_frame_of_reference_that_cannot_be_as_treated_is_not_believed(tmp_path, capsys):
    add_day(new_export(tmp_path / "export"), 1, lying=rigid((0, 0, 0), (90, 0, 0)))
    assert dose(tmp_path / "export", tmp_path / "results") == (1, "")
    assert "puts the patient 90 mm from" in capsys.readouterr().err


def test_the_demos_course_is_a_whole_export(tmp_path):
    assert main(["demo", str(tmp_path), "--sample-only", "--course"]) == 0
    export = PatientExport.find(tmp_path / "course" / "export", "", BatchOptions(), tmp_path / "course", silent)
    assert [scan.date for scan in export.scans] == ["2024-03-04", "2024-03-11", "2024-03-18"]
    assert len(export.registrations) == 3
