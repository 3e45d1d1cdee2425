"""Finds the scans and the radiotherapy objects under a folder. It keeps the names of their files, and no voxel."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydicom import Dataset

from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind, kind_of, scanner_of
from cbct_correction.datasets.names import date_in, split_path
from cbct_correction.errors import CBCTError
from cbct_correction.io.archives import is_archive, open_archive, unpacked
from cbct_correction.io.atomic import DRAFT_PREFIX
from cbct_correction.io.dicom.attributes import is_ours
from cbct_correction.io.dicom.companions import examine, is_companion, names_of
from cbct_correction.io.dicom.files import DicomFile, DicomStore, damage_as_error
from cbct_correction.io.dicom.series import cut_file_error, is_ct_slice, is_cut_in_header, series_uid
from cbct_correction.io.formats import folder_of, image_extension
from cbct_correction.io.image_files import read_record
from cbct_correction.io.quiet import quietly
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress, silent

_PARTIAL = "Slices are missing or damaged: another folder holds more of the same series."
_MOMENTS = ("Acquisition", "Series", "Content", "Study")
"""The study's date comes last: treatment machines file their scans under the planning CT's study."""


@dataclass
class _SeriesPart:
    """The slices of one series that lie in one folder."""

    scan: FoundScan
    files: list[DicomFile] = field(default_factory=list)
    uid_hashes: set[int] = field(default_factory=set)
    """Hashes of the UIDs by which other objects can refer to it, which take less memory than the UIDs."""


class Survey:
    """Searches a folder at any depth, with its links and zip archives. An archive or a DICOMDIR may stand for it.

    Whatever lies in the folder `without`, such as a command's own results, is passed over.
    """

    def __init__(
        self, inputs: Path, scanners: BatchOptions, progress: Progress = silent, without: Path | None = None
    ) -> None:
        self.root = folder_of(inputs)
        if not (self.root.is_dir() or is_archive(self.root)):
            raise CBCTError(f"'{inputs}' is not a folder or a zip archive.")
        self.scans: list[FoundScan] = []
        self.objects: dict[str, list[DicomFile]] = defaultdict(list)
        """The DICOM files that are no CT images, by Modality."""
        self.problems: dict[Path, str] = {}
        """What could not be read and belongs to no scan, by folder."""
        self._scanners = scanners
        self._series: dict[str, dict[Path, _SeriesPart]] = defaultdict(dict)
        self._companions: dict[int, list[DicomFile]] = defaultdict(list)
        self._others: dict[Path, list[DicomFile]] = defaultdict(list)
        """Plans, doses and the like by folder, which an export lists as not carried over."""
        self._damaged: dict[Path, list[tuple[DicomFile, str]]] = defaultdict(list)
        paths = list(self._walk(without)) if self.root.is_dir() else [self.root]
        for count, path in enumerate(paths):
            progress(count / len(paths), "Looking for scans")
            try:
                with quietly():
                    self._add(path)
            except (CBCTError, OSError) as error:
                # Its folder, because exports name their files after the patient.
                self._unreadable(path if is_archive(path) else path.parent, error)
        self._assemble()

    def _walk(self, without: Path | None) -> Iterator[Path]:
        visited = {without.resolve()} if without else set()
        for folder, folders, names in os.walk(
            self.root, onerror=lambda error: self._unreadable(Path(error.filename), error), followlinks=True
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
            names = split_path(relative := path.relative_to(self.root))[1]
            kind = kind_of(names, corrected=bool(read_record(path)))
            self.scans.append(FoundScan(path, relative, kind, day=date_in(names)))
            return
        if is_archive(path) and any(_is_named_cbct(name) for name in _member_names(path)):
            self.problems[path] = "Image files are not read inside this zip archive; unpack it."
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
            parts = self._series[series_uid(header)]
            if place not in parts:
                parts[place] = _SeriesPart(self._described(place, header))
            parts[place].files.append(file)
            parts[place].uid_hashes.update(map(hash, names_of(header)))
            return not is_cut_in_header(header)
        if header.get("Modality", "CT") != "CT":
            self.objects[str(header.Modality)].append(file)
            self._others[place] += [file] * (not is_companion(header))
        if is_companion(header):
            targets, cut = examine(header)
            for target in targets:
                self._companions[hash(target)].append(file)
            return bool(targets) or not cut
        return not is_cut_in_header(header)

    def _described(self, place: Path, header: Dataset) -> FoundScan:
        def text(keyword: str) -> str:
            return str(header.get(keyword) or "").strip()

        names = split_path(relative := place.relative_to(self.root))[1]
        moments = [text("AcquisitionDateTime"), *(text(f"{of}Date")[:8] + text(f"{of}Time") for of in _MOMENTS)]
        moment = next((moment for moment in moments if date_in([moment[:8]])), "")
        return FoundScan(
            place,
            relative,
            kind_of(names, header, self._scanners, is_ours(header)),
            series_uid(header),
            scanner_of(header),
            scanner_known=kind_of((), header, self._scanners) is not Kind.UNDECIDED,
            patient_id=text("PatientID"),
            born=text("PatientBirthDate"),
            day=date_in([moment[:8], *names]),
            time=moment[8:],
            frame=text("FrameOfReferenceUID"),
            instance=text("SOPInstanceUID"),
        )

    def _assemble(self) -> None:
        claimed = set()
        for by_place in self._series.values():
            for place, part in by_place.items():
                part.files += [file for file, _ in self._damaged.get(place, ())] + self._others.get(place, [])
                if part.scan.kind is Kind.CBCT:
                    claimed.add(place)
            for whole in self._whole_series(by_place):
                companions = {file for uid in whole.uid_hashes for file in self._companions.get(uid, ())}
                self.scans.append(replace(whole.scan, files=(*whole.files, *sorted(companions, key=str))))
        self._series.clear()
        self.problems |= {place: found[0][1] for place, found in self._damaged.items() if place not in claimed}
        self.scans.sort(key=lambda scan: (scan.place, scan.series))

    def _whole_series(self, parts: dict[Path, _SeriesPart]) -> list[_SeriesPart]:
        """Each folder that holds all of a series. If none does, the series is spread over them."""
        uid_hashes = set().union(*(part.uid_hashes for part in parts.values()))
        first = next(iter(parts.values())).scan
        if whole := {place: part for place, part in parts.items() if part.uid_hashes == uid_hashes}:
            self.problems |= {place: _PARTIAL for place in parts.keys() - whole if first.kind is Kind.CBCT}
            return list(whole.values())
        place = Path(os.path.commonpath(list(parts)))
        files = [file for part in parts.values() for file in part.files]
        return [_SeriesPart(replace(first, place=place, relative=place.relative_to(self.root)), files, uid_hashes)]


def searchable(inputs: Path) -> AbstractContextManager[Path]:
    """The folder or archive to survey for `inputs`. An archive of image files or other archives is unpacked."""
    names = _member_names(inputs) if is_archive(inputs) else []
    must_unpack = any(image_extension(name) or name.suffix.lower() == ".zip" for name in names)
    return unpacked(inputs) if must_unpack else nullcontext(inputs)


def _member_names(path: Path) -> list[Path]:
    with open_archive(path) as archive:
        return list(map(Path, archive.namelist()))


def _is_named_cbct(relative: Path) -> bool:
    return bool(image_extension(relative)) and kind_of(split_path(relative)[1]) is Kind.CBCT


def _place_of(file: DicomFile) -> Path:
    # An archive's member can have any name, and must not lead the mirrored folder out of the output folder.
    inner = (file.member or "").replace("\\", "/").replace(":", "_").split("/")[:-1]
    return file.path.joinpath(*(part for part in inner if part.strip(". "))) if file.member else file.path.parent
