"""Copies the standard attributes of a data set, and points its references at a new series."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.tag import BaseTag, Tag

from cbct_correction.io.dicom.attributes import MAX_DECIMAL_LENGTH, decimal

_CONTOUR_DATA = Tag("ContourData")
_SIGNATURE_GROUPS = (0x4FFE, 0xFFFA, 0xFFFC)


@dataclass(frozen=True)
class Successors:
    """What takes the place of the source in a copy."""

    series: Mapping[str, str] = field(default_factory=dict)
    images: Mapping[str, Mapping[int, Dataset]] = field(default_factory=dict)
    """By a source instance's UID and frame number, a reference to the new image."""


def copied(source: Dataset, successors: Successors, tags: Iterable[BaseTag] | None = None) -> Dataset:
    """Leaves out private attributes, group lengths and signatures, which describe the original alone."""
    copy = Dataset()
    for tag in list(source.keys() if tags is None else tags):
        if tag.is_private or not tag.element or tag.group in _SIGNATURE_GROUPS:
            continue
        if tag == _CONTOUR_DATA and isinstance(text := source.get_item(tag).value, bytes):
            # Parsing every coordinate would take seconds. Implicit VR does not record the change of type.
            copy.add_new(tag, "OB", _short_decimals(text))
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


def _short_decimals(text: bytes) -> bytes:
    numbers = text.rstrip(b" \0").split(b"\\")
    text = b"\\".join(n if len(n) <= MAX_DECIMAL_LENGTH else decimal(n.decode()).encode() for n in numbers)
    return text + b" " * (len(text) % 2)
