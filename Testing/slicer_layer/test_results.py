from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import slicer
import vtk

from cbct_correction import Record
from cbct_correction.io.writing import write_volume
from CBCTCorrectionLib.scene.geometry import gridOf
from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.results import addCorrectedVolume, inputOf, recordOf
from CBCTCorrectionLib.scene.volumes import imageOf, volumeFrom

NOTES = ('Cut: 100% of "it"; & more.', "Second note.")
RECORD = Record("modèle; <b>1</b>", "ab12", True, "1a", "2b", device="cpu", input_offset_hu=1000, notes=NOTES)


def add_brighter_copy(scan: Any, record: Record = RECORD, model: str = "shading") -> Any:
    return addCorrectedVolume(scan, volumeFrom(imageOf(scan) + 100), record, model)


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


def test_each_result_is_a_new_volume_and_the_input_is_kept(scan: Any) -> None:
    voxels = slicer.util.arrayFromVolume(scan).copy()
    first, second = add_brighter_copy(scan), add_brighter_copy(scan)
    assert (first.GetName(), second.GetName()) == ("CBCT corrected", "CBCT corrected (2)")
    done = Record(guide="c0ffee", extension="0_0_0_ab", destreaked=True)
    assert add_brighter_copy(scan, done, "my run").GetName() == "CBCT corrected by my run, guided, destreaked, extended"
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(scan), voxels)
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(first), voxels + 100)


@pytest.mark.parametrize("make_transform", [rotation, warp])
def test_the_result_lies_on_its_transformed_input(
    scan: Any, scene: Any, make_transform: Callable[[], vtk.vtkAbstractTransform]
) -> None:
    parent = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetAndObserveTransformToParent(make_transform())
    scan.SetAndObserveTransformNodeID(parent.GetID())
    corrected = add_brighter_copy(scan)
    assert gridOf(corrected) == gridOf(scan)
    assert corrected.GetParentTransformNode() is parent
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(corrected), slicer.util.arrayFromVolume(scan) + 100)


def test_the_result_joins_the_study_but_claims_no_dicom_instances(scan: Any, scene: Any) -> None:
    scan.SetAttribute("DICOM.instanceUIDs", "1.2.3 1.2.4")
    placeInNewStudy([scan], "patient", "study")
    corrected = add_brighter_copy(scan)
    hierarchy = scene.GetSubjectHierarchyNode()
    study = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(corrected))
    assert study == hierarchy.GetItemParent(hierarchy.GetItemByDataNode(scan))
    assert hierarchy.GetItemLevel(study) == "Study"
    assert corrected.GetAttribute("DICOM.instanceUIDs") is None


def test_the_record_survives_saving(scan: Any, scene: Any, reload_scene: Callable[[], None]) -> None:
    add_brighter_copy(scan)
    reload_scene()
    corrected = scene.GetFirstNodeByName("CBCT corrected")
    assert recordOf(corrected) == RECORD
    assert corrected.GetAttribute("CBCTCorrection.Truncated") == "true"
    assert inputOf(corrected).GetName() == "CBCT"
    assert recordOf(inputOf(corrected)) is None


@pytest.mark.parametrize("extension", [".nrrd", ".nii.gz", ".mha"])
def test_our_own_file_is_known_even_after_its_scene_is_saved(scan, scene, load, tmp_path, reload_scene, extension):
    RECORD.store_on(image := imageOf(scan))
    write_volume(image, path := tmp_path / f"résultat{extension}")
    assert recordOf(load(path)).truncated
    reload_scene()
    assert recordOf(scene.GetFirstNodeByName("Loaded")).truncated
