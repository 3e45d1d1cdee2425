"""The arguments of `simulate`."""

import argparse

from cbct_correction.cli.parsers import add_options, path
from cbct_correction.options.simulation import DEFAULT_SCANNER, SimulateOptions
from cbct_correction.simulation.cone_beam.scanner import bundled_scanners

SUMMARY = "Make pairs from CTs alone, by simulating a cone-beam scanner. Run it again to resume."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cts", metavar="CTS", type=path, help="folder of CTs, as image files or DICOM")
    parser.add_argument("pairs", metavar="PAIRS", type=path, help="folder for the pairs")
    parser.add_argument(
        "--scanner",
        metavar="NAME|FILE",
        default=DEFAULT_SCANNER,
        help=f"A scanner's TOML file, or one of {', '.join(bundled_scanners())} (default: %(default)s)",
    )
    add_options(parser, SimulateOptions)
