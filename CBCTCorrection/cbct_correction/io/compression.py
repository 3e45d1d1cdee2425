"""Packs and unpacks the voxels of image files with zlib."""

import gzip
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import BinaryIO

import numpy as np

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_READ_BYTES = 1 << 16
_PART_BYTES = 1 << 20


def inflate(stream: BinaryIO, size: int) -> np.ndarray:
    """The first `size` bytes of a gzip or zlib stream. Raises `EOFError` if it is cut, and `zlib.error` if damaged."""
    content, filled = np.empty(size, np.uint8), 0
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    # The checksum is at the stream's end, so go on to there unless far more follows than was asked for.
    while filled < size or not (inflater.eof or filled > size + _PART_BYTES):
        if not (packed := inflater.unused_data or stream.read(_READ_BYTES)):
            raise EOFError
        if inflater.eof:  # A gzip file may be several streams in a row.
            inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        part = np.frombuffer(inflater.decompress(packed), np.uint8)
        content[filled : filled + len(part)] = part[: max(size - filled, 0)]
        filled += len(part)
    return content


def write_gzip(content: bytes, stream: BinaryIO) -> None:
    """Packs it on all cores, as a gzip file of several members (RFC 1952, section 2.2)."""
    parts = (memoryview(content)[start : start + _PART_BYTES] for start in range(0, len(content), _PART_BYTES))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        stream.writelines(pool.map(partial(gzip.compress, compresslevel=1, mtime=0), parts))
