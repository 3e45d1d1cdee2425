"""The structure sets and registrations that belong to a scan, and their copies for a new series."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from cbct_correction.io.dicom.attributes import add_empty, begin_series, dataset, is_ours, reference, save
from cbct_correction.io.dicom.copying import Successors, copied
from cbct_correction.io.dicom.files import DicomStore
from cbct_correction.io.dicom.objects import referenced_series
from cbct_correction.io.dicom.series import cut_file_error, storage_class
from cbct_correction.io.dicom.slices import DicomSlice
from cbct_correction.options.correction import EquipmentOptions

_LAST_REQUIRED: dict[str, str] = {
    uid.RTStructureSetStorage: "RTROIObservationsSequence",
    uid.SpatialRegistrationStorage: "RegistrationSequence",
    uid.DeformableSpatialRegistrationStorage: "DeformableRegistrationSequence",
}
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_OF_THE_ORIGINAL = ("InstanceCreatorUID", "ReviewDate", "ReviewTime", "ReviewerName", "DeviceUID", "GantryID")


def is_companion(header: Dataset) -> bool:
    return storage_class(header) in _LAST_REQUIRED and not is_ours(header)


def names_of(image: Dataset) -> set[str]:
    """The UIDs by which a companion can point at this image."""
    return {str(image.get(key) or "") for key in ("SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")} - {""}


def examine(companion: Dataset) -> tuple[set[str], bool]:
    """The UIDs that a freshly read companion points at, as far as they are certain, and whether its file is cut."""
    # pydicom reads a cut file without complaint, and forgets an element's length once it is used.
    raw = (element for element in companion.values() if isinstance(element, RawDataElement))
    short = any(element.length not in (len(element.value or b""), _UNDEFINED_LENGTH) for element in raw)
    cut = short or _LAST_REQUIRED[storage_class(companion)] not in companion
    return set() if cut and "ROIContourSequence" not in companion else _targets(companion), cut


def _targets(companion: Dataset) -> set[str]:
    """Scans can share a frame of reference, so that counts only where no images are named."""
    found = list(referenced_series(companion))
    if not found:
        found = [roi.get("ReferencedFrameOfReferenceUID") for roi in companion.get("StructureSetROISequence") or []]
    matches = companion.get("RegistrationSequence") or companion.get("DeformableRegistrationSequence") or []
    matched = [item.get("FrameOfReferenceUID") or item.get("SourceFrameOfReferenceUID") for item in matches]
    for item, frame in zip(matches, matched, strict=True):
        found += [image.get("ReferencedSOPInstanceUID") for image in item.get("ReferencedImageSequence", [])] or [frame]
    if matches and companion.get("FrameOfReferenceUID") not in matched:
        found.append(companion.get("FrameOfReferenceUID"))  # The frame that is registered to need not have an item.
    return {str(target) for target in found if target}


def find_companions(store: DicomStore, source: Sequence[DicomSlice]) -> Iterator[Dataset]:
    images = {piece.file for piece in source}
    names = set().union(*(names_of(piece.header) for piece in source))
    seen = set()
    for file in store.loose_files() + (store.zipped_files() if source[0].file.member else []):
        if file in images or not is_companion(header := store.read(file, pixels=False)):
            continue
        targets, cut = examine(header)
        if cut and (targets & names or not targets):
            raise cut_file_error(store, file)
        if targets & names and header.SOPInstanceUID not in seen:
            seen.add(header.SOPInstanceUID)
            yield header


class CompanionWriter:
    """Writes copies that point at `images`, the series of `header`. From `first` on, they succeed `source`."""

    def __init__(
        self,
        source: Sequence[DicomSlice],
        header: Dataset,
        images: list[Dataset],
        equipment: EquipmentOptions,
        first: int,
    ) -> None:
        by_source: dict[str, dict[int, Dataset]] = defaultdict(dict)
        for piece, image in zip(source, images[first : first + len(source)], strict=True):
            by_source[piece.header.SOPInstanceUID][piece.frame + 1] = image
        self._successors = Successors({source[0].header.SeriesInstanceUID: header.SeriesInstanceUID}, by_source)
        self._header, self._images, self._equipment = header, images, equipment

    def write(self, original: Dataset, folder: Path, number: int) -> str:
        """Returns the modality of the copy."""
        copy = copied(original, self._successors)
        for keyword in _OF_THE_ORIGINAL:
            copy.pop(keyword, None)
        begin_series(copy, self._equipment)
        copy.SeriesDescription = self._header.SeriesDescription
        if original.SOPClassUID == uid.RTStructureSetStorage:
            self._finish_structure_set(copy, original)
        else:
            copy.Modality, copy.InstanceNumber = "REG", copy.get("InstanceNumber") or 1
            add_empty(copy, "ContentDescription", "ContentCreatorName", "Laterality")
            copy.pop("BodyPartExamined", None)  # With some of its values, Laterality is forbidden.
        save(copy, folder / f"{copy.Modality}.{number}.dcm")
        return copy.Modality

    def _finish_structure_set(self, copy: Dataset, original: Dataset) -> None:
        header = self._header
        copy.Modality, copy.FrameOfReferenceUID = "RTSTRUCT", header.FrameOfReferenceUID
        copy.ApprovalStatus = "UNAPPROVED"  # Nobody has reviewed the contours on these images.
        copy.PredecessorStructureSetSequence = [reference(original)]
        # Contours may lie in further frames of reference, which must stay listed.
        others = {frame.get("FrameOfReferenceUID") for frame in copy.get("ReferencedFrameOfReferenceSequence") or []}
        copy.ReferencedFrameOfReferenceSequence = [
            frame_of_series(header, self._images),
            *(dataset(FrameOfReferenceUID=other) for other in sorted(others - {header.FrameOfReferenceUID, None})),
        ]
        add_empty(copy, "OperatorsName", "StructureSetDate", "StructureSetTime")
        for roi in copy.get("StructureSetROISequence") or []:
            add_empty(roi, "ROIName", "ROIGenerationAlgorithm")
        for observation in copy.RTROIObservationsSequence:
            add_empty(observation, "RTROIInterpretedType", "ROIInterpreter")


def frame_of_series(header: Dataset, images: list[Dataset]) -> Dataset:
    """The item by which a structure set names the series that it is drawn on."""
    series = dataset(SeriesInstanceUID=header.SeriesInstanceUID, ContourImageSequence=images)
    study = dataset(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=header.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    return dataset(FrameOfReferenceUID=header.FrameOfReferenceUID, RTReferencedStudySequence=[study])
