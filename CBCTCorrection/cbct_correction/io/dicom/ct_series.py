"""Writes a corrected volume as a derived CT series."""

import gc
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import CTImageStorage

from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.attributes import add_empty, decimal, new_uid, reference, save
from cbct_correction.io.dicom.copying import derived_object
from cbct_correction.io.dicom.slices import DicomSlice
from cbct_correction.io.record import Record
from cbct_correction.options import PLAIN_TEXT
from cbct_correction.options.correction import EquipmentOptions

PIXELS_IN_HU = {
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 16,
    "BitsStored": 16,
    "HighBit": 15,
    "PixelRepresentation": 1,
    "RescaleIntercept": "0",
    "RescaleSlope": "1",
    "RescaleType": "HU",
    "WindowCenter": "40",
    "WindowWidth": "400",
}
_MAX_DESCRIPTION_LENGTH = 64
_PLANE = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")

# Only what is listed is taken over, so that nothing about the scanner, its technique or its dose is.
_OF_THE_SCAN = (
    "FrameOfReferenceUID",
    "PositionReferenceIndicator",
    "Laterality",
    "SeriesDate",  # With the acquisition's, it tells one fraction from another.
    "SeriesTime",
    "AcquisitionDate",
    "AcquisitionTime",
    "AcquisitionDateTime",
    "LossyImageCompression",
    "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)


def series_header(source: Sequence[DicomSlice], record: Record, equipment: EquipmentOptions, own: bool) -> Dataset:
    """What all new slices share. Unless `source` is the volume's `own` scan, it lends only its patient and study."""
    first = source[0].header
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID"):
        if not all(piece.get(keyword) for piece in source):
            raise CBCTError(f"The source series has no {keyword}, so a new series cannot refer to it.")
    for keyword in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        if any(piece.get(keyword) != source[0].get(keyword) for piece in source):
            raise CBCTError(f"The slices of the source series differ in {keyword}, so they are not one scan.")
    model = re.sub(f"[^{PLAIN_TEXT}]", "?", record.model)
    described = f"{'destreaked, ' * record.destreaked}{model}"
    kind = "Extended" if record.extension else "CT-guided" if record.guide else "Corrected"
    # What is derived from a lossy image must say so too (PS3.3 C.7.6.1.1.5).
    lossy = (piece.header for piece in source if piece.get("LossyImageCompression") == "01")
    header = derived_object(
        next(lossy, first),
        equipment,
        ("PatientPosition", *_OF_THE_SCAN * own),
        SOPClassUID=CTImageStorage,
        Modality="CT",
        ImageType=["DERIVED", "SECONDARY", "AXIAL"],
        SeriesNumber=1000 + abs(int(first.get("SeriesNumber") or 0)) % 10**9,
        SeriesDescription=f"{'TRUNCATED ' * record.truncated}{kind} CBCT, {described}"[:_MAX_DESCRIPTION_LENGTH],
        DerivationDescription=f"For research only. Model {model[:200]}, SHA-256 {record.model_sha256}. {record.mark()}",
        **PIXELS_IN_HU,
    )
    header.FrameOfReferenceUID = header.get("FrameOfReferenceUID") or new_uid()
    header.ContentDate, header.ContentTime = header.InstanceCreationDate, header.InstanceCreationTime
    add_empty(header, "PatientPosition", "Laterality", "KVP", "AcquisitionNumber")
    return header


def write_slices(
    image: sitk.Image, header: Dataset, source: Sequence[DicomSlice], folder: Path, first: int = 0
) -> list[Dataset]:
    """Writes a file for each slice, and returns references to them. Slice `first` comes from the first of `source`.

    If the image has the source's size, each slice keeps its source's position digit for digit.
    """
    voxels = sitk.GetArrayViewFromImage(image)
    piece = Dataset(header)
    piece.ImagesInAcquisition, piece.Rows, piece.Columns = voxels.shape
    piece.SliceThickness = decimal(round(image.GetSpacing()[2], 6))
    in_place = len(source) == len(voxels) and (source[0].header.Rows, source[0].header.Columns) == voxels.shape[1:]
    references = []
    for index, plane in enumerate(voxels):
        piece.SOPInstanceUID, piece.InstanceNumber = new_uid(), index + 1
        geometry = [source[index].get(keyword) for keyword in _PLANE] if in_place else _plane_of(image, index)
        for keyword, values in zip(_PLANE, geometry, strict=True):
            setattr(piece, keyword, list(map(decimal, values)))
        piece.SliceLocation = str(piece.ImagePositionPatient[2])
        piece.pop("SourceImageSequence", None)
        if 0 <= index - first < len(source):
            piece.SourceImageSequence = [_source_image(source[index - first], in_place)]
        piece.add_new("PixelData", "OW", plane.astype("<i2").tobytes())
        save(piece, folder / f"CT.{index + 1:04}.dcm")
        references.append(reference(piece))
    gc.collect(0)  # pydicom leaves a copy of each slice in a cycle of references, which would pile up in a batch.
    return references


def _plane_of(image: sitk.Image, index: int) -> list[Sequence[float]]:
    axes = np.reshape(image.GetDirection(), (3, 3)).T
    return [image.TransformIndexToPhysicalPoint((0, 0, index)), axes[:2].ravel().tolist(), image.GetSpacing()[1::-1]]


def _source_image(piece: DicomSlice, in_place: bool) -> Dataset:
    item = reference(piece.header)
    if "PerFrameFunctionalGroupsSequence" in piece.header:
        item.ReferencedFrameNumber = piece.frame + 1
    item.SpatialLocationsPreserved = "YES" if in_place else "NO"
    return item
