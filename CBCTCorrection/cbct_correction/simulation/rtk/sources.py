"""Finds the CTs to simulate from, and tells which are of one patient."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.manifest import MANIFEST, list_subjects
from cbct_correction.datasets.names import kind_in, split_path
from cbct_correction.datasets.survey import FoundScan, Survey
from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.files import DicomFile
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_record
from cbct_correction.io.quiet import quietly
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import silent

_NAME_LENGTH = 60


@dataclass(frozen=True)
class SourceCt:
    path: Path
    name: str
    """Starts the names of its cases."""
    patient: str
    """Equal for the CTs of one patient. It may identify them, and is never written."""
    series: str | None = None
    files: tuple[DicomFile, ...] = ()


def find_sources(cts: Path, split: str | None, pairs: Path | None = None) -> tuple[list[SourceCt], dict[str, str]]:
    """The CTs, and why whatever else might be one cannot be read. Nothing under `pairs` counts."""
    if not cts.is_dir():
        raise CBCTError(f"'{cts}' is not a folder of CTs.")
    if (cts / MANIFEST).exists():
        return _distinct(_listed(cts, split or "train")), {}
    if split:
        raise CBCTError(f"A split needs a {MANIFEST}, and '{cts}' has none.")

    def is_input(place: Path) -> bool:
        return not (pairs and place.resolve().is_relative_to(pairs.resolve()))

    survey = Survey(cts, BatchOptions(), silent)
    with quietly():
        sources = [_found(cts, scan) for scan in survey.scans if _is_ct(cts, scan) and is_input(scan.place)]
    problems = {str(place): problem for place, problem in survey.problems.items() if is_input(place)}
    if not (sources or problems):
        raise CBCTError(f"Found no CT under '{cts}'. What is named as a CBCT, a mask or the like does not count.")
    return _distinct(sources), problems


def _listed(cts: Path, split: str) -> list[SourceCt]:
    patients = {subject.path: subject.patient for subject in list_subjects(cts, split)}
    return [SourceCt(path, _name(cts, path), patient or str(path)) for path, patient in patients.items()]


def _is_ct(cts: Path, scan: FoundScan) -> bool:
    """A CBCT taken for a CT would teach a network its shading as the truth."""
    if scan.files and scan.kind is not Kind.UNDECIDED:
        return scan.kind is Kind.PLANNING_CT
    named = kind_in(split_path(scan.place.relative_to(cts))[1])
    if named in (Kind.CBCT, Kind.UNDECIDED):  # as cbct_to_ct.nii is
        return False
    return bool(scan.files) or not (named is Kind.OTHER_FILE or read_record(scan.place))


def _found(cts: Path, scan: FoundScan) -> SourceCt:
    """Image files in one subfolder count as one patient's: a wrong guess the other way would leak across a split."""
    folder = scan.place if scan.files or scan.place.parent == cts else scan.place.parent
    patient = scan.patient_id.casefold() or str(folder)
    return SourceCt(scan.place, _name(cts, scan.place), patient, scan.series or None, tuple(scan.files))


def _name(cts: Path, path: Path) -> str:
    relative = str(path.relative_to(cts) if path.is_relative_to(cts) else path.name)
    stem = relative[: len(relative) - len(image_extension(path) or "")]
    name = re.sub(r"[^\w-]+", "_", stem)[-_NAME_LENGTH:].strip("_")
    return name if name and not name.lower().startswith("overview") else f"ct{name}"  # `train` passes over those


def _distinct(sources: list[SourceCt]) -> list[SourceCt]:
    """Names that clash, even on a disk that ignores case, get a suffix."""
    counts = Counter(source.name.casefold() for source in sources)

    def suffix(source: SourceCt) -> str:
        place = (source.path.parent.name, source.path.name, source.series)
        return hashlib.sha256(ascii(place).encode()).hexdigest()[:6]

    return [replace(s, name=f"{s.name}_{suffix(s)}") if counts[s.name.casefold()] > 1 else s for s in sources]
