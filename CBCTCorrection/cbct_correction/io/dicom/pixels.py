"""Turns DICOM pixel data into values."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import MultiFrameGrayscaleWordSecondaryCaptureImageStorage

from cbct_correction.errors import CBCTError
from cbct_correction.image.units import AIR_HU
from cbct_correction.io.dicom.files import DicomFile, DicomStore
from cbct_correction.io.dicom.series import cut_file_error
from cbct_correction.io.dicom.slices import DicomSlice

_LAYOUT = ("Rows", "Columns", "NumberOfFrames", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def stored_frames(store: DicomStore, file: DicomFile) -> np.ndarray:
    """The stored integers of `file` as [frame, row, column]."""
    dataset = store.read(file, pixels=True)
    if not dataset.get("PixelData"):
        raise cut_file_error(store, file)
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        raise CBCTError("The series holds colour images; a CT has one value per voxel.")
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        stored = _decompress(dataset) if syntax.is_compressed else dataset.pixel_array
        stored = stored.reshape(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    except RuntimeError as error:
        raise CBCTError(f"A DICOM file is damaged, or its compression ({syntax.name}) cannot be decoded.") from error
    except (ValueError, AttributeError) as error:
        raise cut_file_error(store, file) from error
    # pydicom 2 neither clears the unused high bits nor extends the sign into them.
    unused_bits = 8 * stored.itemsize - dataset.BitsStored
    return (stored << unused_bits) >> unused_bits if unused_bits > 0 else stored


def rescaled(stored: np.ndarray, piece: DicomSlice) -> np.ndarray:
    """The float32 values of one slice, with its padding as air."""
    slope, intercept = float(piece.get("RescaleSlope", 1)), float(piece.get("RescaleIntercept", 0))
    if slope == 0 or not np.isfinite([slope, intercept]).all():
        raise CBCTError("A DICOM slice has no valid RescaleSlope or RescaleIntercept.")
    values = stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    if (padding := piece.get("PixelPaddingValue")) is not None:
        # The cast mends a negative padding value that was written as unsigned.
        low, high = sorted(np.array([padding, piece.get("PixelPaddingRangeLimit", padding)]).astype(stored.dtype))
        values[(stored >= low) & (stored <= high)] = AIR_HU
    return values


def _decompress(dataset: Dataset) -> np.ndarray:
    """Decode with SimpleITK's GDCM, which has the JPEG, JPEG-LS and JPEG 2000 codecs that pydicom lacks.

    It gets the pixels alone, because it would apply one rescale to every frame and invert MONOCHROME1.
    """
    bare = Dataset()
    for keyword in (*_LAYOUT, "PixelData"):
        if keyword in dataset:
            bare.add(dataset[keyword])
    bare.SamplesPerPixel, bare.PhotometricInterpretation = 1, "MONOCHROME2"
    bare.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    bare.preamble = bytes(128)
    bare.is_little_endian, bare.is_implicit_VR = True, False  # pydicom 2 does not infer these.
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        bare.save_as(path)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
