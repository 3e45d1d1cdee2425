"""Lets the window respond while numpy works. No Qt.

An idle Slicer holds Python's lock, so a thread advances only while the main one waits for it, as it does here.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from cbct_correction import CBCTError

Result = TypeVar("Result")

_TURN_SECONDS = 0.02
_pumps: list[Callable[[], None] | None] = [None]


class Cancelled(CBCTError):
    """The work was stopped on purpose."""


@contextmanager
def pumping(processEvents: Callable[[], None] | None) -> Iterator[None]:
    """Inside it, `offload` calls `processEvents`. Outside, as in a script, it simply does the work."""
    _pumps.append(processEvents)
    try:
        yield
    finally:
        _pumps.pop()


def offload(work: Callable[[], Result]) -> Result:
    """`work` must not touch Qt or MRML. The user may have changed the scene by the time that this returns."""
    if (processEvents := _pumps[-1]) is None:
        return work()
    with ThreadPoolExecutor(1) as pool, pumping(None):
        started, future = time.monotonic(), pool.submit(work)
        while not wait([future], _TURN_SECONDS).done:
            processEvents()
        if time.monotonic() - started > _TURN_SECONDS:  # It held the lock throughout, and more work may follow.
            processEvents()
    return future.result()


def takeTurn() -> None:
    """Between steps that must run on the main thread. The user may change the scene meanwhile."""
    if processEvents := _pumps[-1]:
        with pumping(None):
            processEvents()
