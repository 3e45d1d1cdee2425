import tempfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset
from scipy.spatial.transform import Rotation

from cbct_correction import CBCTError, read_volume
from cbct_correction.io.dicom.attributes import decimal
from cbct_correction.io.record import Record
from cbct_correction.options.correction import EquipmentOptions
from support.dicom import cbct_slices, enhanced_ct, grid, random_hu, save
from support.exporting import OFFSET_HU, export
from support.rt import assert_valid, read_all, run_program
from support.shared_data import shared_data

HU, SPACING_MM = random_hu(), (2.5, 0.8, 1.2)
SEEDED = {"derandomize": True, "deadline": None, "database": None}


@settings(max_examples=12, **SEEDED)
@given(
    position=st.sampled_from([(0, 0, 0), (0, 0, 180), (0, 180, 0), (180, 0, 0), (0, 0, 90)]),
    tilt=st.tuples(*[st.floats(-3, 3)] * 3),
    multi_frame=st.booleans(),
)
def test_every_slice_lies_where_its_source_does(position, tilt, multi_frame):
    axes = Rotation.from_euler("xyz", np.add(position, tilt), degrees=True).as_matrix()
    slices = cbct_slices(HU, SPACING_MM, orientation=axes[:2].ravel(), PatientPosition="FFP")
    with tempfile.TemporaryDirectory() as name:
        source, out = Path(name, "source"), Path(name, "out")
        save([enhanced_ct(slices[::-1])] if multi_frame else slices[::-1], source)
        export(source, out)
        written = read_all(out)
    for index, (new, old) in enumerate(zip(written, slices, strict=True)):
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "PatientPosition"):
            assert new.get(keyword) == old.get(keyword)
        assert np.array_equal(new.pixel_array, HU[index] + OFFSET_HU)
        (origin,) = new.SourceImageSequence
        assert origin.ReferencedSOPInstanceUID == (slices[-1] if multi_frame else old).SOPInstanceUID
        assert origin.get("ReferencedFrameNumber") == (len(slices) - index if multi_frame else None)


@settings(max_examples=200, **SEEDED)
@given(st.floats(-1e6, 1e6))
def test_a_decimal_string_is_short_and_keeps_its_value(number):
    assert len(decimal(number)) <= 16
    assert float(decimal(number)) == pytest.approx(number, abs=1e-7)


def test_the_series_is_new_and_derived_and_keeps_nothing_of_the_scanner(tmp_path):
    slices = cbct_slices(HU, SPACING_MM, PixelPaddingValue=None, SeriesDate="20200102")
    save(slices, tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out", model="my\\modèl", equipment=EquipmentOptions(station_name="sCT"))
    written = read_all(tmp_path / "out")
    new, old = written[0], slices[0]
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "SeriesDate"):
        assert new.get(keyword) == old.get(keyword)
    uids = {uid for piece in written for uid in (piece.SOPInstanceUID, piece.SeriesInstanceUID)}
    assert len(uids) == len(HU) + 1
    assert all(uid.startswith("2.25.") for uid in uids)
    assert (new.ImageType[0], new.SeriesDescription) == ("DERIVED", "Corrected CBCT, my?mod?l")
    assert (new.Manufacturer, new.StationName, new.KVP) == ("CBCTCorrection", "sCT", None)
    assert (new.BitsAllocated, new.RescaleType) == (16, "HU")
    assert not any(element.is_private or element.keyword in ("CTDIvol", "ProtocolName") for element in new.iterall())
    assert not any(word in str(new) for word in ("Varian", "OBI", "LINAC2", "'1234'"))


@pytest.mark.parametrize(
    ("character_set", "name"),
    [("ISO_IR 192", "Müller^Zoë=山田"), ("ISO_IR 100", "Åse^Ørn"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎")],
)
def test_names_and_metal_survive_in_a_valid_series(character_set, name, tmp_path):
    hu = HU.copy()
    hu[2, 3, 4] = 30_000
    slices = cbct_slices(hu, SPACING_MM, SpecificCharacterSet=character_set, PatientName=name)
    for piece in slices:
        piece.ImagePositionPatient[0] = -249.67389632601234
    save([enhanced_ct(slices)] if character_set == "ISO_IR 100" else slices, tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    new = read_all(tmp_path / "out")[2]
    assert (new.PatientName, new.pixel_array[3, 4]) == (name, 30_000 + OFFSET_HU)
    assert_valid(tmp_path / "out")


@pytest.mark.parametrize(("keyword", "value"), [("PatientID", "other"), ("FrameOfReferenceUID", None)])
def test_a_source_with_no_single_identity_is_refused(keyword, value, tmp_path):
    slices = cbct_slices(HU, SPACING_MM)
    setattr(slices[3], keyword, value)
    save(slices, tmp_path / "source")
    with pytest.raises(CBCTError, match=keyword):
        export(tmp_path / "source", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_a_full_disk_leaves_no_part_of_the_series(tmp_path, monkeypatch):
    save(cbct_slices(HU, SPACING_MM), tmp_path / "source")
    save_as = Dataset.save_as

    def save_three(piece, path):
        if piece.InstanceNumber > 3:
            raise OSError(28, "No space left on device")
        save_as(piece, path)

    monkeypatch.setattr(Dataset, "save_as", save_three)
    with pytest.raises(CBCTError, match="No space left"):
        export(tmp_path / "source", tmp_path / "new" / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize("text", ["", " ", "a\\b", "é", "x" * 17, "a\n"])
def test_equipment_that_dicom_cannot_hold_is_refused(text):
    with pytest.raises(CBCTError, match="station_name"):
        EquipmentOptions(station_name=text)


def test_plastimatch_puts_the_series_on_top_of_the_original(tmp_path):
    save(cbct_slices(HU, SPACING_MM, orientation=(-1, 0, 0, 0, 1, 0), SliceThickness=2.5), tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    for name in ("source", "out"):
        run_program("plastimatch", "convert", "--input", tmp_path / name, "--output-img", tmp_path / f"{name}.nrrd")
    old, new = (sitk.ReadImage(tmp_path / f"{name}.nrrd") for name in ("source", "out"))
    assert grid(new) == pytest.approx(grid(old))
    assert np.array_equal(sitk.GetArrayFromImage(new), sitk.GetArrayFromImage(old) + OFFSET_HU)


@pytest.mark.parametrize("name", ["abdomen-cbct", "catphan-varian-head", "catphan-varian-thorax"])
def test_real_scans_export_validly_with_their_structure_sets(name, tmp_path):
    image = export(shared_data(f"real/{name}.zip"), tmp_path / "out")
    assert grid(read_volume(tmp_path / "out").image) == pytest.approx(grid(image), abs=1e-9)
    assert len(list((tmp_path / "out").glob("RTSTRUCT.*"))) == 1
    assert_valid(tmp_path / "out")


def test_lossy_compression_and_destreaking_are_declared(tmp_path):
    slices = cbct_slices(random_hu(), (2, 1, 1))
    slices[2].LossyImageCompression, slices[2].LossyImageCompressionRatio = "01", "8"
    save(slices, tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out", destreaked=True)
    for piece in read_all(tmp_path / "out"):
        assert (piece.LossyImageCompression, piece.LossyImageCompressionRatio) == ("01", 8)
        assert piece.SeriesDescription == "Corrected CBCT, destreaked, shading"
    assert Record.of(read_volume(tmp_path / "out").image).destreaked
    assert_valid(tmp_path / "out")
