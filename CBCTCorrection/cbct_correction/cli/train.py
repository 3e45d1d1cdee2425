import os
import signal
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.training.files import CHECKPOINT, MODEL
from cbct_correction.training.workflow import train


def run(arguments: Namespace, reporter: Reporter) -> None:
    leads = os.environ.get("RANK", "0") == "0" or "LOCAL_RANK" not in os.environ  # torchrun's others stay quiet
    stop = reporter.stop_on_request()

    def progress(fraction: float, step: str) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        if leads:
            reporter.progress(fraction, step)

    sources = (arguments.pairs, arguments.run, arguments.options, arguments.start, arguments.config)
    try:
        with _signals_setting(stop):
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


@contextmanager
def _signals_setting(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM lets the step finish and be saved. A second Ctrl-C does not wait."""

    def ask(number: int, frame: object) -> None:
        # Under torchrun, one key press arrives twice.
        if stop.is_set() and number == signal.SIGINT and "LOCAL_RANK" not in os.environ:
            raise KeyboardInterrupt
        stop.set()

    earlier = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
