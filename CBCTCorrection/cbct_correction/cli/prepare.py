from argparse import Namespace
from dataclasses import asdict

from cbct_correction.cli.reporting import Reporter
from cbct_correction.cli.stopping import stoppable
from cbct_correction.errors import CBCTError
from cbct_correction.preparation.workflow import prepare


def run(arguments: Namespace, reporter: Reporter) -> None:
    with stoppable(reporter) as progress:  # It stops between two pairs, so that the table is still written.
        done = prepare(
            arguments.studies, arguments.pairs, arguments.scanners, arguments.align_to, arguments.private, progress
        )
    for line in done.failed:
        reporter.log(f"Left out. {line}")
    reporter.result(f"{done.summary()}\n{done.table} tells which scan is which, so keep it private.", **asdict(done))
    if done.failed:
        raise CBCTError(f"{len(done.failed)} of the scans could not be paired.")
