"""Turns DICOM pixel data into values."""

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
from cbct_correction.io.itk_paths import scratch_folder

_LAYOUT = ("Rows", "Columns", "NumberOfFrames", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def stored_frames(store: DicomStore, file: DicomFile) -> np.ndarray:
    """The stored integers of `file` as [frame, row, column]."""
    dataset = store.read(file, pixels=True)
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        raise CBCTError("The series holds colour images; a CT has one value per voxel.")
    try:
        stored = _decoded(dataset).reshape(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    except (ValueError, AttributeError) as error:
        raise cut_file_error(store, file) from error
    # The unused high bits may hold anything, and the sign is to be extended into them.
    unused_bits = 8 * stored.itemsize - dataset.BitsStored
    return (stored << unused_bits) >> unused_bits if unused_bits > 0 else stored


def rescaled(stored: np.ndarray, piece: DicomSlice) -> np.ndarray:
    """The values of one slice, with its padding as air. They are int16 where that loses nothing, otherwise float32."""
    slope, intercept = float(piece.get("RescaleSlope", 1)), float(piece.get("RescaleIntercept", 0))
    if slope == 0 or not np.isfinite([slope, intercept]).all():
        raise CBCTError("A DICOM slice has no valid RescaleSlope or RescaleIntercept.")
    values = stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    if (padding := piece.get("PixelPaddingValue")) is not None:
        # The cast mends a negative padding value that was written as unsigned.
        low, high = sorted(np.array([padding, piece.get("PixelPaddingRangeLimit", padding)]).astype(stored.dtype))
        values[(stored >= low) & (stored <= high)] = AIR_HU
    whole = values.clip(-(2**15), 2**15 - 1).astype(np.int16)
    return whole if np.array_equal(whole, values) else values


def _decoded(dataset: Dataset) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if not dataset.PixelData:
        raise ValueError("no pixels")
    try:
        return _decompress(dataset) if syntax.is_compressed else dataset.pixel_array
    except RuntimeError as error:
        raise CBCTError(f"A DICOM file is damaged, or its compression ({syntax.name}) cannot be decoded.") from error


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
    with scratch_folder() as folder:
        path = folder / "pixels.dcm"
        bare.save_as(path)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
