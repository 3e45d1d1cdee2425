"""Corrects the CBCTs that a survey found, one after the other."""

import gc
import re
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cbct_correction.correction.batch.overview import report_beside
from cbct_correction.correction.batch.summary import SUMMARY_NAME, Status, SummaryRow, write_summary
from cbct_correction.correction.planning_file import PlanningFile
from cbct_correction.correction.scan_file import CorrectionSetup, ScanFile, correct_scan, report_change
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.planning_cts import BatchPlanningCts
from cbct_correction.datasets.survey import FoundScan, Survey
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.image.field_of_view.truncation import TRUNCATION_NOTE
from cbct_correction.io.atomic import check_writable_beside
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.dicom.ct_series import was_truncated
from cbct_correction.io.dicom.files import DicomFile, DicomStore
from cbct_correction.io.formats import detached_data, image_extension
from cbct_correction.io.image_files import read_record
from cbct_correction.io.reading import read_volume
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress, part_of, silent

_SURVEY_SHARE = 0.1
_UNDECIDED = "Its headers do not tell a CBCT from a planning CT. Name its scanner in --cbct-scanners or --ct-scanners."


def run_batch(
    inputs: Path,
    outdir: Path,
    setup: CorrectionSetup,
    options: BatchOptions,
    reports: bool,
    progress: Progress,
    planning: PlanningFile | None = None,
) -> list[SummaryRow]:
    """Writes the summary even if it is stopped. A scan that fails is a row, not an exception.

    The path of `planning` is the folder in which to find each scan's planning CT.
    """
    _check_folders([inputs, planning.path] if planning else [inputs], outdir)
    survey = Survey(inputs, options, part_of(progress, 0, _SURVEY_SHARE))
    if not survey.scans and not survey.problems:
        raise CBCTError(f"Found no CT series or image files under '{inputs}'.")
    if planning:
        shared = planning.path.samefile(inputs)
        folder = inputs if shared else planning.path
        cts = BatchPlanningCts(survey if shared else Survey(folder, options, silent), folder, inputs)
    rows = [_first_row(scan, inputs) for scan in survey.scans]
    rows += [
        SummaryRow(place.relative_to(inputs).as_posix(), status=Status.FAILED, message=problem)
        for place, problem in survey.problems.items()
    ]
    waiting = [index for index, scan in enumerate(survey.scans) if scan.kind is Kind.CBCT]
    model = setup.model.card.name if waiting else ""  # A bad model ends the batch, rather than fail every scan.
    try:
        for count, index in enumerate(waiting):
            part_of(progress, _SURVEY_SHARE, 1)(count / len(waiting), f"Scan {count + 1} of {len(waiting)}")
            row = replace(rows[index], model=model)
            try:
                guide = None
                if planning:
                    ct = cts.of(survey.scans[index])
                    named = _first_row(ct, cts.folder)
                    row = replace(row, planning_ct=f"{named.input} {named.series}".strip())
                    guide = replace(planning, path=ct.place, series=ct.series or None, files=tuple(ct.files))
                rows[index] = row = _finish(survey.scans[index], row, outdir, setup, guide)
                if reports:
                    _report(survey.scans[index], row, outdir / row.output)
            except Exception as error:
                if ends_the_run(error):
                    raise
                rows[index] = replace(row, status=Status.FAILED, message=cause_of(error, quote=False))
            gc.collect()  # pydicom leaves a copy of every slice that it writes in a cycle of references.
    finally:
        write_summary(rows, outdir / SUMMARY_NAME)
    return rows


def _check_folders(folders: list[Path], outdir: Path) -> None:
    for folder in folders:
        if not folder.is_dir():
            raise CBCTError(f"'{folder}' is not a folder.")
    if outdir.resolve() == folders[0].resolve():
        raise CBCTError("The results would be mixed with the scans. Choose an OUTDIR other than INPUTS.")
    try:
        check_writable_beside(outdir / SUMMARY_NAME)
    except OSError as error:
        raise CBCTError(f"Cannot write '{outdir}': {error.strerror}.") from error


def _first_row(scan: FoundScan, inputs: Path) -> SummaryRow:
    row = SummaryRow(
        scan.place.relative_to(inputs).as_posix(), short_hash(scan.series) if scan.files else "", scan.scanner
    )
    if scan.kind is Kind.UNDECIDED:
        return replace(row, status=Status.UNDECIDED, message=_UNDECIDED)
    return row if scan.kind is Kind.CBCT else replace(row, status=Status.IGNORED, message=scan.kind.value)


def _finish(
    scan: FoundScan, row: SummaryRow, outdir: Path, setup: CorrectionSetup, guide: PlanningFile | None
) -> SummaryRow:
    """An output is named after all that went into it. So if it exists it is finished, and none is ever replaced."""
    started = time.perf_counter()
    made_with = (setup.model.sha256, replace(setup.options, device="auto"), setup.equipment)
    guiding = (guide.extend, _content_of(guide.path, guide.files)) if guide else ()
    version = short_hash((made_with, _content_of(scan.place, scan.files), *guiding))
    if scan.files:
        folder = Path(re.sub(r"(?i)\.zip(?=/|$)", "-zip", row.input))  # A folder must not pass for an archive.
        stem, extension = f"corrected-{row.series}", ""
    else:
        folder, extension = Path(row.input).parent, image_extension(scan.place) or ""
        stem = f"{scan.place.name[: -len(extension)]}-corrected"
    output = outdir / folder / f"{stem}-{version}{extension}"
    row = replace(row, output=output.relative_to(outdir).as_posix())
    if output.is_file():
        record = read_record(output)
        return replace(row, status=Status.FINISHED_EARLIER, truncated=record.truncated if record else None)
    if output.is_dir() and any(output.iterdir()):
        return replace(row, status=Status.FINISHED_EARLIER, truncated=was_truncated(output))
    superseded = any(path != output for path in output.parent.glob(f"{stem}-{'?' * len(version)}{extension}"))
    task = ScanFile(scan.place, output, scan.series or None, files=tuple(scan.files), planning=guide)
    correction = correct_scan(task, setup, silent).correction
    notes = [*correction.record.notes] + [
        "A result of another input, model or options was kept beside it."
    ] * superseded
    seconds = round(time.perf_counter() - started, 2)
    return replace(
        row, status=Status.CORRECTED, truncated=correction.record.truncated, seconds=seconds, message=" ".join(notes)
    )


def _report(scan: FoundScan, row: SummaryRow, output: Path) -> None:
    """From the files, so that a result that was finished earlier gets one too."""
    if not (path := report_beside(output)).exists():
        original, corrected = read_volume(scan.place, scan.series or None, scan.files), read_volume(output)
        notes = [
            f"Corrected with the model {row.model}{' and the planning CT' * bool(row.planning_ct)}.",
            *[TRUNCATION_NOTE] * bool(row.truncated),
        ]
        report_change(original.image, corrected.image, notes, path)


def _content_of(place: Path, files: Sequence[DicomFile]) -> list[int]:
    """By content, since copying a course changes its dates, and an export made again may keep its UIDs."""
    if not files:
        return [zlib.crc32(path.read_bytes()) for path in (place, detached_data(place)) if path]
    with DicomStore(place) as store:
        return sorted(set(map(store.checksum, files)))
