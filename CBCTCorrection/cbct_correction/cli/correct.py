import time
from argparse import Namespace
from dataclasses import replace

from cbct_correction.cli.memory import keep_freed_memory
from cbct_correction.cli.reporting import Reporter
from cbct_correction.correction.scan_file import Recipe, ScanFile, correct_scan, report_change
from cbct_correction.errors import CBCTError
from cbct_correction.io.outputs import check_document
from cbct_correction.models.catalog import find_model
from cbct_correction.options import flag

_GUIDING = ("extend", "planning_series", "transform", "same_patient")


def run(arguments: Namespace, reporter: Reporter) -> None:
    started = time.perf_counter()
    recipe = Recipe(find_model(arguments.model), arguments.options, arguments.equipment, arguments.allow_truncated)
    task = ScanFile(arguments.input, arguments.output, arguments.series, arguments.source, arguments.patient_only)
    task = replace(task, overwrite=arguments.overwrite)
    if arguments.planning_ct:
        from cbct_correction.correction.guided.planning import PlanningFile

        task = replace(
            task, planning=PlanningFile(arguments.planning_ct, *(getattr(arguments, name) for name in _GUIDING))
        )
    elif given := [flag(name) for name in _GUIDING if getattr(arguments, name)]:
        raise CBCTError(f"{given[0]} needs --planning-ct.")
    if arguments.report:
        check_document(arguments.report, ".html", [*task.inputs, recipe.model_file], arguments.overwrite)
    if not task.planning:
        keep_freed_memory()
    done = correct_scan(task, recipe, reporter.progress)
    model, result = recipe.model, done.correction
    if arguments.report:
        reporter.progress(0.92, "Drawing the report")
        report_change(done.scan, result.image, result.notes, arguments.report)
    seconds = time.perf_counter() - started
    facts = (
        done.contents,
        f"model {model.card.name}",
        "guided by the planning CT" * bool(task.planning),
        result.device,
        f"{seconds:.1f} s",
    )
    reporter.result(
        f"Wrote {arguments.output} ({', '.join(filter(None, facts))})"
        + "".join(f" and {path}" for path in (task.mask, arguments.report) if path),
        output=arguments.output,
        model=model.card.name,
        model_sha256=model.sha256,
        device=result.device,
        truncated=result.truncated,
        input_offset_hu=result.input_offset_hu,
        notes=result.notes,
        checksums=[result.record.scan_checksum, result.record.checksum],
        guide=result.record.guide,
        extension=result.record.extension,
        borrowed=task.mask,
        onto_scan=None if result.onto_scan is None else result.onto_scan.tolist(),
        seconds=seconds,
    )
