"""Turns to air what scanners and resamplers put where nothing was measured."""

import numpy as np

from cbct_correction.image.units import AIR_HU

_CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])
_SHORTEST_BORDER = 6
"""Tissue is too noisy to be exactly 0 HU for this many pixels in a row."""


def clear_padding(plane: np.ndarray) -> None:
    """A value that fills all four corners of a slice is not anatomy, whatever it is. That covers blank slices too."""
    value = plane[0, 0]
    if value != AIR_HU and (plane[_CORNERS] == value).all():
        _clear_regions(plane, value, np.full(4, True))


def clear_zero_border(hu: np.ndarray) -> None:
    """A resampler that shifts or turns a scan fills strips and wedges at its corners with 0, which is water."""
    candidates = np.flatnonzero((hu[:, *_CORNERS] == 0).any(1))
    if not candidates.size or _is_drawn_in_water(hu):
        return
    for index in candidates:
        plane = hu[index]
        from_corners = (plane, plane[:, ::-1], plane[::-1], plane[::-1, ::-1])
        filled = [not (view[0, :_SHORTEST_BORDER].any() and view[:_SHORTEST_BORDER, 0].any()) for view in from_corners]
        if any(filled):
            _clear_regions(plane, 0, np.array(filled))


def _is_drawn_in_water(hu: np.ndarray) -> bool:
    """Whether it is a digital phantom, whose water is exactly 0 HU and may reach a corner."""
    middle = hu[tuple(slice(size // 4, size - size // 4, 2) for size in hu.shape)]
    return bool(2 * np.count_nonzero(middle == 0) > np.count_nonzero(middle > AIR_HU / 2))


def _clear_regions(plane: np.ndarray, value: float, at_corners: np.ndarray) -> None:
    from scipy import ndimage  # Most scans never get here, and are spared its slow import.

    regions, _ = ndimage.label(plane == value)
    plane[np.isin(regions, regions[_CORNERS][at_corners], kind="table")] = AIR_HU
