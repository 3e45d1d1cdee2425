"""Aligns the planning CT to the CBCT with a transform node, which the user can inspect or delete."""

import json
from functools import lru_cache

import numpy as np
import slicer

from cbct_correction import CBCTError
from cbct_correction.image.grid import RAS_TO_LPS
from cbct_correction.io.transforms import SeriesUids, StoredRegistration, list_registrations
from CBCTCorrectionLib.scene.dicom import filesOfPatient, patientOf, seriesOf, tagOf
from CBCTCorrectionLib.scene.geometry import lpsToWorld
from CBCTCorrectionLib.scene.inputs import checkScan, readyPlanningCt
from CBCTCorrectionLib.scene.sources import instancesOf, openDatabase

_ALIGNED_TO = "CBCTCorrection.AlignedTo"
_REGISTRATION = "CBCTCorrection.Registration"
_GUIDE_ROLE = "CBCTCorrectionGuide"
_GUIDE_FIT = "CBCTCorrection.GuideFit"

_listRegistrations = lru_cache(maxsize=8)(list_registrations)


def storedRegistrations(
    scan: slicer.vtkMRMLScalarVolumeNode | None, ct: slicer.vtkMRMLScalarVolumeNode | None
) -> list[StoredRegistration]:
    """The REGs in the DICOM database that join the two, newest first."""
    if not (ct and (series := seriesOf(scan)) and seriesOf(ct)):
        return []
    database = openDatabase()
    files = tuple(filesOfPatient(database, patientOf(database, series), "REG"))
    return _listRegistrations(files, _uidsOf(scan), _uidsOf(ct)) if files else []


def applyStoredRegistration(scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Applies the REG that joins the two, unless a transform already says where either lies.

    Raises:
        CBCTError: There are several, and the user has yet to choose.
    """
    if isPlaced(scan, ct):
        return
    registrations, frame = storedRegistrations(scan, ct), _uidsOf(scan).frame
    if len(registrations) > 1:
        raise CBCTError(f"{len(registrations)} registrations join the scan and the CT. Choose one under Registration.")
    if registrations:
        useRegistration(scan, ct, registrations[0])
    elif ct.GetParentTransformNode() and frame and frame == _uidsOf(ct).frame:  # It was moved for another fraction.
        moveOnto(scan, ct, np.linalg.inv(lpsToWorld(ct)), "frame of reference")


def isPlaced(scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode) -> bool:
    """Whether a transform says where either lies. One that was made here for another fraction does not."""
    above = ct.GetParentTransformNode()
    return bool(scan.GetParentTransformNode() or (above and above.GetAttribute(_ALIGNED_TO) in (None, _keyOf(scan))))


def useRegistration(
    scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, registration: StoredRegistration
) -> slicer.vtkMRMLScalarVolumeNode:
    """Moves the CT to where one of `storedRegistrations` puts it, wherever it lies now.

    Returns the volume that was moved, which is a resampled copy if the CT's slices are unevenly spaced.
    """
    checkScan(scan)
    ct = readyPlanningCt(ct)
    moveOnto(scan, ct, lpsToWorld(scan) @ registration.matrix @ np.linalg.inv(lpsToWorld(ct)), "DICOM registration")
    ct.GetParentTransformNode().SetAttribute(_REGISTRATION, registration.uid)
    return ct


def registrationInUse(scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode) -> str:
    """The UID of the REG that the CT was last moved onto this scan by, or nothing."""
    above = ct.GetParentTransformNode()
    return (above and above.GetAttribute(_ALIGNED_TO) == _keyOf(scan) and above.GetAttribute(_REGISTRATION)) or ""


def moveOnto(
    scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, worldLps: np.ndarray, title: str
) -> None:
    """Moves the CT, and the segmentations drawn on it, by a matrix in the world's LPS."""
    transform = ct.GetParentTransformNode()
    if not transform or transform.GetAttribute(_ALIGNED_TO) is None or transform is scan.GetParentTransformNode():
        transform = _insertTransformAbove(ct)
    local = RAS_TO_LPS @ np.linalg.inv(lpsToWorld(transform)) @ worldLps @ lpsToWorld(ct) @ RAS_TO_LPS
    slicer.util.updateTransformMatrixFromArray(transform, local)
    transform.SetName(f"{ct.GetName()} {title}")
    transform.SetAttribute(_ALIGNED_TO, _keyOf(scan))
    transform.SetAttribute(_REGISTRATION, None)


def storeGuideFit(
    corrected: slicer.vtkMRMLScalarVolumeNode,
    ct: slicer.vtkMRMLScalarVolumeNode,
    placement: np.ndarray | None,
    movedMm: float,
    turnedDegrees: float,
) -> None:
    """Keeps where guidance put the CT, which is not moved in the scene. `placement` is from its RAS to the scan's."""
    fit = {"placement": None if placement is None else placement.tolist(), "moved": [movedMm, turnedDegrees]}
    corrected.SetNodeReferenceID(_GUIDE_ROLE, ct.GetID())
    corrected.SetAttribute(_GUIDE_FIT, json.dumps(fit))


def guideOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLScalarVolumeNode | None:
    """The planning CT that guided the correction, while it is in the scene."""
    return corrected.GetNodeReference(_GUIDE_ROLE)


def guideMovement(corrected: slicer.vtkMRMLScalarVolumeNode) -> list[float] | None:
    """The millimetres and degrees by which guidance moved the CT from where it lay."""
    return json.loads(corrected.GetAttribute(_GUIDE_FIT) or "{}").get("moved")


def registeredPlacement(
    corrected: slicer.vtkMRMLScalarVolumeNode | None, ct: slicer.vtkMRMLScalarVolumeNode
) -> np.ndarray | None:
    """The matrix from the CT's RAS to the result's, if this CT guided it."""
    if not (corrected and guideOf(corrected) is ct):
        return None
    placement = json.loads(corrected.GetAttribute(_GUIDE_FIT))["placement"]
    return placement and np.array(placement)


def _insertTransformAbove(ct: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLLinearTransformNode:
    """Directly above it, since a transform further up may hold the scan too."""
    lpsToWorld(ct)  # Refuses a transform that is not linear before anything is added.
    scene, parentId = ct.GetScene(), ct.GetTransformNodeID()
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetAndObserveTransformNodeID(parentId)
    role = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
    for node in [*scene.GetNodesByClass("vtkMRMLSegmentationNode"), ct]:
        if ct in (node, node.GetNodeReference(role)) and node.GetTransformNodeID() == parentId:
            node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def _uidsOf(volume: slicer.vtkMRMLScalarVolumeNode) -> SeriesUids:
    return SeriesUids(tagOf(volume, "FrameOfReferenceUID"), frozenset(instancesOf(volume)))


def _keyOf(scan: slicer.vtkMRMLScalarVolumeNode) -> str:
    return next(iter(instancesOf(scan)), "")
