"""The `train` command."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from cbct_correction.cli.arguments import add_options, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.cli.stopping import stoppable
from cbct_correction.errors import CBCTError
from cbct_correction.options.training import TrainOptions
from cbct_correction.training.run.files import CHECKPOINT, MODEL

SUMMARY = "Train or fine-tune a network on pairs of CBCT and CT. Run it again to resume."


def declare(parser: ArgumentParser) -> None:
    declare_training(parser, "folder for checkpoints and model.safetensors")


def declare_training(parser: ArgumentParser, run_help: str) -> None:
    parser.add_argument("pairs", metavar="PAIRS", type=path, help="folder of CASE/cbct.*, CASE/ct.* and any mask.*")
    parser.add_argument("run", metavar="RUN", type=path, help=run_help)
    parser.add_argument(
        "--from", dest="start", metavar="MODEL", help="Fine-tune this. (default: shading, or --network)"
    )
    parser.add_argument("--config", metavar="FILE.toml", type=path, help="Settings, which flags override.")
    add_options(parser, TrainOptions)


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.training.paired_training import train

    leads = os.environ.get("RANK", "0") == "0" or "LOCAL_RANK" not in os.environ  # torchrun's others stay quiet
    sources = (arguments.pairs, arguments.run, arguments.options, arguments.start, arguments.config)
    try:
        with stoppable(reporter, leads) as progress:
            result = train(*sources, progress, reporter.warn, reporter.log)
    except KeyboardInterrupt:
        if leads and (arguments.run / CHECKPOINT).is_file():
            model = arguments.run / MODEL
            reporter.log(f"The best model so far is {model}. " * model.is_file() + "Run the command again to resume.")
        raise
    if leads:
        reporter.result(f"On the validation patients:\n{result.table()}\nThe model is {result.model}", **asdict(result))
        if result.skipped:
            raise CBCTError(f"The model was trained without {result.skipped} of the pairs, which could not be used.")
