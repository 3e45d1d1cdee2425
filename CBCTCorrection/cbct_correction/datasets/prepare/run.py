"""One run of `prepare` over the scans: what has yet to be paired, and what became of each."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from cbct_correction.datasets.cases import PATIENT_FILE, Case
from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.pairing import PlanningCts, stored_registration
from cbct_correction.datasets.prepare.overlay import overlay_png
from cbct_correction.datasets.prepare.prepared_cases import PreparedCases
from cbct_correction.datasets.prepare.private import KEY_LENGTH, PrivateFolder, ScanRow
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.datasets.prepare.volumes import PlanningCt
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import replacing
from cbct_correction.io.checksums import checksum
from cbct_correction.progress import Progress

FAILED = "failed"
_NO_CBCT = "Found no CBCT of this patient. An image file needs cbct in its name or its folder's."


class PreparationRun:
    """Fills in `rows`. A scan that fails is a row, not an exception."""

    def __init__(self, rows: list[ScanRow], pairs: Path, private: PrivateFolder, target: Scan | None) -> None:
        self.done, self._private = Preparation(private.table), private
        for row in rows:
            if row.scan and (row.scan.files or row.scan.kind in (Kind.CBCT, Kind.PLANNING_CT, Kind.UNDECIDED)):
                with _failing(row):
                    row.code = private.code_of(row.scan)
        self._scans = [(row, row.scan) for row in rows if row.scan and row.status != FAILED]
        codes = {scan: row.code for row, scan in self._scans}
        self._prepared = PreparedCases(pairs, checksum(target.hu) if target else "", codes)
        self._cts = PlanningCts(codes, private.code_of)
        self._planning_ct = lru_cache(maxsize=1)(lambda ct: PlanningCt(ct.read(compact=True), target))
        # A patient keeps their key even if the secret was lost or their folder renamed.
        self._keys: dict[str, str] = {}
        by_code = {code: case for cbct, (case, ct) in self._prepared.cases.items() for code in (cbct, ct)}
        for scan, code in codes.items():
            if code in by_code:
                self._keep_key(scan, by_code[code])

    def finish(self, progress: Progress) -> None:
        waiting, seen = [], set()
        for row, scan in self._scans:
            if scan.kind is Kind.UNDECIDED:
                row.status, row.message = FAILED, scan.why_undecided
            elif scan.kind is Kind.CBCT and row.code in seen:
                row.status = "copy"
            elif scan.kind is Kind.CBCT:
                seen.add(row.code)
                if ct := self._choose(row, scan):
                    waiting.append((row, scan, ct))
        self._account_for_the_rest()
        for row, cbct, ct in waiting:  # Under a new secret, only a scan's voxels tell that its patient has a key.
            if self._prepared.cases and ct.patient not in self._keys:
                progress(0, "Looking for earlier pairs")
                with _failing(row):
                    self._made_earlier(row, cbct.read(compact=True), ct)
        waiting = sorted((task for task in waiting if task[0].status == "waiting"), key=lambda task: task[0].ct)
        for count, (row, cbct, ct) in enumerate(waiting):  # in the order that reads each CT once
            progress(count / len(waiting), f"Pair {count + 1} of {len(waiting)}")
            with _failing(row):
                self._make(row, cbct, ct)

    def _choose(self, row: ScanRow, cbct: FoundScan) -> FoundScan | None:
        """The CBCT's planning CT. None if it has none, or if an earlier run has made its pair."""
        ct = None
        with _failing(row):
            ct = self._cts.of(cbct)
            row.status, row.ct = "waiting", self._private.code_of(ct)
        if row.code not in self._prepared.cases:
            return ct
        nearest = row.ct
        self._found(row, row.code)
        changed = nearest not in ("", row.ct)
        row.message = "Another CT is now the nearest in date. Delete its case to pair it with that one." * changed
        return None

    def _found(self, row: ScanRow, code: str) -> Case:
        case, row.ct = self._prepared.cases[code]
        row.status, row.case = "rejected" if case.verdict() is False else "paired earlier", case.folder.name
        self.done.found.append(case.folder)
        return case

    def _made_earlier(self, row: ScanRow, cbct: Scan, ct: FoundScan) -> bool:
        """Whether a case holds the same voxels. An anonymiser gives the same scan new UIDs at each export."""
        if code := self._prepared.by_voxels.get(checksum(cbct.hu)):
            self._keep_key(ct, self._found(row, code))
        return bool(code)

    def _keep_key(self, scan: FoundScan, case: Case) -> None:
        if (case.folder / PATIENT_FILE).is_file():
            self._keys.setdefault(scan.patient, case.patient())

    def _account_for_the_rest(self) -> None:
        """Marks the CTs that are used, and reports patients with no CBCT, so that a misnamed one is not lost."""
        chosen = {row.ct for row, _ in self._scans} - {""}
        known = {s.patient for row, s in self._scans if s.kind in (Kind.CBCT, Kind.UNDECIDED) or row.code in chosen}
        busy = {scan.patient_folder for _, scan in self._scans if scan.patient in known}
        for row, scan in sorted(self._scans, key=lambda entry: entry[1].kind is not Kind.PLANNING_CT):
            if scan.kind is Kind.PLANNING_CT and row.code in chosen:
                row.status = "used"
            elif scan.kind is not Kind.PLANNING_CT and scan.patient_folder in busy:
                continue
            elif scan.patient not in known and scan.patient not in self._keys:
                known.add(scan.patient)
                row.status, row.message = FAILED if scan.kind is Kind.PLANNING_CT else row.status, _NO_CBCT

    def _make(self, row: ScanRow, cbct: FoundScan, ct: FoundScan) -> None:
        if self._made_earlier(row, scan := cbct.read(compact=True), ct):
            return
        start = stored_registration(cbct, ct)
        pair = self._planning_ct(ct).pair(scan, np.eye(4) if start is None else start)
        if pair.problem:
            with replacing(self._private.folder / "failed" / f"{row.code}.png") as draft:
                draft.write_bytes(overlay_png(pair))
            raise CBCTError(pair.problem)
        pseudonym = self._private.patient_key(ct.patient)
        key = self._keys.get(ct.patient, pseudonym)
        name = f"{key if key.isalnum() and len(key) == KEY_LENGTH else pseudonym}-{row.code}"
        days = (cbct.day - ct.day).days if cbct.day and ct.day else None
        facts = {"cbct": row.code, "ct": row.ct, "voxels": checksum(scan.hu), "days_after_ct": days}
        self.done.made.append(self._prepared.add(name, key, pair, **facts, from_dicom_reg=start is not None))
        row.status, row.case = "paired", name


@contextmanager
def _failing(row: ScanRow) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if ends_the_run(error):
            raise
        row.status, row.message = FAILED, cause_of(error, quote=False)
