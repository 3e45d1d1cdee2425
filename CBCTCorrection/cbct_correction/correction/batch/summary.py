"""The table of what a batch did."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from enum import StrEnum
from pathlib import Path

from cbct_correction.io.tables import write_csv

SUMMARY_NAME = "batch-summary.csv"


class Status(StrEnum):
    CORRECTED = "corrected"
    FINISHED_EARLIER = "finished earlier"
    IGNORED = "ignored"
    UNDECIDED = "undecided"
    FAILED = "failed"
    NOT_REACHED = "not reached"


@dataclass(frozen=True)
class SummaryRow:
    """Of the headers, only the scanner's maker and model."""

    input: str
    series: str = ""
    scanner: str = ""
    status: Status = Status.NOT_REACHED
    output: str = ""
    model: str = ""
    truncated: bool | None = None
    seconds: float | None = None
    message: str = ""
    planning_ct: str = ""


def write_summary(rows: Iterable[SummaryRow], path: Path) -> None:
    write_csv([[entry.name for entry in fields(SummaryRow)], *map(astuple, rows)], path)
