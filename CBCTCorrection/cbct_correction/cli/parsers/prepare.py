"""The arguments of `prepare`."""

import argparse

from cbct_correction.cli.parsers import add_options, path
from cbct_correction.options.correction import BatchOptions

SUMMARY = "Turn patients' CBCTs and planning CTs into registered pairs. Run it again to add new scans."


def declare(parser: argparse.ArgumentParser) -> None:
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
