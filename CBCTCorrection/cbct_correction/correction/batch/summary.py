"""The table of what a batch did."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields, replace
from enum import StrEnum
from pathlib import Path

from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.outputs import check_document, starts_with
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
    """What became of one scan. Of its headers it holds only the scanner's maker and model."""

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


def first_row(scan: FoundScan, guided: bool = False) -> SummaryRow:
    """The row of a scan before any work. `guided` says whether the batch looks for planning CTs."""
    row = SummaryRow(scan.relative.as_posix(), short_hash(scan.series) if scan.files else "", scan.scanner)
    # Exports also sort a CBCT into a folder named CT, after its modality, and it must not be passed over in silence.
    doubtful = scan.kind is Kind.PLANNING_CT and scan.files and not (scan.scanner_known or guided)
    if scan.kind is Kind.UNDECIDED or doubtful:
        return replace(row, status=Status.UNDECIDED, message=scan.why_undecided)
    return row if scan.kind is Kind.CBCT else replace(row, status=Status.IGNORED, message=scan.kind.value)


def check_summary(outdir: Path, overwrite: bool) -> None:
    path = outdir / SUMMARY_NAME
    check_document(path, ".csv", [], overwrite or starts_with(path, rb"input[,;]series[,;]scanner"))


def write_summary(rows: Iterable[SummaryRow], outdir: Path) -> None:
    write_csv([[entry.name for entry in fields(SummaryRow)], *map(astuple, rows)], outdir / SUMMARY_NAME)


def report_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.html")
