"""The arguments of `batch`."""

import argparse

from cbct_correction.cli.parsers import add_options, path
from cbct_correction.cli.parsers.correct import add_correcting, add_writing
from cbct_correction.options.correction import BatchOptions

SUMMARY = "Correct every CBCT under a folder. Run it again to resume."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="INPUTS", type=path, help="folder to search, at any depth")
    parser.add_argument("outdir", metavar="OUTDIR", type=path, help="folder for the results and their summary")
    parser.add_argument("--report", action="store_true", help="Also write a report beside each result.")
    add_options(parser, BatchOptions, "scanners")
    add_correcting(parser)
    add_writing(parser)
