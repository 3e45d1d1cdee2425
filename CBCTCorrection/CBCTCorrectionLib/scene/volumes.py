"""Moves volumes between the scene and the files that the command line reads and writes."""

from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from cbct_correction import CBCTError
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.nrrd import NrrdFile, writeNrrd
from CBCTCorrectionLib.scene.windows import useSoftTissueWindow


def gridOf(volume: slicer.vtkMRMLScalarVolumeNode) -> tuple[float, ...]:
    """The size and the IJK-to-RAS matrix, for comparing."""
    size = volume.GetImageData().GetDimensions() if volume.GetImageData() else ()
    return (*size, *_ijkToRas(volume)[:3].ravel().tolist())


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
    """None if it is not linear."""
    linear = vtk.vtkTransform()
    isLinear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear)
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) if isLinear else None


def placedVoxels(
    volume: slicer.vtkMRMLScalarVolumeNode, transform: vtk.vtkGeneralTransform | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """With their IJK-to-RAS matrix under `transform`. They are the volume's own, unless that is not linear."""
    if volume.GetImageData() is None or volume.GetImageData().GetNumberOfPoints() == 0:
        raise CBCTError(f"'{volume.GetName()}' is empty.")
    matrix = np.eye(4) if transform is None else matrixOf(transform)
    if matrix is None:
        hardened = volume.CreateNodeInstance()
        hardened.UnRegister(None)
        hardened.CopyContent(volume)
        hardened.ApplyNonLinearTransform(transform)
        volume, matrix = hardened, np.eye(4)
    return slicer.util.arrayFromVolume(volume), matrix @ _ijkToRas(volume)


def writeVolume(
    volume: slicer.vtkMRMLScalarVolumeNode | None, path: Path, transform: vtk.vtkGeneralTransform | None = None
) -> None:
    """Writes the voxels as scanned. A parent transform is not applied: shading belongs to the scanner's frame."""
    if volume is None or volume.GetScene() is None:
        raise CBCTError("Choose a scan that is in the scene.")
    if volume.GetClassName() != "vtkMRMLScalarVolumeNode":
        raise CBCTError(f"'{volume.GetName()}' is not a greyscale volume.")
    writeVoxels(*placedVoxels(volume, transform), path, volume.GetName())


def writeVoxels(voxels: np.ndarray, ijkToRas: np.ndarray, path: Path, name: str) -> None:
    if voxels.ndim != 3:
        raise CBCTError(f"'{name}' is not a greyscale volume.")
    try:
        offload(lambda: writeNrrd(voxels, ijkToRas, path))
    except OSError as error:
        raise CBCTError(f"'{name}' could not be written to {path.parent}: {error.strerror}.") from error


def readVoxels(path: Path, image: vtk.vtkImageData) -> vtk.vtkMatrix4x4:
    """Fills `image` from a file that the command line wrote, and returns its IJK-to-RAS matrix."""
    try:
        file = NrrdFile(path)
        image.SetDimensions(file.size)
        image.AllocateScalars(numpy_support.get_vtk_array_type(file.dtype), 1)
        voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
        offload(lambda: file.readInto(voxels))
    except (OSError, KeyError, ValueError) as error:
        raise CBCTError(f"{path} could not be read.") from error
    return slicer.util.vtkMatrixFromArray(file.ijkToRas)


def readVolume(path: Path) -> slicer.vtkMRMLScalarVolumeNode:
    """It keeps no link to its file, so that Slicer knows that it has yet to be saved."""
    volume, image = slicer.vtkMRMLScalarVolumeNode(), vtk.vtkImageData()
    volume.SetIJKToRASMatrix(readVoxels(path, image))
    volume.SetAndObserveImageData(image)
    return volume


def addVolume(
    scene: slicer.vtkMRMLScene, source: Path | slicer.vtkMRMLScalarVolumeNode, name: str
) -> slicer.vtkMRMLScalarVolumeNode:
    volume = readVolume(source) if isinstance(source, Path) else source
    volume.SetName(scene.GenerateUniqueName(name))
    scene.AddNode(volume)
    useSoftTissueWindow(volume)
    return volume


def _ijkToRas(volume: slicer.vtkMRMLScalarVolumeNode) -> np.ndarray:
    volume.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return slicer.util.arrayFromVTKMatrix(matrix)
