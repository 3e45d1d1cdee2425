from typing import Any

import pytest
import slicer
import vtk

from CBCTCorrectionLib.scene.views import AFTER_VIEWS, BEFORE_VIEWS, WindowLink, showInRows, useSoftTissueWindow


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
def corrected(scene: Any, scan: Any) -> Any:
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    volume.CopyContent(scan)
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
        assert views[names[0]].GetSliceOffset() == pytest.approx(30.3 + 3.5 * 2.5, abs=1.3)


def test_scrolling_one_row_moves_the_other(application: Any, views: dict[str, Any], scan: Any, corrected: Any) -> None:
    showInRows(application, scan, corrected)
    views["Red+"].StartSliceOffsetInteraction()
    views["Red+"].SetSliceOffset(32.8)
    views["Red+"].EndSliceOffsetInteraction()
    assert views["Red"].GetSliceOffset() == pytest.approx(32.8)


def test_the_users_place_in_the_scan_is_kept(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    views["Red"].GetSliceCompositeNode().SetBackgroundVolumeID(scan.GetID())
    views["Red"].SetSliceOffset(32.8)
    showInRows(application, scan, corrected)
    assert [views[name].GetSliceOffset() for name in ("Red", "Red+")] == pytest.approx([32.8, 32.8])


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
