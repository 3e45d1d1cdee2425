"""Makes small DICOM CT series, and compares what is read back."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

from cbct_correction.io.dicom.attributes import dataset

PATIENT = "Müller^Zoë"


def random_hu(shape: tuple[int, int, int] = (5, 12, 16), seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(-1000, 2000, shape, dtype=np.int16)


def grid(image: sitk.Image) -> tuple[float, ...]:
    return (*image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection())


def ct_slices(
    hu: np.ndarray,
    spacing_mm: Sequence[float] = (2.5, 0.8, 1.2),
    orientation: Sequence[float] = (1, 0, 0, 0, 1, 0),
    signed: bool = False,
    **attributes: Any,
) -> list[Dataset]:
    """One data set per slice of `hu`, which like `spacing_mm` is [z, y, x]. `attributes` override the defaults."""
    step = np.cross(orientation[:3], orientation[3:]) * spacing_mm[0]
    common = {
        "SpecificCharacterSet": "ISO_IR 192",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "PatientName": PATIENT,
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "SeriesNumber": 1,
        "ImageOrientationPatient": [f"{value:.10f}" for value in orientation],
        "PixelSpacing": list(spacing_mm[1:]),
        "SliceThickness": 7,  # Wrong on purpose: spacing must come from the positions.
        "Rows": hu.shape[1],
        "Columns": hu.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(signed),
        "RescaleSlope": 1,
        "RescaleIntercept": 0 if signed else -1024,
    } | attributes
    slices = []
    for index, plane in enumerate(hu):
        position = [f"{value:.6f}" for value in np.array([-10, 20, -30]) + index * step]
        piece = dataset(**common, SOPInstanceUID=generate_uid(), ImagePositionPatient=position)
        stored = (plane.astype(float) - piece.RescaleIntercept) / piece.RescaleSlope
        piece.add_new("PixelData", "OW", stored.round().astype("<i2" if signed else "<u2").tobytes())
        slices.append(piece)
    return slices


def enhanced_ct(slices: Sequence[Dataset]) -> Dataset:
    """The same slices as one enhanced multi-frame data set."""
    whole = copy.deepcopy(slices[0])
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedCTImageStorage, len(slices)
    whole.PixelData = b"".join(piece.PixelData for piece in slices)
    whole.SharedFunctionalGroupsSequence = [
        dataset(
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=whole.ImageOrientationPatient)],
            PixelMeasuresSequence=[dataset(PixelSpacing=whole.PixelSpacing)],
        )
    ]
    whole.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=piece.ImagePositionPatient)],
            PixelValueTransformationSequence=[
                dataset(RescaleSlope=piece.RescaleSlope, RescaleIntercept=piece.RescaleIntercept)
            ],
        )
        for piece in slices
    ]
    del whole.ImageOrientationPatient, whole.ImagePositionPatient, whole.PixelSpacing
    del whole.RescaleSlope, whole.RescaleIntercept
    return whole


def save(datasets: Sequence[Dataset], folder: Path, syntax: Any = ExplicitVRLittleEndian) -> list[Path]:
    """Write each data set to a file with no extension, named after the patient as some scanners do."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, piece in enumerate(datasets):
        piece.preamble, piece.file_meta = bytes(128), FileMetaDataset()
        piece.file_meta.FileMetaInformationGroupLength = 0
        piece.file_meta.MediaStorageSOPClassUID = piece.SOPClassUID
        piece.file_meta.TransferSyntaxUID = syntax
        if not hasattr(piece, "original_encoding"):  # pydicom 2 does not take the encoding from the syntax.
            piece.is_little_endian, piece.is_implicit_VR = True, syntax.is_implicit_VR
        paths.append(folder / f"{PATIENT[:6]} {index}")
        piece.save_as(paths[-1])
    return paths


def cbct_slices(hu: np.ndarray, spacing_mm: Sequence[float], **attributes: Any) -> list[Dataset]:
    """With what a treatment machine adds: its own name, technique, dose and private data."""
    scanner = {
        "PatientID": "ID-7731",
        "PatientPosition": "HFS",
        "Manufacturer": "Varian Medical Systems",
        "ManufacturerModelName": "OBI Cone-beam CT",
        "StationName": "LINAC2",
        "DeviceSerialNumber": "1234",
        "ProtocolName": "Pelvis",
        "KVP": 125,
        "CTDIvol": 16.0,
    }
    slices = ct_slices(hu, spacing_mm, **scanner | attributes)
    for piece in slices:
        piece.private_block(0x0019, "VENDOR", create=True).add_new(1, "LO", "stale")
    return slices
