"""The arguments of `demo`."""

import argparse

from cbct_correction.cli.parsers import add_overwrite, path

SUMMARY = "Simulate a scan of a generated phantom, correct it and draw the result."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("outdir", metavar="OUTDIR", type=path, nargs="?", default="demo", help="(default: demo)")
    add_overwrite(parser)
    parser.add_argument("--sample-only", action="store_true", help="Only write the phantom and its scan.")
