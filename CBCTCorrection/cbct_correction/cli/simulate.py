from argparse import Namespace

from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.progress import Countdown
from cbct_correction.simulation.cone_beam.workflow import simulate


def run(arguments: Namespace, reporter: Reporter) -> None:
    done = simulate(arguments.cts, arguments.pairs, arguments.scanner, arguments.options, Countdown(reporter.progress))
    # Quoted, because a file's name can hold anything.
    notes = [f"{name!r} was skipped: {cause}" for name, cause in done.failed.items()]
    tally = f"{len(done.made)} made, {len(done.found)} already there"
    reporter.result(f"Pairs in {arguments.pairs}: {tally}.", pairs=arguments.pairs, notes=notes)
    if done.failed:
        raise CBCTError(f"{len(done.failed)} of the CTs could not be simulated.")
