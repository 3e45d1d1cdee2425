"""The arguments of `correct`."""

import argparse

from cbct_correction.cli.parsers import add_options, add_overwrite, path
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions, EquipmentOptions

SUMMARY = "Correct one scan."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", type=path, help="NRRD, NIfTI or MHA file, or DICOM folder or zip")
    parser.add_argument("output", metavar="OUTPUT", type=path, help="NRRD, NIfTI or MHA file, or new DICOM folder")
    parser.add_argument("--report", metavar="FILE.html", type=path, help="Also write a report of what changed.")
    add_guiding(parser, "CT", "The patient's planning CT, to guide the correction.")
    parser.add_argument("--planning-series", metavar="SERIES", help="Like --series, for the planning CT.")
    parser.add_argument(
        "--transform", metavar="FILE", type=path, help="DICOM REG or ITK transform from which its registration starts."
    )
    parser.add_argument("--same-patient", action="store_true", help="Accept a planning CT with another patient ID.")
    add_correcting(parser)
    add_overwrite(parser)
    add_source(parser, required=False)
    add_writing(parser)


def add_guiding(parser: argparse.ArgumentParser, metavar: str, description: str) -> None:
    parser.add_argument("--planning-ct", metavar=metavar, type=path, help=description)
    parser.add_argument(
        "--extend",
        action="store_true",
        help="Fill in the body outside the scan from the planning CT, on a larger grid.",
    )


def add_correcting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME|FILE", default=DEFAULT_MODEL, help="(default: %(default)s)")
    add_options(parser, CorrectionOptions)


def add_source(parser: argparse.ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    add("--series", help="Which DICOM series to read, where a folder holds several.")
    add("--source", metavar="DICOM", type=path, required=required, help="An image file's DICOM series.")
    add("--patient-only", action="store_true", help="The source is another scan: take only its patient and study.")


def add_writing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-truncated", action="store_true", help="Write DICOM even if the field of view cuts the body."
    )
    add_options(parser, EquipmentOptions, "equipment")
