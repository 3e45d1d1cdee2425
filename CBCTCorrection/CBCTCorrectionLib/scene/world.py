"""Volumes as they lie in the world, for the engine: transforms applied, and in LPS."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from cbct_correction import CBCTError
from cbct_correction.anatomy.lattice import RAS_TO_LPS, Lattice
from CBCTCorrectionLib.scene.results import provenanceOf
from CBCTCorrectionLib.scene.volumes import toWorld


def _matrixToWorld(node: slicer.vtkMRMLTransformableNode) -> np.ndarray | None:
    """In RAS. None if a transform above the node is not linear."""
    linear = vtk.vtkTransform()
    isLinear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(toWorld(node), linear)
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) if isLinear else None


def lpsToWorld(node: slicer.vtkMRMLTransformableNode) -> np.ndarray:
    """The transforms above a node, as a matrix in LPS."""
    if (matrix := _matrixToWorld(node)) is None:
        raise CBCTError(f"'{node.GetName()}' is under a transform that is not linear. Harden that first.")
    return RAS_TO_LPS @ matrix @ RAS_TO_LPS


def worldImage(volume: slicer.vtkMRMLScalarVolumeNode) -> sitk.Image:
    """A copy. Only a transform that is not linear makes it a resampled one."""
    if volume.GetImageData() is None or volume.GetImageData().GetNumberOfPoints() == 0:
        raise CBCTError(f"'{volume.GetName()}' is empty.")
    record, matrix = provenanceOf(volume), _matrixToWorld(volume)
    if matrix is None:
        hardened = volume.CreateNodeInstance()
        hardened.UnRegister(None)
        hardened.CopyContent(volume)
        hardened.ApplyNonLinearTransform(toWorld(volume))
        volume, matrix = hardened, np.eye(4)
    ijkToRas = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(ijkToRas)
    voxels = slicer.util.arrayFromVolume(volume)
    image = Lattice(voxels.shape, RAS_TO_LPS @ matrix @ slicer.util.arrayFromVTKMatrix(ijkToRas)).image(voxels)
    if record:
        record.store_on(image)
    return image


def rasMatrix(lattice: Lattice) -> vtk.vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ lattice.to_world)
