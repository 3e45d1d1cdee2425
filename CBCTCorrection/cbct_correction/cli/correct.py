import time
from argparse import Namespace
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.cli.reporting import Reporter
from cbct_correction.io.reading import read_volume
from cbct_correction.io.writing import check_document, check_output, write_volume
from cbct_correction.models.catalog import find_model
from cbct_correction.progress import part_of
from cbct_correction.provenance import model_of


def run(arguments: Namespace, reporter: Reporter) -> None:
    started = time.perf_counter()
    model_file = find_model(arguments.model)
    check_output(arguments.output, [arguments.input, model_file])
    if arguments.report:
        check_document(arguments.report, ".html", [arguments.input, model_file])
    reporter.progress(0, "Reading the scan")
    image = read_volume(arguments.input, arguments.series).image

    # Only now, so that bad input is refused without the wait for torch.
    reporter.progress(0.1, "Loading the model")
    from cbct_correction.correction.workflow import run_correction
    from cbct_correction.models.model import load_model

    model = load_model(model_file)
    result = run_correction(image, model, arguments.options, part_of(reporter.progress, 0.5, 0.9))
    reporter.progress(0.9, "Writing the result")
    write_volume(result.image, arguments.output)
    if arguments.report:
        reporter.progress(0.92, "Drawing the report")
        _report(image, result.image, result.notes, arguments.report)
    seconds = time.perf_counter() - started
    reporter.result(
        f"Wrote {arguments.output} (model {model.card.name}, {result.device}, {seconds:.1f} s)"
        + f" and {arguments.report}" * bool(arguments.report),
        output=arguments.output,
        model=model.card.name,
        model_sha256=model.sha256,
        device=result.device,
        truncated=result.truncated,
        input_offset_hu=result.input_offset_hu,
        notes=result.notes,
        seconds=seconds,
    )


def _report(scan: sitk.Image, corrected: sitk.Image, notes: list[str], path: Path) -> None:
    from cbct_correction.evaluation.workflow import run_measurement
    from cbct_correction.report.page import write_report

    measured = run_measurement({"CBCT": scan, "Corrected": corrected}, auto_rois=True)
    measured.table.notes[:0] = notes
    write_report(measured, {"Corrected": model_of(corrected)}, path)
