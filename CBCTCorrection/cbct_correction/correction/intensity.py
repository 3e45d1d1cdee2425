"""Hounsfield units on the way in and on the way out."""

import numpy as np
from scipy import ndimage
from torch import Tensor

from cbct_correction.errors import CBCTError
from cbct_correction.units import AIR_HU

_HIGHEST_HU = np.iinfo(np.int16).max
_FAINTEST_BODY_HU = -700
_METAL_HU = 2500


def as_hounsfield(stored: np.ndarray) -> tuple[np.ndarray, bool]:
    """A float32 copy of axial slices in HU, with every kind of padding as air. Also tells if they were HU + 1000."""
    with np.errstate(over="ignore"):
        hu = np.array(stored, dtype=np.float32, order="C")
    lowest, highest = float(np.fmin.reduce(hu, axis=None)), float(np.fmax.reduce(hu, axis=None))
    if not highest > lowest:
        raise CBCTError("The image is empty: all its voxels have the same value.")
    shifted = lowest >= 0
    if highest - lowest < 300 or -300 < lowest < 0:
        raise CBCTError(
            f"The image's values ({lowest:g} to {highest:g}) are not Hounsfield units: "
            "air must be near -1000 and water near 0, or air at 0 with no negative values."
        )
    for plane in hu:
        if shifted:
            plane += AIR_HU
        np.minimum(np.fmax(plane, AIR_HU, out=plane), _HIGHEST_HU, out=plane)  # fmax also replaces NaN
        _clear_padding(plane)
    _check_for_body(hu)
    return hu, shifted


def keep_metal(corrected_hu: Tensor, original_hu: Tensor) -> Tensor:
    """Leaves metal as it was: its value says what it is made of, and shading hardly changes it.

    From 2000 HU a voxel moves by 15% at most, and from 2500 HU not at all. Both bounds rise with the input.
    """
    below_metal = (_METAL_HU - original_hu).clamp_(min=0)
    floor = original_hu - 0.6 * below_metal - 3 * (below_metal - 500).clamp_(min=0)
    return corrected_hu.clamp(floor, original_hu.clamp(min=2300))


def _clear_padding(plane: np.ndarray) -> None:
    """A value that fills all four corners is not anatomy, whatever it is. That covers blank slices too."""
    corners = ([0, 0, -1, -1], [0, -1, 0, -1])
    value = plane[0, 0]
    if value != AIR_HU and (plane[corners] == value).all():
        regions, _ = ndimage.label(plane == value)
        plane[np.isin(regions, regions[corners], kind="table")] = AIR_HU


def _check_for_body(hu: np.ndarray) -> None:
    sample = hu[:, ::4, ::4]
    body = sample[sample > _FAINTEST_BODY_HU]
    if not body.size:
        raise CBCTError(f"The image is empty: it holds nothing denser than {_FAINTEST_BODY_HU} HU.")
    if (typical := np.median(body)) > 850:
        raise CBCTError(f"The image's values are not Hounsfield units: its tissue would be at {typical:.0f} HU.")
