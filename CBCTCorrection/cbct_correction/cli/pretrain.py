from argparse import Namespace

from cbct_correction.cli.reporting import Reporter
from cbct_correction.training.pretrain import pretrain


def run(arguments: Namespace, reporter: Reporter) -> None:
    model = pretrain(arguments.cts, arguments.run, arguments.options, reporter.progress)
    reporter.result(f"Wrote {model}", model=model)
