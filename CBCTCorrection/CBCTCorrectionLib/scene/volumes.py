"""Moves volumes between the scene and the files that the command line reads and writes."""

from pathlib import Path

import slicer
import vtk

from cbct_correction import CBCTError
from CBCTCorrectionLib.scene.windows import useSoftTissueWindow


def gridOf(volume: slicer.vtkMRMLScalarVolumeNode) -> tuple[float, ...]:
    """The size and the IJK-to-RAS matrix, for comparing."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    size = volume.GetImageData().GetDimensions() if volume.GetImageData() else ()
    return (*size, *(matrix.GetElement(row, column) for row in range(3) for column in range(4)))


def toWorld(node: slicer.vtkMRMLTransformableNode) -> vtk.vtkGeneralTransform:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, transform)
    return transform


def writeVolume(volume: slicer.vtkMRMLScalarVolumeNode | None, path: Path) -> None:
    """Writes the voxels as scanned. A parent transform is not applied: shading belongs to the scanner's frame."""
    if volume is None or volume.GetScene() is None:
        raise CBCTError("Choose a scan that is in the scene.")
    if volume.GetClassName() != "vtkMRMLScalarVolumeNode":
        raise CBCTError(f"'{volume.GetName()}' is not a greyscale volume.")
    if volume.GetImageData() is None or volume.GetImageData().GetNumberOfPoints() == 0:
        raise CBCTError(f"'{volume.GetName()}' is empty.")
    if not _storageFor(volume.GetScene(), path).WriteData(volume):
        raise CBCTError(f"'{volume.GetName()}' could not be written to {path.parent}. Is the disk full?")


def addVolume(scene: slicer.vtkMRMLScene, path: Path, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    """Adds a volume that keeps no link to its file, so that Slicer knows that it has yet to be saved."""
    volume = slicer.vtkMRMLScalarVolumeNode()
    if not path.is_file() or not _storageFor(scene, path).ReadData(volume):
        raise CBCTError(f"{path} could not be read.")
    volume.SetName(scene.GenerateUniqueName(name))
    scene.AddNode(volume)
    useSoftTissueWindow(volume)
    return volume


def _storageFor(scene: slicer.vtkMRMLScene, path: Path) -> slicer.vtkMRMLVolumeArchetypeStorageNode:
    # Never added to the scene, and so never becomes the place where the user's volume is saved.
    storage = slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetScene(scene)
    storage.SetFileName(str(path))
    storage.SetSingleFile(True)
    storage.SetUseCompression(False)
    storage.SetForceRightHandedIJKCoordinateSystem(False)  # It would reverse the slices of a left-handed grid.
    return storage
