"""Shows scans in the slice views."""

import itertools

import numpy as np
import slicer
import vtk

from CBCTCorrectionLib.scene.borrowed import showOnlyBorrowedOf
from CBCTCorrectionLib.scene.results import inputOf, inputOffsetOf
from CBCTCorrectionLib.scene.volumes import gridOf, toWorld
from CBCTCorrectionLib.scene.windows import useSoftTissueWindow

COMPARISON_LAYOUT = slicer.vtkMRMLLayoutNode.SlicerLayoutThreeOverThreeView
BEFORE_VIEWS = ("Red", "Green", "Yellow")
AFTER_VIEWS = ("Red+", "Green+", "Yellow+")
_ORIENTATIONS = ("Axial", "Coronal", "Sagittal")
_AFTER_COLOURS = ("f9a99f", "c6e0b8", "f6e9a2")
_TISSUE_HU = -500
_MARGIN = 1.1


def addAfterView(scene: slicer.vtkMRMLScene) -> str:
    """Adds one missing view of the bottom row, as the layout would, and names it. Three at once stall the window."""
    for name, orientation, colour in zip(AFTER_VIEWS, _ORIENTATIONS, _AFTER_COLOURS, strict=True):
        if scene.GetSingletonNode(name, "vtkMRMLSliceNode") is None:
            view = scene.CreateNodeByClass("vtkMRMLSliceNode")
            view.UnRegister(None)
            view.SetLayoutName(name)
            view.SetName(name)
            view.SetLayoutLabel(f"{name[0]}+")
            view.SetLayoutColor([level / 255 for level in bytes.fromhex(colour)])
            view.SetOrientation(orientation)
            view.SetDefaultOrientation(orientation)
            view.SetViewGroup(1)
            scene.AddNode(view)
            return name
    return ""


def showInRows(
    application: slicer.vtkMRMLApplicationLogic,
    before: slicer.vtkMRMLScalarVolumeNode,
    after: slicer.vtkMRMLScalarVolumeNode,
) -> None:
    """Fills and links the views of `COMPARISON_LAYOUT`. Another result of one scan and grid keeps the user's place."""
    useSoftTissueWindow(before, inputOffsetOf(after))
    useSoftTissueWindow(after)
    showOnlyBorrowedOf(after)
    corners = _cornersOfAnatomy(after)
    for topName, bottomName, orientation in zip(BEFORE_VIEWS, AFTER_VIEWS, _ORIENTATIONS, strict=True):
        top, bottom = (application.GetSliceLogicByLayoutName(name) for name in (topName, bottomName))
        shown = bottom.GetBackgroundLayer().GetVolumeNode()
        keepPlace = shown is not None and inputOf(shown) is before and gridOf(shown) == gridOf(after)
        _showAloneAndLink(top, before)
        _showAloneAndLink(bottom, after)
        if not keepPlace:
            _frame(top.GetSliceNode(), orientation, corners)
            top.SnapSliceOffsetToIJK()
        _copyPlace(top.GetSliceNode(), bottom.GetSliceNode())


def jumpTo(scene: slicer.vtkMRMLScene, lps: np.ndarray) -> None:
    """Scrolls every slice view to a point."""
    slicer.vtkMRMLSliceNode.JumpAllSlices(scene, -lps[0], -lps[1], lps[2], slicer.vtkMRMLSliceNode.OffsetJumpSlice)


def _cornersOfAnatomy(volume: slicer.vtkMRMLScalarVolumeNode) -> np.ndarray:
    """World corners of the box around the tissue. A CBCT resampled onto its planning CT is mostly blank."""
    voxels = slicer.util.arrayFromVolume(volume).T
    steps = [max(1, size // 64) for size in voxels.shape]
    found = np.argwhere(voxels[:: steps[0], :: steps[1], :: steps[2]] > _TISSUE_HU) * steps
    low, high = (found.min(0), found.max(0)) if len(found) else (np.zeros(3), np.subtract(voxels.shape, 1))
    ijkToRas, rasToWorld = vtk.vtkMatrix4x4(), toWorld(volume)
    volume.GetIJKToRASMatrix(ijkToRas)
    corners = itertools.product(*zip(low - 0.5, high + 0.5, strict=True))
    return np.array([rasToWorld.TransformPoint(ijkToRas.MultiplyPoint((*ijk, 1))[:3]) for ijk in corners])


def _frame(view: slicer.vtkMRMLSliceNode, orientation: str, corners: np.ndarray) -> None:
    with slicer.util.NodeModify(view):
        view.SetOrientation(orientation)
        view.JumpSliceByCentering(*corners.mean(0))
        widthMm, heightMm = np.ptp(corners @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :2], axis=0)
        columns, rows, _slices = view.GetDimensions()
        _setWidth(view, _MARGIN * max(widthMm, heightMm * columns / rows))


def _setWidth(view: slicer.vtkMRMLSliceNode, widthMm: float) -> None:
    columns, rows, _slices = view.GetDimensions()
    view.SetFieldOfView(widthMm, widthMm * rows / columns, view.GetFieldOfView()[2])


def _showAloneAndLink(view: slicer.vtkMRMLSliceLogic, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    layers = view.GetSliceCompositeNode()
    with slicer.util.NodeModify(layers):
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(None)
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)


def _copyPlace(source: slicer.vtkMRMLSliceNode, target: slicer.vtkMRMLSliceNode) -> None:
    with slicer.util.NodeModify(target):
        target.SetViewGroup(source.GetViewGroup())  # Links reach only the views of one group.
        target.GetSliceToRAS().DeepCopy(source.GetSliceToRAS())
        target.SetXYZOrigin(*source.GetXYZOrigin())
        _setWidth(target, source.GetFieldOfView()[0])
        target.UpdateMatrices()
