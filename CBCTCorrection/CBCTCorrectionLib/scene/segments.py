"""Converts between the engine's masks and the segments of a segmentation."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from cbct_correction.image.grid import RAS_TO_LPS, VoxelGrid
from CBCTCorrectionLib.scene.geometry import rasMatrix
from CBCTCorrectionLib.scene.volumes import vtkVoxels


def addSegment(
    node: slicer.vtkMRMLSegmentationNode, name: str, mask: np.ndarray, grid: VoxelGrid, segmentId: str = ""
) -> slicer.vtkSegment:
    """Adds a copy of `mask`. Slicer makes up an ID unless one is given."""
    image = slicer.vtkOrientedImageData()
    if mask.any():
        image.ShallowCopy(vtkVoxels(mask.astype(np.uint8)))
        image.SetImageToWorldMatrix(rasMatrix(grid))
    segmentId = node.AddSegmentFromBinaryLabelmapRepresentation(image, name, None, segmentId)
    return node.GetSegmentation().GetSegment(segmentId)


def segmentVoxels(
    node: slicer.vtkMRMLSegmentationNode, segmentId: str, transform: vtk.vtkGeneralTransform | None = None
) -> tuple[np.ndarray, VoxelGrid]:
    """A mask and its grid under `transform`. That of an empty segment is one false voxel."""
    node.CreateBinaryLabelmapRepresentation()
    node.GetBinaryLabelmapRepresentation(segmentId, image := slicer.vtkOrientedImageData())
    if image.IsEmpty():
        return np.zeros((1, 1, 1), bool), VoxelGrid((1, 1, 1), np.eye(4))
    if transform:
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, transform)
    image.GetImageToWorldMatrix(matrix := vtk.vtkMatrix4x4())
    ijkToRas = slicer.util.arrayFromVTKMatrix(matrix)
    ijkToRas[:, 3] = ijkToRas @ (*image.GetExtent()[::2], 1)
    mask = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]) != 0
    return mask, VoxelGrid(mask.shape, RAS_TO_LPS @ ijkToRas)
