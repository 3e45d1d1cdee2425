"""Volumes as they lie in the world, for the engine: transforms applied, and in LPS."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from cbct_correction import CBCTError
from cbct_correction.image.grid import RAS_TO_LPS, VoxelGrid
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.results import provenanceOf
from CBCTCorrectionLib.scene.volumes import matrixOf, placedVoxels, toWorld


def lpsToWorld(node: slicer.vtkMRMLTransformableNode) -> np.ndarray:
    """The transforms above a node, as a matrix in LPS."""
    if (matrix := matrixOf(toWorld(node))) is None:
        raise CBCTError(f"'{node.GetName()}' is under a transform that is not linear. Harden that first.")
    return RAS_TO_LPS @ matrix @ RAS_TO_LPS


def worldImage(volume: slicer.vtkMRMLScalarVolumeNode) -> sitk.Image:
    """A copy. Only a transform that is not linear makes it a resampled one."""
    record, (voxels, ijkToRas) = provenanceOf(volume), placedVoxels(volume, toWorld(volume))
    image = offload(lambda: VoxelGrid(voxels.shape, RAS_TO_LPS @ ijkToRas).image(voxels))
    if record:
        record.store_on(image)
    return image


def rasMatrix(grid: VoxelGrid) -> vtk.vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ grid.to_world)
