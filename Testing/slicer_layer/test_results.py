from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.results import CorrectionRecord, addCorrectedVolume, inputOf
from CBCTCorrectionLib.scene.volumes import gridOf, writeVolume

RECORD = CorrectionRecord("modèle; <b>1</b>", "ab12", "cpu", True, ('Cut: 100% of "it"; & more.', "Second note."))


def add_brighter_copy(scan: Any, folder: Path) -> Any:
    writeVolume(scan, folder / "scan.nrrd")
    sitk.WriteImage(sitk.ReadImage(folder / "scan.nrrd") + 100, folder / "corrected.nrrd")
    return addCorrectedVolume(scan, folder / "corrected.nrrd", RECORD)


def rotation() -> vtk.vtkAbstractTransform:
    transform = vtk.vtkTransform()
    transform.RotateWXYZ(30, 1, 2, 3)
    transform.Translate(5, 6, 7)
    return transform


def warp() -> vtk.vtkAbstractTransform:
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for point in np.random.default_rng(0).uniform(-60, 60, (8, 3)):
        source.InsertNextPoint(point)
        target.InsertNextPoint(point + point[::-1] ** 2 / 500)
    transform = vtk.vtkThinPlateSplineTransform()
    transform.SetBasisToR()
    transform.SetSourceLandmarks(source)
    transform.SetTargetLandmarks(target)
    return transform


def test_each_result_is_a_new_volume_and_the_input_is_kept(scan: Any, tmp_path: Path) -> None:
    voxels = slicer.util.arrayFromVolume(scan).copy()
    first, second = add_brighter_copy(scan, tmp_path), add_brighter_copy(scan, tmp_path)
    assert (first.GetName(), second.GetName()) == ("CBCT corrected", "CBCT corrected_1")
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(scan), voxels)
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(first), voxels + 100)


@pytest.mark.parametrize("make_transform", [rotation, warp])
def test_the_result_lies_on_its_transformed_input(
    scan: Any, scene: Any, tmp_path: Path, make_transform: Callable[[], vtk.vtkAbstractTransform]
) -> None:
    parent = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetAndObserveTransformToParent(make_transform())
    scan.SetAndObserveTransformNodeID(parent.GetID())
    corrected = add_brighter_copy(scan, tmp_path)
    assert gridOf(corrected) == gridOf(scan)
    assert corrected.GetParentTransformNode() is parent
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(corrected), slicer.util.arrayFromVolume(scan) + 100)


def test_the_result_joins_the_study_but_claims_no_dicom_instances(scan: Any, scene: Any, tmp_path: Path) -> None:
    scan.SetAttribute("DICOM.instanceUIDs", "1.2.3 1.2.4")
    placeInNewStudy([scan], "patient", "study")
    corrected = add_brighter_copy(scan, tmp_path)
    hierarchy = scene.GetSubjectHierarchyNode()
    study = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(corrected))
    assert study == hierarchy.GetItemParent(hierarchy.GetItemByDataNode(scan))
    assert hierarchy.GetItemLevel(study) == "Study"
    assert corrected.GetAttribute("DICOM.instanceUIDs") is None


def test_the_record_survives_saving(scan: Any, scene: Any, tmp_path: Path, reload_scene: Callable[[], None]) -> None:
    add_brighter_copy(scan, tmp_path)
    reload_scene()
    corrected = scene.GetFirstNodeByName("CBCT corrected")
    assert CorrectionRecord.of(corrected) == RECORD
    assert corrected.GetAttribute("CBCTCorrection.Truncated") == "true"
    assert inputOf(corrected).GetName() == "CBCT"
    assert CorrectionRecord.of(inputOf(corrected)) is None
