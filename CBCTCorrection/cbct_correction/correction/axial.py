"""A scan as axial slices in HU, ready to be corrected in place. No torch, so that it can be made while torch loads."""

import ctypes

import numpy as np
import SimpleITK as sitk

from cbct_correction.anatomy.orientation import axial, stored_like
from cbct_correction.anatomy.truncation import body_is_cut
from cbct_correction.hounsfield import as_hounsfield
from cbct_correction.io.checks import check_image
from cbct_correction.provenance import checksum
from cbct_correction.units import AIR_HU


class AxialScan:
    """`hu` is int16 [z, y, x] in LPS order, and is valid only while this object lives."""

    def __init__(self, image: sitk.Image) -> None:
        check_image(image)
        self.original = image
        slices = axial(image)
        self.spacing_mm = slices.GetSpacing()[::-1]
        self._result = sitk.Image(slices.GetSize(), sitk.sitkInt16)
        self.hu = _writable_voxels(self._result)
        stored = sitk.GetArrayViewFromImage(slices)
        whole = stored.dtype.kind != "f"
        exact, self.shifted = as_hounsfield(stored, self.hu if whole else None)
        if not whole:
            np.rint(exact, out=self.hu, casting="unsafe")
        self.checksum = checksum(exact)
        self.truncated = body_is_cut(self.hu, self.spacing_mm)
        self.occupied = _occupied_box(self.hu)

    def as_stored(self) -> sitk.Image:
        """`hu` on the original's grid."""
        return stored_like(self._result, self.original)


def _writable_voxels(image: sitk.Image) -> np.ndarray:
    """SimpleITK lends only read-only views, and copying a large result into an image takes as long as correcting it."""
    view = sitk.GetArrayViewFromImage(image)
    return np.ctypeslib.as_array(view.ctypes.data_as(ctypes.POINTER(ctypes.c_int16)), view.shape)


def _occupied_box(hu: np.ndarray) -> tuple[slice, ...]:
    """Everything that is not air. Working inside it makes the result independent of any blank margin."""
    plane = hu.max(0)
    occupied = (np.flatnonzero(peaks > AIR_HU) for peaks in (hu.max((1, 2)), plane.max(1), plane.max(0)))
    return tuple(slice(found[0], found[-1] + 1) for found in occupied)
