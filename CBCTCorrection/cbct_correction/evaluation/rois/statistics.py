"""The mean and standard deviation of the voxels in an ROI."""

from dataclasses import dataclass

import numpy as np

from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.values import NotMeasurable, Value
from cbct_correction.image.points import on_grid
from cbct_correction.image.scan import Scan


@dataclass(frozen=True)
class RoiStatistics:
    mean: Value
    sd: Value
    clipped: bool = False
    """Whether a part of the ROI was left out, being beyond the field of view."""

    @classmethod
    def unmeasured(cls, reason: str) -> "RoiStatistics":
        return cls(NotMeasurable(reason), NotMeasurable(reason))


def roi_statistics(roi: Roi, scan: Scan, field: np.ndarray) -> RoiStatistics:
    """On the scan's own voxels, since interpolating would lower the SD. `field` is a mask of those voxels."""
    if roi.is_empty:
        return RoiStatistics.unmeasured("the ROI is empty")
    box, inside = roi.on(scan.grid)
    if not inside.any():
        within = on_grid(scan.grid, roi.grid.corners().mean(0))
        return RoiStatistics.unmeasured("the ROI lies between voxel centres" if within else "outside the volume")
    # The air around a patient cannot be told from padding, so an air ROI is taken at its word.
    values = scan.hu[box][inside if roi.tissue == "air" else inside & field[box]]
    if not values.size:
        return RoiStatistics.unmeasured("outside the field of view")
    sd: Value = float(values.std(dtype=float, ddof=1)) if np.ptp(values) else NotMeasurable("zero variance")
    return RoiStatistics(float(values.mean(dtype=float)), sd, values.size < 0.95 * np.count_nonzero(inside))
