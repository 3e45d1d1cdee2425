import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate
from scipy.spatial.transform import Rotation

from cbct_correction.cli.main import main
from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom import volume as assembling
from cbct_correction.io.dicom.files import DicomFile, DicomStore
from cbct_correction.io.dicom.pixels import stored_frames
from cbct_correction.io.dicom.slices import UnevenSlices
from cbct_correction.io.reading import read_volume
from support.dicom import PATIENT, ct_slices, dataset, enhanced_ct, grid, random_hu, save
from support.shared_data import shared_data

HU = random_hu()


def voxels(path, **options):
    return sitk.GetArrayFromImage(read_volume(path, **options).image)


def assert_as_simpleitk_reads(image, folder):
    expected = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert grid(image) == pytest.approx(grid(expected), abs=1e-5)
    assert np.array_equal(sitk.GetArrayViewFromImage(image), sitk.GetArrayViewFromImage(expected))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    position=st.sampled_from([(0, 0, 0), (0, 0, 180), (0, 180, 0), (180, 0, 0), (0, 0, 90), (90, 0, 0)]),
    tilt=st.tuples(*[st.floats(-3, 3)] * 3),
    order=st.permutations(range(len(HU))),
    signed=st.booleans(),
    syntax=st.sampled_from(
        [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]
    ),
)
def test_any_position_tilt_and_file_order_reads_as_in_simpleitk(position, tilt, order, signed, syntax):
    axes = Rotation.from_euler("xyz", np.add(position, tilt), degrees=True).as_matrix()
    slices = ct_slices(HU, orientation=axes[:2].ravel(), signed=signed)
    with tempfile.TemporaryDirectory() as folder:
        save([slices[index] for index in order], Path(folder), syntax)
        volume = read_volume(folder)
        assert_as_simpleitk_reads(volume.image, folder)
    assert [piece.header.SOPInstanceUID for piece in volume.source] == [piece.SOPInstanceUID for piece in slices]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_nested_export_with_strays_and_duplicates_is_read(zipped, tmp_path):
    export, slices = tmp_path / "export", ct_slices(HU)
    save(slices[:3], export / "a" / "b")
    save(slices[1:], export / "copy")
    scout = ct_slices(HU[:2], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    others = [
        dataset(SOPClassUID=uid.RTStructureSetStorage, Modality="RTSTRUCT"),
        dataset(SOPClassUID=uid.SpatialRegistrationStorage, Modality="REG"),
        dataset(SOPClassUID=uid.MediaStorageDirectoryStorage),
    ]
    save([*scout, *others, *ct_slices(HU, Modality="MR", SOPClassUID=uid.MRImageStorage)], export)
    for name, content in {"notes.txt": b"hello", "empty": b"", "._slice.dcm": b"\0\5\x16\7"}.items():
        (export / name).write_bytes(content)
    path = shutil.make_archive(tmp_path / "export", "zip", export) if zipped else export
    assert np.array_equal(voxels(path), HU)
    first = read_volume(path).source[0]
    assert first.header.PatientName == PATIENT
    assert "PixelData" not in first.header
    assert (first.file.member is not None) == zipped


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("first_tag", [b"\2\0\0\0", b"\x08\0\x05\0", b"\x08\0\x12\0", b"\x08\0\x16\0"])
def test_files_without_a_preamble_are_read_whatever_they_start_with(first_tag, syntax, tmp_path):
    for path in save(ct_slices(HU, InstanceCreationDate="20200102"), tmp_path, syntax):
        content = path.read_bytes()
        path.write_bytes(content[content.index(first_tag, content.index(b"AXIAL") if first_tag[2] > 8 else 0) :])
    (tmp_path / "voxels.raw").write_bytes(np.array([8, 5, 7, 9] * 50, "<i2").tobytes())
    assert np.array_equal(voxels(tmp_path), HU)


@pytest.mark.parametrize("multi_frame", [False, True])
def test_each_slice_has_its_own_rescale(multi_frame, tmp_path):
    slices = ct_slices(HU, signed=True)
    slices[2].RescaleSlope, slices[3].RescaleSlope, slices[4].RescaleIntercept = 30, 0.5, -24
    files = save([enhanced_ct(slices[::-1])] if multi_frame else slices, tmp_path)
    assert np.array_equal(voxels(tmp_path), [HU[0], HU[1], HU[2] * 30.0, HU[3] * 0.5, HU[4] - 24])
    assert read_volume(files[0] if multi_frame else tmp_path).image.GetSpacing() == (1.2, 0.8, 2.5)


@pytest.mark.parametrize(("representation", "padding"), [("SS", -2000), ("US", 63536)])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_padding_becomes_air(representation, padding, syntax, tmp_path):
    slices = ct_slices(np.where(HU < 0, -3024, HU), signed=True, RescaleIntercept=-1024)
    for piece in slices:
        piece.add_new("PixelPaddingValue", representation, padding)
    save(slices, tmp_path, syntax)
    assert np.array_equal(voxels(tmp_path), np.where(HU < 0, -1000, HU))


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(
    ("codec", "syntax"), [("JPEG", uid.JPEGLosslessSV1), ("JPEG2000", uid.JPEG2000Lossless), ("RLE", uid.RLELossless)]
)
def test_compressed_pixels_are_decoded(codec, syntax, multi_frame, tmp_path):
    hu = random_hu((3, 64, 64))
    slices = ct_slices(hu, signed=True, RescaleIntercept=-24)
    frames = [compressed(piece, codec, tmp_path / "frame.dcm") for piece in slices]
    datasets = [enhanced_ct(slices)] if multi_frame else slices
    for piece, own in zip(datasets, [frames] if multi_frame else [[frame] for frame in frames], strict=True):
        piece["PixelData"] = pydicom.DataElement("PixelData", "OB", encapsulate(own), is_undefined_length=True)
    save(datasets, tmp_path / "series", syntax)
    assert np.array_equal(voxels(tmp_path / "series"), hu)


@pytest.mark.parametrize("name", ["MR_small_jpeg_ls_lossless", "MR_small_bigendian", "MR_small_implicit"])
def test_syntaxes_that_we_cannot_encode_are_decoded_from_pydicoms_samples(name):
    path, plain = (Path(get_testdata_file(f"{stem}.dcm")) for stem in (name, "MR_small"))
    with DicomStore(path) as store:
        stored = stored_frames(store, DicomFile(path))
    assert np.array_equal(stored[0], pydicom.dcmread(plain).pixel_array)


def compressed(piece, codec, scratch):
    if codec == "RLE":
        save([piece], scratch.parent)[0].replace(scratch)
        packed = pydicom.dcmread(scratch)
        packed.compress(uid.RLELossless)
    else:
        stored = np.frombuffer(piece.PixelData, "<i2").reshape(piece.Rows, piece.Columns)
        sitk.WriteImage(sitk.GetImageFromArray(stored), str(scratch), useCompression=True, compressor=codec)
        packed = pydicom.dcmread(scratch)
    after_offset_table = 8 + int.from_bytes(packed.PixelData[4:8], "little")
    return packed.PixelData[after_offset_table + 8 :]


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path, refusal):
    for index, number in enumerate((0, 0, 201)):
        slices = ct_slices(HU + index, SeriesNumber=number, SeriesTime=f"1{index}0000", SeriesDescription=PATIENT)
        save(slices, tmp_path / str(index))
    assert all(words in refusal(tmp_path) for words in ("3 CT series", "0.1 (", "0.2 (", "201 (", "5 slices"))
    assert "no CT series '7'" in refusal(tmp_path, series=7)
    for index, choice in ((0, "0.1"), (1, "0.2"), (2, 201), (2, slices[0].SeriesInstanceUID)):
        assert np.array_equal(voxels(tmp_path, series=choice), HU + index)


