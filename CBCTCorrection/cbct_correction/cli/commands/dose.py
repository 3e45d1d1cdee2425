"""The `dose` command."""

import json
from argparse import SUPPRESS, ArgumentParser, Namespace

from cbct_correction.cli.arguments import add_options, add_overwrite, path
from cbct_correction.cli.commands.correct import add_correcting
from cbct_correction.cli.reporting import Reporter
from cbct_correction.dose import files
from cbct_correction.errors import CBCTError
from cbct_correction.models.catalog import find_model
from cbct_correction.options.correction import BatchOptions, EquipmentOptions
from cbct_correction.options.dose import ActionLevels, DoseOptions
from cbct_correction.options.measuring import ANONYMOUS_HELP

SUMMARY = "Recalculate a plan's dose on each CBCT of a course. Run it again to add new scans."


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", metavar="INPUTS", type=path, help="one patient's export: CT, structures, plan, dose and CBCTs")
    add("outdir", metavar="OUTDIR", type=path, help="folder for the course page and each scan's results")
    add("--json", action="store_true", help="Print the results as JSON.")
    add("--density-table", metavar="FILE.csv", type=path, help="Your table from HU to relative electron density.")
    add("--anonymous", action="store_true", help=ANONYMOUS_HELP)
    add("--same-patient", action="store_true", help="Accept scans whose patient ID is not the plan's.")
    add_options(parser, DoseOptions, "dose")
    add_options(parser, ActionLevels, "levels")
    add_options(parser, BatchOptions, "scanners")
    add_correcting(parser)
    add_options(parser, EquipmentOptions, "equipment")
    add_overwrite(parser)
    # Options of `correct` that always hold here: the plan was made on the very CT that extends the scan.
    add("--extend", "--allow-truncated", action="store_true", help=SUPPRESS)


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.correction.scan_file import CorrectionSetup
    from cbct_correction.dose.course import problems_of, run_course
    from cbct_correction.dose.tasks import CourseRequest
    from cbct_correction.evaluation.depth.rays import as_table

    request = CourseRequest(
        inputs=arguments.inputs,
        outdir=arguments.outdir,
        setup=CorrectionSetup(find_model(arguments.model), arguments.options, arguments.equipment, True),
        options=arguments.dose,
        levels=arguments.levels,
        table=as_table(arguments.density_table),
        scanners=arguments.scanners,
        same_patient=arguments.same_patient,
        anonymous=arguments.anonymous,
        overwrite=arguments.overwrite,
    )
    course, page = run_course(request, reporter.progress), arguments.outdir / files.PAGE
    reporter.result(
        json.dumps(course) if arguments.json else f"{course['summary']}\nWrote {page}",
        course=arguments.outdir / files.RESULTS,
        page=page,
        notes=problems_of(course),
    )
    if course["failed"]:
        raise CBCTError("Some of the export could not be evaluated. The page shows the rest.")
