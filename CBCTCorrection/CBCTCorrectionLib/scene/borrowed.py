"""The voxels that an extended result took from the planning CT, as a segment."""

from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from CBCTCorrectionLib.scene.hierarchy import placeBeside
from CBCTCorrectionLib.scene.volumes import readVoxels, writeVoxels

_ROLE = "CBCTCorrectionBorrowed"
_SEGMENT = "Borrowed from CT"


def readBorrowed(path: Path) -> slicer.vtkOrientedImageData:
    mask = slicer.vtkOrientedImageData()
    mask.SetImageToWorldMatrix(readVoxels(path, mask))
    return mask


def addBorrowed(corrected: slicer.vtkMRMLScalarVolumeNode, mask: slicer.vtkOrientedImageData) -> None:
    scene, segment = corrected.GetScene(), slicer.vtkSegment()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{corrected.GetName()} borrowed")
    node.SetAndObserveTransformNodeID(corrected.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(corrected)
    segment.SetName(_SEGMENT)
    segment.SetColor(0.9, 0.6, 0)
    segment.AddRepresentation(slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName(), mask)
    node.GetSegmentation().AddSegment(segment, _SEGMENT)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(0.1)
    corrected.SetNodeReferenceID(_ROLE, node.GetID())
    placeBeside(node, corrected)


def borrowedOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
    node = corrected.GetNodeReference(_ROLE)
    return node if node and node.GetSegmentation().GetSegment(_SEGMENT) else None


def showOnlyBorrowedOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Another result's segment would mark voxels that this one did not borrow."""
    for volume in corrected.GetScene().GetNodesByClass("vtkMRMLScalarVolumeNode"):
        if node := borrowedOf(volume):
            node.SetDisplayVisibility(volume is corrected)


def writeBorrowed(node: slicer.vtkMRMLSegmentationNode, path: Path) -> None:
    """Without its transform, as its volume is written."""
    mask, ijkToRas = segmentVoxels(node, _SEGMENT)
    writeVoxels(mask.view(np.uint8), ijkToRas, path, node.GetName())


def segmentVoxels(
    node: slicer.vtkMRMLSegmentationNode, segmentId: str, transform: vtk.vtkGeneralTransform | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A mask and its IJK-to-RAS matrix. That of an empty segment is one false voxel."""
    node.CreateBinaryLabelmapRepresentation()
    node.GetBinaryLabelmapRepresentation(segmentId, image := slicer.vtkOrientedImageData())
    if image.IsEmpty():
        return np.zeros((1, 1, 1), bool), np.eye(4)
    if transform:
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, transform)
    image.GetImageToWorldMatrix(matrix := vtk.vtkMatrix4x4())
    ijkToRas = slicer.util.arrayFromVTKMatrix(matrix)
    ijkToRas[:, 3] = ijkToRas @ (*image.GetExtent()[::2], 1)
    labels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return labels.reshape(image.GetDimensions()[::-1]) != 0, ijkToRas
