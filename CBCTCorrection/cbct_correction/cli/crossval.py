from argparse import Namespace

from cbct_correction.cli.reporting import Reporter
from cbct_correction.cli.stopping import stoppable
from cbct_correction.crossval.design import DESIGN
from cbct_correction.crossval.workflow import cross_validate
from cbct_correction.errors import CBCTError


def run(arguments: Namespace, reporter: Reporter) -> None:
    sources = (arguments.pairs, arguments.run, arguments.options, arguments.start, arguments.config)
    choices = (arguments.folding, arguments.compare, arguments.estimate)
    try:
        with stoppable(reporter) as progress:
            result = cross_validate(*sources, *choices, progress, reporter.warn, reporter.log)
    except KeyboardInterrupt:
        if (arguments.run / DESIGN).is_file():
            reporter.log("Run the command again to resume.")
        raise
    reporter.result(result.text, report=result.report, waiting=result.waiting, seconds=result.seconds)
    if result.problems:
        raise CBCTError(" ".join(result.problems))
