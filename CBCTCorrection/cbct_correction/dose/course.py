"""Runs a course: each scan that has no result yet, and then the page of them all."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cbct_correction.correction.scan_file import CorrectionSetup
from cbct_correction.dose import files
from cbct_correction.dose.baseline import Baseline
from cbct_correction.dose.export import DailyScan, PatientExport
from cbct_correction.dose.fraction import Fraction
from cbct_correction.dose.fraction_writing import write_fraction
from cbct_correction.dose.placement import PlacedScan
from cbct_correction.dose.report.page import write_course_page
from cbct_correction.dose.results import Course, FailedScan
from cbct_correction.dose.tasks import OWN_MATCH, CourseRequest, ScanTask
from cbct_correction.dose.trends import judge
from cbct_correction.errors import CBCTError, CBCTWarning, cause_of, ends_the_run
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import as_table
from cbct_correction.io.atomic import replacing
from cbct_correction.io.locks import locked, remove_drafts
from cbct_correction.io.outputs import check_document, starts_with
from cbct_correction.io.quiet import quietly
from cbct_correction.io.reading import read_volume
from cbct_correction.models.catalog import find_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions, EquipmentOptions
from cbct_correction.options.dose import ActionLevels, DoseOptions
from cbct_correction.progress import Progress, part_of, silent

if TYPE_CHECKING:
    from cbct_correction.models.model import Model

_SURVEY_SHARE, _PAGE_SHARE = 0.05, 0.03
_OUR_RESULTS = rb'\A{\s+"summary": .+\s+"fractions"'


def recalculate_dose(
    inputs: str | Path,
    outdir: str | Path,
    options: DoseOptions | None = None,
    levels: ActionLevels | None = None,
    *,
    density_table: DensityTable | str | Path | None = None,
    model: str | Path = DEFAULT_MODEL,
    correction: CorrectionOptions | None = None,
    anonymous: bool = False,
    progress: Progress = silent,
) -> Course:
    """Recalculates a plan's dose on every CBCT of a course, as the `dose` command does.

    Args:
        inputs: One patient's export, as a folder or zip archive: the planning CT, its RT Structure Set, the RT Plan,
            any RT Dose and registrations, and the CBCTs.
        outdir: Gets `course.html`, `course.json` and a folder for each scan. Scans that it holds are not done again.
        options: How contours are carried, and how dose and gamma are calculated.
        levels: The changes from the plan that are reported as crossed.
        density_table: The clinic's table, or its CSV file. It is used for both images.
        model: The name or file of the model that corrects the scans.
        correction: How that model runs.
        anonymous: Leaves the patient's ID and all dates off the page.
        progress: Is called with the finished share and the current step.

    Returns:
        What `course.json` holds. Doses are in Gy for the whole course. A scan that fails is listed under "failed".

    Raises:
        CBCTError: If the export lacks a part or holds several plans, or if no scan could be evaluated.

    Warns:
        CBCTWarning: If a scan failed, or the plan has a beam whose dose cannot be calculated.

    Example:
        >>> course = recalculate_dose("export", "results", levels=ActionLevels(target_d95_percent=3))
        >>> course["fractions"][-1]["structures"]["PTV"]["today"]["d95"]
        57.9
    """
    setup = CorrectionSetup(find_model(model), correction or CorrectionOptions(), EquipmentOptions(), True)
    request = CourseRequest(
        Path(inputs).expanduser(),
        Path(outdir).expanduser(),
        setup,
        options or DoseOptions(),
        levels or ActionLevels(),
        as_table(density_table),
        anonymous=anonymous,
    )
    course = run_course(request, progress)
    for sentence in problems_of(course):
        warnings.warn(sentence, CBCTWarning, stacklevel=2)
    return course


def run_course(request: CourseRequest, progress: Progress) -> Course:
    """A scan that fails is listed, and the others go on."""
    if request.outdir.resolve() == request.inputs.resolve():
        raise CBCTError("The results would be mixed with the export. Choose an OUTDIR other than INPUTS.")
    check_document(request.outdir / files.PAGE, ".html", [], request.overwrite)
    results = request.outdir / files.RESULTS
    check_document(results, ".json", [], request.overwrite or starts_with(results, _OUR_RESULTS))
    with quietly():
        plan_name, searching = request.options.plan, part_of(progress, 0, _SURVEY_SHARE)
        export = PatientExport.find(request.inputs, plan_name, request.scanners, request.outdir, searching)
    with locked(request.outdir):
        remove_drafts(request.outdir / files.FRACTIONS)
        course = _evaluate_scans(request, export, part_of(progress, _SURVEY_SHARE, 1 - _PAGE_SHARE))
        progress(1 - _PAGE_SHARE, "Drawing the page")
        write_course_page(course, request.options, request.levels, export.ct_header, request.anonymous, request.outdir)
        with replacing(results) as draft:
            draft.write_text(json.dumps(course, indent=1), "utf-8")
    return course


def _evaluate_scans(request: CourseRequest, export: PatientExport, progress: Progress) -> Course:
    failed = [FailedScan(date=None, error=problem) for problem in export.problems]

    @contextmanager
    def listing_failure(scan: DailyScan) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if ends_the_run(error):
                raise
            cause = cause_of(error, quote=False).replace(f"'{scan.found.place}'", "it")  # which may name the patient
            failed.append(FailedScan(date=scan.date, error=cause))

    tasks, results = [], []
    for scan in export.scans:
        with listing_failure(scan):
            tasks.append(ScanTask.of(scan, export, request))
    new = [task for task in tasks if not task.folder.exists()]
    steps = pairwise(np.linspace(0, 1, len(new) + 2).tolist())
    if new:  # An error here would be every scan's, and ends the run.
        model, cache = request.setup.model, request.outdir / files.CACHE / request.plan_key(export)
        baseline = Baseline(export, request.table, request.options, cache, part_of(progress, *next(steps)))
    for task in tasks:
        with listing_failure(task.scan):
            if task in new:
                name = f"Scan {new.index(task) + 1} of {len(new)}"
                _evaluate(task, baseline, model, request, _named(name, part_of(progress, *next(steps))))
            results.append(task.results())
    if not results:
        raise CBCTError(f"No scan could be evaluated. {failed[-1]['error']}")
    return judge(results[0][0], [fraction for _, fraction in results], failed, request.levels)


def _evaluate(task: ScanTask, baseline: Baseline, model: "Model", request: CourseRequest, progress: Progress) -> None:
    from cbct_correction.correction.pipeline import run_correction  # A finished course is spared loading torch.

    progress(0, "Reading the scan")
    found, setup = task.scan.found, request.setup
    volume, guide = read_volume(found.place, found.series, found.files), baseline.guide.starting_at(task.treated)
    volume.check_even_slices()
    correction = run_correction(volume.image, model, setup.options, part_of(progress, 0.05, 0.4), guide)
    record, isocentre_mm = correction.record, baseline.plan.beams[0].isocentre_mm
    placed = PlacedScan.of(correction, task.treated, baseline.calculation.image_grid, isocentre_mm)
    del correction
    fraction = Fraction.of(task, placed, baseline, request.options, part_of(progress, 0.45, 0.75))
    progress(0.75, "Writing the results")
    write_fraction(fraction, baseline, volume.source or (), record, setup.equipment, task.folder)


def _named(name: str, progress: Progress) -> Progress:
    return lambda fraction, step: progress(fraction, f"{name}: {step}")


def problems_of(course: Course) -> list[str]:
    """What the user must hear even without opening the page."""
    sentences = [refused] if (refused := course["plan"]["refused"]) else []
    if count := sum(fraction["placed_by"] == OWN_MATCH for fraction in course["fractions"]):
        sentences.append(f"{count} of the scans had no registration to the plan, and were placed by our own match.")
    for scan in course["failed"]:
        sentences.append(f"Left out{' the scan of ' + scan['date'] if scan['date'] else ''}: {scan['error']}")
    return sentences
