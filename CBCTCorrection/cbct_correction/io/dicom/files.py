"""Finds the DICOM files in folders and zip archives."""

import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom.datadict import DicomDictionary
from pydicom.errors import BytesLengthException
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from cbct_correction.errors import CBCTError
from cbct_correction.io.archives import archive_damage_as_error, check_member_size, is_archive, open_archive

_PREFIX_BYTES = 132
_LONGEST_FIRST_VALUE = 256
_USUAL_HEADER_BYTES = 1 << 14
_PIXEL_DATA_TAG = b"\xe0\x7f\x10\0"
_DAMAGE_ERRORS = (AttributeError, EOFError, IndexError, NotImplementedError, TypeError, ValueError)


@contextmanager
def damage_as_error(kind: str) -> Iterator[None]:
    """pydicom parses an element when it is first used, so damage can surface anywhere, and be quoted in the error."""
    try:
        yield
    except (*_DAMAGE_ERRORS, BytesLengthException, struct.error) as error:
        raise CBCTError(f"The DICOM {kind} is cut short or damaged.") from error


@dataclass(frozen=True)
class DicomFile:
    path: Path
    member: str | None = None
    """The name inside `path`, if that is a zip archive."""


class DicomStore(ExitStack):
    """The DICOM files at or under a path, or just `files`. A context manager, since it keeps archives open."""

    def __init__(self, path: Path, files: Sequence[DicomFile] = ()) -> None:
        super().__init__()
        self._path, self._files = path, files
        self._archives: dict[Path, zipfile.ZipFile] = {}

    def loose_files(self) -> list[DicomFile]:
        """The files that were given, or else the DICOM files that lie outside zip archives."""
        return list(self._files) or [DicomFile(path) for path in files_under(self._path) if is_dicom(path)]

    def zipped_files(self) -> list[DicomFile]:
        archives = [] if self._files else filter(is_archive, files_under(self._path))
        members = (DicomFile(path, name) for path in archives for name in sorted(self._archive(path).namelist()))
        return [file for file in members if _starts_like_dicom(self._start(file, _PREFIX_BYTES), str(file.member))]

    def blank_files(self, files: Sequence[DicomFile]) -> Iterator[DicomFile]:
        """The files that lie beside `files` and are numbered like them, but are empty or hold only zeros."""
        known, patterns = set(files), set(map(_pattern, files))
        beside = [
            DicomFile(path)
            for folder in {file.path.parent for file in files if not file.member}
            for path in folder.iterdir()
        ]
        for path in {file.path for file in files if file.member}:
            beside += [DicomFile(path, name) for name in self._archive(path).namelist()]
        for file in beside:
            alike = file not in known and _pattern(file) in patterns and file.path.is_file()
            if alike and not any(self._start(file, _USUAL_HEADER_BYTES)):
                yield file

    def size(self, file: DicomFile) -> int:
        return self._archive(file.path).getinfo(file.member).file_size if file.member else file.path.stat().st_size

    def checksum(self, file: DicomFile) -> int:
        """The CRC-32 of the file's content."""
        return self._archive(file.path).getinfo(file.member).CRC if file.member else zlib.crc32(file.path.read_bytes())

    def read(self, file: DicomFile, *, pixels: bool) -> pydicom.Dataset:
        """The file's data set, which is empty if it cannot be parsed."""
        if file.member and not pixels:  # An image's header is short, so the rest need not be unpacked.
            start = BytesIO(self._start(file, _USUAL_HEADER_BYTES))
            header = _parsed(start, pixels)
            if start.read(4) == _PIXEL_DATA_TAG:
                return header
        with self._open(file) as stream:
            return _parsed(stream, pixels)

    def _archive(self, path: Path) -> zipfile.ZipFile:
        if path not in self._archives:
            self._archives[path] = self.enter_context(open_archive(path))
        return self._archives[path]

    def _start(self, file: DicomFile, size: int) -> bytes:
        with (
            archive_damage_as_error(),
            self._archive(file.path).open(file.member) if file.member else file.path.open("rb") as stream,
        ):
            return stream.read(size)

    def _open(self, file: DicomFile) -> BinaryIO:
        if not file.member:
            return file.path.open("rb")
        archive = self._archive(file.path)
        check_member_size(archive.getinfo(file.member))
        with archive_damage_as_error():
            return BytesIO(archive.read(file.member))


def _parsed(stream: BinaryIO, pixels: bool) -> pydicom.Dataset:
    explicit = stream.read(6)[4:].isalpha()
    stream.seek(0)
    try:
        dataset = pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian if explicit else ImplicitVRLittleEndian
    except Exception:  # pydicom has no exception of its own for damaged files.
        return pydicom.Dataset()
    # The data set from dcmread would keep all of a zipped file's bytes in memory.
    plain = pydicom.Dataset(dict(dataset.items()))
    plain.file_meta = dataset.file_meta
    return plain


def _pattern(file: DicomFile) -> tuple[Path, str, str]:
    """The file's folder, and its name without the numbers, which may be hexadecimal or a UID."""
    folder, _, name = (file.member or file.path.name).rpartition("/")
    return file.path if file.member else file.path.parent, folder, re.sub(r"(?i)[\da-f][\da-f.-]*", "#", name)


def files_under(path: Path) -> Iterator[Path]:
    """`path` if it is a file, otherwise the files at any depth below it, in a repeatable order."""
    candidates = sorted(Path(folder, name) for folder, _, names in os.walk(path) for name in names) or [path]
    # macOS puts a ._ twin beside each file that it copies to a foreign disk.
    return (file for file in candidates if file.is_file() and not file.name.startswith("._"))


def is_dicom(path: Path) -> bool:
    with path.open("rb") as stream:
        return _starts_like_dicom(stream.read(_PREFIX_BYTES), path.name)


def _starts_like_dicom(start: bytes, name: str) -> bool:
    cut_in_preamble = name.lower().endswith(".dcm") and len(start) < _PREFIX_BYTES and not any(start[:128])
    return start[128:] == b"DICM" or _starts_with_element(start) or cut_in_preamble


def _starts_with_element(start: bytes) -> bool:
    """Monaco and older systems write no preamble. Tags ascend, so such a file opens with one of group 8 at most."""
    if len(start) < 8:
        return False
    group, element, length = struct.unpack_from("<HHI", start)
    if group not in (0, 2, 8):
        return False
    if element == 0:  # The length of the group.
        return start[4:8] in (b"\4\0\0\0", b"UL\4\0")
    entry = DicomDictionary.get(group << 16 | element)
    return bool(group and entry and (length <= _LONGEST_FIRST_VALUE or start[4:6] == entry[0].encode()))
