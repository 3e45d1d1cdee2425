"""The report of a measurement."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.evaluation.curves import colours, default_line, histograms, profiles
from cbct_correction.evaluation.measuring import LoadedScans, Measured, run_measurement
from cbct_correction.evaluation.metrics.borrowed import borrowed_tissue
from cbct_correction.evaluation.metrics.uncertainty import UNCERTAIN_HU
from cbct_correction.evaluation.report.figures import calibration_chart, chart, polar_depths
from cbct_correction.evaluation.report.layout import ReportHeader, write_page
from cbct_correction.evaluation.report.planes import BORROWED_COLOUR, ROI_COLOUR, SOFT_TISSUE_HU, Planes
from cbct_correction.evaluation.study import ERROR_LIMIT_HU
from cbct_correction.evaluation.summary import Calibration, summarise
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU

_OVERLAY_HU = (-500, 500)

_Picture = tuple[str, str, list[tuple[str, str]]]
"""Its caption, its URL, and the names and colours of its legend."""


def report_correction(
    scan: sitk.Image,
    corrected: sitk.Image,
    path: Path,
    header: ReportHeader,
    uncertainty: sitk.Image | None = None,
    planning_ct: Scan | None = None,
) -> None:
    """Reports what a correction changed. The `planning_ct` that guided it, moved onto the scan, is only shown."""
    loaded = LoadedScans.of({"CBCT": scan, "Corrected": corrected}, uncertainty=uncertainty)
    measured = run_measurement(loaded, auto_rois=True)
    measured.table.notes[:0] = measured.records[-1].notes
    write_report(measured, path, header, planning_ct)


def write_report(measured: Measured, path: Path, header: ReportHeader, planning_ct: Scan | None = None) -> None:
    summary = summarise(measured.table)
    write_page(
        Path(__file__).with_name("measurement.html"),
        path,
        header,
        summary=summary,
        study=measured.study,
        records=measured.records,
        depths=measured.table.depths,
        pictures=_pictures(measured, planning_ct or measured.study.reference),
        plots=_plots(measured, summary["calibration"]),
        legend=list(zip(summary["columns"], colours(measured.study), strict=True)),
    )


def _pictures(measured: Measured, planning_ct: Scan | None) -> Iterator[_Picture]:
    study, table = measured.study, measured.table
    planes, borrowed = Planes(study, table.rois, planning_ct), study.once(borrowed_tissue)
    cuts = [planes.of(scan.hu, scan.grid) for scan in (*study.scans, planning_ct) if scan]
    for n, (name, cut) in enumerate(zip([*study.names, "Planning CT"], cuts, strict=False)):
        legend = [("ROIs", ROI_COLOUR)] * bool(table.rois)
        tint = planes.of(borrowed[n].mask, borrowed[n].grid) if n in borrowed else ()
        if n in borrowed:
            legend.append((f"Borrowed from the planning CT: {borrowed[n].percent:.0f}% of the body", BORROWED_COLOUR))
        yield name, planes.draw(cut, "gray", SOFT_TISSUE_HU, rois=True, tint=tint), legend

    last = len(study.scans) - 1
    if planning_ct:
        greys = ([np.interp(np.nan_to_num(hu, nan=AIR_HU), _OVERLAY_HU, (0, 1)) for hu in cuts[n]] for n in (last, -1))
        overlay = [np.dstack([own, other, own]) for own, other in zip(*greys, strict=True)]
        legend = [(study.names[last], "#e020e0"), ("Planning CT", "#20c020"), ("Both agree", "#909090")]
        yield "Registration", planes.draw(overlay), legend

    mask = planes.of(study.mask, study.grid)
    pairs = {f"Change: {study.names[n]} minus {study.names[0]}": (n, 0) for n in range(1, last + 1)}
    if study.reference:
        pairs |= {
            f"Error: {one} minus the reference": (n, -1) for n, one in enumerate(study.names) if n not in study.unscored
        }
    for caption, (first, second) in pairs.items():
        difference = list(map(np.where, mask, map(np.subtract, cuts[first], cuts[second]), [np.nan] * 3))
        yield caption, planes.draw(difference, "RdBu_r", (-ERROR_LIMIT_HU, ERROR_LIMIT_HU)), []

    if study.uncertainty:
        expected = [np.where(hu > 0, hu, np.nan) for hu in planes.of(study.uncertainty.hu, study.uncertainty.grid)]
        share = table["uncertain_percent"][-1]
        caption = f"Expected error of {study.names[-1]}: above {UNCERTAIN_HU} HU in {share:.0f}% of the body"
        yield caption, planes.draw(expected, "inferno", (0, 3 * UNCERTAIN_HU)), []


def _plots(measured: Measured, calibration: Calibration | None) -> Iterator[tuple[str, str]]:
    study, table, palette = measured.study, measured.table, colours(measured.study)
    if calibration:
        yield "Measured against expected HU", calibration_chart(calibration, palette)
    yield "Histogram", chart(histograms(study), palette, "HU", "% of the mask per 10 HU")
    line_mm, where = measured.line_mm, "along the line"
    if line_mm is None:
        line_mm, where = default_line(study), "from right to left through the middle"
    yield f"Profile {where}", chart(profiles(study, line_mm), palette, "Distance (mm)", "HU")
    if table.depths:
        yield "Water-equivalent depth by gantry angle", polar_depths(table.depths, palette, table.has_reference)
