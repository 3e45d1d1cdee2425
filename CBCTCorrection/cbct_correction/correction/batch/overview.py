"""The summary of a batch as one page, with a link to each scan's report."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from cbct_correction.correction.batch.summary import Status, SummaryRow, report_beside
from cbct_correction.evaluation.report.layout import ReportHeader, write_page


def write_overview(rows: Sequence[SummaryRow], outdir: Path, path: Path, anonymous: bool) -> None:
    """An anonymous page has no links, because they hold the names of folders."""
    listed = [row for row in rows if row.status != Status.IGNORED]
    links = [_link(outdir / row.output, path) if row.output and not anonymous else "" for row in listed]
    template, header = Path(__file__).with_name("overview.html"), ReportHeader(anonymous=anonymous)
    write_page(template, path, header, rows=list(zip(listed, links, strict=True)))


def _link(output: Path, page: Path) -> str:
    report, page = report_beside(output).resolve(), page.resolve()
    if not report.is_file():
        return ""
    if report.anchor != page.anchor:  # another drive
        return report.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(report, page.parent)).as_posix()))
