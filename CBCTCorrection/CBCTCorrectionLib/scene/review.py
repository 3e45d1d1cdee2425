"""The views in which a user judges a result: beside its scan, against the planning CT, and as maps."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import slicer
import vtk
from slicer import vtkMRMLScalarVolumeNode as VolumeNode

from cbct_correction.image.scan import Scan
from CBCTCorrectionLib.scene.alignment import applyStoredRegistration, registeredPlacement
from CBCTCorrectionLib.scene.background import Cancelled, offload
from CBCTCorrectionLib.scene.geometry import ijkToRas, rasMatrix, transformBetween
from CBCTCorrectionLib.scene.inputs import checkScan, readyPlanningCt
from CBCTCorrectionLib.scene.overlays import UNCERTAINTY_ROLE, attach, attachAs, removeWithDisplay, sourcesOf
from CBCTCorrectionLib.scene.views import Layers
from CBCTCorrectionLib.scene.volumes import addVolume, imageOf, offsetOf, vtkVoxels
from CBCTCorrectionLib.scene.windows import DIVERGING, hideBelow, useColourScale, useWindow

_SQUARE_MM = 40
_FUSION_WIDTH_HU, _FUSION_LEVEL_HU = 900, 50
_MOST_CHANGE_HU, _MOST_UNCERTAINTY_HU = 300, 100


class View(Enum):
    BEFORE_AFTER = auto()
    WITH_CT = auto()
    FUSION = auto()
    CHECKERBOARD = auto()
    CHANGE = auto()
    UNCERTAINTY = auto()


@dataclass(frozen=True)
class Review:
    """A scan, its correction and its planning CT. Any of them may be missing."""

    scan: VolumeNode | None = None
    corrected: VolumeNode | None = None
    ct: VolumeNode | None = None

    @property
    def judged(self) -> VolumeNode:
        """The volume that is compared with the CT."""
        return self.corrected or self.scan

    def offers(self, view: View) -> bool:
        if view is View.UNCERTAINTY:
            return bool(uncertaintyOf(self.corrected))
        if view in (View.BEFORE_AFTER, View.CHANGE):
            return bool(self.scan and self.corrected)
        return bool(self.judged and self.ct)

    def rows(self, view: View) -> list[Layers]:
        """Makes the maps that `view` needs, in place of those of the last view, and returns what each row shows."""
        removeMaps(self.judged.GetScene())
        own = [Layers(volume) for volume in (self.scan, self.corrected) if volume]
        if view is View.BEFORE_AFTER:
            return own
        if view is View.WITH_CT:
            return [*own, Layers(self._placedCt("Planning CT as placed"))]
        makeRow: dict[View, Callable[[], Layers]] = {
            View.FUSION: self._fusion,
            View.CHECKERBOARD: self._checkerboard,
            View.CHANGE: self._change,
            View.UNCERTAINTY: lambda: Layers(self.corrected, uncertaintyOf(self.corrected), 0.6),
        }
        return [own[-1], makeRow[view]()]

    def _placedCt(self, name: str) -> VolumeNode:
        """The CT where guidance registered it, or else where its DICOM registration or the user put it."""
        if (placement := registeredPlacement(self.corrected, self.ct)) is not None:
            return _addTwin(name, self.ct, placement, self.judged, self.ct)
        ct = readyPlanningCt(self.ct)
        if self.scan:
            checkScan(self.scan)
            applyStoredRegistration(self.scan, ct)
        return _addTwin(name, ct, np.eye(4), ct, self.judged)

    def _fusion(self) -> Layers:
        """Green and magenta add up to grey wherever the two agree."""
        judged = self.judged
        green = _addTwin("CBCT in green", judged, np.eye(4), judged)
        magenta = self._placedCt("CT in magenta")
        for volume, colour in ((green, "Green"), (magenta, "Magenta")):
            useWindow(volume, _FUSION_WIDTH_HU, _FUSION_LEVEL_HU + offsetOf(volume), f"vtkMRMLColorTableNode{colour}")
        return Layers(green, magenta, 1, slicer.vtkMRMLSliceCompositeNode.Add, isGrey=False)

    def _checkerboard(self) -> Layers:
        placed = self._placedCt("")
        own, ct = _scanIn(self.judged, self.judged), _scanIn(self.judged, placed)
        removeWithDisplay(placed)
        mixed = offload(lambda: _checkered(own, ct))
        return Layers(_addMap("Checkerboard", vtkVoxels(mixed), rasMatrix(own.grid), self.judged, self.ct))

    def _change(self) -> Layers:
        before, after = _scanIn(self.scan, self.scan), _scanIn(self.scan, self.corrected)
        change = offload(lambda: np.nan_to_num(after.on(before.grid) - before.hu, copy=False))
        volume = _addMap("Change", vtkVoxels(change), rasMatrix(before.grid), self.scan, self.corrected)
        useColourScale(volume, DIVERGING, -_MOST_CHANGE_HU, _MOST_CHANGE_HU, "HU")
        return Layers(volume, isGrey=False)


def addUncertainty(corrected: VolumeNode, uncertainty: VolumeNode) -> None:
    """Adds the error that the second network expects at each voxel of `corrected`."""
    addVolume(corrected.GetScene(), uncertainty, f"{corrected.GetName()} uncertainty")
    attachAs(UNCERTAINTY_ROLE, uncertainty, corrected)
    useColourScale(uncertainty, "vtkMRMLColorTableNodeFileInferno.txt", 0, _MOST_UNCERTAINTY_HU, "± HU")
    hideBelow(uncertainty, 1)


def uncertaintyOf(corrected: VolumeNode | None) -> VolumeNode | None:
    return corrected.GetNodeReference(UNCERTAINTY_ROLE) if corrected else None


def removeMaps(scene: slicer.vtkMRMLScene) -> None:
    """Removes the volumes that were made for a view."""
    for volume in list(scene.GetNodesByClass("vtkMRMLScalarVolumeNode")):
        if sourcesOf(volume) and not volume.GetSaveWithScene():
            removeWithDisplay(volume)


def _addMap(
    name: str, voxels: vtk.vtkImageData, toRas: vtk.vtkMatrix4x4, frame: VolumeNode, *others: VolumeNode
) -> VolumeNode:
    """A volume under the transform of `frame`. No list offers it, and it is not saved."""
    if not all(source.GetScene() for source in (frame, *others)):
        raise Cancelled("Stopped, because a volume was deleted.")
    volume = VolumeNode()
    volume.SetHideFromEditors(True)
    volume.SetSaveWithScene(False)
    volume.SetIJKToRASMatrix(toRas)
    volume.SetAndObserveImageData(voxels)
    addVolume(frame.GetScene(), volume, name)
    volume.SetAndObserveTransformNodeID(frame.GetTransformNodeID())
    attach(volume, frame, *others)
    return volume


def _addTwin(
    name: str, volume: VolumeNode, placement: np.ndarray, frame: VolumeNode, *others: VolumeNode
) -> VolumeNode:
    """A map that shares the voxels of `volume`, so that it can be moved and coloured while the user's is not."""
    toRas = slicer.util.vtkMatrixFromArray(placement @ ijkToRas(volume))
    return _addMap(name, volume.GetImageData(), toRas, frame, *others)


def _scanIn(frame: VolumeNode, volume: VolumeNode) -> Scan:
    """A copy of `volume` in the coordinates of `frame`."""
    image = imageOf(volume, transformBetween(volume, frame))
    return offload(lambda: Scan.of(image))


def _checkered(first: Scan, second: Scan) -> np.ndarray:
    """Cubes of each in turn, on the grid of `first`. That also fills the cubes which `second` does not reach."""
    steps = zip(first.grid.shape, first.grid.spacing_mm, strict=True)
    k, j, i = np.ix_(*((np.arange(size) * mm // _SQUARE_MM).astype(np.uint8) for size, mm in steps))
    other = second.on(first.grid)
    return np.where(((k + j + i) % 2 == 1) & ~np.isnan(other), other, first.hu)
