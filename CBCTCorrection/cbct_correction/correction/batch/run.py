"""Corrects every CBCT under a folder."""

import os
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from cbct_correction.correction.batch.scan_task import BatchTask, Reports
from cbct_correction.correction.batch.summary import Status, SummaryRow, check_summary, first_row, write_summary
from cbct_correction.correction.planning_file import PlanningFile
from cbct_correction.correction.scan_file import CorrectionSetup
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.pairing import PlanningCts
from cbct_correction.datasets.survey import Survey
from cbct_correction.errors import CBCTError
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.locks import locked, remove_drafts
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress, part_of

_SURVEY_SHARE = 0.1
_MOST_AT_ONCE = 3
"""Scans in work together: one can be read and another written while a third is corrected."""


def run_batch(
    inputs: Path,
    outdir: Path,
    setup: CorrectionSetup,
    scanners: BatchOptions,
    reports: Reports | None,
    progress: Progress,
    planning: PlanningFile | None = None,
    overwrite: bool = False,
) -> list[SummaryRow]:
    """Writes the summary even if it is stopped. A scan that fails is a row, not an exception.

    The path of `planning` is the folder in which to find each scan's planning CT.
    """
    if outdir.resolve() == inputs.resolve():
        raise CBCTError("The results would be mixed with the scans. Choose an OUTDIR other than INPUTS.")
    check_summary(outdir, overwrite)
    survey = Survey(inputs, scanners, part_of(progress, 0, _SURVEY_SHARE))
    if not survey.scans and not survey.problems:
        raise CBCTError(f"Found no CT series or image files under '{inputs}'.")
    cts = _planning_cts(survey, planning.path, scanners) if planning else None
    rows = [first_row(scan, guided=bool(planning)) for scan in survey.scans]
    rows += [
        SummaryRow(place.relative_to(survey.root).as_posix(), status=Status.FAILED, message=problem)
        for place, problem in survey.problems.items()
    ]
    tasks = {}
    for index, scan in enumerate(survey.scans):
        if scan.kind is Kind.CBCT:
            # Loading the model here lets a bad one end the batch, rather than fail every scan.
            row = replace(rows[index], model=setup.model.card.name)
            tasks[index] = BatchTask(scan, row, outdir, setup, planning, cts, reports)
    with locked(outdir, lambda: progress(_SURVEY_SHARE, "Waiting for another batch in this folder")):
        remove_drafts(outdir)
        try:
            _run_tasks(tasks, rows, part_of(progress, _SURVEY_SHARE, 1))
        finally:
            write_summary(rows, outdir)
    return rows


def _planning_cts(survey: Survey, folder: Path, scanners: BatchOptions) -> PlanningCts:
    here, there = folder.resolve(), survey.root.resolve()
    scans = [scan for scan in survey.scans if scan.kind is Kind.CBCT or here == there]
    if here != there:
        scans += [scan for scan in Survey(folder, scanners).scans if scan.kind is not Kind.CBCT]
    apart = not (here.is_relative_to(there) or there.is_relative_to(here))
    return PlanningCts(scans, lambda ct: short_hash(ct.series or ct.relative.as_posix()), presumed=apart)


def _run_tasks(tasks: dict[int, BatchTask], rows: list[SummaryRow], progress: Progress) -> None:
    """Puts each result in `rows`. After a stop, the scans that are in work are finished and no other is begun."""
    at_once = min(_MOST_AT_ONCE, os.cpu_count() or 1)

    def run(index: int) -> None:
        rows[index] = tasks[index].run()

    running: set[Future[None]] = set()
    with ThreadPoolExecutor(at_once) as threads:
        for count, index in enumerate(tasks, 1):
            progress((count - 1) / len(tasks), f"Scan {count} of {len(tasks)}")
            running.add(threads.submit(run, index))
            while len(running) >= (at_once if count < len(tasks) else 1):
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    future.result()  # Raises an error that ends the batch, such as a full disk.
