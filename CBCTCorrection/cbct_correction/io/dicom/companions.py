"""Finds a scan's companions: the structure sets and registrations that refer to it."""

from collections import Counter

from pydicom import Dataset

from cbct_correction.io.dicom.attributes import is_ours
from cbct_correction.io.dicom.files import DicomStore, files_under
from cbct_correction.io.dicom.objects import CONTENT, is_cut, items, referenced_images, referenced_series
from cbct_correction.io.dicom.series import cut_file_error, storage_class
from cbct_correction.io.reading import Volume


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
    """The UIDs that it refers to. Scans can share a frame of reference, so a frame counts only if no image is named."""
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
    """Its kind, for a note. Names and descriptions are left out, as they can identify the patient."""
    modality = str(header.get("Modality") or "DICOM of unknown kind")
    if is_ours(header):
        return f"{modality} of an earlier export"
    if is_companion(header) or modality == "CT":
        return f"{modality} of another series"
    return f"{modality} in a vendor's own format" if modality in ("REG", "RTSTRUCT") else modality
