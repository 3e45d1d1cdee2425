import re

import pytest
import SimpleITK as sitk

from cbct_correction.cli.main import main
from cbct_correction.datasets import case_writing
from cbct_correction.datasets.cases import Case, find_cases
from cbct_correction.errors import CBCTError, DiskFull
from cbct_correction.io.record import MARK_KEY, Record
from cbct_correction.options.simulation import SimulateOptions
from cbct_correction.simulation.rtk import projection, simulating
from cbct_correction.simulation.rtk.simulating import simulate
from cbct_correction.simulation.rtk.sources import find_cts
from cbct_correction.training.data.pair import read_pair
from support.cone_beam import SMALL_SCANNER, cylinder
from support.dicom import ct_slices, save
from support.disk import room_for

pytest.importorskip("itk")


@pytest.fixture
def cts(tmp_path):
    (folder := tmp_path / "cts").mkdir()
    for name, diameter_mm in (("a.nrrd", 150), ("b.nii.gz", 170)):
        sitk.WriteImage(cylinder(diameter_mm, marked=True), folder / name)
    return folder


@pytest.fixture
def pairs(tmp_path):
    return tmp_path / "pairs"


def keys_by_ct(done):
    return {ct.name.partition(".")[0]: Case(case).patient() for case, ct in done.cts.items()}


def test_a_bad_ct_is_reported_and_the_others_become_pairs_that_train_reads(cts, pairs, scanner_file, capsys):
    (cts / "a_bad.nrrd").write_bytes((cts / "a.nrrd").read_bytes()[:2000])
    assert main(["simulate", str(cts), str(pairs), "--scanner", str(scanner_file), "--scans", "2"]) == 1
    output, cases = capsys.readouterr(), find_cases(pairs)
    assert "4 made" in output.out
    assert "'a_bad.nrrd' was skipped: Cannot read" in output.err
    assert cases[0].patient() == cases[1].patient() != cases[2].patient() == cases[3].patient()
    assert len({case.digest() for case in cases}) == 4
    assert all(read_pair(case, keep_mismatch=False).scored.sum() > 2000 for case in cases)
    assert sorted(case.width()[0] for case in cases) == pytest.approx([150, 150, 170, 170], abs=6)


