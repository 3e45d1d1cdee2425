"""Hounsfield units on the way out."""

from torch import Tensor

_METAL_HU, _HIGHEST_BONE_HU = 2500, 2300
_UNBOUNDED_HU = 1400
"""Up to here the lower bound is below air."""


def keep_metal(corrected_hu: Tensor, original_hu: Tensor) -> Tensor:
    """Leaves metal as it was: its value says what it is made of, and shading hardly changes it.

    From 2000 HU a voxel moves by 15% at most, and from 2500 HU not at all. Both bounds rise with the input.
    """
    if original_hu.max() <= _UNBOUNDED_HU:
        return corrected_hu.clamp(max=_HIGHEST_BONE_HU)
    below_metal = (_METAL_HU - original_hu).clamp_(min=0)
    floor = original_hu - 0.6 * below_metal - 3 * (below_metal - 500).clamp_(min=0)
    return corrected_hu.clamp(floor, original_hu.clamp(min=_HIGHEST_BONE_HU))
