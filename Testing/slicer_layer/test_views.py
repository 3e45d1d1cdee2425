from pathlib import Path
from typing import Any

import pytest
import slicer
import vtk

from CBCTCorrectionLib.scene.borrowed import addBorrowed, borrowedOf, readBorrowed
from CBCTCorrectionLib.scene.results import CorrectionRecord, addCorrectedVolume
from CBCTCorrectionLib.scene.views import AFTER_VIEWS, BEFORE_VIEWS, showInRows
from CBCTCorrectionLib.scene.volumes import writeVolume
from CBCTCorrectionLib.scene.windows import WindowLink, useSoftTissueWindow


@pytest.fixture
def views(application: Any, scene: Any) -> dict[str, Any]:
    """The slice logics that the application makes for the layout, with the rows in different view groups."""
    logics, collection = {}, vtk.vtkCollection()
    for name in BEFORE_VIEWS + AFTER_VIEWS:
        logic = logics[name] = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        logic.AddSliceNode(name).SetViewGroup(int(name in AFTER_VIEWS))
        collection.AddItem(logic)
    application.SetSliceLogics(collection)
    return logics


@pytest.fixture
def corrected(scan: Any, tmp_path: Path) -> Any:
    """Blank but for a block of tissue around voxel (14, 3, 6)."""
    writeVolume(scan, tmp_path / "scan.nrrd")
    volume = addCorrectedVolume(scan, tmp_path / "scan.nrrd", CorrectionRecord("model", "", "cpu", False, ()))
    voxels = slicer.util.arrayFromVolume(volume)
    voxels[:] = -1000
    voxels[5:8, 1:6, 10:19] = 0
    return volume


def window_of(volume: Any) -> tuple[float, float]:
    return volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel()


def test_the_rows_show_the_same_planes_in_a_soft_tissue_window(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    showInRows(application, scan, corrected)
    for names, volume in ((BEFORE_VIEWS, scan), (AFTER_VIEWS, corrected)):
        assert {views[name].GetSliceCompositeNode().GetBackgroundVolumeID() for name in names} == {volume.GetID()}
        assert [views[name].GetSliceNode().GetOrientation() for name in names] == ["Axial", "Coronal", "Sagittal"]
        assert window_of(volume) == (400, 40)


def test_the_views_frame_the_tissue_where_its_transform_puts_it(
    application: Any, scene: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    shift = vtk.vtkTransform()
    shift.Translate(100, 0, -50)
    parent = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    parent.SetMatrixTransformToParent(shift.GetMatrix())
    for volume in (scan, corrected):
        volume.SetAndObserveTransformNodeID(parent.GetID())
    showInRows(application, scan, corrected)
    for view in views.values():
        centre = slicer.util.arrayFromVTKMatrix(view.GetSliceNode().GetSliceToRAS())[:3, 3]
        assert centre == pytest.approx((110.1 + 14 * 0.9, -20.2 + 3 * 1.1, -19.7 + 6 * 2.5))
    assert 9 * 0.9 < views["Red+"].GetSliceNode().GetFieldOfView()[0] < 12 * 0.9


def test_a_result_with_no_tissue_is_shown_whole(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    slicer.util.arrayFromVolume(corrected)[:] = -1000
    showInRows(application, scan, corrected)
    assert views["Red+"].GetSliceNode().GetFieldOfView()[0] > 20 * 0.9


def test_scrolling_one_row_moves_the_other(application: Any, views: dict[str, Any], scan: Any, corrected: Any) -> None:
    showInRows(application, scan, corrected)
    views["Red+"].StartSliceOffsetInteraction()
    views["Red+"].SetSliceOffset(32.8)
    views["Red+"].EndSliceOffsetInteraction()
    assert views["Red"].GetSliceOffset() == pytest.approx(32.8)


def test_comparing_the_same_scan_again_keeps_the_users_place(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    showInRows(application, scan, corrected)
    views["Red"].SetSliceOffset(32.8)
    showInRows(application, scan, corrected)
    assert [views[name].GetSliceOffset() for name in ("Red", "Red+")] == pytest.approx([32.8, 32.8])


def test_an_extended_result_is_framed_anew_and_its_segment_shown_only_with_it(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any, tmp_path: Path
) -> None:
    extended = addCorrectedVolume(scan, tmp_path / "scan.nrrd", CorrectionRecord("model", "", "cpu", False, ()))
    extended.SetSpacing(5, 5, 5)
    addBorrowed(extended, readBorrowed(tmp_path / "scan.nrrd"))
    widths_mm = []
    for result in (corrected, extended, corrected):
        showInRows(application, scan, result)
        widths_mm.append(views["Red+"].GetSliceNode().GetFieldOfView()[0])
        assert borrowedOf(extended).GetDisplayVisibility() == (result is extended)
    assert widths_mm[1] > 5 * widths_mm[0]


def test_linked_windows_follow_each_other_until_released(scan: Any, corrected: Any) -> None:
    useSoftTissueWindow(scan)
    useSoftTissueWindow(corrected)
    link = WindowLink(scan, corrected)
    scan.GetDisplayNode().SetWindowLevel(1500, -600)
    assert window_of(corrected) == (1500, -600)
    corrected.GetDisplayNode().SetWindowLevel(80, 35)
    assert window_of(scan) == (80, 35)
    link.release()
    scan.GetDisplayNode().SetWindowLevel(400, 40)
    assert window_of(corrected) == (80, 35)


def test_a_scan_stored_as_hu_plus_1000_shows_the_same_tissue_as_its_result(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    CorrectionRecord("model", "", "cpu", False, (), inputOffsetHu=1000).storeOn(corrected)
    showInRows(application, scan, corrected)
    assert (window_of(scan), window_of(corrected)) == ((400, 1040), (400, 40))
    link = WindowLink(scan, corrected, 1000)
    scan.GetDisplayNode().SetWindowLevel(1500, 400.1)
    assert window_of(corrected) == pytest.approx((1500, -599.9))
    link.release()
