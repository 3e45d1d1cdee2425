"""Keeps two processes from working in one folder."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX, naming_write_errors

LOCK = ".cbct-correction.lock"


class FolderBusy(CBCTError):
    """Another process holds the folder."""


@contextmanager
def locked(folder: Path, waiting: Callable[[], None] | None = None) -> Iterator[None]:
    """Holds `folder`, and leaves no trace if nothing is written to it. The system frees it however the process ends.

    While another process holds it, `waiting` is called twice a second. Without that, `FolderBusy` is raised.
    """
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / LOCK)
    while not lock.is_locked:
        with naming_write_errors(folder), suppress(Timeout):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0.5 if waiting else 0)
        if not lock.is_locked:
            if not waiting:
                raise FolderBusy(f"Another process is working in '{folder}'.")
            waiting()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes no open file, so there it stays.
            (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in created:
                path.rmdir()


def remove_drafts(folder: Path) -> None:
    """Removes the unfinished outputs under `folder` that a killed process left. Hold the lock first."""
    for draft in list(folder.rglob(f"{DRAFT_PREFIX}*")):
        shutil.rmtree(draft, ignore_errors=True)
