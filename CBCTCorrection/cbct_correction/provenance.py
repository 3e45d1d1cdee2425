"""What a corrected volume remembers: its scan, so that it is exported only with that, and any CT that guided it.

NRRD and MetaImage hold the whole record. NIfTI and DICOM hold its mark, one line that names the guide.
"""

import re
import zlib
from dataclasses import MISSING, asdict, dataclass, fields
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import numpy as np
import SimpleITK as sitk

from cbct_correction.options import SOFTWARE

MARK_KEY = "ITK_FileNotes"
"""ITK keeps this entry in NIfTI's description."""

_PREFIX = "cbct_correction_"
_GUIDED = "Guided by planning CT"
_FINGERPRINT_HU = (-900, 2000)
"""Programs pad, clip and store what lies beyond in their own ways."""

Holder = sitk.Image | sitk.ImageFileReader


@dataclass(frozen=True)
class Record:
    model: str
    model_sha256: str
    truncated: bool
    scan_checksum: str
    checksum: str
    guide: str = ""
    """The `fingerprint` of the planning CT that guided the correction."""
    extension: str = ""
    """If the grid was enlarged: where the scan starts in it, and the checksum of the mask of borrowed voxels."""

    def store_on(self, image: sitk.Image) -> None:
        for name, value in asdict(self).items():
            # Quoted, because the formats' headers hold only one line of ASCII.
            text = quote(value) if isinstance(value, str) else str(value).lower()
            if text or name not in ("guide", "extension"):
                image.SetMetaData(_PREFIX + name, text)
        image.SetMetaData(MARK_KEY, mark(self.guide))

    @classmethod
    def of(cls, holder: Holder) -> Self | None:
        if not all(holder.HasMetaDataKey(_PREFIX + entry.name) for entry in fields(cls) if entry.default is MISSING):
            return None
        model, sha256, truncated, *others = (unquote(_entry(holder, _PREFIX + entry.name)) for entry in fields(cls))
        return cls(model, sha256, truncated != "false", *others)

    @classmethod
    def of_file(cls, path: Path) -> Self | None:
        return cls.of(header_of(path))


def header_of(path: Path) -> Holder:
    """Reads only the header of an image file. It has no entries if that cannot be read."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return sitk.Image()
    return reader


def mark(guide: str) -> str:
    return f"Corrected by {SOFTWARE}." + f" {_GUIDED} {guide}." * bool(guide)


def is_corrected(holder: Holder) -> bool:
    return bool(Record.of(holder)) or _entry(holder, MARK_KEY).startswith(mark(""))


def guide_in(text: str) -> str:
    """The fingerprint that a mark or a DICOM Derivation Description names, or nothing."""
    return found[1] if (found := re.search(rf"{_GUIDED} (\w+)\.$", text.strip())) else ""


def guide_of(holder: Holder) -> str:
    """The fingerprint of the CT that guided a correction, or nothing."""
    return record.guide if (record := Record.of(holder)) else guide_in(_entry(holder, MARK_KEY))


def fingerprint(ct: sitk.Image) -> str:
    """Of the histogram, which is the same in any format, type, orientation and position. Resampling changes it."""
    voxels, (lowest, highest) = sitk.GetArrayViewFromImage(ct), _FINGERPRINT_HU
    if np.fmin.reduce(voxels, axis=None) >= 0:  # HU + 1000
        lowest, highest = lowest + 1000, highest + 1000
    counts = np.zeros(highest - lowest, "<i8")
    for plane in voxels:
        values = np.rint(plane) if plane.dtype.kind == "f" else plane
        counts += np.bincount(values[(values >= lowest) & (values < highest)].astype(int) - lowest, None, len(counts))
    return f"{zlib.crc32(counts.data):08x}"


def model_of(image: sitk.Image) -> str:
    """The model's name and hash, or nothing."""
    return f"{record.model!a} sha256 {record.model_sha256}" if (record := Record.of(image)) else ""


def checksum(hu: np.ndarray) -> str:
    """Of axial slices in LPS order, so that it does not depend on how a file stores them, or in which type."""
    value = 0
    for plane in hu:
        value = zlib.crc32(np.ascontiguousarray(plane, "<i2").data, value)
    return f"{value:08x}"


def _entry(holder: Holder, key: str) -> str:
    return holder.GetMetaData(key) if holder.HasMetaDataKey(key) else ""
