"""Files and folders that appear whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cbct_correction.errors import CBCTError, DiskFull

DRAFT_PREFIX = ".partial-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`, and move it there if the block succeeds.

    Files written beside the temporary path, such as the data of a detached header, move with it. Missing parent
    folders are created. After a failure nothing is left, and an earlier file at `path` is untouched. A file
    that is replaced keeps its permissions.
    """
    path = Path(path).expanduser()
    new_folders: list[Path] = []
    try:
        new_folders = [folder for folder in path.parents if not folder.exists()]
        with _draft_folder(path.parent) as folder:
            draft = folder / path.name
            try:
                yield draft
            except CBCTError as error:  # It would name a draft that is gone by the time anyone looks.
                error.args = (str(error).replace(f"{folder.name}{os.sep}", ""),)
                raise
            files = [*(file for file in draft.parent.iterdir() if file != draft), draft]
            for file in filter(Path.is_file, draft.parent.rglob("*")):
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())  # Network drives report a full disk only now.
            for file in files:
                if (target := path.with_name(file.name)).is_file():
                    _inherit_access(target, file)
                file.replace(target)
    except OSError as error:
        for link in (error, error.__cause__):  # pydicom raises it anew, without its number
            if isinstance(link, OSError) and link.errno in _NO_ROOM:
                raise DiskFull(f"Cannot write '{path}': {link.strerror}. Make room, and run it again.") from error
        cause = error.strerror or f"{error}; the disk may be full"  # numpy tells only how many bytes it wrote
        raise CBCTError(f"Cannot write '{path}': {cause}.") from error
    finally:
        for new_folder in new_folders:
            with suppress(OSError):
                new_folder.rmdir()  # Succeeds only if nothing was written.


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `folder` if the block succeeds. That must be new or empty."""
    check_new_folder(folder)
    target = folder.resolve()
    with replacing(target) as draft:
        draft.mkdir()
        if target.exists():
            _inherit_access(target, draft)
        yield draft
        with suppress(FileNotFoundError):
            target.rmdir()  # Fails if files have arrived meanwhile. Windows renames onto no folder at all.


def check_new_folder(folder: Path) -> None:
    """Raise `CBCTError` if `filling` could not write `folder`."""
    with naming_write_errors(folder):
        target = folder.resolve()
        if target.exists() and any(target.iterdir()):
            raise CBCTError(f"Cannot write '{folder}': it already holds files. Choose a new or empty folder.")
        if target == Path.cwd() or os.path.ismount(target):
            raise CBCTError(f"Cannot write '{folder}': it is a drive or the working folder. Name a folder inside it.")
    check_writable(target.parent, folder)


def check_writable(folder: Path, output: Path | None = None) -> None:
    """Raises `CBCTError` if `folder` cannot be created or written to. The error names `output`, if one is given.

    It tries, because permissions do not tell on read-only mounts and network drives.
    """
    with naming_write_errors(output or folder):
        existing = next(filter(os.path.lexists, (folder.absolute(), *folder.absolute().parents)), folder)
        with _draft_folder(existing):
            pass


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CBCTError(f"Cannot write '{path}': {error.strerror}.") from error


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, which is removed afterwards.

    `tempfile` will not do on Windows. It retries for hours where it may not write, and its folders are for their
    owner alone, which files keep when they are moved out.
    """
    folder = parent / f"{DRAFT_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir(0o777 if os.name == "nt" else 0o700, parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _inherit_access(old: Path, new: Path) -> None:
    """The old one may have been made private, or shared with a group, on purpose."""
    with suppress(OSError, AttributeError):  # Only root may give a file away, and Windows has no chown.
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)
    shutil.copymode(old, new)
