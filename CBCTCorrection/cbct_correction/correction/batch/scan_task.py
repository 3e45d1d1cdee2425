"""One CBCT of a batch: where its result goes, whether an earlier run finished it, and its correction."""

import glob
import re
import shutil
import threading
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cbct_correction import __version__
from cbct_correction.correction.batch.summary import Status, SummaryRow, first_row, report_beside
from cbct_correction.correction.planning_file import PlanningFile
from cbct_correction.correction.scan_file import CorrectionSetup, ScanFile, correct_scan
from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.pairing import PlanningCts
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.dicom.attributes import record_in
from cbct_correction.io.dicom.files import DicomFile, DicomStore
from cbct_correction.io.formats import detached_data, image_extension, mask_beside
from cbct_correction.io.image_files import read_record
from cbct_correction.io.outputs import check_document, starts_with
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.progress import silent

_OUR_DICOM_FILE = re.compile(r"(CT|RTSTRUCT|REG)\.(\d+|borrowed)\.dcm")
_DRAWING = threading.Lock()
"""Matplotlib is not safe in several threads at once."""


@dataclass(frozen=True)
class Reports:
    """The options for the report beside each result."""

    anonymous: bool
    overwrite: bool


@dataclass
class BatchTask:
    scan: FoundScan
    row: SummaryRow
    outdir: Path
    setup: CorrectionSetup
    planning: PlanningFile | None
    cts: PlanningCts | None
    reports: Reports | None

    def run(self) -> SummaryRow:
        try:
            if self.planning and self.cts:
                ct = self.cts.of(self.scan)
                self.row = replace(self.row, planning_ct=f"{first_row(ct).input} {first_row(ct).series}".strip())
                self.planning = replace(self.planning, path=ct.place, series=ct.series or None, files=ct.files)
            self._correct()
            if self.reports:
                self._report(self.reports)
        except Exception as error:
            if ends_the_run(error):
                raise
            return replace(self.row, status=Status.FAILED, message=cause_of(error, quote=False))
        return self.row

    def _correct(self) -> None:
        started, scan, planning = time.perf_counter(), self.scan, self.planning
        output, other_versions = self._output()
        self.row = replace(self.row, output=output.relative_to(self.outdir).as_posix())
        if record := _finished(output, extended=bool(planning and planning.extend)):
            self.row = replace(self.row, status=Status.FINISHED_EARLIER, truncated=record.truncated)
            return
        task = ScanFile(scan.place, output, scan.series or None, files=scan.files, planning=planning)
        record = correct_scan(task, self.setup, silent).correction.record
        notes = [
            *record.notes,
            *["A result of another input, model, option or version was kept beside it."] * other_versions,
        ]
        seconds = round(time.perf_counter() - started, 2)
        self.row = replace(
            self.row, status=Status.CORRECTED, truncated=record.truncated, seconds=seconds, message=" ".join(notes)
        )

    def _output(self) -> tuple[Path, bool]:
        """Where the result goes, and whether other versions of it lie there.

        Its name holds a hash of all that goes into it, so that no result is ever replaced.
        """
        scan, setup, planning = self.scan, self.setup, self.planning
        made_with = (__version__, setup.model.sha256, replace(setup.options, device="auto"), setup.equipment)
        guiding = (planning.extend, _content_of(planning.path, planning.files)) if planning else ()
        version = short_hash((made_with, _content_of(scan.place, scan.files), *guiding))
        if scan.files:
            folder = Path(re.sub(r"(?i)\.zip(?=/|$)", "-zip", self.row.input))  # A folder must not pass for an archive.
            stem, extension = f"corrected-{self.row.series}", ""
        else:
            folder, extension = scan.relative.parent, image_extension(scan.place) or ""
            stem = f"{scan.place.name[: -len(extension)]}-corrected"
        output = self.outdir / folder / f"{stem}-{version}{extension}"
        versions = output.parent.glob(f"{glob.escape(stem)}-{'?' * len(version)}{extension}")
        return output, any(path != output for path in versions)

    def _report(self, reports: Reports) -> None:
        """Writes the report from the files, so that a result of an earlier run gets one too."""
        from cbct_correction.evaluation.report.layout import ReportHeader  # Matplotlib takes a second to import.
        from cbct_correction.evaluation.report.page import report_correction

        scan, output = self.scan, self.outdir / self.row.output
        check_document(path := report_beside(output), ".html", [], reports.overwrite)
        if starts_with(path, b"by CBCTCorrection") and starts_with(path, b"<dd>left out") == reports.anonymous:
            return
        original, corrected = read_volume(scan.place, scan.series or None, scan.files), read_volume(output)
        header = ReportHeader.of(original.tag, self.row.planning_ct, reports.anonymous)
        with _DRAWING:
            report_correction(original.image, corrected.image, path, header)


def _finished(output: Path, extended: bool) -> Record | None:
    """The record of a whole earlier result. What is left of a DICOM folder that has lost files is removed."""
    if not output.is_dir():
        return read_record(output) if output.is_file() and (mask_beside(output).is_file() or not extended) else None
    if slices := sorted(output.glob("CT.*.dcm")):
        header = DicomStore(output).read(DicomFile(slices[0]), pixels=False)
        sizes = [file.stat().st_size for file in slices]
        whole = header.get("ImagesInAcquisition") == len(slices) and min(sizes) > 2 * header.Rows * header.Columns
        if whole and (output / "RTSTRUCT.borrowed.dcm").is_file() == extended:
            return record_in(header)
    if not all(_OUR_DICOM_FILE.fullmatch(file.name) for file in output.iterdir()):
        raise CBCTError("Its earlier result has lost files, and holds others. Remove it to have it written again.")
    shutil.rmtree(output)
    return None


def _content_of(place: Path, files: Sequence[DicomFile]) -> list[int]:
    """Checksums of a scan's files. File dates change with every copy, and a new export may keep the old UIDs."""
    if not files:
        return [zlib.crc32(path.read_bytes()) for path in (place, detached_data(place)) if path]
    with DicomStore(place) as store:
        return sorted(set(map(store.checksum, files)))
