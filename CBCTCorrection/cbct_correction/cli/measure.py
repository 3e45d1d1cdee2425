import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth_result import DEPTH
from cbct_correction.evaluation.study import NotAligned
from cbct_correction.evaluation.table import Measurement, footnoted
from cbct_correction.evaluation.workflow import run_measurement
from cbct_correction.io.outputs import check_document
from cbct_correction.io.reading import Volume, read_volume
from cbct_correction.io.transforms import find_registration, read_transform
from cbct_correction.progress import part_of
from cbct_correction.provenance import model_of
from cbct_correction.rois.reading import Frames, roi_file
from cbct_correction.rois.roi import distinct
from cbct_correction.rois.template import write_template
from cbct_correction.studies.patients import patients_differ


def run(arguments: Namespace, reporter: Reporter) -> None:
    _check_outputs(arguments)
    reporter.progress(0, "Reading the scans")
    volumes = [read_volume(path, arguments.series if not n else None) for n, path in enumerate(arguments.images)]
    reference = read_volume(arguments.reference, arguments.reference_series) if arguments.reference else None
    if patients_differ(_tag(volume, "PatientID") for volume in (*volumes, reference)) and not arguments.same_patient:
        raise CBCTError("The scans have different patient IDs. If that is meant, add --same-patient.")
    images = {name: volume.image for name, volume in zip(_names(arguments), volumes, strict=True)}
    frames, notes = _frames(arguments, volumes[0], reference)
    try:
        measured = run_measurement(
            images,
            reference.image if reference else None,
            arguments.mask,
            arguments.rois,
            arguments.auto_rois,
            arguments.cnr,
            arguments.register,
            arguments.options,
            arguments.tolerances,
            frames,
            part_of(reporter.progress, 0.2, 0.6),
            arguments.depth_point or arguments.depth_target,
            arguments.density_table,
        )
    except NotAligned as error:
        advice = "Check that it is this patient's CT." if arguments.register else "Add --register, or give --transform."
        raise CBCTError(f"{error} {advice}") from error
    table = measured.table
    table.notes[:0] = notes
    if arguments.save_template:
        write_template([measured.study.with_expected(roi) for roi in measured.rois], arguments.save_template)
    if arguments.report:
        reporter.progress(0.6, "Drawing the report")
        from cbct_correction.report.page import write_report

        write_report(measured, {name: model_of(image) for name, image in images.items()}, arguments.report)
    if arguments.csv:
        table.write_csv(arguments.csv)
    text = json.dumps(table.as_dict(), allow_nan=False) if arguments.json else _as_text(table)
    reporter.result(text, notes=table.notes, onto_scan=measured.onto_scan.tolist())


def _check_outputs(arguments: Namespace) -> None:
    sources = [*arguments.images, arguments.reference, arguments.transform, arguments.mask, *arguments.rois]
    sources += [arguments.depth_target, arguments.density_table]
    inputs = [roi_file(source) for source in sources if source]
    for output, suffix in ((arguments.report, ".html"), (arguments.csv, ".csv"), (arguments.save_template, ".json")):
        if output:
            check_document(output, suffix, inputs, arguments.overwrite)
    if not arguments.reference and (arguments.register or arguments.transform):
        raise CBCTError("--register and --transform move the reference, so they need --reference.")


def _names(arguments: Namespace) -> list[str]:
    paths: list[Path] = arguments.images
    if arguments.name and len(arguments.name) != len(paths):
        raise CBCTError(f"Give --name once for each image: there are {len(paths)} images.")
    names = [path.resolve().name if path.name in ("", "..") else path.name for path in paths]
    return distinct(arguments.name or (names if len(set(names)) == len(names) else map(str, paths)))


def _tag(volume: Volume | None, keyword: str) -> str:
    return volume.tag(keyword) if volume else ""


def _frames(arguments: Namespace, scan: Volume, reference: Volume | None) -> tuple[Frames, list[str]]:
    scan_uid, reference_uid = (_tag(volume, "FrameOfReferenceUID") for volume in (scan, reference))
    series, position = _tag(scan, "SeriesInstanceUID"), _tag(scan, "PatientPosition")
    frames = Frames(scan_uid, reference_uid, scan_series=series, patient_position=position)
    matrix = None
    if arguments.transform:
        matrix = read_transform(arguments.transform, scan_uid, reference_uid)
    elif scan_uid and reference_uid and scan_uid != reference_uid:
        matrix = find_registration([arguments.images[0], arguments.reference], scan_uid, reference_uid)
    if matrix is None:
        return frames, []
    source = f"'{arguments.transform.name}'" if arguments.transform else "the DICOM registration found with the scans"
    return replace(frames, onto_scan=matrix), [f"The reference was moved by {source}."]


def _as_text(table: Measurement) -> str:
    lines, footnotes = footnoted([["", *table.columns, "Tolerance"], *table.lines()])
    widths = [max(len(line[n]) for line in lines if n < len(line)) for n in range(len(lines[0]))]
    text = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines]
    return "\n".join([*text, *footnotes, *([f"{DEPTH} is {table.depths}."] if table.depths else [])])
