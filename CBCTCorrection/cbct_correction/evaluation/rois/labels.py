"""Segmentations and label maps."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.roi import Roi, check_roi_count
from cbct_correction.image.checks import MAX_VOXELS
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.itk_paths import for_itk

_MAX_LABELS = 256


def read_labels(path: Path, extension: str, name: str) -> list[Roi]:
    """One ROI for each segment of a Slicer segmentation, or for each value but 0 of any other image."""
    if extension == ".nrrd":
        with for_itk(path) as itk_name:
            if rois := _read_segments(itk_name):
                return rois
    return label_rois(read_image_file(path, extension), name)


def label_rois(image: sitk.Image, name: str) -> list[Roi]:
    labels, grid = sitk.GetArrayViewFromImage(image), VoxelGrid.of(image)
    values = np.unique(labels[labels != 0])
    if len(values) > _MAX_LABELS or (values != values.round()).any():
        raise CBCTError(f"It is a greyscale image, not a label map of at most {_MAX_LABELS} whole numbers.")
    if len(values) < 2:
        return [Roi.segment(name, labels != 0, grid)]
    return [Roi.segment(f"{name} {value:.0f}", labels == value, grid) for value in values]


def _read_segments(itk_name: str) -> list[Roi]:
    """Overlapping segments lie in separate layers, which ITK reads as the components of a vector."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(itk_name)
    try:
        reader.ReadImageInformation()
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        numbers = sorted(int(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_ID", key)))
        if not numbers:
            return []
        check_roi_count(len(numbers))
        if np.prod(reader.GetSize(), dtype=float) * reader.GetNumberOfComponents() > MAX_VOXELS:
            raise CBCTError("The segmentation is too large.")
        image = reader.Execute()
        layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
        rois = []
        for number in numbers:
            # Before layers were shared, each segment had one to itself and no label value.
            layer = layers[..., int(header.get(f"Segment{number}_Layer", number))]
            value = header.get(f"Segment{number}_LabelValue")
            name = header.get(f"Segment{number}_Name", f"Segment {number + 1}")
            name = name.encode(errors="surrogateescape").decode(errors="replace")
            rois.append(Roi.segment(name, layer == int(value) if value else layer != 0, VoxelGrid.of(image)))
    except (RuntimeError, ValueError, IndexError) as error:
        raise CBCTError("The file is cut short or damaged.") from error
    return rois
