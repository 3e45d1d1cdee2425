"""Groups DICOM files into series and picks the CT series to read."""

from collections import Counter, defaultdict

from pydicom import Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.files import DicomFile, DicomStore
from cbct_correction.io.formats import EXTENSIONS

Series = list[tuple[DicomFile, Dataset]]

_CT_STORAGE = "1.2.840.10008.5.1.4.1.1.2"
_MODALITY_NAMES = {"PT": "PET", "RTDOSE": "dose", "CT": "CT scouts or screenshots"}


def choose_series(store: DicomStore, choice: str | int | None) -> Series:
    """The files and headers of the only CT series in `store`, or of the one that `choice` names."""
    headers = [(file, store.read(file, pixels=False)) for file in store.loose_files()]
    # Archives come second: one beside loose images is a backup of them, or something else altogether.
    if not any(header.get("Modality") == "CT" for _, header in headers):
        headers += [(file, store.read(file, pixels=False)) for file in store.zipped_files()]
    by_uid: dict[str, Series] = defaultdict(list)
    for file, header in headers:
        if is_ct_slice(header):
            by_uid[series_uid(header)].append((file, header))
    chosen = _choose(list(by_uid.values()), choice) if by_uid else []
    uid = series_uid(chosen[0][1]) if chosen else None
    for file, header in headers:
        # The UID may itself be cut, or lost.
        if is_cut_in_header(header) and (uid is None or uid.startswith(series_uid(header))):
            raise cut_file_error(store, file)
    if not chosen:
        raise _no_ct_error([header for _, header in headers])
    # A copy that failed leaves such files. If they held the first or last slices, no gap shows it.
    if len(chosen) > 1 and next(store.blank_files([file for file, _ in chosen]), None):
        raise CBCTError("A file among the slices is empty, so the series is cut short; export or copy it again.")
    return chosen


def cut_file_error(store: DicomStore, file: DicomFile) -> CBCTError:
    # The file is described by its size, because exports name their files after the patient.
    return CBCTError(f"A DICOM file of {store.size(file):,} bytes is cut short or damaged; export the series again.")


def series_uid(header: Dataset) -> str:
    return str(header.get("SeriesInstanceUID") or "")


def is_ct_slice(header: Dataset) -> bool:
    """False for what scanners add to a CT series: scouts, dose pages and screenshots."""
    placed = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
    return (
        header.get("Modality") == "CT"
        and "PixelRepresentation" in header
        and (placed or _CT_STORAGE in str(header.get("SOPClassUID")))
        and "LOCALIZER" not in (header.get("ImageType") or ())
    )


def storage_class(header: Dataset) -> str:
    meta = getattr(header, "file_meta", Dataset())
    return str(meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")


def is_cut_in_header(header: Dataset) -> bool:
    """Whether it may be a CT slice whose file ends before its pixels are described."""
    storage = storage_class(header)
    may_be_ct = _CT_STORAGE.startswith(storage) or storage.startswith(_CT_STORAGE + ".")
    return may_be_ct and "PixelRepresentation" not in header


def _slice_count(series: Series) -> int:
    return sum(int(header.get("NumberOfFrames") or 1) for _, header in series)


def _choose(found: list[Series], choice: str | int | None) -> Series:
    stacks = [series for series in found if _slice_count(series) > 1] or found
    labelled = _labelled(stacks)
    if choice is None and len(stacks) == 1:
        return stacks[0]
    for label, series in labelled.items():
        if str(choice) in (label, series_uid(series[0][1])):
            return series
    listing = "; ".join(f"{label} ({_describe(series)})" for label, series in labelled.items())
    problem = f"There are {len(stacks)} CT series" if choice is None else f"There is no CT series '{choice}'"
    raise CBCTError(f"{problem}. Choose a series: {listing}.")


def _labelled(found: list[Series]) -> dict[str, Series]:
    """Series by their number. Treatment machines give every scan the same one: those become 1.1, 1.2... by age."""

    def age(series: Series) -> list[str]:
        return [str(series[0][1].get(key) or "") for key in ("SeriesDate", "SeriesTime", "SeriesInstanceUID")]

    numbered = [(str(series[0][1].get("SeriesNumber") or 0), series) for series in sorted(found, key=age)]
    total = Counter(number for number, _ in numbered)
    seen: Counter[str] = Counter()
    labelled = {}
    for number, series in numbered:
        seen[number] += 1
        labelled[number if total[number] == 1 else f"{number}.{seen[number]}"] = series
    return labelled


def _describe(series: Series) -> str:
    """For a message, so without dates and free text, which can identify the patient."""
    header = series[0][1]
    maker = " ".join(str(header.get("Manufacturer") or "unknown maker").split())
    return f"{maker}, {_slice_count(series)} slices of {header.get('Columns')}x{header.get('Rows')}"


def _no_ct_error(headers: list[Dataset]) -> CBCTError:
    if not headers:
        return CBCTError(f"Found no DICOM files, and it is not a zip archive or an image file ({EXTENSIONS}).")
    modalities = {str(header.get("Modality") or "") for header in headers} - {""}
    names = sorted(_MODALITY_NAMES.get(code, code) for code in modalities)
    return CBCTError(f"Found no CT series, only {', '.join(names) or 'DICOM files without images'}.")
