"""Writes a mask as a structure set with one ROI."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import RTStructureSetStorage
from scipy import ndimage

from cbct_correction.io.dicom.attributes import add_empty, begin_series, dataset, save
from cbct_correction.io.dicom.companions import frame_of_series
from cbct_correction.io.dicom.copying import Successors, copied
from cbct_correction.io.dicom.ct_series import patient_and_study
from cbct_correction.options.correction import EquipmentOptions

_ORANGE = [255, 160, 0]


def write_mask(
    mask: sitk.Image, name: str, header: Dataset, images: list[Dataset], equipment: EquipmentOptions, path: Path
) -> None:
    """`images` refers to the slices of `mask` in the series of `header`."""
    structures = copied(header, Successors(), patient_and_study(header))
    structures.pop("PatientPosition", None)
    begin_series(structures, equipment)
    axes = np.reshape(mask.GetDirection(), (3, 3)) * mask.GetSpacing()
    contours = []
    for index, (plane, image) in enumerate(zip(sitk.GetArrayViewFromImage(mask), images, strict=True)):
        for outline in outlines(plane > 0):
            points = np.column_stack([outline[:, ::-1], np.full(len(outline), index)]) @ axes.T + mask.GetOrigin()
            contour = dataset(
                ContourImageSequence=[image], ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points)
            )
            text = "\\".join(map("{:.3f}".format, points.flat)).encode()
            contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))  # as in `copied`
            contours.append(contour)
    frame = header.FrameOfReferenceUID
    structures.update(
        dataset(
            SOPClassUID=RTStructureSetStorage,
            Modality="RTSTRUCT",
            SeriesDescription=header.SeriesDescription,
            SeriesNumber=header.SeriesNumber,
            FrameOfReferenceUID=frame,
            StructureSetLabel=name[:16],
            StructureSetDate=structures.InstanceCreationDate,
            StructureSetTime=structures.InstanceCreationTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[frame_of_series(header, images)],
            StructureSetROISequence=[
                dataset(
                    ROINumber=1, ReferencedFrameOfReferenceUID=frame, ROIName=name, ROIGenerationAlgorithm="AUTOMATIC"
                )
            ],
            ROIContourSequence=[dataset(ReferencedROINumber=1, ROIDisplayColor=_ORANGE)],
            RTROIObservationsSequence=[
                dataset(ObservationNumber=1, ReferencedROINumber=1, RTROIInterpretedType="CONTROL", ROIInterpreter=None)
            ],
        )
    )
    if contours:
        structures.ROIContourSequence[0].ContourSequence = contours
    add_empty(structures, "OperatorsName")
    save(structures, path)


def outlines(plane: np.ndarray) -> Iterator[np.ndarray]:
    """Polygons of (row, column) along the pixels' edges. None is nested, which systems read differently."""
    parts, _ = ndimage.label(plane)
    for label, box in enumerate(ndimage.find_objects(parts), 1):
        part, corner = parts[box] == label, np.array([box[0].start, box[1].start])
        air, count = ndimage.label(np.pad(~part, 1, constant_values=True))
        if count == 1:
            yield _traced(part) + corner
            continue
        row = int(np.argmax((air > 1).any(1))) - 1  # A cut along the top of a hole opens it.
        for first, last in ((0, row), (row, len(part))):
            yield from (outline + corner + (first, 0) for outline in outlines(part[first:last]))


def _traced(part: np.ndarray) -> np.ndarray:
    """The corners of one region without holes. Sorted by row or by column, they pair up into its edges."""
    padded = np.pad(part, 1)
    corners = np.argwhere(padded[1:, 1:] ^ padded[1:, :-1] ^ padded[:-1, 1:] ^ padded[:-1, :-1])
    by_column = np.lexsort(corners.T)
    along_column = by_column[np.argsort(by_column) ^ 1]
    order, at = [], 0
    for _ in range(len(corners) // 2):
        order += [at, at ^ 1]
        at = along_column[at ^ 1]
    return corners[order] - 0.5
