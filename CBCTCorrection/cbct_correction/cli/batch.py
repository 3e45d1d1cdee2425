from argparse import Namespace
from collections import Counter

from cbct_correction.batch.overview import write_overview
from cbct_correction.batch.run import run_batch
from cbct_correction.batch.summary import SUMMARY_NAME, Status
from cbct_correction.cli.memory import keep_freed_memory
from cbct_correction.cli.parsers import path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.correction.guided.planning import PlanningFile
from cbct_correction.correction.scan_file import Recipe
from cbct_correction.errors import CBCTError
from cbct_correction.io.outputs import check_document
from cbct_correction.models.catalog import find_model


def run(arguments: Namespace, reporter: Reporter) -> None:
    recipe = Recipe(find_model(arguments.model), arguments.options, arguments.equipment, arguments.allow_truncated)
    if arguments.extend and not arguments.planning_ct:
        raise CBCTError("--extend needs --planning-ct.")
    planning = PlanningFile(arguments.planning_ct, arguments.extend) if arguments.planning_ct else None
    reports, page = arguments.report is not None, path(arguments.report) if arguments.report else None
    if page:
        check_document(page, ".html", [recipe.model_file], arguments.overwrite)
    if not planning:
        keep_freed_memory()
    rows = run_batch(
        arguments.inputs, arguments.outdir, recipe, arguments.scanners, reports, reporter.progress, planning
    )
    if page:
        write_overview(rows, arguments.outdir, page)
    counts, summary = Counter(row.status for row in rows), arguments.outdir / SUMMARY_NAME
    tally = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    left = [row for row in rows if row.status in (Status.FAILED, Status.UNDECIDED)]
    # Quoted, because a folder's name and a header's text can hold anything.
    notes = [f"{row.input!r} ({row.scanner!r}) {row.status}: {row.message}" for row in left]
    reporter.result(f"{tally}. Wrote {summary}" + f" and {page}" * bool(page), summary=summary, notes=notes)
    if left:
        raise CBCTError(f"{len(left)} of {len(rows)} scans failed or could not be decided.")
    if counts[Status.IGNORED] == len(rows):
        raise CBCTError(f"Found no CBCT to correct under '{arguments.inputs}'.")
