"""Reads and writes rigid DICOM Spatial Registrations (PS3.3 C.20.2).

Each item of one has a matrix from some images, or from a whole frame of reference, into the registration's own frame.
"""

from collections.abc import Callable
from functools import reduce
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import SpatialRegistrationStorage

from cbct_correction.io.dicom.attributes import add_empty, dataset, decimal, save
from cbct_correction.io.dicom.copying import derived_object
from cbct_correction.io.dicom.objects import items, referenced_images
from cbct_correction.io.dicom.series_uids import SeriesUids
from cbct_correction.options.correction import EquipmentOptions


def matching_items(registration: Dataset, scan: SeriesUids, reference: SeriesUids) -> tuple[Dataset, Dataset] | None:
    """The registration's items for `scan` and for `reference`, or None if it does not join the two.

    An item is known by the images that it names, and only then by its frame of reference, which scans can share.
    """
    left = list(items(registration, "RegistrationSequence"))
    frames, own_frame = [item.get("FrameOfReferenceUID") for item in left], registration.get("FrameOfReferenceUID")
    if len(left) == 1 or (all(frames) and own_frame not in frames):
        left.append(dataset(FrameOfReferenceUID=own_frame))  # The registration's own frame need not have an item.

    def take(fits: Callable[[Dataset], object]) -> Dataset | None:
        return next((left.pop(index) for index, item in enumerate(left) if fits(item)), None)

    def may_be_scan(item: Dataset) -> bool:
        """If both scans share a frame, an item with no images is the scan's only once the reference has its own."""
        nameless = "MatrixRegistrationSequence" in item and not referenced_images(item)
        return scan.frame != reference.frame or bool(second and nameless)

    first = take(lambda item: referenced_images(item) & scan.images)
    second = take(lambda item: referenced_images(item) & reference.images)
    first = first or take(lambda item: item.get("FrameOfReferenceUID") == scan.frame and may_be_scan(item))
    second = second or take(lambda item: item.get("FrameOfReferenceUID") == reference.frame)
    if len(left) == 1:  # It stands for whichever of the two is not DICOM.
        first, second = first if scan else left[0], second if reference else left[0]
    return (first, second) if first and second else None


def matrix_of(item: Dataset) -> np.ndarray:
    """From the item's images or frame into the registration's own frame."""
    steps = items(item, "MatrixRegistrationSequence", "MatrixSequence")
    matrices = [np.asarray(step.FrameOfReferenceTransformationMatrix, float).reshape(4, 4) for step in steps]
    return reduce(np.matmul, reversed(matrices), np.eye(4))  # The first is applied first.


def write_registration(matrix: np.ndarray, scan: Dataset, ct: Dataset, equipment: EquipmentOptions, path: Path) -> None:
    """`matrix` moves the CT onto the scan. Each is given by a slice's header, and they have different frames."""

    def item(header: Dataset, into_ct: np.ndarray) -> Dataset:
        step = dataset(FrameOfReferenceTransformationMatrixType="RIGID")
        step.FrameOfReferenceTransformationMatrix = list(map(decimal, into_ct.ravel().tolist()))
        steps = dataset(MatrixSequence=[step], RegistrationTypeCodeSequence=[])
        return dataset(FrameOfReferenceUID=header.FrameOfReferenceUID, MatrixRegistrationSequence=[steps])

    instance = derived_object(ct, equipment, ["FrameOfReferenceUID"], SOPClassUID=SpatialRegistrationStorage)
    instance.ContentDate, instance.ContentTime = instance.InstanceCreationDate, instance.InstanceCreationTime
    instance.RegistrationSequence = [item(ct, np.eye(4)), item(scan, np.linalg.inv(matrix))]
    finish_registration(instance)
    save(instance, path)


def finish_registration(instance: Dataset) -> None:
    """Adds what the standard requires of a new or copied registration."""
    instance.Modality, instance.InstanceNumber = "REG", instance.get("InstanceNumber") or 1
    instance.ContentLabel = instance.get("ContentLabel") or "REGISTRATION"
    add_empty(instance, "ContentDescription", "ContentCreatorName", "Laterality")
    instance.pop("BodyPartExamined", None)  # With some of its values, Laterality is forbidden.
