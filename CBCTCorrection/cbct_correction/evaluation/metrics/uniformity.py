"""Spatial non-uniformity (SNU) of Harms et al. 2019: the range of the means of one tissue's ROIs, over 1000 HU."""

from collections.abc import Iterator, Sequence

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rois.statistics import RoiStatistics
from cbct_correction.evaluation.rows import Limit, Row
from cbct_correction.evaluation.values import NotMeasurable, Value


def rows(inputs: MetricInputs) -> Iterator[Row | str]:
    for tissue in dict.fromkeys(roi.tissue for roi in inputs.statistics if roi.tissue):
        group = {roi: found for roi, found in inputs.statistics.items() if roi.tissue == tissue}
        if len(group) < 2:
            continue
        values = [snu(column) for column in zip(*group.values(), strict=True)]
        # Real tissue is not uniform, so the tolerance is added to the SNU of the truth.
        expected = [roi.expected_hu for roi in group if roi.expected_hu is not None] or [0]
        truth = values[-1] if inputs.study.reference else (max(expected) - min(expected)) / 1000
        limit: Limit | None = Limit(
            high=inputs.tolerances.max_snu + (round(truth, 3) if isinstance(truth, float) else 0)
        )
        if any(roi.self_placed for roi in group):
            limit = None
            yield "With no reference, automatic ROIs go where the last volume looks right: their SNU is not judged."
        yield Row("Uniformity and contrast", f"SNU of {tissue}", ("snu", tissue), values, digits=3, limit=limit)


def snu(same_tissue: Sequence[RoiStatistics]) -> Value:
    means = [one.mean for one in same_tissue if isinstance(one.mean, float)]
    return (max(means) - min(means)) / 1000 if len(means) > 1 else NotMeasurable("fewer than two measurable ROIs")
