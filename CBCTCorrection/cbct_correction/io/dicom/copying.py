"""Makes new DICOM objects from old ones: a whole copy that refers to a new series, or one of the same study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.tag import BaseTag, Tag

from cbct_correction.io.dicom.attributes import MAX_DECIMAL_LENGTH, begin_series, dataset, decimal, set_contour_data
from cbct_correction.options.correction import EquipmentOptions

_CONTOUR_DATA = Tag("ContourData")
_SIGNATURE_GROUPS = (0x4FFE, 0xFFFA, 0xFFFC)
_PATIENT_GROUPS = (0x0010, 0x0012)
_OF_THE_STUDY = (
    "SpecificCharacterSet",
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
    "LongitudinalTemporalInformationModified",
)


@dataclass(frozen=True)
class Successors:
    """The new series and images that a copy refers to, in place of the source's."""

    series: Mapping[str, str] = field(default_factory=dict)
    """The new series' UID, by the source's."""
    images: Mapping[str, Mapping[int, Dataset]] = field(default_factory=dict)
    """By a source instance's UID and frame number, a reference to the new image."""


def derived_object(
    header: Dataset,
    equipment: EquipmentOptions,
    kept: Iterable[str] = ("FrameOfReferenceUID", "SeriesNumber", "SeriesDescription"),
    **attributes: Any,
) -> Dataset:
    """The first object of a new series. From `header` it takes only the patient, the study and what is `kept`."""
    listed = set(map(Tag, (*_OF_THE_STUDY, *kept)))
    tags = [tag for tag, _ in header.items() if tag in listed or tag.group in _PATIENT_GROUPS]
    made = copied(header, Successors(), tags)
    begin_series(made, equipment)
    made.update(dataset(**attributes))
    return made


def copied(source: Dataset, successors: Successors, tags: Iterable[BaseTag] | None = None) -> Dataset:
    """Leaves out private attributes, group lengths and signatures, which describe the original alone."""
    copy = Dataset()
    for tag in list(source.keys() if tags is None else tags):
        if tag.is_private or not tag.element or tag.group in _SIGNATURE_GROUPS:
            continue
        if tag == _CONTOUR_DATA and isinstance(text := source.get_item(tag).value, bytes):
            numbers = text.rstrip(b" \0").decode("ascii").split("\\")
            set_contour_data(copy, (n if len(n) <= MAX_DECIMAL_LENGTH else decimal(n) for n in numbers))
        elif (element := source[tag]).VR != "SQ":
            copy.add_new(tag, element.VR, _value(element, successors))
        elif (items := _items(element, successors)) or element.is_empty:
            copy.add_new(tag, "SQ", items)
    return copy


def _value(element: DataElement, successors: Successors) -> object:
    if element.VR == "DS" and element.VM:
        return [decimal(number) for number in (element.value if element.VM > 1 else [element.value])]
    if element.keyword == "SeriesInstanceUID":
        return successors.series.get(element.value, element.value)
    return element.value


def _items(sequence: DataElement, successors: Successors) -> list[Dataset]:
    named = [item for item in sequence.value if item.get("ReferencedSOPInstanceUID") in successors.images]
    if not named and sequence.keyword != "ContourImageSequence":
        return [copied(item, successors) for item in sequence.value]
    # A list of the source's images. Those that were not in the export have no successor.
    references = []
    for item in named:
        frames = successors.images[item.ReferencedSOPInstanceUID]
        numbers = np.ravel(item.get("ReferencedFrameNumber") or list(frames))
        references += [frames[number] for number in numbers if number in frames]
    return references
