import os
from argparse import Namespace
from dataclasses import asdict

from cbct_correction.cli.reporting import Reporter
from cbct_correction.cli.stopping import stoppable
from cbct_correction.errors import CBCTError
from cbct_correction.training.files import CHECKPOINT, MODEL
from cbct_correction.training.workflow import train


def run(arguments: Namespace, reporter: Reporter) -> None:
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
