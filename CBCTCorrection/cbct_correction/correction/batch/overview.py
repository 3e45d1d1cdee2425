"""The summary of a batch as one page, with a link to each scan's report."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from jinja2 import Template

from cbct_correction.correction.batch.summary import Status, SummaryRow
from cbct_correction.io.atomic import replacing

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Corrected CBCTs</title>
<style>body { font-family: sans-serif } td, th { padding: .2em .8em; text-align: left; vertical-align: top }</style>
<h1>Corrected CBCTs</h1><p>For research; not a medical device.</p>
<table><tr><th>Scan<th>Series<th>Status<th>Planning CT<th>Result and its report<th>Message
{% for row, link in rows %}<tr><td>{{ row.input }}<td>{{ row.series }}<td>{{ row.status }}<td>{{ row.planning_ct }}
<td>{% if link %}<a href="{{ link }}">{{ row.output }}</a>{% endif %}<td>{{ row.message }}
{% endfor %}</table></html>
"""


def report_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.html")


def write_overview(rows: Sequence[SummaryRow], outdir: Path, path: Path) -> None:
    lines = [
        (row, _link(outdir / row.output, path) if row.output else "") for row in rows if row.status != Status.IGNORED
    ]
    with replacing(path) as draft:
        draft.write_text(Template(_PAGE, autoescape=True).render(rows=lines), "utf-8", "backslashreplace")


def _link(output: Path, page: Path) -> str:
    report, page = report_beside(output).resolve(), page.resolve()
    if not report.is_file():
        return ""
    if report.anchor != page.anchor:  # another drive
        return report.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(report, page.parent)).as_posix()))
