"""What a metric yields: rows of figures with their tolerances, and caveats."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from cbct_correction.evaluation.values import Value


class Verdict(StrEnum):
    """From worst to best."""

    FAIL = "fail"
    NOT_VERIFIED = "not verified"
    INCOMPLETE = "incomplete"
    CIRCULAR = "circular"
    PASS = "pass"


@dataclass(frozen=True)
class Limit:
    low: float = -math.inf
    high: float = math.inf
    required: bool = False
    """Whether a volume cannot pass without this value."""

    def __str__(self) -> str:
        if self.low == -math.inf:
            return f"at most {self.high:g}"
        return f"at least {self.low:g}" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"

    def verdict(self, value: Value | None) -> Verdict | None:
        if isinstance(value, float):
            return Verdict.PASS if self.low <= value <= self.high else Verdict.FAIL
        return Verdict.INCOMPLETE if value and self.required else None


@dataclass(frozen=True)
class Row:
    """One figure of every volume."""

    section: str
    name: str
    key: tuple[str, ...]
    """Where the value is in the JSON."""
    values: Sequence[Value | None]
    """For each image, then perhaps for the reference. None where the figure does not apply."""
    unit: str = ""
    digits: int = 1
    limit: Limit | None = None
    against_reference: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def value(self, column: int) -> Value | None:
        return self.values[column] if column < len(self.values) else None

    def text(self, column: int) -> str:
        value = self.value(column)
        return f"{value:z.{self.digits}f}" if isinstance(value, float) else "not measurable" * bool(value)

    def complaint(self, column: int) -> str:
        """Says that a value misses its limit."""
        if not isinstance(self.value(column), float):
            return f"{self.name} is {self.value(column)}."
        unit = f" {self.unit}".rstrip()
        return f"{self.name} is {self.text(column)}{unit}, and should be {self.limit}{unit}."


@dataclass(frozen=True)
class Caveat:
    """A sentence that keeps some images from passing, whatever their figures are."""

    text: str
    verdict: Verdict
    images: Collection[int]
