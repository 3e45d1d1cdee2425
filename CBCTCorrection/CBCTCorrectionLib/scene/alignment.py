"""Aligns the planning CT to the CBCT with a transform node, which the user can inspect or delete."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from cbct_correction import CBCTError
from cbct_correction.anatomy.alignment import check_alignment
from cbct_correction.anatomy.lattice import RAS_TO_LPS, Scan
from cbct_correction.anatomy.registration import register_rigid
from cbct_correction.io.transforms import find_registration
from CBCTCorrectionLib.scene.world import lpsToWorld, worldImage

_FRAME_TAG, _MODALITY_TAG = "0020,0052", "0008,0060"


def registerReference(
    scan: slicer.vtkMRMLScalarVolumeNode, reference: slicer.vtkMRMLScalarVolumeNode
) -> slicer.vtkMRMLLinearTransformNode:
    """Leaves the scene as it was if the two do not match afterwards."""
    fixed, moving = Scan.of(worldImage(scan)), Scan.of(worldImage(reference))
    matrix = register_rigid(fixed, moving)
    if problem := check_alignment(fixed, moving.moved(matrix)).problem:
        raise CBCTError(f"The registration failed: {problem}. Check that it is this patient's CT.")
    return _move(reference, matrix, "registered")


def applyStoredRegistration(
    scan: slicer.vtkMRMLScalarVolumeNode, reference: slicer.vtkMRMLScalarVolumeNode, database: Any
) -> slicer.vtkMRMLLinearTransformNode | None:
    """Applies the patient's REG from the DICOM `database`, unless a transform already says where either lies."""
    frames = [frameOf(volume, database) for volume in (scan, reference)]
    if not all(frames) or frames[0] == frames[1] or scan.GetParentTransformNode() or reference.GetParentTransformNode():
        return None
    patient = database.patientForStudy(
        database.studyForSeries(database.seriesForFile(database.fileForInstance(_firstInstance(scan))))
    )
    series = (uid for study in database.studiesForPatient(patient) for uid in database.seriesForStudy(study))
    groups = (database.filesForSeries(uid) for uid in series)
    files = [
        Path(f) for group in groups if group and database.fileValue(group[0], _MODALITY_TAG) == "REG" for f in group
    ]
    matrix = find_registration(files, *frames)
    return None if matrix is None else _move(reference, matrix, "DICOM registration")


def frameOf(volume: slicer.vtkMRMLScalarVolumeNode | None, database: Any) -> str:
    """The DICOM frame of reference, where it is known."""
    instance = _firstInstance(volume) if volume else ""
    return database.instanceValue(instance, _FRAME_TAG) if instance and database and database.isOpen else ""


def _firstInstance(volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    return (volume.GetAttribute("DICOM.instanceUIDs") or "").partition(" ")[0]


def _move(
    reference: slicer.vtkMRMLScalarVolumeNode, worldLps: np.ndarray, title: str
) -> slicer.vtkMRMLLinearTransformNode:
    """The new node goes directly above the reference, since a transform further up may hold the scan too."""
    scene, parentId, above = reference.GetScene(), reference.GetTransformNodeID(), lpsToWorld(reference)
    name = scene.GenerateUniqueName(f"{reference.GetName()} {title}")
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    local = RAS_TO_LPS @ np.linalg.inv(above) @ worldLps @ above @ RAS_TO_LPS
    slicer.util.updateTransformMatrixFromArray(transform, local)
    transform.SetAndObserveTransformNodeID(parentId)
    role = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
    for node in [*scene.GetNodesByClass("vtkMRMLSegmentationNode"), reference]:
        if reference in (node, node.GetNodeReference(role)) and node.GetTransformNodeID() == parentId:
            node.SetAndObserveTransformNodeID(transform.GetID())
    return transform
