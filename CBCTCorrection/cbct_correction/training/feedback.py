"""The three callbacks through which training reports."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from cbct_correction.errors import CBCTWarning
from cbct_correction.progress import Progress, part_of, silent

Say = Callable[[str], None]


def python_warning(text: str) -> None:
    warnings.warn(text, CBCTWarning, stacklevel=2)


def ignore(text: str) -> None:
    """The callback for lines that nobody reads."""


@dataclass(frozen=True)
class Feedback:
    progress: Progress = silent
    warn: Say = ignore
    log: Say = ignore

    def part(self, start: float, end: float) -> Self:
        return replace(self, progress=part_of(self.progress, start, end))

    def titled(self, title: str) -> "Feedback":
        return Feedback(
            lambda done, step: self.progress(done, title + step),
            lambda text: self.warn(title + text),
            lambda text: self.log(title + text),
        )
