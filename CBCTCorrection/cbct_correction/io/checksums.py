"""Short codes by which a volume is known again, whatever file it came from."""

import hashlib
import zlib

import numpy as np
import SimpleITK as sitk

_FINGERPRINT_HU = (-900, 2000)
"""Programs pad, clip and store what lies beyond in their own ways."""


def fingerprint(ct: sitk.Image) -> str:
    """The CRC-32 of the histogram, which is the same in any format, orientation and position until it is resampled."""
    voxels, (lowest, highest) = sitk.GetArrayViewFromImage(ct), _FINGERPRINT_HU
    if np.fmin.reduce(voxels, axis=None) >= 0:  # HU + 1000
        lowest, highest = lowest + 1000, highest + 1000
    counts = np.zeros(highest - lowest, "<i8")
    for plane in voxels:
        values = np.rint(plane) if plane.dtype.kind == "f" else plane
        counts += np.bincount(values[(values >= lowest) & (values < highest)].astype(int) - lowest, None, len(counts))
    return f"{zlib.crc32(counts.data):08x}"


def checksum(hu: np.ndarray) -> str:
    """The CRC-32 of axial slices in LPS order as int16, so that it does not depend on how a file stores them."""
    value = 0
    for plane in hu:
        value = zlib.crc32(np.ascontiguousarray(plane, "<i2").data, value)
    return f"{value:08x}"


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]
