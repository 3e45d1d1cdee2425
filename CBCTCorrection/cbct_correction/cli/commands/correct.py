"""The `correct` command."""

import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace

from cbct_correction.cli.arguments import add_options, add_overwrite, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.models.catalog import find_model
from cbct_correction.options import DEFAULT_MODEL, flag
from cbct_correction.options.correction import CorrectionOptions, EquipmentOptions
from cbct_correction.options.measuring import ANONYMOUS_HELP

SUMMARY = "Correct one scan."

_GUIDING = ("extend", "planning_series", "transform", "same_patient")


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", type=path, help="NRRD, NIfTI or MHA file, or DICOM folder or zip")
    parser.add_argument("output", metavar="OUTPUT", type=path, help="NRRD, NIfTI or MHA file, or new DICOM folder")
    parser.add_argument("--report", metavar="FILE.html", type=path, help="Also write a report of what changed.")
    parser.add_argument("--anonymous", action="store_true", help=ANONYMOUS_HELP)
    parser.add_argument(
        "--uncertainty", metavar="FILE", type=path, help="Also write the error expected of each voxel, in HU."
    )
    add_guiding(parser, "CT", "The patient's planning CT, to guide the correction.")
    parser.add_argument("--planning-series", metavar="SERIES", help="Like --series, for the planning CT.")
    parser.add_argument(
        "--transform", metavar="FILE", type=path, help="DICOM REG or ITK transform from which its registration starts."
    )
    parser.add_argument("--same-patient", action="store_true", help="Accept a planning CT with another patient ID.")
    add_correcting(parser)
    add_overwrite(parser)
    add_source(parser, required=False)
    add_writing(parser)


def add_guiding(parser: ArgumentParser, metavar: str, description: str) -> None:
    parser.add_argument("--planning-ct", metavar=metavar, type=path, help=description)
    parser.add_argument(
        "--extend",
        action="store_true",
        help="Fill in the body outside the scan from the planning CT, on a larger grid.",
    )


def add_correcting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME|FILE",
        default=DEFAULT_MODEL,
        help="A bundled model, or a .safetensors file that train wrote. (default: %(default)s)",
    )
    add_options(parser, CorrectionOptions)


def add_source(parser: ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    add("--series", help="Which DICOM series to read, where a folder holds several.")
    add("--source", metavar="DICOM", type=path, required=required, help="An image file's DICOM series.")
    add("--patient-only", action="store_true", help="The source is another scan: take only its patient and study.")


def add_writing(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-truncated", action="store_true", help="Write DICOM even if the field of view cuts the body."
    )
    add_options(parser, EquipmentOptions, "equipment")


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.correction.scan_file import CorrectionSetup, ScanFile, correct_scan
    from cbct_correction.io.outputs import check_document

    started = time.perf_counter()
    setup = CorrectionSetup(
        find_model(arguments.model), arguments.options, arguments.equipment, arguments.allow_truncated
    )
    task = ScanFile(arguments.input, arguments.output, arguments.series, arguments.source, arguments.patient_only)
    task = replace(task, overwrite=arguments.overwrite, uncertainty=arguments.uncertainty)
    if arguments.planning_ct:
        from cbct_correction.correction.planning_file import PlanningFile

        task = replace(
            task, planning=PlanningFile(arguments.planning_ct, *(getattr(arguments, name) for name in _GUIDING))
        )
    elif given := [flag(name) for name in _GUIDING if getattr(arguments, name)]:
        raise CBCTError(f"{given[0]} needs --planning-ct.")
    if arguments.report:
        check_document(arguments.report, ".html", [*task.inputs, setup.model_file], arguments.overwrite)
    done = correct_scan(task, setup, reporter.progress)
    model, result = setup.model, done.correction
    if arguments.report:
        from cbct_correction.evaluation.report.layout import ReportHeader
        from cbct_correction.evaluation.report.page import report_correction

        reporter.progress(0.92, "Drawing the report")
        header = ReportHeader.of(done.scan.tag, task.planning.path.name if task.planning else "", arguments.anonymous)
        ct = result.registered.ct if result.registered else None
        report_correction(done.scan.image, result.image, arguments.report, header, result.uncertainty, ct)
    seconds = time.perf_counter() - started
    facts = (
        done.contents,
        f"model {model.card.name}",
        "guided by the planning CT" * bool(task.planning),
        "destreaked" * result.record.destreaked,
        result.record.device,
        f"{seconds:.1f} s",
    )
    reporter.result(
        f"Wrote {arguments.output} ({', '.join(filter(None, facts))})"
        + "".join(f" and {path}" for path in (task.mask, task.uncertainty, arguments.report) if path),
        output=arguments.output,
        model=model.card.name,
        model_sha256=model.sha256,
        device=result.record.device,
        truncated=result.record.truncated,
        input_offset_hu=result.record.input_offset_hu,
        notes=result.record.notes,
        checksums=[result.record.scan_checksum, result.record.checksum],
        guide=result.record.guide,
        extension=result.record.extension,
        borrowed=task.mask,
        onto_scan=None if result.onto_scan is None else result.onto_scan.tolist(),
        ct_moved_mm=result.registered.moved_mm if result.registered else None,
        ct_turned_degrees=result.registered.turned_degrees if result.registered else None,
        uncertainty=task.uncertainty,
        record=asdict(result.record),
        seconds=seconds,
    )
