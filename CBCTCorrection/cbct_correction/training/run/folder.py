"""Holds a run's folder for one process at a time, and leaves nothing of a run that never started."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX
from cbct_correction.training.run.files import CACHE, CHECKPOINT, LOCK


def check_beside(run: Path, pairs: Path) -> None:
    if run.resolve().is_relative_to(pairs.resolve()):
        raise CBCTError(f"The run's folder {run} lies inside the folder of pairs. Choose one beside it.")


def is_taken(run: Path) -> bool:
    return run.exists() and (not run.is_dir() or any(not path.name.startswith(".") for path in run.iterdir()))


def check_same(run: Path, earlier: dict[str, Any], settings: dict[str, Any]) -> None:
    changed = [
        name + f" ({earlier.get(name)}, not {value})" * isinstance(earlier.get(name), int | float)
        for name, value in settings.items()
        if earlier.get(name) != value
    ]
    if changed:
        raise CBCTError(f"{run} holds a run with different {', '.join(changed)}. Choose another folder.")


class Busy(CBCTError):
    """Another process holds the folder."""


@contextmanager
def locked(folder: Path, waiting: Callable[[], None] | None = None) -> Iterator[None]:
    """Raises `Busy`, or calls `waiting` until it is free. The system releases the lock however the process ends."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / LOCK)
    while not lock.is_locked:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0.5 if waiting else 0)
        except Timeout as error:
            if not waiting:
                raise Busy(f"Another process is training in {folder}.") from error
            waiting()
        except OSError as error:
            raise CBCTError(f"Cannot write '{folder}': {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            if not is_taken(folder):
                (folder / LOCK).unlink(missing_ok=True)
                for path in created:
                    path.rmdir()


@contextmanager
def holding(run: Path) -> Iterator[None]:
    with locked(run):
        try:
            for draft in list(run.rglob(f"{DRAFT_PREFIX}*")):  # left by a kill
                shutil.rmtree(draft, ignore_errors=True)
            if not (run / CHECKPOINT).is_file():  # It may have been made with other settings.
                drop_cache(run)
            yield
        finally:
            if not (run / CHECKPOINT).is_file():
                drop_cache(run)


def drop_cache(run: Path) -> None:
    shutil.rmtree(run / CACHE, ignore_errors=True)
