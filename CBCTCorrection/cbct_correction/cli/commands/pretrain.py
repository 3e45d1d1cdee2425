"""The `pretrain` command."""

from argparse import ArgumentParser, Namespace

from cbct_correction.cli.arguments import add_options, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.options.training import PretrainOptions

SUMMARY = "Train one of the bundled networks from CTs alone. Run it again to resume."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("cts", metavar="CTS", type=path, help="folder or zip of CTs with a manifest.csv")
    parser.add_argument("run", metavar="RUN", type=path, help="folder for checkpoints and model.safetensors")
    parser.add_argument("--from", dest="start", metavar="MODEL", help="Go on from these weights.")
    add_options(parser, PretrainOptions)


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.models.model import load_model
    from cbct_correction.training.pretrain import pretrain

    start = load_model(arguments.start) if arguments.start else None
    model = pretrain(arguments.cts, arguments.run, arguments.options, reporter.progress, start)
    reporter.result(f"Wrote {model}", model=model)
