"""The arguments of `train`."""

import argparse

from cbct_correction.cli.parsers import add_options, path
from cbct_correction.options.training import TrainOptions

SUMMARY = "Train or fine-tune a network on pairs of CBCT and CT. Run it again to resume."


def declare(parser: argparse.ArgumentParser) -> None:
    declare_training(parser, "folder for checkpoints and model.safetensors")


def declare_training(parser: argparse.ArgumentParser, run_help: str) -> None:
    parser.add_argument("pairs", metavar="PAIRS", type=path, help="folder of CASE/cbct.*, CASE/ct.* and any mask.*")
    parser.add_argument("run", metavar="RUN", type=path, help=run_help)
    parser.add_argument(
        "--from", dest="start", metavar="MODEL", help="Fine-tune this. (default: shading, or --network)"
    )
    parser.add_argument("--config", metavar="FILE.toml", type=path, help="Settings, which flags override.")
    add_options(parser, TrainOptions)
