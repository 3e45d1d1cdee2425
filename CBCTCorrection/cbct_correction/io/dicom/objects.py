"""Finds DICOM objects that are not images, such as structure sets and registrations, and looks into them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from cbct_correction.io.dicom.files import DicomFile, DicomStore
from cbct_correction.io.dicom.series import storage_class
from cbct_correction.io.formats import folder_of

CONTENT: dict[str, str] = {
    uid.RTStructureSetStorage: "ROIContourSequence",
    uid.SpatialRegistrationStorage: "RegistrationSequence",
    uid.DeformableSpatialRegistrationStorage: "DeformableRegistrationSequence",
}
"""By SOP class, the sequence that holds an object's content."""
_UNDEFINED_LENGTH = 0xFFFFFFFF


def read_objects(path: Path, sop_class: str, files: Sequence[DicomFile] = ()) -> list[Dataset]:
    """The objects of `sop_class` in a file, folder or zip archive, or among `files`, each once.

    They are chosen by SOP class, because vendors give their own formats the same modality.
    """
    with DicomStore(folder_of(path), files) as store:
        headers = (store.read(file, pixels=False) for file in store.loose_files() or store.zipped_files())
        return list({h.get("SOPInstanceUID"): h for h in headers if storage_class(h) == sop_class}.values())


def items(holder: Dataset, *keywords: str) -> Iterator[Dataset]:
    """The items of a sequence, or of sequences within its items. One that is missing counts as empty."""
    for item in holder.get(keywords[0]) or []:
        yield from items(item, *keywords[1:]) if keywords[1:] else [item]


def is_cut(instance: Dataset) -> bool:
    """Whether the object's file was cut short, which pydicom reads without complaint.

    Call it before any attribute is used, because pydicom then forgets the length that the file stated.
    """
    raw = (element for element in instance.values() if isinstance(element, RawDataElement))
    short = any(element.length not in (len(element.value or b""), _UNDEFINED_LENGTH) for element in raw)
    return short or (storage_class(instance) in CONTENT and CONTENT[storage_class(instance)] not in instance)


def referenced_series(structures: Dataset) -> set[str]:
    """The UIDs of the series that a structure set was drawn on."""
    nested = ("ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence")
    return {str(found) for item in items(structures, *nested) if (found := item.get("SeriesInstanceUID"))}


def referenced_images(item: Dataset) -> set[str]:
    """The UIDs of the images that an item of a registration names."""
    return {str(image.get("ReferencedSOPInstanceUID")) for image in items(item, "ReferencedImageSequence")}
