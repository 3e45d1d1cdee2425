"""Zip archives, which may stand wherever a folder does."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cbct_correction.errors import CBCTError

MAX_MEMBERS = 500_000
MAX_MEMBER_BYTES = 2 << 30
MAX_PACKING_RATIO = 500
"""Scans shrink to a third or a tenth. Nothing but one repeated byte comes near Deflate's best, which is 1032."""

_ALWAYS_ALLOWED_BYTES = 64 << 20
_READABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_OTHER_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 98: "PPMd"}


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def archive_damage_as_error() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, UnicodeError) as error:
        raise CBCTError("The zip archive is cut short or damaged.") from error


def open_archive(path: Path) -> zipfile.ZipFile:
    """Raises `CBCTError` if the archive's list of members shows that they cannot be read, or are past the limits."""
    with archive_damage_as_error():
        archive = zipfile.ZipFile(path)
    try:
        _check_members(archive.infolist())
    except CBCTError:
        archive.close()
        raise
    return archive


def check_member_size(member: zipfile.ZipInfo) -> None:
    """Call it before unpacking `member`."""
    if member.file_size > MAX_MEMBER_BYTES:
        raise CBCTError(f"A file in the zip archive is over the limit of {MAX_MEMBER_BYTES >> 30} GB; unpack it first.")
    _check_packing([member])


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yields a folder as it is, or a zip archive as a temporary folder that only this user can read.

    If all that the archive holds is one folder, that is yielded. Errors in the block name the archive.
    """
    if not is_archive(path):
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            with open_archive(path) as archive, archive_damage_as_error():
                # macOS adds twins of the files, with their Finder data.
                members = [member for member in archive.infolist() if not member.filename.startswith("__MACOSX/")]
                for member in members:
                    check_member_size(member)
                archive.extractall(folder, members)
        except CBCTError as error:
            raise CBCTError(f"Cannot read '{path}'. {error}") from error
        except OSError as error:
            raise CBCTError(f"Cannot unpack '{path}': {error.strerror or error}.") from error
        top = list(Path(folder).iterdir())
        try:
            yield top[0] if len(top) == 1 and top[0].is_dir() else Path(folder)
        except CBCTError as error:
            error.args = (str(error).replace(folder, str(path)),)
            raise


def _check_members(members: Sequence[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_MEMBERS:
        raise CBCTError(f"The zip archive holds more than the limit of {MAX_MEMBERS:,} files; unpack it first.")
    for member in members:
        if member.flag_bits & 1:
            raise CBCTError("The zip archive is encrypted; unpack it first.")
        if member.compress_type not in _READABLE:
            method = _OTHER_METHODS.get(member.compress_type, f"method {member.compress_type}")
            raise CBCTError(f"The zip archive is compressed with {method}, which cannot be read; unpack it first.")
    _check_packing(members)


def _check_packing(members: Sequence[zipfile.ZipInfo]) -> None:
    size, packed = sum(member.file_size for member in members), sum(member.compress_size for member in members)
    if size > max(_ALWAYS_ALLOWED_BYTES, MAX_PACKING_RATIO * packed):
        raise CBCTError(
            f"The zip archive unpacks {packed:,} bytes to {size:,}, "
            f"which is over the limit of {MAX_PACKING_RATIO} times as much and cannot be a scan."
        )
