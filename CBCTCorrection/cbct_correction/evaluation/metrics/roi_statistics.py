"""Figures from ROIs: mean and SD, uniformity and contrast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbct_correction.evaluation.metrics.values import NotMeasurable, Value
from cbct_correction.evaluation.rois.roi import Roi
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
        centre = scan.grid.indices(roi.grid.corners().mean(0))
        within = ((centre > -0.5) & (centre < np.array(scan.grid.shape) - 0.5)).all()
        return RoiStatistics.unmeasured("the ROI lies between voxel centres" if within else "outside the volume")
    # The air around a patient cannot be told from padding, so an air ROI is taken at its word.
    values = scan.hu[box][inside if roi.tissue == "air" else inside & field[box]]
    if not values.size:
        return RoiStatistics.unmeasured("outside the field of view")
    sd: Value = float(values.std(dtype=float, ddof=1)) if np.ptp(values) else NotMeasurable("zero variance")
    return RoiStatistics(float(values.mean(dtype=float)), sd, values.size < 0.95 * np.count_nonzero(inside))


def snu(same_tissue: Sequence[RoiStatistics]) -> Value:
    """Harms's spatial non-uniformity."""
    means = [one.mean for one in same_tissue if isinstance(one.mean, float)]
    return (max(means) - min(means)) / 1000 if len(means) > 1 else NotMeasurable("fewer than two measurable ROIs")


def cnr(foreground: Sequence[RoiStatistics], background: Sequence[RoiStatistics]) -> Value:
    """Signed. Several ROIs give the mean of their means and of their variances, so shading is not taken for noise."""
    sides = []
    for group in (foreground, background):
        usable = [(one.mean, one.sd**2) for one in group if isinstance(one.sd, float)]
        if not usable:
            return group[0].sd
        sides.append(np.mean(np.array(usable), axis=0))
    return float((sides[0][0] - sides[1][0]) / math.sqrt(sides[0][1] + sides[1][1]))
