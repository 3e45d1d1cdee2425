"""The command line. It imports only the standard library until a command runs, so that --help is instant."""

import argparse
import gc
import io
import pkgutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from importlib import import_module
from typing import NoReturn

from cbct_correction import __version__
from cbct_correction.cli import commands
from cbct_correction.cli.reporting import ChildReporter, Reporter, TerminalReporter, say
from cbct_correction.errors import CBCTError, cause_of, debugging
from cbct_correction.io.quiet import discard_native_output, quietly


def run() -> NoReturn:
    """The entry point of the process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a killed job removes its unfinished files
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can spell every name
    if not debugging():
        discard_native_output()
    gc.set_threshold(100_000)  # at the default, collections take a sixth of the time to import torch
    code = main(sys.argv[1:])
    with suppress(CBCTError):
        say("", sys.stdout, end="")  # argparse leaves its help in the buffer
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
        with quietly():
            arguments.run_command(arguments, reporter)
    except KeyboardInterrupt:
        reporter.error("Stopped.")
        return 128 + signal.SIGINT
    except Exception as error:
        if debugging():
            raise
        reporter.error(cause_of(error))
        return 1
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cbct-correction",
        description="Correct radiotherapy cone-beam CT to planning-CT values. For research; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    parsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{name}")
        command = parsers.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        command.set_defaults(run_command=module.run)
        module.declare(command)

    arguments = parser.parse_args(argv)
    for name, kind in getattr(arguments, "option_sets", {}).items():
        try:
            setattr(arguments, name, kind(**{entry.name: getattr(arguments, entry.name) for entry in fields(kind)}))
        except CBCTError as error:
            parsers.choices[arguments.command].error(str(error))
    return arguments
