import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError
from cbct_correction.cli.main import main
from cbct_correction.errors import DiskFull
from cbct_correction.io.locks import locked
from cbct_correction.models.card import read_card
from cbct_correction.options.crossval import CrossvalOptions
from cbct_correction.training.crossval.cross_validation import cross_validate
from cbct_correction.training.paired_run import PairedRun
from support.pairs import X, Y, image, pair, stop_in, tiny, write_pairs

pytestmark = pytest.mark.filterwarnings("ignore:.*The trained model is no better")

OPTIONS, TWO_FOLDS = tiny("unet", steps=2), CrossvalOptions(folds=2)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def untrained(folder, names=("<b>=seg",)):
    (path := folder / "study.toml").write_text(
        "".join(f'[methods."{name}"]\nuse = "tissue-shading"\n' for name in names)
    )
    return path


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six scans of four patients: two share a key, and two others a CT."""
    folder = tmp_path_factory.mktemp("study")
    pairs = write_pairs(folder / "pairs", 5)
    for name in ("Doe_0", "Doe_1"):
        (pairs / name / "patient.txt").write_text("Smith")
    shutil.copytree(pairs / "Doe_2", pairs / "Doe_2 again")
    sitk.WriteImage(image((pair(2)[0] + 1000) * 1.1 - 1000), pairs / "Doe_2 again/cbct.nrrd")
    lines = []
    result = cross_validate(pairs, folder / "run", OPTIONS, None, None, TWO_FOLDS, ["random-forest"], log=lines.append)
    return pairs, folder / "run", result, lines


def test_it_says_first_how_long_it_will_take_and_counts_patients_not_scans(study):
    _, run, result, lines = study
    assert "6 pairs of 4 patients" in lines[0] and "will take about" in lines[0] and not result.problems
    scans = {row["case"]: row for row in rows(run / "scores.csv") if row["method"] == "uncorrected"}
    patients = [[scans[f"Doe_{name}"] for name in names] for names in ("01", ("2", "2 again"), "3", "4")]
    assert all(len({(row["patient"], row["fold"]) for row in own}) == 1 for own in patients)
    summary = {row["method"]: row for row in rows(run / "summary.csv") if row["metric"] == "mae"}
    expected = np.mean([np.mean([float(row["mae"]) for row in own]) for own in patients])
    assert float(summary["uncorrected"]["mean"]) == pytest.approx(expected)
    assert float(summary["random-forest"]["mean"]) < expected / 4
    assert {row["patients"] for row in rows(run / "tests.csv") if row["metric"] == "mae"} == {"4"}

    cbct, ct = pair(4)
    assert float(scans["Doe_4"]["mae"]) == pytest.approx(np.abs(cbct - ct)[ct > -500].mean(), rel=0.02)
    assert float(scans["Doe_4"]["width_mm"]) == pytest.approx(np.ptp(X[ct > -500]) + 8, abs=16)


def test_only_the_table_of_scores_names_a_case(study):
    _, run, *_ = study
    words = (b"Doe_", b"Smith", b"smith")
    named = [path.name for path in run.rglob("*.*") if path.is_file() and any(map(path.read_bytes().count, words))]
    assert named == ["scores.csv"]
    assert (run / "report.html").read_text("utf-8").count('<img src="data:image/png') == 3
    assert not (run / ".pairs").exists()


def test_a_fold_trains_and_validates_on_the_other_patients_alone(study):
    _, run, *_ = study
    for fold in "12":
        others = [row for row in rows(run / "scores.csv") if row["method"] == "CT" and row["fold"] != fold]
        sets = read_card(next(run.glob(f"fold-{fold}/*/model.safetensors"))).training
        for count, expected in (("pairs", len(others)), ("patients", 2)):
            assert sets["training_set"][count] + sets["validation_set"][count] == expected


def test_finished_folds_are_not_redone_and_changes_are_refused(study, tmp_path):
    pairs, run, result, _ = study
    written = {path: path.stat().st_mtime_ns for path in run.glob("fold-*/**/*")}
    assert cross_validate(pairs, run).text == result.text
    same = {"pairs": pairs, "run": run, "options": OPTIONS, "compare": ["random-forest"]}
    for change, cause in (
        ({"options": replace(OPTIONS, steps=3)}, r"different steps of 'unet \(trained\)' \(2, not 3\)"),
        ({"compare": []}, "different methods"),
        ({"folding": CrossvalOptions("leave-one-out")}, "different folds"),
        ({"folding": CrossvalOptions(fold=3)}, "no fold 3"),
        ({"pairs": write_pairs(tmp_path / "others", 4)}, "different pairs"),
        ({"run": tmp_path}, "not a cross-validation"),
    ):
        with pytest.raises(CBCTError, match=cause):
            cross_validate(**same | change)
    assert written == {path: path.stat().st_mtime_ns for path in run.glob("fold-*/**/*")}


def test_a_stopped_study_resumes_to_the_same_scores(study, tmp_path):
    pairs, run, *_ = study

    with pytest.raises(KeyboardInterrupt):
        stop = stop_in("Fold 2, unet (trained): Training")
        cross_validate(pairs, tmp_path, OPTIONS, None, None, TWO_FOLDS, progress=stop)
    cross_validate(pairs, tmp_path, progress=stop_in("Fold 1"))
    unbroken = [row for row in rows(run / "scores.csv") if row["method"] != "random-forest"]
    for resumed, whole in zip(rows(tmp_path / "scores.csv"), unbroken, strict=True):
        assert float(resumed["mae"] or 0) == pytest.approx(float(whole["mae"] or 0), abs=0.01)


def test_jobs_that_start_together_share_the_folds_and_one_makes_the_report(study, tmp_path):
    job = partial(cross_validate, study[0], tmp_path / "run", None, None, untrained(tmp_path))
    with ThreadPoolExecutor(2) as pool:  # Each opens the lock's file for itself, as a process would.
        results = list(pool.map(job, (CrossvalOptions(folds=2, fold=fold) for fold in (1, 2))))
    assert any(result.report for result in results) and not any(result.problems for result in results)
    assert len(rows(tmp_path / "run/scores.csv")) == 6 * 3
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "&lt;b&gt;=seg" in page and "<b>=seg" not in page


def test_a_fold_that_another_process_holds_is_left_to_it(study, tmp_path):
    arguments = (study[0], tmp_path / "run", None, None, untrained(tmp_path))
    assert cross_validate(*arguments, CrossvalOptions(folds=3, fold=1)).waiting == [2, 3]
    with locked(tmp_path / "run/fold-2"):
        assert cross_validate(*arguments).waiting == [2]
        with pytest.raises(CBCTError, match="Another process"):
            cross_validate(*arguments, CrossvalOptions(fold=2))
    assert not (tmp_path / "run/report.html").exists()


def test_bad_cases_are_named_the_others_finish_and_mended_rois_are_scored(tmp_path, capsys):
    pairs, run = write_pairs(tmp_path / "pairs", 5), tmp_path / "run"
    (pairs / "Doe_0/cbct.nrrd").write_text("damaged")
    (pairs / "Doe_1/rois.seg.nrrd").write_text("damaged")
    assert main(["crossval", str(pairs), str(run), f"--config={untrained(tmp_path)}"]) == 1
    output = capsys.readouterr()
    assert "Left out 'Doe_0'" in output.err and "Left out 'Doe_1'" in output.err and "over 3 held-out" in output.out

    shutil.rmtree(pairs / "Doe_0")
    labels = image(np.select([(abs(X - 70) < 8) & (abs(Y) < 8), (abs(X) < 8) & (abs(Y - 76) < 4.1)], [1, 2]))
    for number, name in enumerate(("CTV_70", "Fat 1")):
        for key, value in (("Name", name), ("ID", name), ("LabelValue", number + 1), ("Layer", 0)):
            labels.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(labels, pairs / "Doe_1/rois.seg.nrrd")
    assert main(["crossval", str(pairs), str(run)]) == 0
    scan = next(row for row in rows(run / "scores.csv") if row["case"] == "Doe_1")
    inside, (cbct, ct) = sitk.GetArrayFromImage(labels) == 1, pair(1)
    assert float(scan["error/CTV"]) == pytest.approx(abs((cbct - ct)[inside].mean()), abs=0.5)
    target, fat = (cbct.round()[sitk.GetArrayFromImage(labels) == label] for label in (1, 2))
    contrast = (target.mean() - fat.mean()) / np.sqrt(target.var(ddof=1) + fat.var(ddof=1))
    assert float(scan["cnr/CTV against fat"]) == pytest.approx(contrast)


def test_a_method_that_fails_in_a_fold_is_left_out_and_tried_again(study, tmp_path, monkeypatch):
    def fail(*arguments):
        raise CBCTError("The loss is not finite.")

    with monkeypatch.context() as patch:
        patch.setattr(PairedRun, "fit", fail)
        result = cross_validate(study[0], tmp_path, OPTIONS, None, None, TWO_FOLDS, ["tissue-shading"], warn=print)
    assert "could not be trained" in result.problems[0] and "tissue" in result.text and "unet" not in result.text
    result = cross_validate(study[0], tmp_path)
    assert not result.problems and "unet" in result.text


def test_a_full_disk_ends_the_study(study, tmp_path, monkeypatch):
    def fail(*arguments):
        raise DiskFull("No space left on device.")

    monkeypatch.setattr(PairedRun, "fit", fail)
    with pytest.raises(DiskFull):
        cross_validate(study[0], tmp_path, OPTIONS, folding=TWO_FOLDS)
    assert not list(tmp_path.glob("fold-2/scores*"))


def test_an_estimate_grows_with_the_steps_and_leaves_nothing(study, tmp_path):
    result = cross_validate(study[0], tmp_path / "run", replace(OPTIONS, steps=10_000_000), estimate_only=True)
    assert result.seconds > 100 * study[2].seconds and result.waiting == [1, 2, 3, 4]
    assert not (tmp_path / "run").exists()


def test_the_report_says_when_a_ct_is_too_narrow_to_give_the_width_and_none_was_recorded(tmp_path):
    pairs = write_pairs(tmp_path / "pairs", 2)
    for path in (pairs / "Doe_0").iterdir():
        sitk.WriteImage(sitk.ReadImage(path)[5:-5], path)
    shutil.copytree(pairs / "Doe_0", pairs / "Doe_0 prepared")
    (pairs / "Doe_0 prepared/preparation.json").write_text('{"width_mm": 333, "width_is_cut": false}')
    sitk.WriteImage(sitk.ReadImage(pairs / "Doe_0/cbct.nrrd") + 1, pairs / "Doe_0 prepared/cbct.nrrd")
    report = cross_validate(pairs, tmp_path / "run", config=untrained(tmp_path)).report
    assert "In 1 of the 3 scans the body reaches the side" in report.read_text("utf-8")
    assert {row["width_mm"] for row in rows(tmp_path / "run/scores.csv") if "prepared" in row["case"]} == {"333.0"}


@pytest.mark.parametrize("name", ["report.html", "scores.csv", "summary.csv", "tests.csv"])
def test_it_replaces_no_file_that_it_did_not_write(name, study, tmp_path):
    (mine := shutil.copytree(study[1], tmp_path / "run") / name).write_text("mine")
    with pytest.raises(CBCTError, match=f"{name}' was not written by this run"):
        cross_validate(study[0], tmp_path / "run")
    assert mine.read_text() == "mine"
