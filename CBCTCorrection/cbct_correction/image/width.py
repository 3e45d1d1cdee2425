"""How wide a patient is along a scan."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.grid import VoxelGrid, bounding_box
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.scan import Scan

_SLICES = 9


def body_width(ct: Scan, mask: np.ndarray, grid: VoxelGrid) -> tuple[float, bool]:
    """The median in mm from right to left, without arms that lie apart, and whether the CT's side cuts it.

    It is taken on the CT, as a CBCT's field may cut the body, along the extent of `mask`, which lies on `grid`.
    """
    box = bounding_box(mask)
    low, high = np.array([(part.start, part.stop - 1) for part in box]).T
    line = np.linspace([low[0], *(low + high)[1:] / 2], [high[0], *(low + high)[1:] / 2], _SLICES)
    slices = ct.grid.indices(grid.positions(line))[:, 0].round().clip(0, len(ct.hu) - 1).astype(int)
    spans = []
    for plane in body_mask(ct.hu[slices] > SKIN_HU, ct.grid.spacing_mm):
        parts, count = ndimage.label(plane)
        if count:
            columns = (parts == np.bincount(parts[plane]).argmax()).any(0)
            spans.append((columns.sum(), columns[0] | columns[-1]))
    width, cut = np.median(spans or [(0, 0)], axis=0)
    return float(width * ct.grid.spacing_mm[2]), bool(cut)
