"""The command line. It imports only the standard library until a command runs, so that --help is instant."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from cbct_correction import __version__
from cbct_correction.cli.reporting import ChildReporter, Reporter, TerminalReporter
from cbct_correction.errors import CBCTError
from cbct_correction.options import DEFAULT_MODEL, CorrectionOptions, Options, PretrainOptions, flag


def run() -> NoReturn:
    """The entry point of the process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a killed job removes its unfinished files
    gc.set_threshold(100_000)  # at the default, collections take a sixth of the time to import torch
    code = main(sys.argv[1:])
    gc.freeze()  # spares the exit a last search through all of torch's objects
    sys.exit(code)


def main(argv: Sequence[str]) -> int:
    """Runs one command and returns its exit code: 0, 1 (input refused or work failed), 2 (usage) or 130 (stopped)."""
    try:
        arguments = _parse(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    reporter: Reporter = ChildReporter() if arguments.child else TerminalReporter()
    try:
        import_module(f"cbct_correction.cli.{arguments.command}").run(arguments, reporter)
    except KeyboardInterrupt:
        reporter.error("Stopped.")
        return 128 + signal.SIGINT
    except Exception as error:
        if os.environ.get("CBCT_CORRECTION_DEBUG"):
            raise
        reporter.error(" ".join(_cause(error).split()))
        return 1
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, CBCTError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this scan."
    if isinstance(error, ModuleNotFoundError):
        return f"The Python package '{error.name}' is not installed."
    return f"Unexpected {type(error).__name__}: {error} (set CBCT_CORRECTION_DEBUG=1 for details)"


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cbct-correction",
        description="Correct radiotherapy cone-beam CT to planning-CT values. For research; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    correct = command("correct", "Correct one scan.")
    correct.add_argument("input", metavar="INPUT", type=_path, help="NRRD, NIfTI or MHA file, or DICOM folder or zip")
    correct.add_argument("output", metavar="OUTPUT", type=_path, help="NRRD, NIfTI or MHA file to write")
    correct.add_argument("--model", metavar="NAME|FILE", default=DEFAULT_MODEL, help="(default: %(default)s)")
    correct.add_argument("--series", help="Which DICOM series to read, where INPUT holds several.")
    _add_options(correct, CorrectionOptions)

    demo = command("demo", "Simulate a scan of a generated phantom, correct it and draw the result.")
    demo.add_argument("outdir", metavar="OUTDIR", type=_path, nargs="?", default="demo", help="(default: demo)")
    demo.add_argument("--sample-only", action="store_true", help="Only write the phantom and its scan.")

    models = command("models", "List the bundled models, or show one model's card.")
    models.add_argument("model", metavar="NAME|FILE", nargs="?")

    pretrain = command("pretrain", "Train the default model from CTs alone. Run it again to resume.")
    pretrain.add_argument("cts", metavar="CTS", type=_path, help="folder of CTs with a manifest.csv")
    pretrain.add_argument("run", metavar="RUN", type=_path, help="folder for checkpoints and model.safetensors")
    _add_options(pretrain, PretrainOptions)

    arguments = parser.parse_args(argv)
    if kind := getattr(arguments, "options", None):
        try:
            arguments.options = kind(**{entry.name: getattr(arguments, entry.name) for entry in fields(kind)})
        except CBCTError as error:
            commands.choices[arguments.command].error(str(error))
    return arguments


def _add_options(parser: argparse.ArgumentParser, kind: type[Options]) -> None:
    parser.set_defaults(options=kind)
    for entry in fields(kind):
        parser.add_argument(
            flag(entry.name),
            type=type(entry.default),
            default=entry.default,
            choices=entry.metadata["choices"] or None,
            help=f"{entry.metadata['help']} (default: %(default)s)",
        )


def _path(text: str) -> Path:
    return Path(text).expanduser()
