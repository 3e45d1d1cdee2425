from typing import Any

import numpy as np
import pytest
import slicer
import vtk

from cbct_correction import Record
from CBCTCorrectionLib.scene.alignment import storeGuideFit
from CBCTCorrectionLib.scene.borrowed import addBorrowed, borrowedOf
from CBCTCorrectionLib.scene.overlays import OverlayKeeper
from CBCTCorrectionLib.scene.results import addCorrectedVolume
from CBCTCorrectionLib.scene.review import Review, View
from CBCTCorrectionLib.scene.views import LAYOUTS, Layers, showInRows
from CBCTCorrectionLib.scene.volumes import imageOf, offsetOf, volumeFrom
from CBCTCorrectionLib.scene.windows import WindowLink, useSoftTissueWindow

BEFORE_VIEWS, AFTER_VIEWS = LAYOUTS[2][1]


def show(application, scan, corrected):
    showInRows(application, [Layers(scan), Layers(corrected)], corrected)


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
def corrected(scan: Any) -> Any:
    """Blank but for a block of tissue around voxel (14, 3, 6)."""
    volume = addCorrectedVolume(scan, volumeFrom(imageOf(scan)), Record("shading"), "shading")
    voxels = slicer.util.arrayFromVolume(volume)
    voxels[:] = -1000
    voxels[5:8, 1:6, 10:19] = 0
    return volume


def window_of(volume: Any) -> tuple[float, float]:
    return volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel()


def test_the_rows_show_the_same_planes(application: Any, views: dict[str, Any], scan: Any, corrected: Any) -> None:
    show(application, scan, corrected)
    for names, volume in ((BEFORE_VIEWS, scan), (AFTER_VIEWS, corrected)):
        assert {views[name].GetSliceCompositeNode().GetBackgroundVolumeID() for name in names} == {volume.GetID()}
        assert [views[name].GetSliceNode().GetOrientation() for name in names] == ["Axial", "Coronal", "Sagittal"]


def test_the_views_frame_the_tissue_where_its_transform_puts_it(
    application: Any, scene: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    shift = vtk.vtkTransform()
    shift.Translate(100, 0, -50)
    parent = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    parent.SetMatrixTransformToParent(shift.GetMatrix())
    for volume in (scan, corrected):
        volume.SetAndObserveTransformNodeID(parent.GetID())
    show(application, scan, corrected)
    for view in views.values():
        centre = slicer.util.arrayFromVTKMatrix(view.GetSliceNode().GetSliceToRAS())[:3, 3]
        assert centre == pytest.approx((110.1 + 14 * 0.9, -20.2 + 3 * 1.1, -19.7 + 6 * 2.5))
    assert 9 * 0.9 < views["Red+"].GetSliceNode().GetFieldOfView()[0] < 12 * 0.9


def test_a_result_with_no_tissue_is_shown_whole(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    slicer.util.arrayFromVolume(corrected)[:] = -1000
    show(application, scan, corrected)
    assert views["Red+"].GetSliceNode().GetFieldOfView()[0] > 20 * 0.9


def test_scrolling_one_row_moves_the_other(application: Any, views: dict[str, Any], scan: Any, corrected: Any) -> None:
    show(application, scan, corrected)
    views["Red+"].StartSliceOffsetInteraction()
    views["Red+"].SetSliceOffset(32.8)
    views["Red+"].EndSliceOffsetInteraction()
    assert views["Red"].GetSliceOffset() == pytest.approx(32.8)


def test_comparing_the_same_scan_again_keeps_the_users_place(
    application: Any, views: dict[str, Any], scan: Any, corrected: Any
) -> None:
    show(application, scan, corrected)
    views["Red"].SetSliceOffset(32.8)
    show(application, scan, corrected)
    assert [views[name].GetSliceOffset() for name in ("Red", "Red+")] == pytest.approx([32.8, 32.8])


def test_a_segment_is_drawn_only_with_its_volume_and_is_deleted_with_it(application, scene, views, scan, corrected):
    keeper = OverlayKeeper(scene)
    addBorrowed(corrected, imageOf(corrected) > -500)
    outline = borrowedOf(corrected).GetDisplayNode()
    for below, expected in ((corrected, set(AFTER_VIEWS)), (scan, set())):
        show(application, scan, below)
        drawn = {name for name, view in views.items() if outline.GetVisibility(view.GetSliceNode().GetID())}
        assert (drawn if outline.GetVisibility2D() else set()) == expected
    scene.RemoveNode(corrected)
    assert scene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode") == 0
    keeper.removeObservers()


def test_the_change_is_the_result_less_the_scan_and_is_not_saved(scene, scan, corrected, reload_scene):
    change = Review(scan, corrected).rows(View.CHANGE)[1].background
    expected = slicer.util.arrayFromVolume(corrected) - slicer.util.arrayFromVolume(scan)
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(change), expected[:, ::-1, ::-1])  # in LPS order
    reload_scene()
    assert scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 2


def test_the_checkerboard_takes_every_other_cube_from_the_ct_where_guidance_put_it(scene, scan, corrected):
    for volume in (scan, corrected):
        volume.SetSpacing(10, 10, 10)
    ct = scene.AddNode(volumeFrom(imageOf(scan)))
    ct.SetOrigin(np.add(scan.GetOrigin(), (70, 0, 0)))
    back = np.eye(4)
    back[0, 3] = -70
    storeGuideFit(corrected, ct, back, 70, 0)
    mixed = Review(scan, corrected, ct).rows(View.CHECKERBOARD)[1].background
    own, other = (slicer.util.arrayFromVolume(volume)[0, -1, ::-1] for volume in (corrected, ct))  # in LPS order
    np.testing.assert_array_equal(
        slicer.util.arrayFromVolume(mixed)[0, 0, :12], np.concatenate([own[:4], other[4:8], own[8:12]])
    )


def test_linked_windows_follow_each_other_until_released(scan: Any, corrected: Any) -> None:
    useSoftTissueWindow(scan)
    useSoftTissueWindow(corrected)
    link = WindowLink({scan: 0, corrected: 0})
    scan.GetDisplayNode().SetWindowLevel(1500, -600)
    assert window_of(corrected) == (1500, -600)
    corrected.GetDisplayNode().SetWindowLevel(80, 35)
    assert window_of(scan) == (80, 35)
    link.release()
    scan.GetDisplayNode().SetWindowLevel(400, 40)
    assert window_of(corrected) == (80, 35)


def test_a_scan_stored_as_hu_plus_1000_shows_the_same_tissue_as_its_result(scan: Any, corrected: Any) -> None:
    slicer.util.arrayFromVolume(scan)[:] = slicer.util.arrayFromVolume(corrected) + 1000
    assert (offsetOf(scan), offsetOf(corrected)) == (1000, 0)
    useSoftTissueWindow(scan, 1000)
    link = WindowLink({scan: 1000, corrected: 0})
    scan.GetDisplayNode().SetWindowLevel(1500, 400.1)
    assert window_of(corrected) == pytest.approx((1500, -599.9))
    link.release()
