"""The mean and standard deviation of each ROI, held against its expected value and against the reference."""

from collections.abc import Iterator

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Limit, Row
from cbct_correction.evaluation.values import difference


def rows(inputs: MetricInputs) -> Iterator[Row | str]:
    study = inputs.study
    for roi, found in inputs.statistics.items():
        allowed = inputs.tolerances.max_roi_error_hu if roi.tolerance_hu is None else roi.tolerance_hu
        key, means, hu = ("rois", roi.name), [one.mean for one in found], roi.expected_hu
        limit = None if hu is None else Limit(hu - allowed, hu + allowed, required=True)
        yield Row("ROIs", f"{roi.name}: mean", (*key, "mean"), means, "HU", 1, limit)
        yield Row("ROIs", f"{roi.name}: SD", (*key, "sd"), [one.sd for one in found], "HU")
        if study.reference:
            errors = [difference(study.unscored.get(n, mean), means[-1]) for n, mean in enumerate(means[:-1])]
            limit = Limit(-allowed, allowed)
            yield Row("ROIs", f"{roi.name}: difference", (*key, "difference"), errors, "HU", 1, limit, True)
    if clipped := [roi.name for roi, found in inputs.statistics.items() if found[0].clipped]:
        yield f"Only the part inside the field of view was measured of: {', '.join(clipped)}."
