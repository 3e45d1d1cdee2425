"""Which planning CT guided a volume's correction. It imports SimpleITK, so not while Slicer starts."""

from typing import Any

import SimpleITK as sitk
import slicer

from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.image_files import read_record
from cbct_correction.io.record import Record
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import instanceOf, seriesOf
from CBCTCorrectionLib.scene.results import fileOf, provenanceOf
from CBCTCorrectionLib.scene.volumes import placedVoxels


def guideOf(database: Any, volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    """That CT's fingerprint, or nothing. The volume may have been corrected here, or loaded from a file or DICOM."""
    if record := provenanceOf(volume):
        return record.guide
    if seriesOf(database, volume):
        return Record.from_text(database.instanceValue(instanceOf(volume), "0008,2111")).guide
    return record.guide if (file := fileOf(volume)) and (record := read_record(file)) else ""


def fingerprintOf(ct: slicer.vtkMRMLScalarVolumeNode) -> str:
    """Of its own voxels, so that it is the same under any transform."""
    voxels, _ijkToRas = placedVoxels(ct)
    return offload(lambda: fingerprint(sitk.GetImageFromArray(voxels)))
