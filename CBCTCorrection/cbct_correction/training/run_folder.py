"""Holds a run's folder for one process at a time, and leaves nothing of a run that never started."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX
from cbct_correction.training.files import CACHE, CHECKPOINT, LOCK


@contextmanager
def holding(run: Path) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    created = [folder for folder in (run, *run.parents) if not folder.exists()]
    lock = FileLock(run / LOCK)
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise CBCTError(f"Another process is training in {run}.") from error
    except OSError as error:
        raise CBCTError(f"Cannot write '{run}': {error.strerror}.") from error
    try:
        for draft in list(run.rglob(f"{DRAFT_PREFIX}*")):  # left by a kill
            shutil.rmtree(draft, ignore_errors=True)
        if not (run / CHECKPOINT).is_file():  # It may have been made with other settings.
            drop_cache(run)
        yield
    finally:
        if unstarted := not (run / CHECKPOINT).is_file():
            drop_cache(run)
        lock.release()
        if unstarted:
            with suppress(OSError):
                (run / LOCK).unlink(missing_ok=True)
                for folder in created:
                    folder.rmdir()


def drop_cache(run: Path) -> None:
    shutil.rmtree(run / CACHE, ignore_errors=True)
