"""Lets long work stop between its steps, when it has saved them."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from cbct_correction.cli.reporting import Reporter
from cbct_correction.progress import Progress


@contextmanager
def stoppable(reporter: Reporter, shown: bool = True) -> Iterator[Progress]:
    """Yields a callback that raises `KeyboardInterrupt` after Ctrl-C or SIGTERM. A second Ctrl-C does not wait."""
    stop = reporter.stop_on_request()

    def progress(fraction: float, step: str) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        if shown:
            reporter.progress(fraction, step)

    def ask(number: int, frame: object) -> None:
        # Under torchrun, one key press arrives twice.
        if stop.is_set() and number == signal.SIGINT and "LOCAL_RANK" not in os.environ:
            raise KeyboardInterrupt
        stop.set()

    earlier = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield progress
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
