"""Finds the CTs to simulate from, and tells which are of one patient."""

from dataclasses import replace
from pathlib import Path

from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.manifest import MANIFEST, list_subjects
from cbct_correction.datasets.patients import names_a_patient
from cbct_correction.datasets.survey import Survey
from cbct_correction.errors import CBCTError
from cbct_correction.options.correction import BatchOptions


def find_cts(cts: Path, split: str | None, pairs: Path | None = None) -> tuple[list[FoundScan], dict[str, str]]:
    """The CTs, and why whatever else might be one cannot be read. Nothing under `pairs` counts."""
    if (cts / MANIFEST).exists():
        patients = {subject.path: subject.patient for subject in list_subjects(cts, split or "train")}
        return [
            FoundScan(path, Path(path.name), Kind.PLANNING_CT, patient_id=f"subject {patient or path}")
            for path, patient in patients.items()
        ], {}
    survey = Survey(cts, BatchOptions(), without=pairs)
    if split:
        raise CBCTError(f"A split needs a {MANIFEST}, and '{cts}' has none.")
    found = [_with_patient(scan) for scan in survey.scans if _is_ct(scan)]
    if not (found or survey.problems):
        raise CBCTError(f"Found no CT under '{cts}'. What is named as a CBCT, a mask or the like does not count.")
    return found, {str(place): problem for place, problem in survey.problems.items()}


def _is_ct(scan: FoundScan) -> bool:
    """A CBCT taken for a CT would teach a network its shading as the truth, so a name such as cbct_to_ct is none."""
    return scan.kind in (Kind.PLANNING_CT, Kind.UNDECIDED if scan.files else Kind.UNNAMED)


def _with_patient(scan: FoundScan) -> FoundScan:
    """Without an ID, the CTs in one subfolder count as one patient's, and a file at the top as a patient of its own."""
    if names_a_patient(scan.patient_id):
        return scan
    folder = scan.relative if scan.files or scan.relative.parent == Path() else scan.relative.parent
    return replace(scan, patient_id=f"in {folder}")
