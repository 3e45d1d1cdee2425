"""Writes a measurement as one self-contained, printable HTML file."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from cbct_correction import __version__
from cbct_correction.evaluation.curves import colours, default_line, histograms, profiles
from cbct_correction.evaluation.measuring import Measured
from cbct_correction.evaluation.report.figures import Planes, chart, polar_depths
from cbct_correction.evaluation.study import ERROR_LIMIT_HU
from cbct_correction.evaluation.summary import summarise
from cbct_correction.io.atomic import replacing

_WINDOW_HU = (-400, 400)


def write_report(measured: Measured, models: Mapping[str, str], path: Path) -> None:
    """`models` tells, by image name, which model made the image."""
    study, line_mm, depths = measured.study, measured.line_mm, measured.table.depths
    palette = colours(study)
    along = profiles(study, default_line(study) if line_mm is None else line_mm)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    html = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        summary=summarise(measured.table),
        study=study,
        depths=depths,
        models=models,
        pictures=list(_pictures(measured)),
        histogram=chart(histograms(study), palette, "HU", "% of the mask per 10 HU"),
        profile=chart(along, palette, "Distance (mm)", "HU"),
        polar=depths and polar_depths(depths, palette, measured.table.has_reference),
        own_line=line_mm is not None,
        legend=list(zip(measured.table.columns, palette, strict=True)),
        version=__version__,
        made=datetime.now().strftime("%Y-%m-%d %H:%M"),
    )
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")


def _pictures(measured: Measured) -> Iterator[tuple[str, str]]:
    study = measured.study
    planes = Planes(study, measured.table.rois)
    volumes = [*study.volumes, *([] if study.reference_hu is None else [study.reference_hu])]
    for name, hu in zip(measured.table.columns, volumes, strict=True):
        yield name, planes.grey(hu, _WINDOW_HU)
    for name, hu in zip(study.names[1:], study.volumes[1:], strict=True):
        change = planes.diverging(hu - study.volumes[0], study.mask, ERROR_LIMIT_HU)
        yield f"Change: {name} minus {study.names[0]}", change
    for index, name in enumerate(study.names):
        if study.reference and index not in study.unscored:
            error = planes.diverging(study.error_map(index), study.mask, ERROR_LIMIT_HU)
            yield f"Error: {name} minus the reference", error
