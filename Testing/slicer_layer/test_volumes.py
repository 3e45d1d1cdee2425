from pathlib import Path
from typing import Any

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from cbct_correction import CBCTError
from CBCTCorrectionLib.scene.geometry import gridOf
from CBCTCorrectionLib.scene.inputs import checkScan
from CBCTCorrectionLib.scene.volumes import addVolume, imageOf, readImage, volumeFrom, writeImage


def test_the_file_is_uncompressed_and_in_lps(scan: Any, tmp_path: Path) -> None:
    path = tmp_path / "scan.nrrd"
    writeImage(imageOf(scan), path)
    image = sitk.ReadImage(path)
    assert b"encoding: raw" in path.read_bytes()
    assert image.GetOrigin() == pytest.approx((-10.1, 20.2, 30.3))
    assert image.GetSpacing() == pytest.approx((0.9, 1.1, 2.5))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), slicer.util.arrayFromVolume(scan))


@pytest.mark.parametrize("slice_direction", [1, -1], ids=["right-handed", "left-handed"])
def test_a_round_trip_keeps_the_grid_and_the_slice_order(scan: Any, tmp_path: Path, slice_direction: int) -> None:
    scan.SetKToRASDirection(0, 0, slice_direction)
    path = tmp_path / "Bénédicte's scans 100%" / "scan.nrrd"
    path.parent.mkdir()
    writeImage(imageOf(scan), path)
    copy = volumeFrom(readImage(path))
    assert gridOf(copy) == pytest.approx(gridOf(scan))
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(copy), slicer.util.arrayFromVolume(scan))


def test_no_volume_is_tied_to_the_temporary_file(scan: Any, scene: Any, tmp_path: Path) -> None:
    copy = addVolume(scene, volumeFrom(readImage(writeImage(imageOf(scan), tmp_path / "scan.nrrd"))), "copy")
    assert scene.GetNumberOfNodesByClass("vtkMRMLStorageNode") == 0
    assert copy.GetModifiedSinceRead(), "Slicer must offer to save it"


def test_what_is_no_scan_is_refused(scan: Any, scene: Any, tmp_path: Path) -> None:
    scene.RemoveNode(scan)
    for volume, cause in [
        (None, "Choose a scan"),
        (scan, "Choose a scan"),
        (scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), "is empty"),
        (scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode"), "not a greyscale"),
        (scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode"), "not a greyscale"),
    ]:
        with pytest.raises(CBCTError, match=cause):
            checkScan(volume) or imageOf(volume)


def test_a_failed_write_is_reported(scan: Any, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    with pytest.raises(CBCTError, match="Cannot write"):
        writeImage(imageOf(scan), tmp_path / "file" / "scan.nrrd")


def test_an_unreadable_file_is_reported(tmp_path: Path) -> None:
    (tmp_path / "broken.nrrd").write_text("not an image")
    for name in ("broken.nrrd", "absent.nrrd"):
        with pytest.raises(CBCTError, match="could not be read"):
            readImage(tmp_path / name)
