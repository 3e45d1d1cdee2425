import csv
import gc
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.uid import RTPlanStorage

from cbct_correction import correct, read_volume
from cbct_correction.cli.main import main
from cbct_correction.correction.batch import run, scan_task
from cbct_correction.models import model
from support.dicom import PATIENT, cbct_slices, dataset, save
from support.disk import room_for
from support.rt import read_all, registration, structure_set
from support.scans import TINY_SPACING_MM, tiny_scan, voxels

pytestmark = pytest.mark.filterwarnings("ignore::cbct_correction.CBCTWarning")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CBCT_CORRECTION_DEBUG", raising=False)


def fraction(seed=0, cut=False, **attributes):
    return cbct_slices(tiny_scan(seed, cut), TINY_SPACING_MM, **attributes)


def batch(*options, outdir="out"):
    """The exit code and the summary's rows."""
    code = main(["batch", "in", outdir, *options])
    with Path(outdir, "batch-summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return code, list(csv.DictReader(file))


def statuses(*options, **where):
    code, rows = batch(*options, **where)
    return code, [row["status"] for row in rows]


def test_written_slices_do_not_pile_up_in_memory():
    save(fraction(), Path("in"))
    gc.collect()
    gc.disable()  # The command line collects only rarely.
    try:
        assert statuses() == (0, ["corrected"])
        assert not any(type(one).__name__ == "DicomBytesIO" for one in gc.get_objects())
    finally:
        gc.enable()


def test_a_course_is_mirrored_with_the_model_loaded_once(monkeypatch, capfd):
    first, loads, load_model = fraction(), [], model.load_model
    monkeypatch.setattr(model, "load_model", lambda path: loads.append(path) or load_model(path))
    save(first, Path("in/p1/day 1"))
    save([structure_set(first), registration(first)], Path("in/p1/rt"))
    save([*fraction(1), *fraction(2), *fraction(ManufacturerModelName="Brilliance Big Bore")], Path("in/p1/mixed"))
    save(fraction(3), Path("in/p1/mixed/deeper"))
    Path("in/notes.txt").write_text("stray")
    code, rows = batch()
    done = [row for row in rows if row["status"] == "corrected"]
    assert (code, len(loads), len(rows)) == (0, 1, 5)
    assert [row["input"] for row in done] == ["p1/day 1", "p1/mixed", "p1/mixed", "p1/mixed/deeper"]
    assert all(Path(row["output"]).parent == Path(row["input"]) for row in done)
    assert [len(list(Path("out", row["output"]).iterdir())) for row in done] == [7, 5, 5, 5]
    expected = correct(read_volume("in/p1/day 1").image)
    assert np.array_equal(voxels(read_volume(Path("out", done[0]["output"])).image), voxels(expected))
    told = str(rows) + "".join(capfd.readouterr())
    assert not any(secret in told for secret in (PATIENT[:6], first[0].PatientID, first[0].SeriesInstanceUID))


def test_bad_scans_are_listed_and_the_rest_is_done(capfd):
    save(fraction(), Path("in/a missing"))[2].unlink()
    last = save(fraction(), Path("in/b cut file"))[-1]
    last.write_bytes(last.read_bytes()[:300])
    save(fraction(cut=True), Path("in/c cut body"))
    save(fraction(ManufacturerModelName="Unheard of"), Path("in/d"))
    save(fraction(), Path("in/e"))
    Path("in/f.zip").write_bytes(b"PK")
    code, rows = batch()
    assert (code, [row["status"] for row in rows]) == (1, [*["failed"] * 3, "undecided", "corrected", "failed"])
    for row, cause in zip(
        rows, ("missing", "cut short", "--allow-truncated", "--cbct-scanners", "", "zip"), strict=True
    ):
        assert cause in row["message"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["batch-summary.csv", "e"]
    assert PATIENT[:6] not in str(rows) + "".join(capfd.readouterr())
    _, rows = batch("--allow-truncated", "--cbct-scanners", "unheard")
    assert [(row["status"], row["truncated"]) for row in rows[2:5]] == [
        ("corrected", "True"),
        ("corrected", "False"),
        ("finished earlier", "False"),
    ]


def test_only_the_same_input_model_and_options_count_as_finished(monkeypatch):
    slices = fraction()
    files = save(slices, Path("in/a"))
    assert statuses() == (0, ["corrected"])
    kept = {path: path.read_bytes() for path in Path("out/a").glob("*/*")}
    os.utime(files[0], (0, 0))
    assert statuses("--device", "cpu") == (0, ["finished earlier"])
    loaded = model.load_model()
    model.save_model(
        type(loaded.card)(**vars(loaded.card) | {"name": "mine"}), loaded.network, Path("mine.safetensors")
    )
    for options in (("--overlap", "0.5"), ("--station-name", "sCT"), ("--model", "mine.safetensors")):
        assert statuses(*options) == (0, ["corrected"])
    slices[2].PixelData = slices[3].PixelData
    save(slices, Path("in/a"))
    assert statuses() == (0, ["corrected"])
    save([structure_set(slices)], Path("in/later"))
    _, (row,) = batch()
    assert (row["status"], "kept beside" in row["message"]) == ("corrected", True)
    assert all(path.read_bytes() == content for path, content in kept.items())
    monkeypatch.setattr(scan_task, "__version__", "9.0")
    assert statuses() == (0, ["corrected"])


def test_a_resumed_batch_clears_what_a_kill_left_and_writes_again_a_result_that_lost_a_slice():
    save(fraction(), Path("in/a"))
    _, (row,) = batch()
    (lost := Path("out", row["output"], "CT.0003.dcm")).unlink()
    (draft := Path("out/a/.partial-x/corrected")).mkdir(parents=True)
    assert statuses() == (0, ["corrected"])
    assert lost.is_file() and not draft.parent.exists()
    lost.rename(lost.with_name("mine.dcm"))
    assert statuses() == (1, ["failed"])


@pytest.mark.parametrize("name", ["cbct_2024-03-01.nii.gz", "p1/week 2/kV-CBCT (3).nrrd"])
def test_an_image_file_is_found_by_any_usual_name_and_stays_marked_as_cut(name):
    save(fraction(cut=True), Path("dicom"))
    Path("in", name).parent.mkdir(parents=True)
    sitk.WriteImage(read_volume("dicom").image, Path("in", name))
    for status in ("corrected", "finished earlier"):
        _, (row,) = batch()
        assert (row["status"], row["truncated"]) == (status, "True")


def test_an_archive_may_be_the_inputs():
    save(fraction(), Path("course/day 1"))
    assert main(["batch", shutil.make_archive("course", "zip", "course"), "out"]) == 0
    assert len(list(Path("out/day 1").glob("*/CT.*.dcm"))) == 5
    sitk.WriteImage(read_volume("course").image, "course/cbct.nii.gz")
    assert main(["batch", shutil.make_archive("course", "zip", "course"), "out"]) == 0
    assert len(list(Path("out").glob("cbct-corrected-*.nii.gz"))) == len(list(Path("out/day 1").iterdir())) == 1


def test_two_batches_into_one_folder_take_turns():
    for name in "ab":
        save(fraction(), Path("in", name))
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(main, [["batch", "in", "out"]] * 2)) == [0, 0]
    assert Path("out/batch-summary.csv").read_text("utf-8").count("finished earlier") == 2


def test_an_unknown_scanner_in_a_folder_named_ct_is_not_passed_over():
    save(fraction(ManufacturerModelName="Unheard of"), Path("in/p/CT"))
    assert statuses() == (1, ["undecided"])


def test_results_inside_the_inputs_are_never_corrected_again_whatever_they_are_called():
    save(fraction(), Path("in/a"))
    sitk.WriteImage(read_volume("in/a").image, "in/cbct.nii.gz")
    disguise = ("--equipment-model", "OBI Cone-beam CT")
    assert statuses(*disguise, outdir="in/out") == (0, ["corrected"] * 2)
    assert main(["correct", "in/a", "in/cbct2.nrrd"]) == 0
    assert statuses(*disguise, outdir="in/out") == (0, ["finished earlier"] * 2 + ["ignored"] * 3)


def test_reports_are_added_also_to_results_that_were_finished_earlier():
    save(fraction(cut=True), Path("in/a"))
    assert statuses("--allow-truncated") == (0, ["corrected"])
    code, (row,) = batch("--report")
    assert (code, row["status"]) == (0, "finished earlier")
    assert "cuts the body" in Path("out", row["output"] + ".html").read_text(encoding="utf-8")


def test_copies_are_scans_of_their_own_and_a_split_series_is_one():
    slices = fraction()
    save(slices[:2], Path("in/split/1"))
    save(slices[2:], Path("in/split/2"))
    save(fraction(), Path("in/a"))
    shutil.copytree("in/a", "in/b")
    Path("in/b/loop").symlink_to(Path("in").absolute())
    min(shutil.copytree("in/a", Path("in/partial")).iterdir()).unlink()
    code, (*rows, partial) = batch()
    assert (code, [row["input"] for row in rows]) == (1, ["a", "b", "split"])
    assert (partial["input"], partial["status"]) == ("partial", "failed")
    assert [len(read_all(Path("out", row["output"]))) for row in rows] == [5] * 3


def test_names_stay_text_and_inside_the_output_folder(tmp_path):
    save(fraction(Manufacturer="@SUM(1)"), Path("in/=1+1, é"))
    with zipfile.ZipFile("in/z.zip", "w") as archive:
        for file in save(fraction(), Path("loose")):
            archive.write(file, f"../../up/{file.name}")
    code, rows = batch()
    assert (code, rows[0]["input"], rows[0]["scanner"][:2]) == (0, "'=1+1, é", "'@")
    assert rows[1]["output"].startswith("z-zip/up/")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "loose", "out"]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (KeyboardInterrupt, (130, ["corrected", "not reached", "not reached"])),
        (KeyError(PATIENT), (1, ["corrected", "failed", "corrected"])),
    ],
)
def test_after_a_stop_or_a_bug_the_summary_is_true_and_the_batch_resumes(error, expected, monkeypatch):
    for name in "abc":
        save(fraction(), Path("in", name))
    correct_scan = scan_task.correct_scan

    def failing_on_b(task, *arguments):
        if task.input.name == "b":
            raise error
        return correct_scan(task, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(scan_task, "correct_scan", failing_on_b)
        patch.setattr(run, "_MOST_AT_ONCE", 1)
        assert statuses() == expected
    assert PATIENT[:6] not in Path("out/batch-summary.csv").read_text(encoding="utf-8")
    code, (first, second, _) = statuses()
    assert (code, first, second) == (0, "finished earlier", "corrected")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent out", "not a folder"),
        ("in in/.", "other than INPUTS"),
        ("empty out", "Found no"),
        ("in file", "Cannot write"),
    ],
)
def test_unusable_folders_are_refused_in_one_line(arguments, cause, tmp_path, capfd):
    save(fraction(), Path("in"))
    Path("empty").mkdir()
    Path("file").touch()
    before = set(tmp_path.rglob("*"))
    assert main(["batch", *arguments.split()]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert set(tmp_path.rglob("*")) == before


def test_a_full_disk_ends_the_batch_with_one_error_and_the_next_resumes(capsys):
    for day in (1, 2):
        save(fraction(day), Path(f"in/day {day}"))
    with room_for(2000):
        assert statuses() == (1, ["not reached"] * 2)
    assert capsys.readouterr().err.count("Make room") == 1
    assert [path.name for path in Path("out").iterdir()] == ["batch-summary.csv"]
    assert statuses() == (0, ["corrected"] * 2)


def test_reports_name_the_patient_until_they_are_asked_to_be_anonymous():
    save(fraction(), Path("in/Smith"))
    for flags in ((), ("--anonymous",)):
        _, (row,) = batch("--report", "all.html", *flags)
        pages = "".join(Path(name).read_text("utf-8") for name in ("all.html", f"out/{row['output']}.html"))
        assert ["ID-7731" in pages, "Smith" in pages] == [not flags] * 2
        assert "ID-7731" not in str(row)


def test_a_plan_that_lies_with_a_scan_is_listed_as_not_carried_over():
    plan = dataset(SOPClassUID=RTPlanStorage, SOPInstanceUID="1.2.3", Modality="RTPLAN")
    save([*fraction(), plan], Path("in/a"))
    assert "plan" in batch()[1][0]["message"].lower()


def test_no_scan_in_an_archive_is_passed_over_in_silence():
    save(fraction(), Path("scan"))
    shutil.make_archive("course/day1", "zip", "scan")
    with zipfile.ZipFile("course/day2.zip", "w") as archive:
        archive.writestr("cbct.nrrd", "")
    shutil.make_archive("all", "zip", "course")
    Path("out").mkdir()
    Path("out/.lock").write_text("another program's")
    assert main(["batch", "all.zip", "out"]) == 1
    summary = Path("out/batch-summary.csv").read_text("utf-8-sig").splitlines()
    assert ",corrected," in summary[1]
    assert "unpack it" in summary[2]
    assert Path("out/.lock").read_text() == "another program's"
