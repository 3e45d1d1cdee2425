"""Writes loaded volumes into a folder of pairs."""

import itertools
from pathlib import Path

import slicer

from cbct_correction import CBCTError
from cbct_correction.datasets.cases import PATIENT_FILE
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import filling
from cbct_correction.io.writing import write_volume
from cbct_correction.registration.alignment import check_alignment
from CBCTCorrectionLib.scene.results import CorrectionRecord
from CBCTCorrectionLib.scene.world import worldImage


def addPair(
    pairs: Path, cbct: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, patient: str
) -> Path:
    """As they lie in the world, with none of their names or headers. Returns the new case's folder."""
    if cbct is ct:
        raise CBCTError("The CBCT and the planning CT are the same volume.")
    if CorrectionRecord.of(cbct):
        raise CBCTError(f"'{cbct.GetName()}' has already been corrected. Choose the original scan.")
    if not patient.strip():
        raise CBCTError("Give the patient a key.")
    images = {"cbct": worldImage(cbct), "ct": worldImage(ct)}
    if problem := check_alignment(*map(Scan.of, images.values())).problem:
        raise CBCTError(f"The volumes are not aligned: {problem}. Register them in the Measure tab first.")
    case = next(path for number in itertools.count(1) if not (path := pairs / f"pair-{number:04}").exists())
    with filling(case) as draft:
        for role, image in images.items():
            write_volume(image, draft / f"{role}.nrrd")
        (draft / PATIENT_FILE).write_text(patient, "utf-8")
    return case
