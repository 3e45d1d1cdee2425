"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the finished fraction, 0 to 1, and the name of the current step."""


def silent(fraction: float, step: str) -> None:
    """The progress callback for callers that show none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a step that fills the stretch from `start` to `end` of the whole."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)
