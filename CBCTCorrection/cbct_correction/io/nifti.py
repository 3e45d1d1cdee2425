"""Reads NIfTI-1 files. ITK interprets the header, but not the voxels: it turns NaN into 0 and misses a cut file."""

import gzip
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_right_angles
from cbct_correction.io.compression import inflate

_HEADER_BYTES, _NIFTI_2_HEADER_BYTES = 348, 540
_DTYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_FIELDS = {
    "datatype": (70, "h"),
    "pixdim": (80, "3f"),
    "vox_offset": (108, "f"),
    "scl": (112, "2f"),
    "form_codes": (252, "2h"),
    "srow": (280, "12f"),
}
"""The offset and `struct` format of those that are needed here, from nifti1.h."""
_SCANNER_COORDINATES = 1


@dataclass(frozen=True)
class NiftiFile:
    path: Path
    header: bytes

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("rb") as stream:
            header = (gzip.GzipFile(fileobj=stream) if _is_packed(stream) else stream).read(_HEADER_BYTES)
        lengths = {int.from_bytes(header[:4], "little"), int.from_bytes(header[:4], "big")}
        if _NIFTI_2_HEADER_BYTES in lengths:
            raise CBCTError("It is in the NIfTI-2 format, which cannot be read; save it as NIfTI-1 or NRRD.")
        if _HEADER_BYTES not in lengths or len(header) < _HEADER_BYTES:
            raise CBCTError("The header is cut short, damaged or not that of a NIfTI image.")
        return cls(path, header)

    @property
    def stated_spacing(self) -> tuple[float, ...]:
        """In the header's own unit. ITK would take zero, NaN and infinity for 1 mm."""
        return tuple(map(abs, self._field("pixdim")))

    def header_for_itk(self) -> bytes:
        """A file of the header alone, with slightly skewed axes made square, since ITK refuses the least skew."""
        header = bytearray(self.header + bytes(4))
        qform_code, sform_code = self._field("form_codes")
        sform = np.reshape(self._field("srow"), (3, 4))
        places_the_scan = sform_code == _SCANNER_COORDINATES or (sform_code > 0 and qform_code <= 0)
        if places_the_scan and np.isfinite(sform).all() and np.linalg.det(sform[:, :3]):
            check_right_angles(sform[:, :3])
            square, triangle = np.linalg.qr(sform[:, :3])
            sform[:, :3] = square * np.diag(triangle)
            offset, layout = _FIELDS["srow"]
            struct.pack_into(self._byte_order + layout, header, offset, *sform.flat)
        return bytes(header)

    def voxels(self, count: int) -> np.ndarray:
        """Flat, with the slope and intercept applied. Raises `EOFError` if the file holds fewer than `count`."""
        (datatype,), (offset,), (slope, intercept) = map(self._field, ("datatype", "vox_offset", "scl"))
        if datatype not in _DTYPES or not 0 <= offset < 2**30:
            raise CBCTError("The header is damaged, or its type of voxel cannot be read.")
        dtype, start = np.dtype(self._byte_order + _DTYPES[datatype]), max(int(offset), _HEADER_BYTES)
        size = start + count * dtype.itemsize
        with self.path.open("rb") as stream:
            content = inflate(stream, size) if _is_packed(stream) else np.fromfile(stream, np.uint8, size)
        if len(content) < size:
            raise EOFError
        values = content[start:].view(dtype)
        if slope == 0 or not math.isfinite(slope + intercept) or (slope, intercept) == (1, 0):
            return values
        scaled = np.multiply(values, slope, dtype=np.float32)
        scaled += intercept
        return scaled

    @property
    def _byte_order(self) -> str:
        return "<" if self.header[0] else ">"  # The header opens with its own length.

    def _field(self, name: str) -> tuple:
        offset, layout = _FIELDS[name]
        return struct.unpack_from(self._byte_order + layout, self.header, offset)


def _is_packed(stream: BinaryIO) -> bool:
    """By its content, because browsers unpack downloads and keep their names."""
    magic = stream.read(2)
    stream.seek(0)
    return magic == b"\x1f\x8b"
