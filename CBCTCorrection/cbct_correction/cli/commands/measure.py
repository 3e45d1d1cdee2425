"""The `measure` command."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cbct_correction.cli.arguments import add_options, add_overwrite, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.options.measuring import ANONYMOUS_HELP, MeasureOptions, Tolerances
from cbct_correction.progress import part_of

if TYPE_CHECKING:
    from cbct_correction.evaluation.measuring import LoadedScans
    from cbct_correction.evaluation.report.layout import ReportHeader
    from cbct_correction.evaluation.rois.reading import Frames
    from cbct_correction.io.reading import Volume

SUMMARY = "Measure image quality, with or without a planning CT."


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGE", type=path, nargs="+", help="the CBCT, then any corrections of it")
    add("--reference", metavar="CT", type=path, help="The planning CT to compare with.")
    add("--register", action="store_true", help="Register the reference rigidly to the CBCT first.")
    add("--transform", metavar="FILE", type=path, help="DICOM REG or ITK transform that aligns the reference.")
    add("--same-patient", action="store_true", help="Accept scans with different DICOM patient IDs.")
    add("--mask", metavar="FILE", help="Compare inside this, in place of --region.")
    add(
        "--rois",
        metavar="FILE",
        nargs="+",
        action="extend",
        default=[],
        help="Markups, point lists, segmentations, label maps, RTSTRUCT or templates, such as the bundled catphan504.",
    )
    add("--auto-rois", action="store_true", help="Place ROIs in uniform fat and muscle.")
    add(
        "--cnr",
        metavar=("FOREGROUND", "BACKGROUND"),
        nargs=2,
        action="append",
        default=[],
        help="ROI names or tissues; repeat it for more pairs. (default: muscle fat)",
    )
    point = parser.add_mutually_exclusive_group().add_argument
    point("--depth-point", metavar=("L", "P", "S"), nargs=3, type=float, help="Water-equivalent depth to here, in mm.")
    point("--depth-target", metavar="FILE", help="The same, to the middle of the one point or ROI in a file.")
    add("--density-table", metavar="FILE.csv", type=path, help="The clinic's HU and relative densities, for the depth.")
    add("--report", metavar="FILE.html", type=path, help="Write a printable report.")
    add("--anonymous", action="store_true", help=ANONYMOUS_HELP)
    add("--header", metavar="FILE.json", type=path, help="The report's patient_id, scan_date, scanner and reference.")
    add(
        "--uncertainty", metavar="FILE", type=path, help="The map that correct --uncertainty wrote with the last IMAGE."
    )
    add("--csv", metavar="FILE.csv", type=path, help="Write the table.")
    add("--save-template", metavar="FILE.json", type=path, help="Save the ROIs with their expected values.")
    add(
        "--save-phantom-template",
        metavar="FILE.json",
        type=path,
        help="From a density phantom's CT, save its inserts, or --rois, as a template that finds the phantom.",
    )
    add("--json", action="store_true", help="Print unrounded JSON in place of the table.")
    add("--name", action="append", help="What to call an IMAGE; once for each. (default: its file's name)")
    add("--series", help="Which DICOM series to read, where the first IMAGE holds several.")
    add("--reference-series", help="The same for the reference.")
    add_overwrite(parser)
    add_options(parser, MeasureOptions)
    add_options(parser, Tolerances, "tolerances")


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.evaluation.measuring import run_measurement
    from cbct_correction.evaluation.rois.phantom_template import phantom_template
    from cbct_correction.evaluation.rois.template import write_template
    from cbct_correction.evaluation.study import NotAligned
    from cbct_correction.evaluation.summary import as_text, summarise

    _check_outputs(arguments)
    reporter.progress(0, "Reading the scans")
    loaded, frames, notes, header = _load(arguments)
    try:
        measured = run_measurement(
            loaded,
            arguments.mask,
            arguments.rois,
            arguments.auto_rois,
            arguments.cnr,
            arguments.register,
            arguments.options,
            arguments.tolerances,
            arguments.depth_point or arguments.depth_target,
            arguments.density_table,
            frames,
            part_of(reporter.progress, 0.2, 0.6),
            arguments.anonymous,
        )
    except NotAligned as error:
        advice = "Check that it is this patient's CT." if arguments.register else "Add --register, or give --transform."
        raise CBCTError(f"{error} {advice}") from error
    table = measured.table
    table.notes[:0] = notes
    if arguments.save_template:
        write_template([measured.study.with_expected(roi) for roi in table.rois], arguments.save_template)
    if arguments.save_phantom_template:
        inserts = phantom_template(measured.study.reference or measured.study.scans[0], table.rois)
        write_template(inserts, arguments.save_phantom_template, "phantom")
        table.notes.append(
            f"The template expects: {', '.join(f'{roi.name} {roi.expected_hu:z.0f} HU' for roi in inserts)}."
        )
    if header:
        reporter.progress(0.6, "Drawing the report")
        from cbct_correction.evaluation.report.page import write_report

        write_report(measured, arguments.report, header)
    if arguments.csv:
        table.write_csv(arguments.csv)
    text = json.dumps(table.as_dict(), allow_nan=False) if arguments.json else as_text(table)
    notes = table.notes if arguments.json else summarise(table)["notes"]  # The text has the others, as reasons.
    reporter.result(text, notes=notes, onto_scan=measured.onto_scan.tolist())


def _check_outputs(arguments: Namespace) -> None:
    from cbct_correction.evaluation.rois.reading import roi_file
    from cbct_correction.io.outputs import check_document

    sources = [*arguments.images, arguments.reference, arguments.transform, arguments.mask, *arguments.rois]
    sources += [arguments.depth_target, arguments.density_table, arguments.header, arguments.uncertainty]
    inputs = [roi_file(source) for source in sources if source]
    outputs = (arguments.report, arguments.csv, arguments.save_template, arguments.save_phantom_template)
    for output, suffix in zip(outputs, (".html", ".csv", ".json", ".json"), strict=True):
        if output:
            check_document(output, suffix, inputs, arguments.overwrite)
    if not arguments.reference and (arguments.register or arguments.transform):
        raise CBCTError("--register and --transform move the reference, so they need --reference.")


def _load(arguments: Namespace) -> tuple[LoadedScans, Frames, list[str], ReportHeader | None]:
    """Reads the inputs. The images are freed on return, and only their scans stay in memory."""
    from cbct_correction.datasets.kinds import Kind, kind_of
    from cbct_correction.datasets.patients import patients_differ
    from cbct_correction.evaluation.measuring import LoadedScans
    from cbct_correction.io.reading import read_volume

    volumes = [read_volume(path, arguments.series if not n else None) for n, path in enumerate(arguments.images)]
    reference = read_volume(arguments.reference, arguments.reference_series) if arguments.reference else None
    if patients_differ(_tag(volume, "PatientID") for volume in (*volumes, reference)) and not arguments.same_patient:
        raise CBCTError("The scans have different patient IDs. If that is meant, add --same-patient.")
    for volume in volumes:
        # Only a planning CT may have a mixed spacing. Without a reference, the image may itself be one.
        if reference and volume.source and kind_of([], volume.source[0].header) is not Kind.PLANNING_CT:
            volume.check_even_slices()
    images = {name: volume.image for name, volume in zip(_names(arguments), volumes, strict=True)}
    uncertainty = read_volume(arguments.uncertainty).image if arguments.uncertainty else None
    loaded = LoadedScans.of(images, reference.image if reference else None, uncertainty)
    header = _header(arguments, volumes, reference) if arguments.report else None
    frames, notes = _frames(arguments, volumes[0], reference)
    resampled = (name for name, volume in zip(images, volumes, strict=True) if volume.resampled)
    notes += [f"The slices of {name} are unevenly spaced, and were interpolated." for name in resampled]
    return loaded, frames, notes, header


def _names(arguments: Namespace) -> list[str]:
    from cbct_correction.io.names import distinct

    paths: list[Path] = arguments.images
    if arguments.name and len(arguments.name) != len(paths):
        raise CBCTError(f"Give --name once for each image: there are {len(paths)} images.")
    if arguments.name or arguments.anonymous:
        return distinct(arguments.name or ["CBCT", *["Corrected"] * (len(paths) - 1)])
    names = [path.resolve().name if path.name in ("", "..") else path.name for path in paths]
    return distinct(names if len(set(names)) == len(names) else map(str, paths))


def _header(arguments: Namespace, volumes: list[Volume], reference: Volume | None) -> ReportHeader:
    from cbct_correction.evaluation.report.layout import ReportHeader

    scan = next((volume for volume in volumes if volume.source), volumes[0])
    name = f"{arguments.reference.resolve().name} {reference.tag('SeriesDescription')}".strip() if reference else ""
    header = ReportHeader.of(scan.tag, name, arguments.anonymous)
    header = replace(header, patient_id=header.patient_id or _tag(reference, "PatientID"))
    return header.updated_from(arguments.header) if arguments.header else header


def _tag(volume: Volume | None, keyword: str) -> str:
    return volume.tag(keyword) if volume else ""


def _frames(arguments: Namespace, scan: Volume, reference: Volume | None) -> tuple[Frames, list[str]]:
    from cbct_correction.evaluation.rois.reading import Frames
    from cbct_correction.io.transforms import SeriesUids, find_registration, read_transform

    scan_uid, reference_uid = (_tag(volume, "FrameOfReferenceUID") for volume in (scan, reference))
    series, position = _tag(scan, "SeriesInstanceUID"), _tag(scan, "PatientPosition")
    frames = Frames(scan_uid, reference_uid, scan_series=series, patient_position=position)
    matrix, uids = None, (SeriesUids.of(scan), SeriesUids.of(reference))
    if arguments.transform:
        matrix = read_transform(arguments.transform, *uids)
    elif all(uids):
        matrix = find_registration([arguments.images[0], arguments.reference], *uids)
    if matrix is None:
        return frames, []
    source = "the given transform" if arguments.transform else "the DICOM registration found with the scans"
    return replace(frames, onto_scan=matrix), [f"The reference was moved by {source}."]
