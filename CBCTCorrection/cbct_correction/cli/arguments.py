"""Arguments that several commands share."""

import argparse
from dataclasses import fields
from pathlib import Path

from cbct_correction.options import Options, flag


def add_options(parser: argparse.ArgumentParser, kind: type[Options], name: str = "options") -> None:
    """The parsed arguments get an instance of `kind` under `name`."""
    parser.set_defaults(option_sets={**(parser.get_default("option_sets") or {}), name: kind})
    for entry in fields(kind):
        if entry.metadata["kind"] is bool:
            parser.add_argument(flag(entry.name), action="store_true", help=entry.metadata["help"])
            continue
        parser.add_argument(
            flag(entry.name),
            type=entry.metadata["kind"],
            default=entry.default,
            # Not as choices, because argparse would name only the first wrong value.
            metavar="|".join(entry.metadata["choices"]) or None,
            help=entry.metadata["help"] + " (default: %(default)s)" * (entry.default not in ("", None)),
        )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="Replace files that this program did not write.")


def path(text: str) -> Path:
    return Path(text).expanduser()
