"""The `models` command."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from cbct_correction.cli.reporting import Reporter
from cbct_correction.models.catalog import bundled_models, find_model
from cbct_correction.options import DEFAULT_MODEL

SUMMARY = "List the bundled models, or show one model's card."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="NAME|FILE", nargs="?")


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.models.card import read_card

    if arguments.model:
        card = asdict(read_card(find_model(arguments.model)))
        reporter.result(json.dumps(card, indent=2), card=card)
        return
    lines = [
        f"{name}{' (default)' * (name == DEFAULT_MODEL)}  {path.stat().st_size / 1e6:.1f} MB  "
        f"{read_card(path).description}"
        for name, path in bundled_models().items()
    ]
    reporter.result("\n".join(lines), models=list(bundled_models()))
