"""A generated patient for the tests, as volumes and as DICOM."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from pydicom import Dataset
from pydicom.uid import CTImageStorage, RTStructureSetStorage

from cbct_correction.io.dicom.attributes import dataset, new_uid, save
from cbct_correction.io.dicom.registrations import write_registration
from cbct_correction.options.correction import EquipmentOptions

CONE_BEAM, FAN_BEAM = {"ManufacturerModelName": "On-Board Imager"}, {"ManufacturerModelName": "SOMATOM"}
CT_CORNER_MM = (-159, -127, -18)
"""The LPS position of the CT's first voxel. The scan's is the default of `writeSeries`."""


def patient() -> tuple[np.ndarray, np.ndarray]:
    """A CT of muscle, fat and bone, and a shaded scan of it that is narrower and shorter."""
    z, y, x = np.mgrid[-18:90:3, -127:128:2, -159:160:2]
    ct = np.select([np.hypot(x / 120, y / 70) < 1, np.hypot(x / 145, y / 90) < 1], [50, -100], -1000)
    for n, (k, j, i) in enumerate(np.random.default_rng(0).uniform((-10, -50, -90), (80, 50, 90), (24, 3))):
        ct[(z - k) ** 2 + (y - j) ** 2 + (x - i) ** 2 < 13**2] = 700 if n % 3 == 0 else -100
    scan = np.where(np.hypot(x, y) < 115, (ct + 1000) * (0.8 + y / 900) - 1000, -1000)
    return ct.astype(np.int16), scan[6:30, :, 16:144].astype(np.int16)


def addImage(hu: np.ndarray, name: str, cornerMm: Sequence[float] = (-127, -127, 0)) -> slicer.vtkMRMLScalarVolumeNode:
    """With voxels of 2x2x3 mm, from an LPS corner."""
    ijkToRas = np.diag([-2.0, -2.0, 3.0, 1.0])
    ijkToRas[:3, 3] = np.multiply(cornerMm, (-1, -1, 1))
    return slicer.util.addVolumeFromArray(hu, ijkToRas, name)


def writeSeries(
    folder: Path,
    hu: np.ndarray,
    cornerMm: Sequence[float] = (-127, -127, 0),
    kept: Sequence[int] | None = None,
    **attributes: Any,
) -> Dataset:
    """Writes the slices that are `kept`, with a structure set, and returns the header of one."""
    folder.mkdir()
    study = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Müller^<b>Zoë", "PatientID": "4711"}
    study["StudyInstanceUID"] = f"2.25.{int(attributes.get('PatientID', 4711))}"
    series = {"SOPClassUID": CTImageStorage, "Modality": "CT", "SeriesInstanceUID": new_uid(), "SeriesDate": "20240301"}
    piece = dataset(**study | series | {"FrameOfReferenceUID": new_uid()} | attributes)
    piece.ImageOrientationPatient, piece.PixelSpacing = [1, 0, 0, 0, 1, 0], [2, 2]
    piece.SamplesPerPixel, piece.PhotometricInterpretation, piece.PixelRepresentation = 1, "MONOCHROME2", 1
    piece.Rows, piece.Columns, piece.BitsAllocated, piece.BitsStored, piece.HighBit = *hu.shape[1:], 16, 16, 15
    for index in range(len(hu)) if kept is None else kept:
        piece.SOPInstanceUID, piece.ImagePositionPatient = new_uid(), [*cornerMm[:2], cornerMm[2] + 3 * index]
        piece.add_new("PixelData", "OW", hu[index].tobytes())
        save(piece, folder / f"CT.{index + 1:04}.dcm")
    structures = dataset(**study, SOPClassUID=RTStructureSetStorage, Modality="RTSTRUCT", SOPInstanceUID=new_uid())
    structures.PatientID = piece.PatientID
    structures.SeriesInstanceUID, structures.RTROIObservationsSequence = new_uid(), [dataset(ObservationNumber=1)]
    structures.StructureSetROISequence = [dataset(ROINumber=1, ReferencedFrameOfReferenceUID=piece.FrameOfReferenceUID)]
    structures.ROIContourSequence = [dataset(ReferencedROINumber=1)]
    save(structures, folder / "RS.dcm")
    return piece


def addRegistration(path: Path, scan: Dataset, ct: Dataset, leftMm: float) -> None:
    """Puts a REG into the database that moves the CT to the patient's left."""
    matrix = np.eye(4)
    matrix[0, 3] = leftMm
    write_registration(matrix, scan, ct, EquipmentOptions(), path)
    slicer.dicomDatabase.insert(str(path), False, False)


def importAndLoad(folder: Path) -> slicer.vtkMRMLScalarVolumeNode:
    from DICOMLib import DICOMUtils

    DICOMUtils.importDicom(str(folder))
    series = slicer.dicomDatabase.seriesForFile(str(folder / "CT.0001.dcm"))
    nodeIds = DICOMUtils.loadSeriesByUID([series], enabledPluginClassNames=["DICOMScalarVolumePlugin"])
    if slicer.app.layoutManager():  # Drawing uneven slices through Slicer's warp takes most of a minute.
        slicer.util.setSliceViewerLayers(background=None)
    return next(node for node in map(slicer.mrmlScene.GetNodeByID, nodeIds) if node.IsA("vtkMRMLScalarVolumeNode"))
