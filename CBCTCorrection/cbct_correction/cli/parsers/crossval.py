"""The arguments of `crossval`."""

import argparse

from cbct_correction.cli.parsers import add_options
from cbct_correction.cli.parsers.train import declare_training
from cbct_correction.options.crossval import RANDOM_FOREST, TISSUE_SHADING, CrossvalOptions

SUMMARY = "Compare methods by cross-validation over patients, and write a report. Run it again to resume."


def declare(parser: argparse.ArgumentParser) -> None:
    declare_training(parser, "folder for the folds and report.html")
    add_options(parser, CrossvalOptions, "folding")
    parser.add_argument(
        "--compare",
        metavar="METHOD",
        nargs="+",
        action="extend",
        default=[],
        help=f"Also score {TISSUE_SHADING}, {RANDOM_FOREST}, or a model's name or file, as it is.",
    )
    parser.add_argument("--estimate", action="store_true", help="Only say how long it would take.")