@pytest.mark.parametrize(("count", "missing"), [(4, 1), (4, 2), (60, 1), (60, 30), (60, 58)])
def test_one_missing_slice_is_refused(count, missing, tmp_path, refusal):
    save(ct_slices(random_hu((count, 4, 4))), tmp_path)[missing].unlink()
    assert "missing" in refusal(tmp_path)


def at_heights(heights, folder, **attributes):
    """A series whose HU are ten times its height."""
    slices = ct_slices(np.multiply.outer(heights, np.full((4, 4), 10)), **attributes)
    for piece, height in zip(slices, heights, strict=True):
        piece.ImagePositionPatient = [0, 0, height]
    return save(slices, folder)


MIXED = [-24, -18, -12, -6, 0, 3, 6, 9, 12, 18, 24, 30]


@pytest.mark.parametrize(
    ("heights", "step"), [(MIXED, 3), ([0, 2, 4, 6, 11, 16, 21, 26], 2), ([-1.5, 3.5, 8.5, 13.5, 16, 18.5, 21], 2.5)]
)
def test_a_planning_ct_of_mixed_spacing_is_resampled_in_place(heights, step, tmp_path):
    paths = at_heights(heights, tmp_path)
    volume = read_volume(tmp_path)
    planes = np.arange(heights[0], heights[-1] + 1, step)
    assert (volume.image.GetOrigin()[2], volume.image.GetSpacing()[2]) == (heights[0], step)
    assert np.array_equal(sitk.GetArrayViewFromImage(volume.image)[:, 0, 0], 10 * planes)
    assert len(volume.source) == len(planes)
    with pytest.raises(CBCTError, match="no whole CBCT"):
        volume.check_even_slices()
    with pytest.raises(UnevenSlices):
        assembling.check_series(paths)


