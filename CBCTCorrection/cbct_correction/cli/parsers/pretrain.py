"""The arguments of `pretrain`."""

import argparse

from cbct_correction.cli.parsers import add_options, path
from cbct_correction.options.training import PretrainOptions

SUMMARY = "Train one of the bundled networks from CTs alone. Run it again to resume."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cts", metavar="CTS", type=path, help="folder of CTs with a manifest.csv")
    parser.add_argument("run", metavar="RUN", type=path, help="folder for checkpoints and model.safetensors")
    parser.add_argument("--from", dest="start", metavar="MODEL", help="Go on from these weights.")
    add_options(parser, PretrainOptions)
