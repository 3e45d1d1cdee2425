"""HU linearity: the least-squares line through the ROIs' measured means against their expected values."""

from collections.abc import Iterator, Sequence
from statistics import correlation, linear_regression

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rois.statistics import RoiStatistics
from cbct_correction.evaluation.rows import Row
from cbct_correction.evaluation.values import NotMeasurable, Value

_LEAST_RANGE_HU = 300
"""Fat and muscle alone say little about a line that reaches from air to bone."""
_FIGURES = {
    "slope": ("Slope of the HU line", "", 3),
    "intercept_hu": ("Its intercept", "HU", 1),
    "r_squared": ("Its R squared", "", 4),
}


def rows(inputs: MetricInputs) -> Iterator[Row]:
    points = [(roi.expected_hu, found) for roi, found in inputs.statistics.items() if roi.expected_hu is not None]
    expected = [hu for hu, _ in points]
    if _spans_a_line(expected):
        fits = [_fit(expected, column) for column in zip(*(found for _, found in points), strict=True)]
        for (key, (name, unit, digits)), values in zip(_FIGURES.items(), zip(*fits, strict=True), strict=True):
            yield Row("Measured against expected HU", name, ("linearity", key), values, unit, digits)


def _spans_a_line(hu: Sequence[float]) -> bool:
    return len(set(hu)) > 2 and max(hu) - min(hu) >= _LEAST_RANGE_HU


def _fit(expected: Sequence[float], found: Sequence[RoiStatistics]) -> Sequence[Value]:
    x = [hu for hu, one in zip(expected, found, strict=True) if isinstance(one.mean, float)]
    y = [one.mean for one in found if isinstance(one.mean, float)]
    if not _spans_a_line(x) or len(set(y)) < 2:
        return [NotMeasurable("too few different ROIs are measurable")] * len(_FIGURES)
    return (*linear_regression(x, y), correlation(x, y) ** 2)
