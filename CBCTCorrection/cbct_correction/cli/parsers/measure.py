"""The arguments of `measure`."""

import argparse

from cbct_correction.cli.parsers import add_options, add_overwrite, path
from cbct_correction.options.measuring import MeasureOptions, Tolerances

SUMMARY = "Measure image quality, with or without a planning CT."


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGE", type=path, nargs="+", help="the CBCT, then any corrections of it")
    add("--reference", metavar="CT", type=path, help="The planning CT to compare with.")
    add("--register", action="store_true", help="Register the reference rigidly to the CBCT first.")
    add("--transform", metavar="FILE", type=path, help="DICOM REG or ITK transform that aligns the reference.")
    add("--same-patient", action="store_true", help="Accept scans with different DICOM patient IDs.")
    add("--mask", metavar="FILE", help="Compare inside this, in place of --region.")
    add(
        "--rois",
        metavar="FILE",
        nargs="+",
        action="extend",
        default=[],
        help="Markups, point lists, segmentations, label maps, RTSTRUCT or templates, such as the bundled catphan504.",
    )
    add("--auto-rois", action="store_true", help="Place ROIs in uniform fat and muscle.")
    add(
        "--cnr",
        metavar=("FOREGROUND", "BACKGROUND"),
        nargs=2,
        action="append",
        default=[],
        help="ROI names or tissues; repeat it for more pairs. (default: muscle fat)",
    )
    point = parser.add_mutually_exclusive_group().add_argument
    point("--depth-point", metavar=("L", "P", "S"), nargs=3, type=float, help="Water-equivalent depth to here, in mm.")
    point("--depth-target", metavar="FILE", help="The same, to the middle of the one point or ROI in a file.")
    add("--density-table", metavar="FILE.csv", type=path, help="The clinic's HU and relative densities, for the depth.")
    add("--report", metavar="FILE.html", type=path, help="Write a printable report.")
    add("--csv", metavar="FILE.csv", type=path, help="Write the table.")
    add("--save-template", metavar="FILE.json", type=path, help="Save the ROIs with their expected values.")
    add("--json", action="store_true", help="Print unrounded JSON in place of the table.")
    add("--name", action="append", help="What to call an IMAGE; once for each. (default: its file's name)")
    add("--series", help="Which DICOM series to read, where the first IMAGE holds several.")
    add("--reference-series", help="The same for the reference.")
    add_overwrite(parser)
    add_options(parser, MeasureOptions)
    add_options(parser, Tolerances, "tolerances")
