"""What a course's results hold. They are plain dictionaries, the same in Python, in `--json` and on disk.

Doses are in Gy, as if the whole course were given on that day's anatomy. Standard library only.
"""

from typing import TypedDict


class DoseStatistics(TypedDict):
    mean: float
    d95: float
    d2: float


class StructureResult(TypedDict):
    kind: str
    colour: str
    carried: str
    """How its contour reached today's anatomy."""
    planned: DoseStatistics | None
    today: DoseStatistics | None
    planned_ml: float
    today_ml: float
    cautions: list[str]


class Histograms(TypedDict):
    """The dose that at least 100%, 99.5%, ... 0% of a structure gets."""

    planned: list[float] | None
    today: list[float] | None


class BeamDepth(TypedDict):
    """Millimetres of water to the isocentre. Along an arc they are means, weighted by monitor units."""

    planned: float
    today: float
    change: float
    """The mean size of the change, with the sign of its mean. Along an arc, gains and losses do not cancel."""


class FractionResult(TypedDict):
    date: str | None
    folder: str
    """Relative to the output folder."""
    placed_by: str
    """In words: by a registration, by a shared frame of reference, or by "own match"."""
    structures: dict[str, StructureResult]
    gamma: float | None
    """The pass rate in percent."""
    body_change_percent: float
    depths_mm: dict[str, BeamDepth]
    borrowed_percent: float | None
    """How much of the irradiated tissue comes from the planning CT."""
    notes: list[str]


class PlanResult(TypedDict):
    fractions: int
    beams: int
    target_gy: float | None
    """The highest planned mean dose of a target, or the highest planned dose if there is no target."""
    refused: str | None
    """Why no dose is calculated."""
    notes: list[str]


class Trend(TypedDict):
    """One measure over the course, with the action levels below and above which it is crossed."""

    name: str
    unit: str
    low: float | None
    high: float | None
    series: dict[str, list[float | None]]
    """By structure or beam, one value for each fraction."""


class Crossing(TypedDict):
    fraction: int
    """Its index in the course's list."""
    date: str | None
    trend: str
    series: str
    value: float
    level: float


class FailedScan(TypedDict):
    date: str | None
    error: str


class Course(TypedDict):
    summary: str
    fractions: list[FractionResult]
    failed: list[FailedScan]
    plan: PlanResult
    trends: list[Trend]
    crossings: list[Crossing]
