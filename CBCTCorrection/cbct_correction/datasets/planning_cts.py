"""Finds each CBCT's planning CT: by patient ID and date, or for an image file by its folder."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from cbct_correction.datasets.kinds import Kind, stem_of
from cbct_correction.datasets.nearest import nearest_ct
from cbct_correction.datasets.patients import names_a_patient
from cbct_correction.datasets.survey import FoundScan, Survey
from cbct_correction.errors import CBCTError
from cbct_correction.io.checksums import short_hash


class BatchPlanningCts:
    def __init__(self, survey: Survey, folder: Path, inputs: Path) -> None:
        """`survey` is of `folder`."""
        self.folder, self._inputs = folder, inputs
        here, there = folder.resolve(), inputs.resolve()
        self._apart = not (here.is_relative_to(there) or there.is_relative_to(here))
        self._series: dict[str, dict[str, FoundScan]] = defaultdict(dict)
        self._files: dict[Path, list[FoundScan]] = defaultdict(list)
        for scan in survey.scans:
            if scan.kind in (Kind.PLANNING_CT, Kind.UNDECIDED):
                self._series[scan.patient_id.casefold()].setdefault(scan.series, scan)
            elif not scan.files and stem_of(scan.place) == "ct":
                self._files[scan.place.parent.relative_to(folder)].append(scan)

    def of(self, cbct: FoundScan) -> FoundScan:
        if not cbct.files:
            within = cbct.place.parent.relative_to(self._inputs)
            if len(found := self._files[within]) != 1:
                raise CBCTError(
                    f"It needs one image file named ct, such as {(within / 'ct.nii.gz').as_posix()!r}, under "
                    f"--planning-ct, and there are {len(found)}."
                )
            return found[0]
        if not cbct.patient_id:
            raise CBCTError("It has no patient ID by which to find its planning CT.")
        found = list(self._series[cbct.patient_id.casefold()].values())
        if not names_a_patient(cbct.patient_id):
            own = cbct.place.relative_to(self._inputs).parts[:1]
            found = [ct for ct in found if ct.place.relative_to(self.folder).parts[:1] == own] or found
        if self._apart:  # In a folder of its own, the user's word stands in for the headers' signs.
            found = [ct for ct in found if ct.kind is Kind.PLANNING_CT or ct.scanner != cbct.scanner]
            found = [replace(ct, kind=Kind.PLANNING_CT) for ct in found]
        if not any(ct.kind is Kind.PLANNING_CT for ct in found):
            advice = " If an undecided series is one, name its scanner in --ct-scanners." * bool(found)
            raise CBCTError(f"No planning CT has its patient ID.{advice}")
        return nearest_ct(cbct, found, lambda ct: short_hash(ct.series))
