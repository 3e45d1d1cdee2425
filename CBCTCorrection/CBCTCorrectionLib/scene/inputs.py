"""Refuses the volumes that the command line would refuse as files, by putting their DICOM through the same checks."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import slicer

from cbct_correction import CBCTError
from cbct_correction.datasets.kinds import Kind, kind_of
from cbct_correction.io.dicom.files import DicomFile
from cbct_correction.io.dicom.slices import UnevenSlices
from cbct_correction.io.dicom.volume import check_series
from cbct_correction.io.reading import read_volume
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import patientsDiffer
from CBCTCorrectionLib.scene.hierarchy import placeBeside
from CBCTCorrectionLib.scene.results import recordOf
from CBCTCorrectionLib.scene.sources import ORIGINAL_ROLE, dicomFilesOf, headerOf
from CBCTCorrectionLib.scene.volumes import addVolume, volumeFrom

ALREADY_CORRECTED = "This volume has already been corrected. Choose the original scan."


def kindOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Kind:
    """What the engine's classifier makes of the volume's name, scanner and record."""
    header = headerOf(volume)
    if header.get("Modality", "CT") != "CT":
        return Kind.NO_SCAN
    return kind_of([volume.GetName() or ""], header or None, corrected=recordOf(volume) is not None)


def checkGreyscale(volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
    if volume is None or volume.GetScene() is None:
        raise CBCTError("Choose a scan that is in the scene.")
    if volume.GetClassName() != "vtkMRMLScalarVolumeNode":
        raise CBCTError(f"'{volume.GetName()}' is not a greyscale volume.")


def checkScan(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Refuses a volume whose DICOM is no whole CT series, such as MR, or one with missing slices."""
    checkGreyscale(volume)
    if not (files := tuple(dicomFilesOf(volume))):
        return
    try:
        offload(lambda: _checkSeries(files))
    except CBCTError as error:
        error.args = (f"Cannot use '{volume.GetName()}'. {error}",)
        raise
    if warp := _acquisitionTransformOf(volume):  # It only follows rounded positions, but would pass for a registration.
        volume.SetAndObserveTransformNodeID(warp.GetTransformNodeID())


def checkUncorrected(scan: slicer.vtkMRMLScalarVolumeNode) -> None:
    checkScan(scan)
    if recordOf(scan):
        raise CBCTError(ALREADY_CORRECTED)


def checkGuide(ct: slicer.vtkMRMLScalarVolumeNode, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
    checkGreyscale(ct)
    if ct is scan or kindOf(ct) in (Kind.CBCT, Kind.CORRECTED):
        raise CBCTError(f"'{ct.GetName()}' is a CBCT and not a planning CT. It would pass on its own shading.")


def checkPatient(volumes: Iterable[slicer.vtkMRMLScalarVolumeNode], samePatient: bool) -> None:
    """Two patients can be alike enough to pass for aligned."""
    if patientsDiffer(volumes) and not samePatient:
        raise CBCTError("The volumes have different patient IDs. If that is meant, tick Same patient.")


def readyPlanningCt(ct: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLScalarVolumeNode:
    """The CT itself or, if its slices are unevenly spaced, a new volume beside it that the engine has resampled."""
    checkGreyscale(ct)
    if ct.GetNodeReference(ORIGINAL_ROLE):
        return ct
    for other in ct.GetScene().GetNodesByClass("vtkMRMLScalarVolumeNode"):
        if other.GetNodeReference(ORIGINAL_ROLE) is ct:
            return other
    try:
        checkScan(ct)
        return ct
    except UnevenSlices:
        files = [DicomFile(file) for file in dicomFilesOf(ct)]
    resampled = volumeFrom(offload(lambda: read_volume(files[0].path.parent, files=files).image))
    checkGreyscale(ct)
    addVolume(ct.GetScene(), resampled, f"{ct.GetName()} evenly spaced")
    resampled.SetNodeReferenceID(ORIGINAL_ROLE, ct.GetID())
    resampled.SetAndObserveTransformNodeID((_acquisitionTransformOf(ct) or ct).GetTransformNodeID())
    placeBeside(resampled, ct)
    return resampled


def _acquisitionTransformOf(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLTransformNode | None:
    """The warp that Slicer's DICOM module puts above slices that are over 0.001 mm off a regular grid."""
    above = volume.GetParentTransformNode()
    return above if above and above.IsA("vtkMRMLGridTransformNode") and "acquisition" in above.GetName() else None


@lru_cache(maxsize=16)
def _checkSeries(files: tuple[Path, ...]) -> None:
    """A series that has passed is not read again."""
    check_series(files)
