import csv
import gzip
import hashlib
import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError
from cbct_correction.cli.main import main
from cbct_correction.datasets.cases import Case, find_cases
from cbct_correction.datasets.prepare.preparing import prepare
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.registration.similarity import mean_offset_mm
from cbct_correction.training.data.pair import read_pair
from support.bodies import GRID, ball, body, image, rigid, shaded
from support.dicom import cbct_slices, ct_slices, save
from support.disk import room_for
from support.guiding import patient
from support.structures import registration

MOTION = rigid((3, -4, 8), (20, -15, 17))


def write(path, hu, moved_by=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image(hu.astype(np.int16), moved_by), path)


def cbct(number=0):
    return shaded(body(noise_hu=15 + number), field_mm=100)


def record(case):
    return json.loads((case / "preparation.json").read_text())


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    write(folder / "studies/Doe/Planning CT.nrrd", body(), MOTION)
    write(folder / "studies/Doe/week 1/CBCT.nii.gz", cbct())
    prepare(folder / "studies", folder / "pairs")
    return folder


@pytest.fixture
def prepared(first_run, tmp_path):
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    return tmp_path / "studies", tmp_path / "pairs"


def test_a_pair_is_registered_masked_cropped_and_fit_to_train_on(prepared):
    (case,) = find_cases(prepared[1])
    assert mean_offset_mm(np.array(record(case.folder)["ct_to_cbct"]) @ MOTION, np.eye(4), GRID.corners()) < 1
    scan, ct, mask, fov = (sitk.ReadImage(case.folder / f"{role}.nii.gz") for role in ("cbct", "ct", "mask", "fov"))
    grid, inside = VoxelGrid.of(scan), sitk.GetArrayFromImage(mask) > 0
    assert scan.GetWidth() < GRID.shape[2]
    assert np.array_equal(Scan.of(scan).hu, Scan(cbct().astype(np.int16), GRID).on(grid))
    assert np.abs(Scan.of(ct).hu - Scan(body(), GRID).on(grid))[inside].mean() < 10
    assert 0.7 < inside.mean() / sitk.GetArrayFromImage(fov).mean() < 1
    assert read_pair(case, keep_mismatch=False).scored.sum() > 0.9 * inside.sum()
    assert (case.folder / "overlay.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_run_adds_new_scans_and_leaves_the_rest_as_it_is(prepared):
    studies, pairs = prepared
    (old,) = find_cases(pairs)
    old.judge(False)
    (pairs / "sorted").mkdir()
    old = Case(old.folder.rename(pairs / "sorted/mine"))
    shutil.rmtree(pairs.with_suffix(".private"))
    (studies / "Doe").rename(studies / "Doe again")
    write(studies / "Doe again/cbct2.mha", cbct(1))
    (studies / "Doe again/week 1/CBCT.nii.gz").unlink()
    write(studies / "Doe again/exported again/cbct.nrrd", cbct())
    before = contents(pairs)
    done = prepare(studies, pairs)
    assert before.items() < contents(pairs).items()
    assert (done.found, done.failed) == ([old.folder], [])
    (new,) = find_cases(pairs)
    assert [new.folder] == done.made and new.patient() == old.patient()
    assert sorted(row["status"] for row in table(done.table)) == ["paired", "rejected", "used"]


def test_a_verdict_can_be_changed_and_keeps_what_the_user_wrote(prepared):
    (case,) = find_cases(prepared[1])
    (case.folder / "Rejected.txt.txt").write_text("arms up")
    with pytest.raises(CBCTError, match="has been rejected"):
        find_cases(prepared[1])
    case.judge(True)
    assert find_cases(prepared[1]) == [case]
    assert (case.folder / "accepted.txt.txt").read_text() == "arms up"


def test_bad_patients_are_listed_without_their_names_and_the_others_finish(prepared, capsys):
    studies, pairs = prepared
    write(studies / "Poe/cbct.nrrd", cbct(1))
    write(studies / "Moe/ct.nrrd", body(110))
    (studies / "Moe/cbct Moe.nrrd").write_bytes(b"NRRD0004\n")
    write(studies / "Zoe/cbct.nrrd", cbct(2))
    write(
        studies / "Zoe/ct.nrrd",
        np.where(np.random.default_rng(0).random((24, 9, 11)) < 0.5, 0, -1000).repeat(8, 1).repeat(8, 2),
    )
    write(studies / "Noe/ct.nrrd", body(105))
    write(studies / "Noe/scan.nrrd", cbct(4))
    write(studies / "Roe/ct.nrrd", body(115))
    write(studies / "Roe/cbct.nrrd", cbct(3))
    assert main(["prepare", str(studies), str(pairs)]) == 1
    said = "".join(capsys.readouterr())
    assert len({case.patient() for case in find_cases(pairs)}) == 2
    rows = table(pairs.with_suffix(".private") / "scans-0002.csv")
    causes = {"Poe": "no planning CT", "Noe": "no CBCT", "Moe": "Cannot read the CBCT", "Zoe": "registration failed"}
    for name, cause in causes.items():
        ((number, row),) = [(n, row) for n, row in enumerate(rows, 2) if name in row["place"] and row["message"]]
        assert cause in row["message"] and f"Row {number}, scan {row['scan']}: {row['message']}" in said
        assert name.lower() not in said.lower()
    assert len(list(pairs.with_suffix(".private").glob("failed/*.png"))) == 1


def test_dicom_is_paired_by_id_and_date_from_its_reg_and_leaves_no_identifier(tmp_path):
    studies, pairs, spacing_mm = tmp_path / "studies", tmp_path / "pairs", (3, 3, 3)
    planner = {"PatientID": "id-7731 ", "ManufacturerModelName": "SOMATOM go.Sim"}
    save(ct_slices(body(100), spacing_mm, SeriesDate="20240102", **planner), studies / "old")
    scan = cbct_slices(cbct(), spacing_mm, AcquisitionDate="20240310", StudyDate="20240102")
    # Scanned prone, which only the registration tells.
    prone = ct_slices(body()[:, ::-1, ::-1], spacing_mm, SeriesDate="20240301", **planner)
    middle = np.array([-10, 20, 0]) + 1.5 * np.array([87, 71, 0])
    turn = rigid(shift_mm=middle + 4) @ rigid((0, 0, 180)) @ rigid(shift_mm=-middle)
    match = registration(prone[0].FrameOfReferenceUID, scan[0].FrameOfReferenceUID, turn)
    save([*scan, *prone, match], studies / "a/b/c")
    done = prepare(studies, pairs)
    (case,) = done.made
    assert (record(case)["days_after_ct"], record(case)["from_dicom_reg"], done.failed) == (9, True, [])
    assert [row["date"] for row in table(done.table) if row["status"] == "used"] == ["2024-03-01"]
    for path, content in contents(pairs).items():
        content = str(path.relative_to(pairs)).encode() + (
            gzip.decompress(content) if path.suffix == ".gz" else content
        )
        for identifier in ("id-7731", "müller", "20240310", "2024-03", scan[0].SeriesInstanceUID):
            assert identifier.encode() not in content.lower()


def test_aligned_pairs_lie_on_the_target_patients_voxels_and_are_not_mixed_with_others(prepared):
    studies, pairs = prepared
    away = rigid((0, 0, -6), (200, 90, -400))
    write(target := studies.parent / "target.nrrd", body(112), away)
    with pytest.raises(CBCTError, match="another --align-to"):
        prepare(studies, pairs, align_to=target)
    (case,) = prepare(studies, pairs.with_name("aligned"), align_to=target).made
    pair = read_pair(Case(case), keep_mismatch=False)
    assert pair.grid.offset_in(GRID.moved(away)) is not None
    bone, target_bone = pair.ct > 300, Scan(body(), GRID.moved(away)).on(pair.grid) > 300
    assert (bone & target_bone).sum() > 0.75 * target_bone.sum()


def test_the_ct_of_another_patient_is_left_out(tmp_path):
    other = body()
    other[other > 300] = 50
    for centre in ((-10, -25, -15), (50, -10, 10), (-20, 35, 18)):
        other[ball(centre, 9)] = 700
    write(tmp_path / "studies/ct.nrrd", other)
    write(tmp_path / "studies/cbct.nrrd", cbct())
    done = prepare(tmp_path / "studies", tmp_path / "pairs")
    assert not done.made and "another patient" in done.failed[0]


def test_a_stopped_run_still_tells_which_scan_is_which(prepared):
    def stop(fraction, step):
        if step.startswith("Pair"):
            raise KeyboardInterrupt

    studies, pairs = prepared
    write(studies / "Doe/cbct2.mha", cbct(1))
    with pytest.raises(KeyboardInterrupt):
        prepare(studies, pairs, progress=stop)
    rows = table(pairs.with_suffix(".private") / "scans-0002.csv")
    assert sorted(row["status"] for row in rows) == ["paired earlier", "used", "waiting"]


def test_the_private_folder_is_kept_out_of_the_pairs(prepared):
    studies, pairs = prepared
    with pytest.raises(CBCTError, match="must lie outside"):
        prepare(studies, pairs, private=pairs / "key")
    shutil.rmtree(studies)
    assert find_cases(pairs.parent) == find_cases(pairs)


def test_a_field_inside_the_body_gives_a_pair_that_trains_and_the_whole_width(tmp_path):
    hu = patient(gas_mm=None, half_width_mm=128)
    write(tmp_path / "studies/p/ct.nrrd", hu)
    write(tmp_path / "studies/p/cbct.nrrd", shaded(hu, field_mm=66))
    (folder,) = prepare(tmp_path / "studies", tmp_path / "pairs").made
    assert read_pair(Case(folder), keep_mismatch=False).scored.any()
    assert Case(folder).width() == (pytest.approx(256, abs=6), False)


def test_a_full_disk_ends_the_run_with_one_error_and_the_next_resumes(prepared, capsys):
    studies, pairs = prepared
    for week in (2, 3):
        write(studies / f"Doe/week {week}/CBCT.nrrd", cbct(week))
    before = contents(pairs)
    with room_for(20_000):
        assert main(["prepare", str(studies), str(pairs)]) == 1
    told = capsys.readouterr().err
    assert told.count("Make room") == 1 and "Doe" not in told
    assert contents(pairs) == before
    assert [row["status"] for row in table(pairs.with_suffix(".private") / "scans-0002.csv")].count("waiting") == 2
    done = prepare(studies, pairs)
    assert (len(done.found), len(done.made), done.failed) == (1, 2, [])


def test_a_note_on_a_file_that_is_no_scan_names_only_its_row(prepared):
    write(prepared[0] / "Roe/monday.nrrd", cbct())
    (note,) = prepare(*prepared).notes
    assert note.startswith("Row 4: Found no CBCT")


def test_an_existing_private_folder_is_closed_to_others(tmp_path):
    write(tmp_path / "studies/Doe/cbct.nrrd", cbct())
    (private := tmp_path / "keys").mkdir()
    private.chmod(0o755)
    table = prepare(tmp_path / "studies", tmp_path / "pairs", private=private).table
    assert [path.stat().st_mode & 0o077 for path in (private, table, private / "secret")] == [0, 0, 0]


def test_series_get_salted_codes_and_are_known_again_by_a_released_record_or_without_the_secret(tmp_path):
    def add(hu, day, model="XVI"):
        slices = cbct_slices(hu, (3, 3, 3), ManufacturerModelName=model)
        save(slices, studies / day)
        return hashlib.sha256(slices[0].SeriesInstanceUID.encode()).hexdigest()[:12]

    studies, pairs = tmp_path / "studies", tmp_path / "pairs"
    plain = {"ct": add(body(), "plan", "SOMATOM"), "cbct": add(cbct(), "day 2")}
    (case,) = prepare(studies, pairs).made
    assert not any(code in case.name + str(record(case)) for code in plain.values())
    shutil.rmtree(pairs.with_suffix(".private"))
    add(cbct(1), "day 1")
    done = prepare(studies, pairs)
    assert done.found == [case] and Case(done.made[0]).patient() == Case(case).patient()
    (case / "preparation.json").write_text(json.dumps(record(case) | plain | {"voxels": ""}))
    done = prepare(studies, pairs)
    assert (len(done.found), done.made, done.notes) == (2, [], [])
