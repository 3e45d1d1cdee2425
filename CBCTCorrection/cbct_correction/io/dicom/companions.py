"""The structure sets and registrations that belong to a scan, and their copies for a new series."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset, uid

from cbct_correction.io.dicom.attributes import begin_series, is_ours, reference, save
from cbct_correction.io.dicom.copying import Successors, copied
from cbct_correction.io.dicom.files import DicomStore, files_under
from cbct_correction.io.dicom.objects import CONTENT, is_cut, items, referenced_images, referenced_series
from cbct_correction.io.dicom.registrations import finish_registration
from cbct_correction.io.dicom.rtstruct import contour_points
from cbct_correction.io.dicom.rtstruct_writing import finish_structure_set
from cbct_correction.io.dicom.series import cut_file_error, storage_class
from cbct_correction.io.dicom.slices import DicomSlice
from cbct_correction.io.reading import Volume
from cbct_correction.options.correction import EquipmentOptions

_OF_THE_ORIGINAL = ("InstanceCreatorUID", "ReviewDate", "ReviewTime", "ReviewerName", "DeviceUID", "GantryID")


def is_companion(header: Dataset) -> bool:
    return storage_class(header) in CONTENT and not is_ours(header)


def names_of(image: Dataset) -> set[str]:
    """The UIDs by which a companion can point at this image."""
    return {str(image.get(key) or "") for key in ("SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")} - {""}


def examine(companion: Dataset) -> tuple[set[str], bool]:
    """The UIDs that a freshly read companion points at, as far as they are certain, and whether its file is cut."""
    cut = is_cut(companion)
    return set() if cut and "ROIContourSequence" not in companion else _targets(companion), cut


def _targets(companion: Dataset) -> set[str]:
    """Scans can share a frame of reference, so that counts only where no images are named."""
    frames = {roi.get("ReferencedFrameOfReferenceUID") for roi in items(companion, "StructureSetROISequence")}
    found = referenced_series(companion) or frames
    matches = [*items(companion, "RegistrationSequence"), *items(companion, "DeformableRegistrationSequence")]
    matched = [item.get("FrameOfReferenceUID") or item.get("SourceFrameOfReferenceUID") for item in matches]
    for item, frame in zip(matches, matched, strict=True):
        found |= referenced_images(item) or {frame}
    if matches and companion.get("FrameOfReferenceUID") not in matched:
        found.add(companion.get("FrameOfReferenceUID"))  # The frame that is registered to need not have an item.
    return {str(target) for target in found if target}


def find_companions(scan: Volume) -> tuple[list[Dataset], list[str]]:
    """The companions of a DICOM scan, and a note that lists whatever else lies with it."""
    source = scan.source or ()
    images, names = {piece.file for piece in source}, set().union(*(names_of(piece.header) for piece in source))
    companions: dict[str, Dataset] = {}
    others: dict[object, str] = {}
    with DicomStore(scan.path, scan.files) as store:
        files = store.loose_files() + (store.zipped_files() if source[0].file.member else [])
        for file in (file for file in files if file not in images):
            header = store.read(file, pixels=False)
            targets, cut = examine(header) if is_companion(header) else (set(), False)
            if cut and (targets & names or not targets):
                raise cut_file_error(store, file)
            if targets & names:
                companions.setdefault(header.SOPInstanceUID, header)
            elif header.get("SOPInstanceUID") not in names and "DirectoryRecordSequence" not in header:
                others[header.get("SOPInstanceUID") or file] = _what_is(header)
    if not scan.files:
        unknown = set(files_under(scan.path)) - {file.path for file in files}
        others |= {path: "not DICOM" for path in unknown if not path.name.startswith(".")}
    listed = ", ".join(f"{count} {kind}" for kind, count in sorted(Counter(others.values()).items()))
    note = f"Files that lie with the scan and were not carried over: {listed}."
    return list(companions.values()), [note] if others else []


def _what_is(header: Dataset) -> str:
    """Without names or descriptions, which can identify the patient."""
    modality = str(header.get("Modality") or "DICOM of unknown kind")
    if is_ours(header):
        return f"{modality} of an earlier export"
    if is_companion(header) or modality == "CT":
        return f"{modality} of another series"
    return f"{modality} in a vendor's own format" if modality in ("REG", "RTSTRUCT") else modality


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
        self._new_frame = not source[0].get("FrameOfReferenceUID")
        self.notes: list[str] = []
        """A sentence for each structure that lost a damaged contour."""

    def write(self, original: Dataset, folder: Path, number: int) -> str:
        """Returns the modality of the copy."""
        self._drop_damaged_contours(original)
        copy = copied(original, self._successors)
        if self._new_frame:
            self._move_to_new_frame(copy)
        for keyword in _OF_THE_ORIGINAL:
            copy.pop(keyword, None)
        begin_series(copy, self._equipment)
        copy.SeriesDescription = self._header.SeriesDescription
        if original.SOPClassUID == uid.RTStructureSetStorage:
            copy.PredecessorStructureSetSequence = [reference(original)]
            finish_structure_set(copy, self._header, self._images)
        else:
            finish_registration(copy)
        save(copy, folder / f"{copy.Modality}.{number}.dcm")
        return copy.Modality

    def _drop_damaged_contours(self, original: Dataset) -> None:
        names = {roi.get("ROINumber"): roi.get("ROIName") for roi in items(original, "StructureSetROISequence")}
        for drawn in items(original, "ROIContourSequence"):
            contours = list(items(drawn, "ContourSequence"))
            drawn.ContourSequence = sound = [contour for contour in contours if len(contour_points(contour))]
            if lost := len(contours) - len(sound):
                name = names.get(number := drawn.get("ReferencedROINumber")) or f"ROI {number}"
                self.notes.append(f"{lost} of the {len(contours)} contours of '{name}' are damaged, and were left out.")
            if not sound:
                del drawn.ContourSequence  # It may be absent, but not empty.

    def _move_to_new_frame(self, copy: Dataset) -> None:
        """An anonymiser took the frame of reference from the images, and may have left it in their companions."""
        frame, images = self._header.FrameOfReferenceUID, {image.ReferencedSOPInstanceUID for image in self._images}
        for roi in items(copy, "StructureSetROISequence"):
            roi.ReferencedFrameOfReferenceUID = frame
        for item in items(copy, "RegistrationSequence"):
            if referenced_images(item) & images:
                if item.get("FrameOfReferenceUID") == copy.get("FrameOfReferenceUID"):
                    copy.FrameOfReferenceUID = frame
                item.FrameOfReferenceUID = frame
