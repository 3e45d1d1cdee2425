"""How long work tells its caller how far it is."""

import time
from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the finished fraction, 0 to 1, and the name of the current step."""


def silent(fraction: float, step: str) -> None:
    """The progress callback for callers that show none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a step that fills the stretch from `start` to `end` of the whole."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


class Countdown:
    """A callback that adds the time left to each step's name, from the pace since it was first called."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._first: tuple[float, float] | None = None

    def __call__(self, fraction: float, step: str) -> None:
        self._first = self._first or (fraction, time.monotonic())
        self._progress(fraction, step + self.time_left(fraction))

    def time_left(self, fraction: float) -> str:
        """As the end of a sentence. Empty while the pace is unknown, and at the end."""
        if not self._first or not self._first[0] < fraction < 1:
            return ""
        seconds = (time.monotonic() - self._first[1]) * (1 - fraction) / (fraction - self._first[0])
        return f", {duration(seconds)} left"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
