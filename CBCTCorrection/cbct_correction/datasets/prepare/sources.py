"""The scans under STUDIES, with what pairing needs to know of them. Much of that identifies the patient."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from cbct_correction.datasets import survey
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.names import date_in, kind_in, split_path
from cbct_correction.datasets.patients import names_a_patient
from cbct_correction.errors import CBCTError, cause_of
from cbct_correction.image.scan import Scan
from cbct_correction.io.dicom.files import DicomFile
from cbct_correction.io.formats import detached_data
from cbct_correction.io.image_files import read_record
from cbct_correction.io.quiet import quietly
from cbct_correction.io.reading import read_volume
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress, part_of


@dataclass(frozen=True)
class StudyScan:
    place: Path
    kind: Kind
    code: str
    """Stands for the scan wherever its name must not. It is the same in every run, wherever the scan lies."""
    folder: str
    """The patient, as the path names them."""
    patient_id: str = ""
    day: date | None = None
    series: str = ""
    scanner: str = ""
    frame: str = ""
    born: str = ""
    files: tuple[DicomFile, ...] = ()

    @property
    def patient(self) -> str:
        return f"id {self.patient_id.casefold()}" if names_a_patient(self.patient_id) else f"folder {self.folder}"

    def read(self) -> Scan:
        """Its errors do not quote the path."""
        try:
            return Scan.cleaned(read_volume(self.place, self.series or None, self.files).image)
        except CBCTError as error:
            cause = str(error).removeprefix(f"Cannot read '{self.place}'. ")
            raise CBCTError(f"Cannot read the {self.kind.value}. {cause}") from error


def find_sources(
    studies: Path, pairs: Path, options: BatchOptions, progress: Progress
) -> tuple[list[StudyScan], dict[Path, str]]:
    """Also what could not be read, by place. Whatever lies in `pairs` is passed over."""
    found, pairs = survey.Survey(studies, options, part_of(progress, 0, 0.7)), pairs.resolve()
    sources, problems = [], found.problems
    for count, scan in enumerate(found.scans):
        part_of(progress, 0.7, 1)(count / len(found.scans), "Looking for scans")
        try:
            if not scan.place.resolve().is_relative_to(pairs):
                with quietly():
                    sources.append((_of_series if scan.files else _of_file)(scan, studies))
        except (CBCTError, OSError) as error:
            problems[scan.place] = cause_of(error, quote=False)
    return sources, problems


def _of_file(scan: survey.FoundScan, studies: Path) -> StudyScan:
    folder, names = split_path(scan.place.relative_to(studies))
    source = StudyScan(scan.place, kind_in(names) or Kind.OTHER_FILE, "", folder, day=date_in(names))
    if source.kind is Kind.OTHER_FILE:
        return source
    if read_record(scan.place):
        return replace(source, kind=Kind.OURS)
    with (detached_data(scan.place) or scan.place).open("rb") as file:
        return replace(source, code=_code(hashlib.file_digest(file, "sha256").digest()))


def _of_series(scan: survey.FoundScan, studies: Path) -> StudyScan:
    folder, names = split_path(scan.place.relative_to(studies))
    named = kind_in(names)
    kind = named if scan.kind is Kind.UNDECIDED and named in (Kind.CBCT, Kind.PLANNING_CT) else scan.kind
    facts = (scan.patient_id, scan.day or date_in(names), scan.series, scan.scanner, scan.frame, scan.born)
    return StudyScan(scan.place, kind, _code(scan.series.encode()), folder, *facts, (*scan.files,))


def _code(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
