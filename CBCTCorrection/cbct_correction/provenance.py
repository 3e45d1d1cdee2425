"""What a corrected volume remembers, so that it can be exported later and only with its own scan. Not in NIfTI."""

import zlib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import numpy as np
import SimpleITK as sitk

_PREFIX = "cbct_correction_"


@dataclass(frozen=True)
class Record:
    model: str
    model_sha256: str
    truncated: bool
    scan_checksum: str
    checksum: str

    def store_on(self, image: sitk.Image) -> None:
        for name, value in asdict(self).items():
            # Quoted, because the formats' headers hold only one line of ASCII.
            image.SetMetaData(_PREFIX + name, quote(value) if isinstance(value, str) else str(value).lower())

    @classmethod
    def of(cls, holder: sitk.Image | sitk.ImageFileReader) -> Self | None:
        keys = [_PREFIX + entry.name for entry in fields(cls)]
        if not all(map(holder.HasMetaDataKey, keys)):
            return None
        model, sha256, truncated, of_scan, own = (unquote(holder.GetMetaData(key)) for key in keys)
        return cls(model, sha256, truncated != "false", of_scan, own)

    @classmethod
    def of_file(cls, path: Path) -> Self | None:
        """Reads only the header. None also if that cannot be read."""
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        try:
            reader.ReadImageInformation()
        except RuntimeError:
            return None
        return cls.of(reader)


def model_of(image: sitk.Image) -> str:
    """The model's name and hash, or nothing."""
    return f"{record.model!a} sha256 {record.model_sha256}" if (record := Record.of(image)) else ""


def checksum(hu: np.ndarray) -> str:
    """Of axial slices in LPS order, so that it does not depend on how a file stores them, or in which type."""
    value = 0
    for plane in hu:
        value = zlib.crc32(np.ascontiguousarray(plane, "<i2").data, value)
    return f"{value:08x}"
