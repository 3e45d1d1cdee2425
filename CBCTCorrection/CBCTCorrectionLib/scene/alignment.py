"""Aligns the planning CT to the CBCT with a transform node, which the user can inspect or delete."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from cbct_correction.image.grid import RAS_TO_LPS
from cbct_correction.io.transforms import SeriesUids, find_registration
from CBCTCorrectionLib.scene.dicom import frameOf, instanceOf, patientOf, seriesOf, seriesOfPatient
from CBCTCorrectionLib.scene.world import lpsToWorld

_ALIGNED_TO = "CBCTCorrection.AlignedTo"


def applyStoredRegistration(
    scan: slicer.vtkMRMLScalarVolumeNode, reference: slicer.vtkMRMLScalarVolumeNode, database: Any
) -> None:
    """Applies the patient's REG from the DICOM `database`, unless a transform already says where either lies.

    One that was made here for another fraction says nothing about this one.
    """
    frames, above = [frameOf(database, volume) for volume in (scan, reference)], reference.GetParentTransformNode()
    isPlaced = above and above.GetAttribute(_ALIGNED_TO) in (None, instanceOf(scan))
    if not all(frames) or scan.GetParentTransformNode() or isPlaced or (frames[0] == frames[1] and not above):
        return
    registrations = seriesOfPatient(database, patientOf(database, seriesOf(database, scan)), "REG")
    files = [Path(file) for uid in registrations for file in database.filesForSeries(uid)]
    matrix = np.eye(4) if frames[0] == frames[1] else find_registration(files, *map(SeriesUids, frames))
    if matrix is not None:
        moveOnto(scan, reference, matrix @ np.linalg.inv(lpsToWorld(reference)), "DICOM registration")


def moveOnto(
    scan: slicer.vtkMRMLScalarVolumeNode, reference: slicer.vtkMRMLScalarVolumeNode, worldLps: np.ndarray, title: str
) -> None:
    """The new node goes directly above the reference, since a transform further up may hold the scan too."""
    scene, parentId, above = reference.GetScene(), reference.GetTransformNodeID(), lpsToWorld(reference)
    name = scene.GenerateUniqueName(f"{reference.GetName()} {title}")
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    transform.SetAttribute(_ALIGNED_TO, instanceOf(scan))
    local = RAS_TO_LPS @ np.linalg.inv(above) @ worldLps @ above @ RAS_TO_LPS
    slicer.util.updateTransformMatrixFromArray(transform, local)
    transform.SetAndObserveTransformNodeID(parentId)
    role = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
    for node in [*scene.GetNodesByClass("vtkMRMLSegmentationNode"), reference]:
        if reference in (node, node.GetNodeReference(role)) and node.GetTransformNodeID() == parentId:
            node.SetAndObserveTransformNodeID(transform.GetID())
