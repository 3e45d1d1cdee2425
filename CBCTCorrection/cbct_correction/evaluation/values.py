"""A measured value, or the reason why there is none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NotMeasurable:
    """Stands in for a figure that has no value, such as the mean of an ROI outside the scan."""

    reason: str

    def __str__(self) -> str:
        return f"not measurable: {self.reason}"


Value = float | NotMeasurable


def difference(first: Value, second: Value) -> Value:
    if isinstance(first, NotMeasurable):
        return first
    return second if isinstance(second, NotMeasurable) else first - second
