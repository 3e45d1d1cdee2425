"""Runs a course: each scan that has no result yet, and then the page of them all."""

import gc
import json
import warnings
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cbct_correction import __version__
from cbct_correction.correction.scan_file import CorrectionSetup
from cbct_correction.datasets.patients import patients_differ
from cbct_correction.dose import files
from cbct_correction.dose.baseline import Baseline
from cbct_correction.dose.export import DailyScan, PatientExport
from cbct_correction.dose.fraction import Fraction
from cbct_correction.dose.fraction_writing import write_fraction
from cbct_correction.dose.placement import OWN_MATCH, PlacedScan, treated_position
from cbct_correction.dose.report.page import write_course_page
from cbct_correction.dose.results import Course, FailedScan, FractionResult, PlanResult
from cbct_correction.dose.trends import judge
from cbct_correction.errors import CBCTError, CBCTWarning, cause_of, ends_the_run
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import as_table
from cbct_correction.io.atomic import replacing
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.locks import locked, remove_drafts
from cbct_correction.io.outputs import check_document, starts_with
from cbct_correction.io.quiet import quietly
from cbct_correction.io.reading import read_volume
from cbct_correction.models.catalog import find_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import BatchOptions, CorrectionOptions, EquipmentOptions
from cbct_correction.options.dose import ActionLevels, DoseOptions
from cbct_correction.progress import Progress, part_of, silent

_SURVEY_SHARE, _PAGE_SHARE = 0.05, 0.03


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


def run_course(request: CourseRequest, progress: Progress) -> Course:
    """A scan that fails is listed, and the others go on."""
    if request.outdir.resolve() == request.inputs.resolve():
        raise CBCTError("The results would be mixed with the export. Choose an OUTDIR other than INPUTS.")
    check_document(request.outdir / files.PAGE, ".html", [], request.overwrite)
    results = request.outdir / files.RESULTS
    check_document(
        results, ".json", [], request.overwrite or starts_with(results, rb'\A{\s+"summary": .+\s+"fractions"')
    )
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
    run, plan = _CourseRun(request, export), None
    fractions, failed = [], [FailedScan(date=None, error=problem) for problem in export.problems]
    ends = np.linspace(0, 1, len(export.scans) + 1).tolist()
    for index, scan in enumerate(export.scans):
        part = _naming(part_of(progress, *ends[index : index + 2]), f"Scan {index + 1} of {len(export.scans)}")
        try:
            plan, fraction = run.result_of(scan, part)
            fractions.append(fraction)
        except Exception as error:
            if ends_the_run(error) or run.plan_is_at_fault:
                raise
            failed.append(FailedScan(date=scan.date, error=cause_of(error, quote=False)))
    if plan is None:
        raise CBCTError(f"No scan could be evaluated. {failed[-1]['error']}")
    return judge(plan, fractions, failed, request.levels)


def problems_of(course: Course) -> list[str]:
    """What the user must hear even without opening the page."""
    own_matches = sum(fraction["placed_by"] == OWN_MATCH for fraction in course["fractions"])
    return [
        *filter(None, [course["plan"]["refused"]]),
        *[f"{own_matches} of the scans had no registration to the plan, and were placed by our own match."]
        * bool(own_matches),
        *(
            f"Left out{' the scan of ' + one['date'] if one['date'] else ''}: {one['error']}"
            for one in course["failed"]
        ),
    ]


def _naming(progress: Progress, name: str) -> Progress:
    return lambda fraction, step: progress(fraction, f"{name}: {step}")


class _CourseRun:
    def __init__(self, request: CourseRequest, export: PatientExport) -> None:
        self._request, self._export = request, export
        self._baseline: Baseline | None = None
        self.plan_is_at_fault = False
        """Whether the last error was the plan's or the model's, and would so be every scan's."""
        options, table = request.options, request.table
        grid = (options.grid_mm, options.arc_step_degrees)
        self._plan_key = short_hash((__version__, export.checksums, *map(list, (table.hu, table.density)), grid))

    def result_of(self, scan: DailyScan, progress: Progress) -> tuple[PlanResult, FractionResult]:
        request, export = self._request, self._export
        ids = (str(one.get("PatientID") or "") for one in (scan.header, export.ct_header, export.plan))
        if patients_differ(ids) and not request.same_patient:
            raise CBCTError(
                "The scan, the planning CT and the plan differ in patient ID. If that is meant, add --same-patient."
            )
        treated, placed_by = treated_position(scan, export)
        key = short_hash(
            (self._plan_key, self._settings, scan.checksums, None if treated is None else treated.tolist())
        )
        folder = Path(files.FRACTIONS, f"{scan.date or 'undated'}-{key}")
        if not (request.outdir / folder).exists():
            self._evaluate(scan, treated, request.outdir / folder, progress)
            gc.collect()  # pydicom leaves a copy of every slice that it writes in a cycle of references.
        try:
            stored = json.loads((request.outdir / folder / files.RESULT).read_text("utf-8"))
        except (OSError, ValueError) as error:
            raise CBCTError(
                f"Its earlier result in '{folder}' is damaged. Remove that to have it made again."
            ) from error
        return stored["plan"], stored["fraction"] | {
            "date": scan.date,
            "folder": folder.as_posix(),
            "placed_by": placed_by,
        }

    @cached_property
    def _settings(self) -> tuple[object, ...]:
        setup, options = self._request.setup, replace(self._request.options, plan="")
        return (
            zlib.crc32(setup.model_file.read_bytes()),
            replace(setup.options, device="auto"),
            setup.equipment,
            options,
        )

    def _evaluate(self, scan: DailyScan, treated: np.ndarray | None, folder: Path, progress: Progress) -> None:
        from cbct_correction.correction.pipeline import run_correction  # A finished course is spared loading torch.

        request, setup = self._request, self._request.setup
        self.plan_is_at_fault = True
        if self._baseline is None:
            cache = request.outdir / files.CACHE / self._plan_key
            self._baseline = Baseline(self._export, request.table, request.options, cache, part_of(progress, 0, 0.2))
            progress = part_of(progress, 0.2, 1)
        baseline, model = self._baseline, setup.model
        self.plan_is_at_fault = False

        progress(0, "Reading the scan")
        volume = read_volume(scan.found.place, scan.found.series, scan.found.files)
        guide = baseline.guide.starting_at(treated)
        correction = run_correction(volume.image, model, setup.options, part_of(progress, 0.05, 0.4), guide)
        record, isocentre_mm = correction.record, baseline.plan.beams[0].isocentre_mm
        placed = PlacedScan.of(correction, treated, baseline.calculation.image_grid, isocentre_mm)
        del correction
        fraction = Fraction.of(placed, baseline, request.options, part_of(progress, 0.45, 0.85))
        progress(0.85, "Writing the results")
        write_fraction(fraction, baseline, volume.source or (), record, setup.equipment, folder)
