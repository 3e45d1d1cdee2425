"""Finds the scans under a folder. It keeps the names of their files, what pairs them with a CT, and no voxel."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from pydicom import Dataset

from cbct_correction.datasets.kinds import Kind, kind_of_file, kind_of_series, scanner_of
from cbct_correction.datasets.names import date_in
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX
from cbct_correction.io.dicom.companions import examine, is_companion, names_of
from cbct_correction.io.dicom.files import DicomFile, DicomStore, damage_as_error
from cbct_correction.io.dicom.series import cut_file_error, is_ct_slice, is_cut_in_header, series_uid
from cbct_correction.io.formats import image_extension
from cbct_correction.io.quiet import quietly
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress

_PARTIAL = "Slices are missing or damaged: another folder holds more of the same series."
_DATES = ("AcquisitionDateTime", "AcquisitionDate", "SeriesDate", "ContentDate", "StudyDate")
"""The study's comes last: treatment machines file their scans under the planning CT's study."""


@dataclass
class FoundScan:
    place: Path
    """The folder or image file. A zip archive counts as a folder."""
    kind: Kind
    series: str = ""
    scanner: str = ""
    patient_id: str = field(default="", repr=False)
    day: date | None = field(default=None, repr=False)
    frame: str = ""
    born: str = field(default="", repr=False)
    files: list[DicomFile] = field(default_factory=list)
    """Its slices, its structure sets and registrations, and any damaged file that may be one of those."""
    names: set[int] = field(default_factory=set)
    """Hashes of the UIDs that it goes by, which take less room than the UIDs."""


class Survey:
    def __init__(self, inputs: Path, options: BatchOptions, progress: Progress) -> None:
        self.scans: list[FoundScan] = []
        self.problems: dict[Path, str] = {}
        """What could not be read and belongs to no scan, by folder."""
        self._options = options
        self._series: dict[str, dict[Path, FoundScan]] = defaultdict(dict)
        self._companions: dict[int, list[DicomFile]] = defaultdict(list)
        self._damaged: dict[Path, list[tuple[DicomFile, str]]] = defaultdict(list)
        paths = list(self._walk(inputs))
        for count, path in enumerate(paths):
            progress(count / len(paths), "Looking for scans")
            try:
                with quietly():
                    self._add(path)
            except (CBCTError, OSError) as error:
                # Its folder, because exports name their files after the patient.
                self._unreadable(path if path.suffix.lower() == ".zip" else path.parent, error)
        self._assemble()

    def _walk(self, inputs: Path) -> Iterator[Path]:
        visited = set()
        for folder, folders, names in os.walk(
            inputs, onerror=lambda error: self._unreadable(Path(error.filename), error), followlinks=True
        ):
            if (real := Path(folder).resolve()) in visited:  # Links can form a loop.
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(DRAFT_PREFIX))
            yield from (Path(folder, name) for name in sorted(names) if not name.startswith("._"))

    def _unreadable(self, place: Path, error: CBCTError | OSError) -> None:
        self.problems[place] = f"Cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)

    def _add(self, path: Path) -> None:
        if image_extension(path):
            self.scans.append(FoundScan(path, kind_of_file(path)))
            return
        with DicomStore(path) as store:
            for file in store.loose_files() + store.zipped_files():
                place = _place_of(file)
                try:
                    with damage_as_error("file"):
                        whole = self._add_dicom(file, place, store.read(file, pixels=False))
                except CBCTError:
                    whole = False
                if not whole:
                    self._damaged[place].append((file, str(cut_file_error(store, file))))

    def _add_dicom(self, file: DicomFile, place: Path, header: Dataset) -> bool:
        """False if the file is too damaged to tell which scan it belongs to."""
        if is_ct_slice(header):
            uid = series_uid(header)
            if place not in self._series[uid]:
                self._series[uid][place] = _first_of_series(place, kind_of_series(header, self._options), header)
            scan = self._series[uid][place]
            scan.files.append(file)
            scan.names.update(map(hash, names_of(header)))
        elif is_companion(header):
            targets, cut = examine(header)
            for target in targets:
                self._companions[hash(target)].append(file)
            return bool(targets) or not cut
        return not is_cut_in_header(header)

    def _assemble(self) -> None:
        claimed = set()
        for by_place in self._series.values():
            for part in by_place.values():
                part.files += [file for file, _ in self._damaged.get(part.place, ())]
                if part.kind is Kind.CBCT:
                    claimed.add(part.place)
            for scan in self._whole_scans(list(by_place.values())):
                scan.files += sorted({file for name in scan.names for file in self._companions.get(name, ())}, key=str)
                scan.names = set()
                self.scans.append(scan)
        self.problems |= {place: found[0][1] for place, found in self._damaged.items() if place not in claimed}
        self.scans.sort(key=lambda scan: (scan.place, scan.series))

    def _whole_scans(self, parts: list[FoundScan]) -> list[FoundScan]:
        """Each folder that holds all of a series. If none does, the series is spread over them."""
        names = set().union(*(part.names for part in parts))
        if whole := [part for part in parts if part.names == names]:
            self.problems |= {part.place: _PARTIAL for part in parts if part.names != names and part.kind is Kind.CBCT}
            return whole
        place = Path(os.path.commonpath([part.place for part in parts]))
        return [replace(parts[0], place=place, files=[file for part in parts for file in part.files], names=names)]


def _first_of_series(place: Path, kind: Kind, header: Dataset) -> FoundScan:
    patient_id, frame, born, *days = (
        str(header.get(key) or "").strip() for key in ("PatientID", "FrameOfReferenceUID", "PatientBirthDate", *_DATES)
    )
    day = date_in([text[:8] for text in days])
    return FoundScan(place, kind, series_uid(header), scanner_of(header), patient_id, day, frame, born)


def _place_of(file: DicomFile) -> Path:
    # An archive's member can have any name, and must not lead the mirrored folder out of the output folder.
    inner = (file.member or "").replace("\\", "/").replace(":", "_").split("/")[:-1]
    return file.path.joinpath(*(part for part in inner if part.strip(". "))) if file.member else file.path.parent
