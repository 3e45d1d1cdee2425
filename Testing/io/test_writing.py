from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction.errors import CBCTError, DiskFull
from cbct_correction.io.outputs import check_output
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.io.writing import write_volume
from support.dicom import ct_slices, grid, random_hu, save
from support.disk import room_for


@pytest.mark.parametrize("spell", [str.lower, str.upper, str.title])
@pytest.mark.parametrize("stem", ["corrigé scan.v2", "50% dose"])
def test_awkward_paths_round_trip(image, extension, spell, stem, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    output = Path("~", "dossier été", stem + spell(extension))
    if "%" in stem and extension in (".nhdr", ".mhd"):
        with pytest.raises(CBCTError, match="%"):
            check_output(output, [])
        return
    check_output(output, [])
    assert not any(tmp_path.iterdir())
    write_volume(image, output)
    assert {path.name for path in tmp_path.glob("*/*")} - {f"{stem}.raw"} == {output.name}
    read = read_volume(output).image
    assert sitk.Hash(read) == sitk.Hash(image)
    assert grid(read) == pytest.approx(grid(image), abs=1e-5)


@pytest.mark.parametrize("extension", [".nrrd", ".mha"])
def test_metadata_is_kept(image, extension, tmp_path):
    image.SetMetaData("model", "shading")
    write_volume(image, tmp_path / f"out{extension}")
    assert read_volume(tmp_path / f"out{extension}").image.GetMetaData("model") == "shading"


def test_metadata_that_a_format_cannot_hold_does_not_stop_the_write(image, extension, tmp_path):
    awkward = {"ITK_FileNotes": "n" * 200, "aux_file": "a" * 50, "note": "a\nNDims = 2\n\n", "long": "x" * 40000}
    for key, value in (awkward | {"DimSize": "1 1 1", "blank": "", "a=b": "c"}).items():
        image.SetMetaData(key, value)
    write_volume(image, tmp_path / f"out{extension}")
    assert sitk.Hash(read_volume(tmp_path / f"out{extension}").image) == sitk.Hash(image)
    assert image.HasMetaDataKey("long")


@pytest.mark.parametrize("source", [".nrrd", ".nii.gz", ".mha"])
def test_the_header_of_the_input_does_not_override_the_grid(image, source, extension, tmp_path):
    write_volume(sitk.GetImageFromArray(random_hu()), tmp_path / f"in{source}")
    original = read_volume(tmp_path / f"in{source}").image
    for key in original.GetMetaDataKeys():
        image.SetMetaData(key, original.GetMetaData(key))
    write_volume(image, tmp_path / f"out{extension}")
    assert grid(read_volume(tmp_path / f"out{extension}").image) == pytest.approx(grid(image), abs=1e-5)


@pytest.mark.parametrize("room", [100, 3000, 5750])
def test_a_full_disk_keeps_the_earlier_output(image, extension, room, tmp_path):
    output = tmp_path / f"out{extension}"
    write_volume(image + 1, output)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with room_for(room), pytest.raises(DiskFull, match="Make room"):
        write_volume(image, output)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["scan.nrrd", "soft.nrrd", "hard.mha", "new/../scan.nrrd"])
def test_no_other_name_for_the_input_is_accepted(image, name, tmp_path):
    scan = tmp_path / "scan.nrrd"
    write_volume(image, scan)
    (tmp_path / "soft.nrrd").symlink_to(scan)
    (tmp_path / "hard.mha").hardlink_to(scan)
    with pytest.raises(CBCTError, match="overwrite the input"):
        check_output(tmp_path / name, [tmp_path / "missing.nrrd", scan])


def test_the_data_file_of_a_detached_input_is_protected(image, tmp_path):
    write_volume(image, tmp_path / "scan.mhd")
    with pytest.raises(CBCTError, match="overwrite the input"):
        check_output(tmp_path / "scan.nhdr", [tmp_path / "scan.mhd"])


def test_a_dicom_folder_may_take_a_result_but_not_lose_a_slice(image, tmp_path):
    first = save(ct_slices(random_hu()), tmp_path)[0].rename(tmp_path / "slice.nii")
    write_volume(image, tmp_path / "earlier.nrrd")
    check_output(tmp_path / "earlier.nrrd", [tmp_path], overwrite=True)
    with pytest.raises(CBCTError, match="overwrite the input"):
        check_output(first, [tmp_path])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("out", r"\.nrrd.*\.mha"), ("out.png", "extension"), ("folder.nrrd", "folder"), ("file/new/out.nrrd", "Cannot")],
)
def test_an_impossible_output_is_refused_before_any_work(name, cause, tmp_path):
    (tmp_path / "folder.nrrd").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(CBCTError, match=cause):
        check_output(tmp_path / name, [])


@pytest.mark.parametrize(("extension", "is_kept"), [("", True), ("0_0_0_ab", False)])
def test_an_unmarked_mask_is_removed_only_with_an_extended_result(image, extension, is_kept, tmp_path):
    Record(checksum="ab", guide="cd", extension=extension).store_on(image)
    write_volume(image, tmp_path / "out.nrrd")
    sitk.WriteImage(sitk.Image(image.GetSize(), sitk.sitkUInt8), str(mask := tmp_path / "out-borrowed.nrrd"))
    write_volume(image, tmp_path / "out.nrrd")
    assert mask.exists() == is_kept


def test_itk_reads_a_nifti_that_was_packed_in_several_parts(tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (9, 256, 256), np.int16)
    write_volume(sitk.GetImageFromArray(values), tmp_path / "out.nii.gz")
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(str(tmp_path / "out.nii.gz"))), values)
