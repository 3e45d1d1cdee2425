"""One run over the scans: what has yet to be paired, and what became of each."""

from functools import lru_cache

import numpy as np

from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.nearest import stored_registration
from cbct_correction.datasets.prepare.overlay import save_overlay
from cbct_correction.datasets.prepare.pairing import PlanningCts
from cbct_correction.datasets.prepare.prepared_cases import PreparedCases
from cbct_correction.datasets.prepare.private import PrivateFolder, ScanRow
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.datasets.prepare.sources import StudyScan
from cbct_correction.datasets.prepare.volumes import PlanningCt
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import checksum
from cbct_correction.progress import Progress

FAILED = "failed"
_UNDECIDED_SERIES = (
    "Its headers do not tell a CBCT from a planning CT. Name its scanner in --cbct-scanners or --ct-scanners."
)
_NO_CBCT = "Found no CBCT of this patient. An image file needs cbct in its name or its folder's."


class PreparationRun:
    def __init__(
        self, prepared: PreparedCases, private: PrivateFolder, sources: list[StudyScan], target: Scan | None
    ) -> None:
        self.done = Preparation(private.table)
        self._prepared, self._private, self._cts = prepared, private, PlanningCts(sources)
        self._keys = prepared.earlier_keys(sources)
        self._planning_ct = lru_cache(maxsize=1)(lambda ct: PlanningCt(ct.read(), target))

    def finish(self, rows: list[ScanRow], progress: Progress) -> None:
        """Fills in `rows`. A scan that fails is a row, not an exception."""
        scans = [(row, row.source) for row in rows if row.source]
        waiting, seen = [], set()
        for row, scan in scans:
            if scan.kind is Kind.UNDECIDED:
                row.status, row.message = FAILED, _UNDECIDED_SERIES if scan.files else "Its name says both CBCT and CT."
            elif scan.kind is Kind.CBCT and scan.code in seen:
                row.status = "copy"
            elif scan.kind is Kind.CBCT:
                seen.add(scan.code)
                if ct := self._choose(row, scan):
                    waiting.append((row, scan, ct))
        self._account_for_the_rest(scans)
        waiting.sort(key=lambda task: task[2].code)  # so that each CT is read once
        for count, (row, cbct, ct) in enumerate(waiting):
            progress(count / len(waiting), f"Pair {count + 1} of {len(waiting)}")
            try:
                self._make(row, cbct, ct)
            except Exception as error:
                if ends_the_run(error):
                    raise
                row.status, row.message = FAILED, cause_of(error, quote=False)

    def _choose(self, row: ScanRow, cbct: StudyScan) -> StudyScan | None:
        """The CT, if the pair has yet to be made."""
        try:
            ct = self._cts.choose(cbct)
            row.status, row.ct = "waiting", ct.code
        except CBCTError as error:
            ct, row.status, row.message = None, FAILED, str(error)
        if cbct.code not in self._prepared.cases:
            return ct
        self._found(row, cbct.code)
        changed = ct is not None and ct.code != row.ct
        row.message = "Another CT is now the nearest in date. Delete its case to pair it with that one." * changed
        return None

    def _found(self, row: ScanRow, code: str) -> None:
        case, row.ct = self._prepared.cases[code]
        row.status, row.case = "rejected" if case.verdict() is False else "paired earlier", case.folder.name
        self.done.found.append(case.folder)

    def _account_for_the_rest(self, scans: list[tuple[ScanRow, StudyScan]]) -> None:
        """So that a misnamed CBCT does not lose its patient in silence."""
        chosen = {row.ct for row, _ in scans} - {""}
        known = {scan.patient for _, scan in scans if scan.kind in (Kind.CBCT, Kind.UNDECIDED) or scan.code in chosen}
        busy = {scan.folder for _, scan in scans if scan.patient in known}
        for row, scan in sorted(scans, key=lambda entry: entry[1].kind is not Kind.PLANNING_CT):
            if scan.kind is Kind.PLANNING_CT and scan.code in chosen:
                row.status = "used"
            elif scan.kind is not Kind.PLANNING_CT and scan.folder in busy:
                continue
            elif scan.patient not in known and scan.patient not in self._keys:
                known.add(scan.patient)
                row.status, row.message = FAILED if scan.kind is Kind.PLANNING_CT else row.status, _NO_CBCT

    def _make(self, row: ScanRow, cbct: StudyScan, ct: StudyScan) -> None:
        scan = cbct.read()
        # An anonymiser gives the same scan new UIDs at each export.
        if code := self._prepared.by_voxels.get(voxels := checksum(scan.hu)):
            self._found(row, code)
            return
        start = stored_registration(cbct, ct)
        pair = self._planning_ct(ct).pair(scan, np.eye(4) if start is None else start)
        if pair.problem:
            save_overlay(pair, self._private.folder / "failed" / f"{cbct.code}.png")
            raise CBCTError(pair.problem)
        pseudonym = self._private.patient_key(ct.patient)
        key = self._keys.get(ct.patient, pseudonym)
        name = f"{key if key.isalnum() and len(key) == len(pseudonym) else pseudonym}-{cbct.code}"
        days = (cbct.day - ct.day).days if cbct.day and ct.day else None
        facts = {"cbct": cbct.code, "ct": ct.code, "voxels": voxels, "days_after_ct": days}
        self.done.made.append(self._prepared.add(name, key, pair, **facts, from_dicom_reg=start is not None))
        row.status, row.case = "paired", name
