"""Fills rows of linked slice views, each with an axial, a coronal and a sagittal view."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import slicer

from cbct_correction.image.grid import RAS_TO_LPS
from CBCTCorrectionLib.scene.geometry import gridOf
from CBCTCorrectionLib.scene.results import inputOf
from CBCTCorrectionLib.scene.volumes import tissuePoints

_TOP = ("Red", "Green", "Yellow")
_SECOND = ("Red+", "Green+", "Yellow+")
LAYOUTS = {
    1: (slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpPlotView, (_TOP,)),
    2: (slicer.vtkMRMLLayoutNode.SlicerLayoutThreeOverThreeView, (_TOP, _SECOND)),
    3: (
        slicer.vtkMRMLLayoutNode.SlicerLayoutThreeByThreeSliceView,
        (_TOP, ("Slice4", "Slice6", "Slice5"), ("Slice7", "Slice9", "Slice8")),  # Its sagittal column is second.
    ),
}
"""By the number of rows: one of Slicer's own layouts, so that a scene opens anywhere, and the names of its views."""

_ORIENTATIONS = ("Axial", "Coronal", "Sagittal")
_SECOND_COLOURS = ("f9a99f", "c6e0b8", "f6e9a2")
_MARGIN = 1.15
_FRAMED = "CBCTCorrection.Framed"


class Layers(NamedTuple):
    """What one row of views shows."""

    background: slicer.vtkMRMLScalarVolumeNode
    foreground: slicer.vtkMRMLScalarVolumeNode | None = None
    opacity: float = 0.5
    compositing: int = slicer.vtkMRMLSliceCompositeNode.Alpha
    isGrey: bool = True
    """Whether the background is an image in HU, rather than a map in colours of its own."""


def addSecondRowView(scene: slicer.vtkMRMLScene) -> str:
    """Adds one missing view of the second row, as the layout would, and names it. Three at once stall the window."""
    for name, orientation, colour in zip(_SECOND, _ORIENTATIONS, _SECOND_COLOURS, strict=True):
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
    rows: Sequence[Layers],
    framed: slicer.vtkMRMLScalarVolumeNode | None = None,
) -> None:
    """Fills and links the views of the layout for `rows`.

    They are fitted to the body in `framed`. The user keeps their place if they were last fitted to the same scan, or
    to another result of it with the same extent.
    """
    corners = _cornersOfAnatomy(framed) if framed and _isNewlyFramed(application, framed) else None
    for names, orientation in zip(zip(*LAYOUTS[len(rows)][1], strict=True), _ORIENTATIONS, strict=True):
        top, *below = views = [application.GetSliceLogicByLayoutName(name) for name in names]
        for view, layers in zip(views, rows, strict=True):
            _showAndLink(view, layers)
        if corners is not None:
            _frame(top.GetSliceNode(), orientation, corners)
            top.SnapSliceOffsetToIJK()
        for view in below:
            _copyPlace(top.GetSliceNode(), view.GetSliceNode())


def jumpTo(scene: slicer.vtkMRMLScene, lps: np.ndarray) -> None:
    """Scrolls every slice view to a point."""
    slicer.vtkMRMLSliceNode.JumpAllSlices(scene, -lps[0], -lps[1], lps[2], slicer.vtkMRMLSliceNode.OffsetJumpSlice)


def _isNewlyFramed(application: slicer.vtkMRMLApplicationLogic, volume: slicer.vtkMRMLScalarVolumeNode) -> bool:
    """The red view remembers, so that closing the scene forgets."""
    view = application.GetSliceLogicByLayoutName("Red").GetSliceNode()
    last, body = view.GetAttribute(_FRAMED), f"{(inputOf(volume) or volume).GetID()} {hash(gridOf(volume))}"
    view.SetAttribute(_FRAMED, body)
    return bool(body != last)


def _cornersOfAnatomy(volume: slicer.vtkMRMLScalarVolumeNode) -> np.ndarray:
    """RAS corners of the box around the tissue. A CBCT that was resampled onto its planning CT is mostly blank."""
    points = tissuePoints(volume) @ RAS_TO_LPS[:3, :3]
    return np.array(list(itertools.product(*zip(points.min(0), points.max(0), strict=True))))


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


def _showAndLink(view: slicer.vtkMRMLSliceLogic, layers: Layers) -> None:
    node = view.GetSliceCompositeNode()
    with slicer.util.NodeModify(node):
        node.SetBackgroundVolumeID(layers.background.GetID())
        node.SetForegroundVolumeID(layers.foreground.GetID() if layers.foreground else None)
        node.SetForegroundOpacity(layers.opacity)
        node.SetCompositing(layers.compositing)
        node.SetLinkedControl(True)
        node.SetHotLinkedControl(True)
    for volume in filter(None, layers[:2]):
        if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume):
            legend.Modified()  # The views look for a legend's volume only when the legend changes.


def _copyPlace(source: slicer.vtkMRMLSliceNode, target: slicer.vtkMRMLSliceNode) -> None:
    with slicer.util.NodeModify(target):
        target.SetViewGroup(source.GetViewGroup())  # Links reach only the views of one group.
        target.GetSliceToRAS().DeepCopy(source.GetSliceToRAS())
        target.SetXYZOrigin(*source.GetXYZOrigin())
        _setWidth(target, source.GetFieldOfView()[0])
        target.UpdateMatrices()
