"""The `prepare` command."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from cbct_correction.cli.arguments import add_options, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.cli.stopping import stoppable
from cbct_correction.errors import CBCTError
from cbct_correction.options.correction import BatchOptions

SUMMARY = "Turn patients' CBCTs and planning CTs into registered pairs. Run it again to add new scans."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "studies", metavar="STUDIES", type=path, help="DICOM at any depth, or a folder for each patient"
    )
    parser.add_argument("pairs", metavar="PAIRS", type=path, help="folder for the pairs")
    parser.add_argument("--align-to", metavar="CT", type=path, help="Also align every pair to this one patient's CT.")
    parser.add_argument(
        "--private",
        metavar="FOLDER",
        type=path,
        help="Where to keep the table that tells which scan is which. (default: PAIRS.private)",
    )
    add_options(parser, BatchOptions, "scanners")


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.datasets.prepare.preparing import prepare

    with stoppable(reporter) as progress:  # It stops between two pairs, so that the table is still written.
        done = prepare(
            arguments.studies, arguments.pairs, arguments.scanners, arguments.align_to, arguments.private, progress
        )
    for line in done.failed:
        reporter.log(f"Left out. {line}")
    reporter.result(f"{done.summary()}\n{done.table} tells which scan is which, so keep it private.", **asdict(done))
    if done.failed:
        raise CBCTError(f"{len(done.failed)} of the scans could not be paired.")
