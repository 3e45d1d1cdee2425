"""Writes a course as one self-contained, printable HTML file."""

import base64
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from matplotlib.colors import TABLEAU_COLORS
from pydicom import Dataset

from cbct_correction.dose import files
from cbct_correction.dose.report.charts import on_paper, trend_chart
from cbct_correction.dose.results import Course, FractionResult
from cbct_correction.dose.trends import judge
from cbct_correction.evaluation.report.figures import as_url
from cbct_correction.evaluation.report.layout import ReportHeader, write_page
from cbct_correction.options.dose import ActionLevels, DoseOptions


def write_course_page(
    course: Course, options: DoseOptions, levels: ActionLevels, ct: Dataset, anonymous: bool, outdir: Path
) -> None:
    """The pictures of each day are taken from its folder in `outdir`."""
    if anonymous:
        undated = [FractionResult(**{**fraction, "date": None}) for fraction in course["fractions"]]
        course = judge(course["plan"], undated, course["failed"], levels)
    fractions = course["fractions"]
    dates = [fraction["date"] for fraction in fractions]
    known = list(filter(None, dates))
    header = ReportHeader.of(lambda keyword: str(ct.get(keyword) or ""), anonymous=anonymous)
    header = replace(header, scan_date=" to ".join(dict.fromkeys(known[:1] + known[-1:])), scanner="")
    structures = {name: one for fraction in fractions for name, one in fraction["structures"].items()}
    colours = {name: on_paper(one["colour"]) for name, one in structures.items()}
    legend: dict[tuple[str, str], None] = {}
    trends = []
    for trend in course["trends"]:
        of_structures = trend["name"].startswith(("Target", "Organ"))
        own = (
            colours
            if of_structures
            else dict(zip(trend["series"], cycle(map(str, TABLEAU_COLORS.values())), strict=False))
        )
        legend |= {(name, own[name]): None for name in trend["series"] if name}
        trends.append((trend, as_url(trend_chart(trend, dates, own))))
    write_page(
        Path(__file__).with_name("course.html"),
        outdir / files.PAGE,
        header,
        course=course,
        options=options,
        trends=trends,
        legend=legend,
        colours=colours,
        crossed={(one["fraction"], one["trend"], one["series"]) for one in course["crossings"]},
        pictures=[
            [_embedded(outdir / fraction["folder"] / name) for name in (files.DOSE_PICTURE, files.DVH_PICTURE)]
            for fraction in fractions
        ],
    )


def _embedded(picture: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}" if picture.exists() else ""
