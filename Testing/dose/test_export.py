import shutil

import pydicom
import pytest

from cbct_correction import CBCTError, recalculate_dose
from cbct_correction.dose.export import PatientExport
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import silent
from support.courses import add_day, new_export


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    add_day(export := new_export(tmp_path_factory.mktemp("export")), 1)
    return export.folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "export")


def found(folder, plan=""):
    return PatientExport.find(folder, plan, BatchOptions(), folder.parent / "results", silent)


def edit(path, to=None, **attributes):
    instance = pydicom.dcmread(path)
    for keyword, value in attributes.items():
        setattr(instance, keyword, value)
    instance.save_as(to or path)


def cut(path):
    path.write_bytes(path.read_bytes()[:-300])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "plan.dcm").unlink(), "no RT Plan"),
        (lambda folder: (folder / "structures.dcm").unlink(), "lacks the RT Structure Set"),
        (lambda folder: shutil.rmtree(folder / "ct"), "lacks the planning CT"),
        (lambda folder: shutil.rmtree(folder / "cbct-2024-03-01"), "no CBCT"),
        (lambda folder: cut(folder / "plan.dcm"), "cut short"),
        (lambda folder: cut(folder / "structures.dcm"), "cut short"),
        (lambda folder: edit(folder / "plan.dcm", FrameOfReferenceUID="2.25.1"), "lacks the planning CT"),
        (lambda folder: edit(folder / "plan.dcm", PatientID="Another"), "differ in patient ID"),
    ],
)
def test_an_export_that_is_not_whole_is_refused_and_nothing_is_written(folder, damage, cause):
    damage(folder)
    with pytest.raises(CBCTError, match=cause):
        recalculate_dose(folder, folder.parent / "results")
    assert not (folder.parent / "results").exists()


def test_of_several_plans_one_must_be_named_unless_the_others_are_for_verification(folder):
    edit(folder / "plan.dcm", folder / "qa.dcm", SOPInstanceUID="2.25.2", RTPlanLabel="QA", PlanIntent="VERIFICATION")
    assert found(folder).plan.RTPlanLabel == "Two arcs"
    edit(folder / "plan.dcm", folder / "boost.dcm", SOPInstanceUID="2.25.3", RTPlanLabel="Boost")
    with pytest.raises(CBCTError, match=r"--plan.*'Boost'"):
        found(folder)
    assert found(folder, "Boost").plan.SOPInstanceUID == "2.25.3"


def test_a_zip_archive_and_a_second_copy_of_everything_change_nothing(folder, original):
    shutil.copytree(original, folder / "backup")
    export = found(type(folder)(shutil.make_archive(folder, "zip", folder)))
    assert (export.checksums, len(export.scans)) == (found(original).checksums, 1)


def test_a_file_of_the_users_is_not_overwritten(folder):
    (folder.parent / "course.json").write_text("{}")
    with pytest.raises(CBCTError, match="not an earlier result"):
        recalculate_dose(folder, folder.parent)
