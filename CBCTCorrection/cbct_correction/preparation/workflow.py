"""`prepare`: from a folder of studies to a folder of pairs."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from cbct_correction.anatomy.lattice import Scan
from cbct_correction.batch.kinds import Kind
from cbct_correction.errors import CBCTError, cause_of, debugging
from cbct_correction.io.atomic import check_writable_beside
from cbct_correction.io.reading import read_volume
from cbct_correction.options.correction import BatchOptions
from cbct_correction.preparation.overlay import save_overlay
from cbct_correction.preparation.pairing import PlanningCts, stored_registration
from cbct_correction.preparation.private import PrivateFolder, Row, private_folder
from cbct_correction.preparation.result import RECORD, Preparation
from cbct_correction.preparation.shelf import Shelf
from cbct_correction.preparation.sources import Source, find_sources
from cbct_correction.preparation.volumes import PlanningCt
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.provenance import checksum
from cbct_correction.training.cases import PRIVATE_SUFFIX

_SURVEY_SHARE = 0.1
_FAILED = "failed"
_UNDECIDED = {
    True: "Its headers do not tell a CBCT from a planning CT. Name its scanner in --cbct-scanners or --ct-scanners.",
    False: "Its name says both CBCT and CT. Rename it.",
}


def prepare(
    studies: str | Path,
    pairs: str | Path,
    scanners: BatchOptions | None = None,
    align_to: str | Path | None = None,
    private: str | Path | None = None,
    progress: Progress = silent,
) -> Preparation:
    """Pairs every CBCT under `studies` that `pairs` lacks. One that fails is listed in the result, and the rest go on.

    `align_to` is one patient's CT, onto whose voxels all pairs are moved. `private` is the folder for what identifies
    patients, by default beside `pairs`.
    """
    studies, pairs = Path(studies).expanduser(), Path(pairs).expanduser()
    private = Path(private).expanduser() if private else Path(f"{pairs.resolve()}{PRIVATE_SUFFIX}")
    _check_folders(studies, pairs, private)
    target = Scan.cleaned(read_volume(align_to).image) if align_to else None
    sources, problems = find_sources(studies, pairs, scanners or BatchOptions(), part_of(progress, 0, _SURVEY_SHARE))
    if not problems and not any(source.kind in (Kind.CBCT, Kind.UNDECIDED) for source in sources):
        raise CBCTError(f"Found no CBCT under '{studies}'. An image file needs cbct in its name or its folder's.")
    rows = [Row(source.place, source) for source in sources]
    rows += [Row(place, status=_FAILED, message=problem) for place, problem in problems.items()]
    with private_folder(private) as folder:
        run = _Run(Shelf(pairs, checksum(target.hu) if target else ""), folder, sources, target)
        try:
            run.finish(rows, part_of(progress, _SURVEY_SHARE, 1))
        finally:
            folder.write_table(rows)
    for number, row in enumerate(rows, 2):  # as a spreadsheet counts them
        if row.message:
            line = f"Row {number}{f', scan {row.source.code}' if row.source else ''}: {row.message}"
            (run.done.failed if row.status == _FAILED else run.done.notes).append(line)
    return run.done


def _check_folders(studies: Path, pairs: Path, private: Path) -> None:
    if not studies.is_dir():
        raise CBCTError(f"'{studies}' is not a folder.")
    if any(folder.resolve().is_relative_to(pairs.resolve()) for folder in (studies, private)):
        raise CBCTError(f"The studies and the private folder identify patients, so they must lie outside '{pairs}'.")
    try:
        check_writable_beside(pairs / RECORD)
    except OSError as error:
        raise CBCTError(f"Cannot write '{pairs}': {error.strerror}.") from error


class _Run:
    def __init__(self, shelf: Shelf, private: PrivateFolder, sources: list[Source], target: Scan | None) -> None:
        self.done = Preparation(private.table)
        self._shelf, self._private, self._cts = shelf, private, PlanningCts(sources)
        self._keys = shelf.earlier_keys(sources)
        self._planning_ct = lru_cache(maxsize=1)(lambda ct: PlanningCt(ct.read(), target))

    def finish(self, rows: list[Row], progress: Progress) -> None:
        waiting: list[tuple[Row, Source, Source]] = []
        seen = set()
        for row in rows:
            if not (scan := row.source):
                continue
            if scan.kind is Kind.UNDECIDED:
                row.status, row.message = _FAILED, _UNDECIDED[bool(scan.files)]
            elif scan.kind is Kind.CBCT and scan.code in seen:
                row.status = "copy"
            elif scan.kind is Kind.CBCT:
                seen.add(scan.code)
                if ct := self._sort(row, scan):
                    waiting.append((row, scan, ct))
        waiting.sort(key=lambda task: task[2].code)  # so that each CT is read once
        for count, (row, cbct, ct) in enumerate(waiting):
            progress(count / len(waiting), f"Pair {count + 1} of {len(waiting)}")
            try:
                self.done.made.append(self._make(cbct, ct))
                row.status, row.case = "paired", self.done.made[-1].name
            except Exception as error:
                if debugging() and not isinstance(error, CBCTError):
                    raise
                row.status, row.message = _FAILED, cause_of(error, quote=False)
        used = {row.ct for row in rows if row.case}
        for row in rows:
            if row.source and row.source.code in used:
                row.status = "used"

    def _sort(self, row: Row, cbct: Source) -> Source | None:
        """The CT, if the pair has yet to be made."""
        try:
            ct = self._cts.choose(cbct)
            row.status, row.ct = "waiting", ct.code
        except CBCTError as error:
            ct, row.status, row.message = None, _FAILED, str(error)
        if cbct.code not in self._shelf.cases:
            return ct
        case, row.ct = self._shelf.cases[cbct.code]
        row.status, row.case = "rejected" if case.verdict() is False else "paired earlier", case.folder.name
        changed = ct is not None and ct.code != row.ct
        row.message = "Another CT is now the nearest in date. Delete its case to pair it with that one." * changed
        self.done.found.append(case.folder)
        return None

    def _make(self, cbct: Source, ct: Source) -> Path:
        start = stored_registration(cbct, ct)
        pair = self._planning_ct(ct).pair(cbct.read(), np.eye(4) if start is None else start)
        if pair.problem:
            save_overlay(pair, self._private.folder / "failed" / f"{cbct.code}.png")
            raise CBCTError(pair.problem)
        pseudonym = self._private.patient_key(ct.patient)
        key = self._keys.get(ct.patient, pseudonym)
        name = f"{key if key.isalnum() and len(key) == len(pseudonym) else pseudonym}-{cbct.code}"
        days = (cbct.day - ct.day).days if cbct.day and ct.day else None
        facts = {"cbct": cbct.code, "ct": ct.code, "days_after_ct": days, "from_dicom_reg": start is not None}
        return self._shelf.add(name, key, pair, **facts)
