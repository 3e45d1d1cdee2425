from argparse import Namespace

from cbct_correction.cli.reporting import Reporter
from cbct_correction.models.model import load_model
from cbct_correction.training.pretrain import pretrain


def run(arguments: Namespace, reporter: Reporter) -> None:
    start = load_model(arguments.start) if arguments.start else None
    model = pretrain(arguments.cts, arguments.run, arguments.options, reporter.progress, start)
    reporter.result(f"Wrote {model}", model=model)