def test_a_cbct_of_an_unknown_scanner_that_lost_every_other_slice_is_not_scored(tmp_path, capsys):
    at_heights(MIXED, tmp_path / "cbct")
    at_heights(MIXED, tmp_path / "ct")
    assert main(["measure", str(tmp_path / "cbct"), "--reference", str(tmp_path / "ct")]) == 1
    assert "no whole CBCT" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lost", "scanner"), [((), "OBI Cone-beam CT"), ((-18,), "Big Bore"), ((18,), "Big Bore"), ((3, 6, 9), "Big Bore")]
)
def test_a_cbct_of_mixed_spacing_and_a_ct_with_a_gap_are_refused(lost, scanner, tmp_path, refusal):
    at_heights([height for height in MIXED if height not in lost], tmp_path, ManufacturerModelName=scanner)
    assert "missing" in refusal(tmp_path)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(("name", "content"), [("IM{:04}", b""), ("CT.1.2.{}", bytes(900)), ("{:X}.ima", b"")])
def test_a_blank_file_where_an_end_slice_was_is_refused(name, content, zipped, tmp_path, refusal):
    folder = tmp_path / "series"
    paths = [path.rename(folder / name.format(n)) for n, path in enumerate(save(ct_slices(HU), folder), 8)]
    paths[-1].write_bytes(content)
    assert "is empty" in refusal(Path(shutil.make_archive(folder, "zip", folder)) if zipped else folder)


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    save(ct_slices(HU), tmp_path / "IMAGES")
    index = save([dataset(SOPClassUID=uid.MediaStorageDirectoryStorage)], tmp_path)[0].rename(tmp_path / "DICOMDIR")
    assert np.array_equal(voxels(index), HU)
    assert read_volume(index).path == tmp_path


def test_reading_hides_what_pydicom_quotes_and_nothing_else(tmp_path, monkeypatch, capfd, caplog, recwarn):
    for path in save(ct_slices(HU, SeriesInstanceUID="1.2.3.45"), tmp_path):
        path.write_bytes(path.read_bytes().replace(b"1.2.3.45", b"Jane Doe"))

    def choose_aloud(*arguments, choose=assembling.choose_series):
        os.write(1, b"another thread")
        return choose(*arguments)

    monkeypatch.setattr(assembling, "choose_series", choose_aloud)
    assert np.array_equal(voxels(tmp_path), HU)
    assert capfd.readouterr().out == "another thread"
    assert "Jane" not in caplog.text + str([warning.message for warning in recwarn])


def test_positions_rounded_to_a_tenth_of_a_millimetre_are_accepted(tmp_path):
    slices = ct_slices(random_hu((9, 4, 4)), spacing_mm=(0.625, 1, 1))
    for piece in slices:
        piece.ImagePositionPatient = [round(value, 1) for value in piece.ImagePositionPatient]
    save(slices, tmp_path)
    assert read_volume(tmp_path).image.GetSpacing()[2] == 0.625


def test_a_last_slice_cut_anywhere_is_refused(tmp_path, refusal):
    path = save(ct_slices(HU[:3]), tmp_path)[-1].rename(tmp_path / f"{PATIENT}.dcm")
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(tmp_path), length


def test_a_cut_archive_is_refused(tmp_path, refusal):
    save(ct_slices(HU), tmp_path / "series")
    path = Path(shutil.make_archive(tmp_path / "series", "zip", tmp_path / "series"))
    path.write_bytes(path.read_bytes()[:-200])
    assert "zip archive is cut short" in refusal(path)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Modality": "MR", "SOPClassUID": uid.MRImageStorage}, "only MR"),
        ({"Modality": "PT", "SOPClassUID": uid.PositronEmissionTomographyImageStorage}, "only PET"),
        ({"SamplesPerPixel": 3}, "colour"),
        ({"Rows": 60000, "Columns": 60000}, "too large"),
        ({"PixelSpacing": None}, "PixelSpacing"),
        ({"ImageOrientationPatient": [0] * 6}, "ImageOrientationPatient"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.9659, 0.2588]}, "gantry tilt"),
    ],
)
def test_a_series_that_is_no_ct_volume_is_refused(attributes, cause, tmp_path, refusal):
    save(ct_slices(HU, **attributes), tmp_path)
    assert cause in refusal(tmp_path)


def test_two_phases_in_one_series_are_refused(tmp_path, refusal):
    save([piece for hu in (HU, HU + 1) for piece in ct_slices(hu, SeriesInstanceUID="1.2.3")], tmp_path)
    assert "4D" in refusal(tmp_path)


def test_an_empty_folder_and_a_lone_slice_are_refused(tmp_path, refusal):
    assert "no DICOM files" in refusal(tmp_path)
    assert "give the folder" in refusal(save(ct_slices(HU), tmp_path)[0])


@pytest.mark.parametrize("name", ["abdomen-cbct", "catphan-varian-head"])
def test_real_exports_read_as_in_simpleitk(name, tmp_path):
    archive = shared_data(f"real/{name}.zip")
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    assert_as_simpleitk_reads(read_volume(archive).image, tmp_path / name)


def test_the_scattered_elekta_slices_are_refused(refusal):
    assert "33 to 58.5 mm" in refusal(shared_data("real/catphan-elekta-slices.zip"))
