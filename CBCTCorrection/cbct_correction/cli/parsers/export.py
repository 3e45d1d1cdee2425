"""The arguments of `export`."""

import argparse

from cbct_correction.cli.parsers import path
from cbct_correction.cli.parsers.correct import add_source, add_writing

SUMMARY = "Write a volume that was corrected earlier as DICOM."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="VOLUME", type=path, help="NRRD or MHA file that correct wrote")
    parser.add_argument("output", metavar="FOLDER", type=path, help="new or empty folder")
    add_source(parser, required=True)
    parser.add_argument(
        "--borrowed", metavar="MASK", type=path, help="An extended volume's mask, if it is not beside it."
    )
    add_writing(parser)
