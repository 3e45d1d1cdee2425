"""Writes a DICOM RT Structure Set (PS3.3 C.8.8.5 to C.8.8.8) on a series that we wrote."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.uid import RTStructureSetStorage

from cbct_correction.image.grid import VoxelGrid, transformed
from cbct_correction.image.structure import Structure
from cbct_correction.io.dicom.attributes import add_empty, dataset, decimal, save, set_contour_data
from cbct_correction.io.dicom.copying import derived_object
from cbct_correction.io.dicom.objects import items
from cbct_correction.options.correction import EquipmentOptions

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_TYPES = {"target": "PTV", "organ": "ORGAN", "body": "EXTERNAL", "support": "SUPPORT", "bolus": "BOLUS"}


def write_structures(
    structures: Sequence[Structure],
    label: str,
    grid: VoxelGrid,
    header: Dataset,
    images: list[Dataset],
    equipment: EquipmentOptions,
    path: Path,
) -> None:
    """`images` refers to the slices of `grid`, in order, in the series of `header`."""
    instance = derived_object(header, equipment, SOPClassUID=RTStructureSetStorage, StructureSetLabel=label[:16])
    names, codec = "".join(one.name for one in structures), convert_encodings(instance.SpecificCharacterSet)[-1]
    if names.encode(codec, "ignore").decode(codec) != names:  # The plan's alphabet need not be the scan's.
        instance.SpecificCharacterSet = "ISO_IR 192"
    instance.StructureSetDate, instance.StructureSetTime = instance.InstanceCreationDate, instance.InstanceCreationTime
    instance.StructureSetROISequence, instance.ROIContourSequence, instance.RTROIObservationsSequence = [], [], []
    for number, structure in enumerate(structures, 1):
        roi = dataset(ROINumber=number, ROIName=structure.name[:64], ROIGenerationAlgorithm="AUTOMATIC")
        drawn = dataset(ReferencedROINumber=number, ROIDisplayColor=list(structure.colour))
        observation = dataset(ObservationNumber=number, ReferencedROINumber=number)
        observation.RTROIInterpretedType = structure.interpreted_type or _TYPES.get(structure.kind, "CONTROL")
        if structure.description:
            roi.ROIDescription = structure.description
        if contours := list(_contours(structure, grid, images)):
            drawn.ContourSequence = contours
        if structure.density is not None:
            observation.ROIPhysicalPropertiesSequence = [
                dataset(ROIPhysicalProperty="REL_ELEC_DENSITY", ROIPhysicalPropertyValue=decimal(structure.density))
            ]
        instance.StructureSetROISequence.append(roi)
        instance.ROIContourSequence.append(drawn)
        instance.RTROIObservationsSequence.append(observation)
    finish_structure_set(instance, header, images)
    save(instance, path)


def finish_structure_set(instance: Dataset, header: Dataset, images: list[Dataset]) -> None:
    """Places a new or copied set on `images`, the series of `header`, and adds what the standard requires of it."""
    frame = instance.FrameOfReferenceUID = header.FrameOfReferenceUID
    instance.Modality, instance.ApprovalStatus = "RTSTRUCT", "UNAPPROVED"  # Nobody has reviewed it on these images.
    add_empty(instance, "OperatorsName", "StructureSetDate", "StructureSetTime")
    rois = list(items(instance, "StructureSetROISequence"))
    for roi in rois:
        roi.ReferencedFrameOfReferenceUID = roi.get("ReferencedFrameOfReferenceUID") or frame
        add_empty(roi, "ROIName", "ROIGenerationAlgorithm")
    if not instance.get("RTROIObservationsSequence"):
        instance.RTROIObservationsSequence = [
            dataset(ObservationNumber=roi.ROINumber, ReferencedROINumber=roi.ROINumber) for roi in rois
        ]
    for observation in instance.RTROIObservationsSequence:
        add_empty(observation, "RTROIInterpretedType", "ROIInterpreter")
    series = dataset(SeriesInstanceUID=header.SeriesInstanceUID, ContourImageSequence=images)
    study = dataset(ReferencedSOPClassUID=_STUDY_CLASS, ReferencedSOPInstanceUID=header.StudyInstanceUID)
    study.RTReferencedSeriesSequence = [series]
    others = sorted({roi.ReferencedFrameOfReferenceUID for roi in rois} - {frame})
    instance.ReferencedFrameOfReferenceSequence = [
        dataset(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study]),
        *(dataset(FrameOfReferenceUID=other) for other in others),
    ]


def _contours(structure: Structure, grid: VoxelGrid, images: list[Dataset]) -> Iterator[Dataset]:
    for index, (polygons, image) in enumerate(zip(structure.polygons_on(grid), images, strict=True)):
        for polygon in polygons:
            points = transformed(grid.to_world, np.insert(polygon, 2, index, axis=1))
            yield _contour(points, ContourGeometricType="CLOSED_PLANAR", ContourImageSequence=[image])
    yield from (_contour(point[None], ContourGeometricType="POINT") for point in structure.points)


def _contour(points: np.ndarray, **attributes: object) -> Dataset:
    contour = dataset(NumberOfContourPoints=len(points), **attributes)
    set_contour_data(contour, map("{:.3f}".format, points.ravel().tolist()))
    return contour
