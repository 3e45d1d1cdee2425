"""The `crossval` command."""

from argparse import ArgumentParser, Namespace

from cbct_correction.cli.arguments import add_options
from cbct_correction.cli.commands.train import declare_training
from cbct_correction.cli.reporting import Reporter
from cbct_correction.cli.stopping import stoppable
from cbct_correction.errors import CBCTError
from cbct_correction.options.crossval import RANDOM_FOREST, TISSUE_SHADING, CrossvalOptions

SUMMARY = "Compare methods by cross-validation over patients, and write a report. Run it again to resume."


def declare(parser: ArgumentParser) -> None:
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


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.training.crossval.cross_validation import cross_validate
    from cbct_correction.training.crossval.design import DESIGN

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
