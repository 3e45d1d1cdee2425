"""Writes loaded volumes into a folder of pairs."""

import itertools
from pathlib import Path

import slicer

from cbct_correction import CBCTError
from cbct_correction.datasets.case_writing import write_case
from cbct_correction.image.scan import Scan
from cbct_correction.registration.alignment import check_alignment
from CBCTCorrectionLib.scene.inputs import checkUncorrected, readyPlanningCt
from CBCTCorrectionLib.scene.results import worldImage


def addPair(
    pairs: Path, cbct: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, patient: str
) -> Path:
    """As they lie in the world, with none of their names or headers. Returns the new case's folder."""
    if cbct is ct:
        raise CBCTError("The CBCT and the planning CT are the same volume.")
    checkUncorrected(cbct)
    if not patient.strip():
        raise CBCTError("Give the patient a key.")
    images = {"cbct": worldImage(cbct), "ct": worldImage(readyPlanningCt(ct))}
    if problem := check_alignment(*map(Scan.of, images.values())).problem:
        raise CBCTError(f"The volumes are not aligned: {problem}. Register them in the Measure tab first.")
    case = next(path for number in itertools.count(1) if not (path := pairs / f"pair-{number:04}").exists())
    write_case(case, images, patient)
    return case
