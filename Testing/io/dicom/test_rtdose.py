import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError
from cbct_correction.dose.grids import values_within
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.rtdose import read_dose, write_dose
from cbct_correction.options.correction import EquipmentOptions
from support.rt import run_program

SLOPE = np.array([1, 0.1, 0.01])


def gradient(grid):
    return (grid.positions(np.moveaxis(np.indices(grid.shape), 0, -1)) @ SLOPE + 50).astype(np.float32)


def written(folder, axes=(2, 3, 4)):
    grid = VoxelGrid((4, 5, 6), affine(np.diag(axes), (-7, 11, 30)))
    header = dataset(PatientID="1", StudyInstanceUID="2.25.1", FrameOfReferenceUID="2.25.2", SeriesNumber=1)
    plan = dataset(SOPClassUID=pydicom.uid.RTPlanStorage, SOPInstanceUID="2.25.3")
    write_dose(grid.image(gradient(grid)), header, plan, "Today", EquipmentOptions(), folder / "dose.dcm")
    return pydicom.dcmread(folder / "dose.dcm")


def assert_is_the_gradient(image):
    assert sitk.GetArrayFromImage(image) == pytest.approx(gradient(VoxelGrid.of(image)), abs=1e-3)


@pytest.mark.parametrize("axes", [(2, 3, 4), (-2, -3, 4), (-2, 3, -4), (2, -3, -4)], ids=["HFS", "HFP", "FFS", "FFP"])
def test_every_dose_keeps_its_place(tmp_path, axes):
    assert_is_the_gradient(read_dose(written(tmp_path, axes)))


def test_another_reader_agrees_and_the_file_is_valid(tmp_path):
    scaling = float(written(tmp_path).DoseGridScaling)
    assert_is_the_gradient(sitk.ReadImage(tmp_path / "dose.dcm", sitk.sitkFloat32) * scaling)
    report = run_program("dciodvfy", tmp_path / "dose.dcm")
    assert "RTDose" in report and "Error" not in report, report


@pytest.mark.parametrize(
    ("offsets", "heights"),
    [([0, -4, -8, -12], [30, 26, 22, 18]), ([30, 34, 38, 42], [30, 34, 38, 42]), ([0, 2, 6, 12], [30, 32, 36, 42])],
    ids=["falling", "absolute", "uneven"],
)
def test_the_planes_lie_where_their_offsets_say(tmp_path, offsets, heights):
    instance = written(tmp_path)
    instance.GridFrameOffsetVector = offsets
    image = read_dose(instance)
    found = values_within(sitk.GetArrayFromImage(image), VoxelGrid.of(image), np.array([(-7, 11, z) for z in heights]))
    assert found == pytest.approx(44.4 + 0.04 * np.arange(4), abs=1e-3)


def test_a_cut_file_is_refused(tmp_path):
    instance = written(tmp_path)
    instance.PixelData = instance.PixelData[:-40]
    with pytest.raises(CBCTError, match="cut short"):
        read_dose(instance)
