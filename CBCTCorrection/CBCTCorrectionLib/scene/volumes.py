"""Converts between the scene's volumes, the engine's images and the files that a child process reads and writes.

Slicer's own reader and writer hold Python's lock, and so would freeze the window for as long as a scan takes.
"""

import itertools
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from cbct_correction import CBCTError
from cbct_correction.image.grid import RAS_TO_LPS, VoxelGrid
from cbct_correction.image.hounsfield import as_hounsfield
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.writing import write_volume
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.geometry import ijkToRas, matrixOf, rasMatrix, toWorld
from CBCTCorrectionLib.scene.windows import useSoftTissueWindow

_TISSUE_HU = -500


def placedVoxels(
    volume: slicer.vtkMRMLScalarVolumeNode, transform: vtk.vtkGeneralTransform | None = None
) -> tuple[np.ndarray, VoxelGrid]:
    """The voxels and their grid under `transform`. They are not copied, unless the transform is not linear."""
    if volume.GetImageData() is None or volume.GetImageData().GetNumberOfPoints() == 0:
        raise CBCTError(f"'{volume.GetName()}' is empty.")
    if volume.GetImageData().GetNumberOfScalarComponents() != 1:
        raise CBCTError(f"'{volume.GetName()}' is not a greyscale volume.")
    matrix = np.eye(4) if transform is None else matrixOf(transform)
    if matrix is None:
        hardened = volume.CreateNodeInstance()
        hardened.UnRegister(None)
        hardened.CopyContent(volume)
        hardened.ApplyNonLinearTransform(transform)
        volume, matrix = hardened, np.eye(4)
    voxels = slicer.util.arrayFromVolume(volume)
    return voxels, VoxelGrid(voxels.shape, RAS_TO_LPS @ matrix @ ijkToRas(volume))


def imageOf(volume: slicer.vtkMRMLScalarVolumeNode, transform: vtk.vtkGeneralTransform | None = None) -> sitk.Image:
    """A copy for the engine. The volume's parent transform is not applied unless it is given as `transform`."""
    voxels, grid = placedVoxels(volume, transform)
    return offload(lambda: grid.image(voxels))


def tissuePoints(volume: slicer.vtkMRMLScalarVolumeNode) -> np.ndarray:
    """The world's LPS positions of a coarse sample of the body's voxels, or of all voxels if there is no body.

    A transform that is not linear is left out.
    """
    voxels, grid = placedVoxels(volume, None if matrixOf(toWorld(volume)) is None else toWorld(volume))
    hu, _offsetHu, steps = _coarseHu(voxels)
    isTissue = hu > _TISSUE_HU
    return grid.positions(np.argwhere(isTissue if isTissue.any() else ~isTissue) * steps)


def offsetOf(volume: slicer.vtkMRMLScalarVolumeNode) -> int:
    """What the volume's values exceed HU by: 0, or 1000 or 1024 as some scanners store them."""
    return _coarseHu(placedVoxels(volume)[0])[1]


def writeImage(image: sitk.Image, path: Path) -> Path:
    offload(lambda: write_volume(image, path))
    return path


def readImage(path: str | Path) -> sitk.Image:
    """Reads an image file that a command wrote."""
    try:
        return offload(lambda: read_image_file(Path(path), image_extension(Path(path)) or ".nrrd"))
    except (CBCTError, OSError) as error:
        raise CBCTError(f"'{path}' could not be read. {error}") from error


def vtkVoxels(voxels: np.ndarray) -> vtk.vtkImageData:
    """Wraps an array that nothing else uses, without copying it."""
    data = vtk.vtkImageData()
    data.SetDimensions(voxels.shape[::-1])
    data.GetPointData().SetScalars(numpy_support.numpy_to_vtk(np.ascontiguousarray(voxels).ravel()))
    return data


def volumeFrom(image: sitk.Image) -> slicer.vtkMRMLScalarVolumeNode:
    """A node that is not in a scene yet. It has no file, so Slicer knows that it has yet to be saved."""
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetIJKToRASMatrix(rasMatrix(VoxelGrid.of(image)))
    volume.SetAndObserveImageData(vtkVoxels(offload(lambda: sitk.GetArrayFromImage(image))))
    return volume


def addVolume(
    scene: slicer.vtkMRMLScene, volume: slicer.vtkMRMLScalarVolumeNode, name: str
) -> slicer.vtkMRMLScalarVolumeNode:
    """Adds it in a soft-tissue window. A name that is taken gets a number."""
    names = (name if number == 1 else f"{name} ({number})" for number in itertools.count(1))
    volume.SetName(next(name for name in names if not scene.GetFirstNodeByName(name)))
    scene.AddNode(volume)
    useSoftTissueWindow(volume)
    return volume


def _coarseHu(voxels: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """A sample in HU, the offset that it was stored with, and its steps. What is not HU can still be shown as it is."""
    steps = np.maximum(np.array(voxels.shape) // 64, 1)
    sample = voxels[:: steps[0], :: steps[1], :: steps[2]]
    try:
        return *as_hounsfield(sample), steps
    except CBCTError:
        return sample, 0, steps
