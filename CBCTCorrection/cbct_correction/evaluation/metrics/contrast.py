"""Contrast-to-noise ratio (CNR): the difference of two means over the root of the sum of their variances."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rois.statistics import RoiStatistics
from cbct_correction.evaluation.rows import Row
from cbct_correction.evaluation.values import Value


def rows(inputs: MetricInputs) -> Iterator[Row]:
    def columns(name: str) -> Iterator[Sequence[RoiStatistics]]:
        group = [found for roi, found in inputs.statistics.items() if roi.name.strip() == name]
        group = group or [found for roi, found in inputs.statistics.items() if roi.tissue == name.lower()]
        if not group:
            raise CBCTError(f"CNR needs an ROI or a tissue named '{name}', and there is none.")
        return zip(*group, strict=True)

    default = [("muscle", "fat")] * ({"muscle", "fat"} <= {roi.tissue for roi in inputs.statistics})
    for foreground, background in (map(str.strip, pair) for pair in inputs.contrasts or default):
        pair, values = f"{foreground} against {background}", list(map(cnr, columns(foreground), columns(background)))
        yield Row("Uniformity and contrast", f"CNR of {pair}", ("cnr", pair), values, digits=2)


def cnr(foreground: Sequence[RoiStatistics], background: Sequence[RoiStatistics]) -> Value:
    """Signed. Several ROIs give the mean of their means and of their variances, so shading is not taken for noise."""
    sides = []
    for group in (foreground, background):
        usable = [(one.mean, one.sd**2) for one in group if isinstance(one.sd, float)]
        if not usable:
            return group[0].sd
        sides.append(np.mean(np.array(usable), axis=0))
    return float((sides[0][0] - sides[1][0]) / math.sqrt(sides[0][1] + sides[1][1]))
