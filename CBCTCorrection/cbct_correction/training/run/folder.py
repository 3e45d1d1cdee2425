"""Guards a run's folder: nothing in it is replaced or deleted unless this run wrote it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.locks import locked, remove_drafts
from cbct_correction.io.outputs import starts_with
from cbct_correction.training.run.files import CACHE, CHECKPOINT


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


def check_replaceable(path: Path, signature: bytes) -> None:
    """A file that the run will replace must be missing, or have the regular expression `signature` near its start."""
    if path.exists() and not starts_with(path, signature):
        raise CBCTError(f"'{path}' was not written by this run, which would replace it. Move it out of the folder.")


@contextmanager
def holding(run: Path) -> Iterator[None]:
    """Locks the folder, and leaves nothing of a run that never started."""
    with locked(run):
        try:
            remove_drafts(run)
            yield
        finally:
            if not (run / CHECKPOINT).is_file():
                drop_cache(run)


def drop_cache(run: Path) -> None:
    for path in [*sorted((run / CACHE).rglob("*"), reverse=True), run / CACHE]:
        if re.fullmatch(rf"[0-9a-f]{{32}}\.(npy|json|ct)|[0-9a-f]{{8,12}}|{re.escape(CACHE)}", path.name):
            with suppress(OSError):
                path.unlink() if path.suffix else path.rmdir()
