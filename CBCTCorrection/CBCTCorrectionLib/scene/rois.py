"""Between the engine's ROIs and the nodes that hold them: ROI markups, point lists, segmentations and label maps."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from cbct_correction.evaluation.rois.roi import Roi, tissue_named
from cbct_correction.image.grid import RAS_TO_LPS, affine
from CBCTCorrectionLib.scene.geometry import toWorld
from CBCTCorrectionLib.scene.segments import addSegment, segmentVoxels
from CBCTCorrectionLib.scene.volumes import placedVoxels

ROI_NODE_TYPES = (
    "vtkMRMLMarkupsROINode",
    "vtkMRMLMarkupsFiducialNode",
    "vtkMRMLSegmentationNode",
    "vtkMRMLLabelMapVolumeNode",
)
_PROPERTIES = "CBCTCorrection.ROIs"
_STORED = ("tissue", "expected_hu", "tolerance_hu", "self_placed")
_COLOURS = {"fat": (1.0, 0.84, 0.04), "muscle": (0.9, 0.25, 0.2)}
_OTHER_COLOUR = (0.2, 0.75, 0.95)


def roisOf(node: slicer.vtkMRMLNode, sizeMm: float) -> dict[str, Roi]:
    """In the world, by a key that stays with each point, segment or label. Points become cubes of `sizeMm`."""
    if node.IsA("vtkMRMLMarkupsROINode"):
        rois = {"": _box(node)}
    elif node.IsA("vtkMRMLMarkupsNode"):
        rois = _cubes(node, sizeMm)
    elif node.IsA("vtkMRMLSegmentationNode"):
        rois = {segmentId: _segment(node, segmentId) for segmentId in node.GetSegmentation().GetSegmentIDs()}
    else:
        rois = _labels(node)
    stored = _storedOn(node)
    return {key: replace(roi, **stored.get(key, {})) for key, roi in rois.items()}


def setProperties(node: slicer.vtkMRMLNode, key: str, **properties: Any) -> None:
    """Sets fields of `Roi`. They are kept in an attribute of the node, and so are saved with the scene."""
    stored = _storedOn(node)
    stored[key] = stored.get(key, {}) | properties
    node.SetAttribute(_PROPERTIES, json.dumps(stored))


def addRois(scene: slicer.vtkMRMLScene, rois: Sequence[Roi], segmentationName: str) -> list[slicer.vtkMRMLNode]:
    """An ROI markup for each box, and one segmentation for all the rest."""
    nodes = [_addBox(scene, roi) for roi in rois if roi.is_box and not roi.is_empty]
    if others := [roi for roi in rois if not roi.is_box or roi.is_empty]:
        segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(segmentationName))
        segmentation.CreateDefaultDisplayNodes()
        segmentation.GetDisplayNode().SetVisibility2DFill(False)
        for roi in others:
            segment = addSegment(segmentation, roi.name, roi.mask & (not roi.is_empty), roi.grid)
            _remember(segmentation, segmentation.GetSegmentation().GetSegmentIdBySegment(segment), roi)
        nodes.append(segmentation)
    return nodes


def _storedOn(node: slicer.vtkMRMLNode) -> dict[str, dict[str, Any]]:
    stored = json.loads(node.GetAttribute(_PROPERTIES) or "{}")
    return {key: {name: entry[name] for name in _STORED if name in entry} for key, entry in stored.items()}


def _remember(node: slicer.vtkMRMLNode, key: str, roi: Roi) -> None:
    plain = Roi.box(roi.name, (0, 0, 0), 0)  # A tissue that comes from the name goes on following it.
    setProperties(
        node, key, **{name: getattr(roi, name) for name in _STORED if getattr(roi, name) != getattr(plain, name)}
    )


def _box(node: slicer.vtkMRMLMarkupsROINode) -> Roi:
    matrix = slicer.util.arrayFromVTKMatrix(node.GetObjectToWorldMatrix())
    axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    node.GetSizeWorld(sizeMm := [0.0, 0.0, 0.0])
    return Roi.box(node.GetName(), matrix[:3, 3], sizeMm, axes).moved(RAS_TO_LPS)


def _cubes(node: slicer.vtkMRMLMarkupsNode, sizeMm: float) -> dict[str, Roi]:
    rois = {}
    for n in range(node.GetNumberOfControlPoints()):
        if node.GetNthControlPointPositionStatus(n) == node.PositionDefined:
            label, centre = node.GetNthControlPointLabel(n), list(node.GetNthControlPointPositionWorld(n))
            tissue = tissue_named(label) or tissue_named(node.GetName())
            rois[node.GetNthControlPointID(n)] = Roi.box(label, centre, sizeMm, None, tissue).moved(RAS_TO_LPS)
    return rois


def _segment(node: slicer.vtkMRMLSegmentationNode, segmentId: str) -> Roi:
    name = node.GetSegmentation().GetSegment(segmentId).GetName()
    mask, grid = segmentVoxels(node, segmentId, toWorld(node) if node.GetParentTransformNode() else None)
    return Roi.segment(name, mask, grid) if mask.any() else Roi.box(name, (0, 0, 0), 0)


def _labels(node: slicer.vtkMRMLLabelMapVolumeNode) -> dict[str, Roi]:
    labels, grid = placedVoxels(node, toWorld(node))
    return {
        str(value): Roi.segment(f"{node.GetName()} {value}", labels == value, grid)
        for value in np.unique(labels[labels != 0])
    }


def _addBox(scene: slicer.vtkMRMLScene, roi: Roi) -> slicer.vtkMRMLMarkupsROINode:
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", roi.name)
    sizeMm, matrix = roi.grid.spacing_mm[::-1], RAS_TO_LPS @ roi.grid.to_world
    axes = matrix[:3, :3] / sizeMm
    axes[:, 2] *= np.sign(np.linalg.det(axes))
    node.SetSize(*sizeMm)
    node.SetAndObserveObjectToNodeMatrix(slicer.util.vtkMatrixFromArray(affine(axes, matrix[:3, 3])))
    node.CreateDefaultDisplayNodes()
    if display := node.GetDisplayNode():
        display.SetSelectedColor(_COLOURS.get(roi.tissue, _OTHER_COLOUR))
        display.SetFillOpacity(0.1)
        display.SetTextScale(2.5)
        display.SetScaleHandleVisibility(False)  # On a small cube they would hide the handle that moves it.
    _remember(node, "", roi)
    return node
