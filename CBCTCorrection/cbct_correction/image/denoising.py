"""Takes fine noise out of a slice and leaves its edges: the edge-avoiding à-trous filter of Dammertz et al. (2010)."""

import math

import torch
from torch import Tensor

_WIDEST_STEP_MM = 2.2
_EDGE = 4.5
"""A step between two pixels of this many times the noise's is an edge, across which nothing is averaged."""
_HARMLESS_STEP_MM, _FAINT_LESION_HU = 1.2, 40.0
"""Over a wider step, the contrast of a faint lesion is an edge however noisy the scan is."""
_TISSUE_HU = 300
_SAMPLED = 3
_NEIGHBOURS = (((0, 1), 1 / 8), ((1, 0), 1 / 8), ((1, 1), 1 / 16), ((1, -1), 1 / 16))
"""Half of a 3 x 3 binomial filter."""


def denoised(hu: Tensor, pixel_mm: float) -> Tensor:
    """Averages pixels of [y, x] that are 1, 2, 4, ... apart, as far as they differ by no more than noise does.

    The noise is measured anew at each scale, so a slice that has none is not changed. The mean is kept exactly.
    """
    step = 1
    while step * pixel_mm <= _WIDEST_STEP_MM and step < min(hu.shape):
        if noise_hu := _typical_difference(hu, step):
            highest_hu = math.inf if step * pixel_mm <= _HARMLESS_STEP_MM else _FAINT_LESION_HU
            hu = _averaged(hu, step, min(_EDGE * noise_hu, highest_hu))
        step *= 2
    return hu


def _typical_difference(hu: Tensor, step: int) -> float:
    """The standard deviation of differences in soft tissue, from their median so that edges do not count."""
    centre, below, beside = (
        part[::_SAMPLED, ::_SAMPLED] for part in (hu[:-step, :-step], hu[step:, :-step], hu[:-step, step:])
    )
    differences = torch.stack([below - centre, beside - centre])[:, centre.abs() < _TISSUE_HU]
    return 1.4826 * float(differences.abs().median()) if differences.numel() else 0.0


def _averaged(hu: Tensor, step: int, edge_hu: float) -> Tensor:
    result = hu.clone()
    for offset, weight in _NEIGHBOURS:
        here, there = (
            tuple(slice(max(shift, 0), min(shift, 0) or None) for shift in (sign * step * n for n in offset))
            for sign in (-1, 1)
        )
        difference = hu[there] - hu[here]
        likeness = torch.addcmul(hu.new_ones(()), difference, difference, value=-(edge_hu**-2)).relu_()
        flow = difference.mul_(likeness)  # Epanechnikov's kernel
        result[here].add_(flow, alpha=weight)
        result[there].sub_(flow, alpha=weight)
    return result
