"""The `simulate` command."""

from argparse import ArgumentParser, Namespace

from cbct_correction.cli.arguments import add_options, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.options.simulation import DEFAULT_SCANNER, SimulateOptions
from cbct_correction.progress import Countdown
from cbct_correction.simulation.rtk.scanner import bundled_scanners

SUMMARY = "Make pairs from CTs alone, by simulating a cone-beam scanner. Run it again to resume."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("cts", metavar="CTS", type=path, help="folder of CTs, as image files or DICOM")
    parser.add_argument("pairs", metavar="PAIRS", type=path, help="folder for the pairs")
    parser.add_argument(
        "--scanner",
        metavar="NAME|FILE",
        default=DEFAULT_SCANNER,
        help=f"A scanner's TOML file, or one of {', '.join(bundled_scanners())} (default: %(default)s)",
    )
    add_options(parser, SimulateOptions)


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.simulation.rtk.simulating import simulate

    done = simulate(arguments.cts, arguments.pairs, arguments.scanner, arguments.options, Countdown(reporter.progress))
    # Quoted, because a file's name can hold anything.
    notes = [f"{name!r} was skipped: {cause}" for name, cause in done.failed.items()]
    tally = f"{len(done.made)} made, {len(done.found)} already there"
    reporter.result(f"Pairs in {arguments.pairs}: {tally}.", pairs=arguments.pairs, notes=notes)
    if done.failed:
        raise CBCTError(f"{len(done.failed)} of the CTs could not be simulated.")
