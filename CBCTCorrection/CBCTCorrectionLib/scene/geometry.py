"""Where nodes lie: their grids and the transforms above them. The scene is in RAS, and the engine in LPS."""

from collections.abc import Hashable

import numpy as np
import slicer
import vtk

from cbct_correction import CBCTError
from cbct_correction.image.grid import RAS_TO_LPS, VoxelGrid


def ijkToRas(volume: slicer.vtkMRMLScalarVolumeNode) -> np.ndarray:
    volume.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return slicer.util.arrayFromVTKMatrix(matrix)


def rasMatrix(grid: VoxelGrid) -> vtk.vtkMatrix4x4:
    """The IJK-to-RAS matrix of one of the engine's grids."""
    return slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ grid.to_world)


def gridOf(volume: slicer.vtkMRMLScalarVolumeNode) -> tuple[float, ...]:
    """The size and the IJK-to-RAS matrix, for comparing."""
    size = volume.GetImageData().GetDimensions() if volume.GetImageData() else ()
    return (*size, *ijkToRas(volume)[:3].ravel().tolist())


def stateOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Hashable:
    """A value that changes when the volume is edited or moved."""
    voxels, above = volume.GetImageData(), volume.GetParentTransformNode()
    placed = above and (above.GetID(), above.GetTransformToWorldMTime())
    return volume.GetID(), voxels and voxels.GetMTime(), gridOf(volume), placed


def toWorld(node: slicer.vtkMRMLTransformableNode) -> vtk.vtkGeneralTransform:
    return transformBetween(node, None)


def transformBetween(
    node: slicer.vtkMRMLTransformableNode, other: slicer.vtkMRMLTransformableNode | None
) -> vtk.vtkGeneralTransform:
    """From the coordinates of `node` to those of `other`, or of the world."""
    transform, target = vtk.vtkGeneralTransform(), other.GetParentTransformNode() if other else None
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), target, transform)
    return transform


def matrixOf(transform: vtk.vtkGeneralTransform) -> np.ndarray | None:
    """The 4x4 matrix in RAS, or None if the transform is not linear."""
    linear = vtk.vtkTransform()
    isLinear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear)
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) if isLinear else None


def lpsToWorld(node: slicer.vtkMRMLTransformableNode) -> np.ndarray:
    """The transforms above a node, as a matrix in LPS."""
    if (matrix := matrixOf(toWorld(node))) is None:
        raise CBCTError(f"'{node.GetName()}' is under a transform that is not linear. Harden that first.")
    return RAS_TO_LPS @ matrix @ RAS_TO_LPS
