"""The voxels that an extended result took from the planning CT, as a segment."""

import numpy as np
import SimpleITK as sitk
import slicer

from cbct_correction import CBCTError
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.io.formats import mask_beside
from CBCTCorrectionLib.scene.overlays import BORROWED_ROLE, attachAs
from CBCTCorrectionLib.scene.segments import addSegment, segmentVoxels
from CBCTCorrectionLib.scene.sources import fileOf
from CBCTCorrectionLib.scene.volumes import readImage

_SEGMENT = "Borrowed from CT"


def addBorrowed(corrected: slicer.vtkMRMLScalarVolumeNode, mask: sitk.Image) -> None:
    node = corrected.GetScene().AddNewNodeByClass("vtkMRMLSegmentationNode", f"{corrected.GetName()} borrowed")
    node.SetReferenceImageGeometryParameterFromVolumeNode(corrected)
    addSegment(node, _SEGMENT, sitk.GetArrayViewFromImage(mask), VoxelGrid.of(mask), _SEGMENT).SetColor(0.9, 0.6, 0)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(0.1)
    attachAs(BORROWED_ROLE, node, corrected)


def borrowedOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
    node = corrected.GetNodeReference(BORROWED_ROLE)
    return node if node and node.GetSegmentation().GetSegment(_SEGMENT) else None


def borrowedMask(corrected: slicer.vtkMRMLScalarVolumeNode) -> sitk.Image:
    """From the volume's segment, or from beside the file that it was loaded from. No transform is applied."""
    if node := borrowedOf(corrected):
        mask, grid = segmentVoxels(node, _SEGMENT)
        return grid.image(mask.view(np.uint8))
    if (file := fileOf(corrected)) and mask_beside(file).is_file():
        return readImage(mask_beside(file))
    raise CBCTError("The segment of the borrowed voxels was deleted, and it is needed. Correct the scan again.")