def test_a_stopped_run_leaves_whole_cases_and_resumes_to_the_same_scans(cts, pairs, scanner_file, monkeypatch):
    def stop_in_the_second(image, path, write=case_writing.write_volume):
        if path.stem == "mask" and any(pairs.glob("*_1")):
            raise KeyboardInterrupt
        write(image, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(case_writing, "write_volume", stop_in_the_second)
        simulate(cts, pairs, scanner_file)
    (first,) = pairs.iterdir()
    named = first.rename(pairs / "a_small_1")  # as release 0.2.0 named it
    resumed = simulate(cts, pairs, scanner_file)
    assert (resumed.found, len(resumed.made)) == ([named], 1)
    digests = {}
    for name, seed in (("pairs", 0), ("again", 0), ("other", 1)):
        simulate(cts, pairs.with_name(name), scanner_file, SimulateOptions(seed=seed))
        digests[name] = {case.digest() for case in find_cases(pairs.with_name(name))}
    assert digests["pairs"] == digests["again"]
    assert not digests["pairs"] & digests["other"]


def test_cases_of_other_settings_or_other_origin_are_neither_taken_for_done_nor_replaced(cts, pairs, scanner_file):
    _, second = simulate(cts, pairs, scanner_file).made
    before = [case.digest() for case in find_cases(pairs)]
    (second / simulating.SIMULATION_RECORD).unlink()
    scanner_file.write_text(SMALL_SCANNER.replace("scatter = 0.1", "scatter = 0.2"))
    failed = simulate(cts, pairs, scanner_file).failed
    assert "another scanner" in failed["a.nrrd"]
    assert "already holds files" in failed["b.nii.gz"]
    assert [case.digest() for case in find_cases(pairs)] == before


def test_a_patient_keeps_one_key_and_the_pairs_hold_neither_their_id_nor_their_folders_name(tmp_path, scanner_file):
    cts, pairs = tmp_path / "dicom", tmp_path / "dicom" / "pairs"
    for count, (name, patient) in enumerate((("Smith", "Secret7"), ("Young", "Other"), ("Also Smith", "Secret7"))):
        hu = sitk.GetArrayFromImage(cylinder(150 + 10 * count))
        save(ct_slices(hu, (5, 3, 3), PatientID=patient), cts / name)
        done = simulate(cts, pairs, scanner_file)
        assert len(done.made) == 1
    keys = keys_by_ct(done)
    assert keys["Also Smith"] == keys["Smith"] != keys["Young"]
    for path in pairs.glob("*/*"):
        assert not re.search(b"(?i)secret7|smith", path.parent.name.encode() + path.read_bytes())


def test_a_manifest_chooses_the_split_and_names_the_subjects(cts):
    with pytest.raises(CBCTError, match=r"needs a manifest\.csv"):
        find_cts(cts, "test")
    lines = ["File,Subject,Site,Split", "a.nrrd,P1,head,train", "b.nii.gz,p1,pelvis,train", "c.mha,,head,test"]
    (cts / "manifest.csv").write_text("\n".join(lines))
    first, second = find_cts(cts, None)[0]
    assert (first.place.name, second.place.name, first.patient) == ("a.nrrd", "b.nii.gz", second.patient)
    assert [ct.place.name for ct in find_cts(cts, "test")[0]] == ["c.mha"]


def test_masks_and_cbcts_are_passed_over_and_a_subfolder_is_one_patient(cts):
    (cts / "p").mkdir()
    for name in ("Segal_ct.mha", "p/ct.mha", "p/ct2.mha", "p/cbct.mha", "p/mask.mha"):
        sitk.WriteImage(cylinder(slices=2), cts / name)
    found = find_cts(cts, None)[0]
    assert (len(found), len({ct.patient for ct in found})) == (5, 4)


def test_without_rtk_the_error_says_what_to_install(cts, pairs, monkeypatch, capsys):
    monkeypatch.setattr(projection, "find_spec", lambda name: None)
    assert main(["simulate", str(cts), str(pairs)]) == 1
    assert "cbct-correction[itk-rtk]" in capsys.readouterr().err
    assert not pairs.exists()


@pytest.mark.parametrize(
    ("scanner", "binning", "cause"), [("elekta", 1, "Choose more"), ("rossi-c-arm", 32, "Choose less")]
)
def test_a_binning_that_does_not_suit_the_scanner_is_refused_at_once(cts, pairs, scanner, binning, cause):
    with pytest.raises(CBCTError, match=cause):
        simulate(cts, pairs, scanner, SimulateOptions(binning=binning))


def test_cbcts_and_corrected_scans_among_the_cts_are_not_taken_for_the_truth(cts):
    (cts / "cbct").mkdir()
    for name in ("a_cbct_2024-03-01.nrrd", "cbct/b.nrrd", "a_cbct_to_ct.nii", "a_sct.nii", "a_dose.mha"):
        sitk.WriteImage(cylinder(150), cts / name)
    corrected = cylinder(150)
    corrected.SetMetaData(MARK_KEY, Record().mark())
    sitk.WriteImage(corrected, cts / "result.nii.gz")
    assert [ct.place.name for ct in find_cts(cts, None)[0]] == ["a.nrrd", "b.nii.gz"]


def test_a_full_disk_ends_the_run_and_the_next_resumes(cts, pairs, scanner_file):
    with room_for(2000), pytest.raises(DiskFull, match="_small_1"):
        simulate(cts, pairs, scanner_file)
    assert not pairs.exists()
    assert len(simulate(cts, pairs, scanner_file).made) == 2
