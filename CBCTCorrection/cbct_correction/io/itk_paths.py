"""Gives ITK a name that it can open.

On Windows, ITK opens no path with letters beyond ASCII. Elsewhere, a name that is not UTF-8 aborts the process.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from cbct_correction.io.formats import detached_data, image_extension

_WINDOWS = sys.platform == "win32"


def itk_can_open(path: str | Path) -> bool:
    # Python holds the bytes of a name that is not UTF-8 as surrogates, which are not printable.
    return str(path).isascii() or (not _WINDOWS and str(path).isprintable())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that ITK can open. The usual one on Windows lies under the user's name."""
    parent = gettempdir() if itk_can_open(gettempdir()) else os.environ.get("PROGRAMDATA", "/tmp")
    with TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


@contextmanager
def for_itk(path: Path) -> Iterator[str]:
    """The name under which ITK can read the file `path` during the block: its own, or that of a link or copy."""
    data = detached_data(path)
    if itk_can_open(path) and itk_can_open(data or path):
        yield str(path)
        return
    with scratch_folder() as folder:
        extension = image_extension(path) or path.suffix
        alias = folder / f"file{extension if extension.isascii() else ''}"
        if data:
            _link(data, folder / "voxels")
            copy_header(path, alias, "voxels")
        else:
            _link(path, alias)
        yield str(alias)


def copy_header(header: Path, copy: Path, data_name: str) -> None:
    """Copies a .nhdr or .mhd header so that it names another data file."""
    field = rb"(?im)^(data ?file: |ElementDataFile *= *)[^\r\n]*"
    copy.write_bytes(re.sub(field, lambda found: found[1] + os.fsencode(data_name), header.read_bytes()))


def _link(file: Path, alias: Path) -> None:
    try:
        alias.symlink_to(file.absolute())
    except OSError:  # Windows lets few users make links.
        shutil.copyfile(file, alias)
