"""The `batch` command."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack

from cbct_correction.cli.arguments import add_options, add_overwrite, path
from cbct_correction.cli.commands.correct import add_correcting, add_guiding, add_writing
from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.models.catalog import find_model
from cbct_correction.options.correction import BatchOptions
from cbct_correction.options.measuring import ANONYMOUS_HELP

SUMMARY = "Correct every CBCT under a folder. Run it again to resume."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="INPUTS", type=path, help="folder to search, at any depth")
    parser.add_argument("outdir", metavar="OUTDIR", type=path, help="folder for the results and their summary")
    parser.add_argument(
        "--report",
        metavar="FILE.html",
        nargs="?",
        const="",
        help="Also write a report beside each result, and a page that lists them.",
    )
    parse = parser.parse_known_args
    parser.parse_known_args = lambda words, namespace: parse(_bare_report(words), namespace)  # type: ignore
    add_guiding(parser, "FOLDER", "Where the planning CTs are, to guide the corrections. It may be INPUTS.")
    add_options(parser, BatchOptions, "scanners")
    add_correcting(parser)
    parser.add_argument("--anonymous", action="store_true", help=ANONYMOUS_HELP)
    add_overwrite(parser)
    add_writing(parser)


def _bare_report(words: list[str]) -> list[str]:
    """Only a page's name belongs to --report. Left alone, argparse would give it a folder that follows."""
    return [
        "--report=" if word == "--report" and not after.lower().endswith(".html") else word
        for word, after in zip(words, [*words[1:], ""], strict=False)
    ]


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.correction.batch.run import run_batch
    from cbct_correction.correction.batch.scan_task import Reports
    from cbct_correction.correction.batch.summary import SUMMARY_NAME, Status
    from cbct_correction.correction.planning_file import PlanningFile
    from cbct_correction.correction.scan_file import CorrectionSetup
    from cbct_correction.datasets.survey import searchable
    from cbct_correction.io.outputs import check_document

    setup = CorrectionSetup(
        find_model(arguments.model), arguments.options, arguments.equipment, arguments.allow_truncated
    )
    if arguments.extend and not arguments.planning_ct:
        raise CBCTError("--extend needs --planning-ct.")
    reports = None if arguments.report is None else Reports(arguments.anonymous, arguments.overwrite)
    page = path(arguments.report) if arguments.report else None
    if page:
        check_document(page, ".html", [setup.model_file], arguments.overwrite)
    with ExitStack() as archives:
        given = {arguments.inputs, arguments.planning_ct} - {None}
        folders = {folder: archives.enter_context(searchable(folder)) for folder in given}
        planning = PlanningFile(folders[arguments.planning_ct], arguments.extend) if arguments.planning_ct else None
        rows = run_batch(
            folders[arguments.inputs],
            arguments.outdir,
            setup,
            arguments.scanners,
            reports,
            reporter.progress,
            planning,
            arguments.overwrite,
        )
    if page:
        from cbct_correction.correction.batch.overview import write_overview

        write_overview(rows, arguments.outdir, page, arguments.anonymous)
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
