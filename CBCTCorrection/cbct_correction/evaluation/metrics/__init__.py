"""The figures of image quality, with one file for each. They need only numpy, scipy and SimpleITK.

Every file here is found by itself. Its function `rows(inputs: MetricInputs)` yields `Row`s, `Caveat`s and notes as
plain text, which the terminal, JSON, CSV, the report and the panel all show.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cbct_correction.evaluation.depth.comparison import Depths
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rois.statistics import RoiStatistics
from cbct_correction.evaluation.study import Study
from cbct_correction.options.measuring import Tolerances


@dataclass(frozen=True)
class MetricInputs:
    study: Study
    statistics: Mapping[Roi, Sequence[RoiStatistics]]
    """Of each ROI: in each image, and then in the reference if there is one."""
    contrasts: Sequence[tuple[str, str]]
    """Pairs of ROI names or tissues, foreground first."""
    tolerances: Tolerances
    depths: Depths | None
