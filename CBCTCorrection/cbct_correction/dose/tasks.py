"""What is asked of a course, and what that leaves to do for each of its scans."""

import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cbct_correction import __version__
from cbct_correction.correction.scan_file import CorrectionSetup
from cbct_correction.datasets.patients import patients_differ
from cbct_correction.dose import files
from cbct_correction.dose.export import DailyScan, PatientExport
from cbct_correction.dose.results import FractionResult, PlanResult
from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.transforms import SeriesUids, list_registrations
from cbct_correction.options.correction import BatchOptions
from cbct_correction.options.dose import ActionLevels, DoseOptions

OWN_MATCH = "own match"


@dataclass(frozen=True)
class CourseRequest:
    inputs: Path
    outdir: Path
    setup: CorrectionSetup
    options: DoseOptions
    levels: ActionLevels
    table: DensityTable
    scanners: BatchOptions = BatchOptions()  # noqa: RUF009 (it is frozen)
    same_patient: bool = False
    anonymous: bool = False
    overwrite: bool = False

    def plan_key(self, export: PatientExport) -> str:
        """Changes whenever the dose on the planning CT would."""
        sampling = (self.options.grid_mm, self.options.arc_step_degrees)
        return short_hash((__version__, export.checksums, list(self.table.hu), list(self.table.density), sampling))

    @cached_property
    def settings_key(self) -> str:
        """Changes whenever the settings would change a scan's results. Action levels do not."""
        model, correction = zlib.crc32(self.setup.model_file.read_bytes()), replace(self.setup.options, device="auto")
        return short_hash((model, correction, self.setup.equipment, replace(self.options, plan="")))


@dataclass(frozen=True, eq=False)
class ScanTask:
    scan: DailyScan
    treated: np.ndarray | None
    """Moves the planning CT onto the scan as the treatment machine did, if the export tells."""
    placed_by: str
    outdir: Path
    name: str
    """Of its folder, from `outdir`. It depends on all that goes into the results."""

    @classmethod
    def of(cls, scan: DailyScan, export: PatientExport, request: CourseRequest) -> "ScanTask":
        ids = (str(one.get("PatientID") or "") for one in (scan.header, export.ct_header, export.plan))
        if patients_differ(ids) and not request.same_patient:
            raise CBCTError("The scan, the CT and the plan differ in patient ID. If that is meant, add --same-patient.")
        treated, placed_by = _treated_position(scan, export)
        placement = (placed_by, None if treated is None else treated.tolist())
        key = short_hash((request.plan_key(export), request.settings_key, scan.checksums, placement))
        return cls(scan, treated, placed_by, request.outdir, f"{files.FRACTIONS}/{scan.date or 'undated'}-{key}")

    @property
    def folder(self) -> Path:
        return self.outdir / self.name

    def results(self) -> tuple[PlanResult, FractionResult]:
        try:
            stored = json.loads((self.folder / files.RESULT).read_text("utf-8"))
        except (OSError, ValueError) as error:
            raise CBCTError(f"The result in '{self.name}' is damaged. Remove it to have it made again.") from error
        return stored["plan"], stored["fraction"]


def _treated_position(scan: DailyScan, export: PatientExport) -> tuple[np.ndarray | None, str]:
    uids = [SeriesUids.of_headers([header]) for header in (scan.header, export.ct_header)]
    if export.registrations and (found := list_registrations([export.folder], *uids, files=export.registrations)):
        return found[0].matrix, "registration" if len(found) == 1 else f"newest of {len(found)} registrations"
    if scan.found.frame and scan.found.frame == export.ct.frame:
        return np.eye(4), "frame of reference"
    return None, OWN_MATCH
