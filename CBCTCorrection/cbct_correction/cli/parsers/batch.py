"""The arguments of `batch`."""

import argparse

from cbct_correction.cli.parsers import add_options, add_overwrite, path
from cbct_correction.cli.parsers.correct import add_correcting, add_guiding, add_writing
from cbct_correction.options.correction import BatchOptions

SUMMARY = "Correct every CBCT under a folder. Run it again to resume."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="INPUTS", type=path, help="folder to search, at any depth")
    parser.add_argument("outdir", metavar="OUTDIR", type=path, help="folder for the results and their summary")
    parser.add_argument(
        "--report",
        metavar="FILE.html",
        nargs="?",
        const="",
        help="Also write a report beside each result, and a page that lists them.",
    )
    parse = parser.parse_known_args
    parser.parse_known_args = lambda words, namespace: parse(_bare_report(words), namespace)  # type: ignore
    add_guiding(parser, "FOLDER", "Where the planning CTs are, to guide the corrections. It may be INPUTS.")
    add_options(parser, BatchOptions, "scanners")
    add_correcting(parser)
    add_overwrite(parser)
    add_writing(parser)


def _bare_report(words: list[str]) -> list[str]:
    """Only a page's name belongs to --report. Left alone, argparse would give it a folder that follows."""
    return [
        "--report=" if word == "--report" and not after.lower().endswith(".html") else word
        for word, after in zip(words, [*words[1:], ""], strict=False)
    ]
