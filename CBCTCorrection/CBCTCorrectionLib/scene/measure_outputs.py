"""A measurement in the scene: its table, plots and error map. Each replaces its forerunner."""

import json

import numpy as np
import slicer

from cbct_correction import CBCTError
from cbct_correction.evaluation.curves import Curves, colours, default_line, profiles
from cbct_correction.evaluation.study import ERROR_LIMIT_HU
from cbct_correction.evaluation.summary import summarise
from cbct_correction.evaluation.table import Measurement
from cbct_correction.image.grid import RAS_TO_LPS
from CBCTCorrectionLib.scene.charts import Curve, removeChart, storeChart
from CBCTCorrectionLib.scene.geometry import rasMatrix
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import SceneStudy
from CBCTCorrectionLib.scene.overlays import attach, removeWithDisplay
from CBCTCorrectionLib.scene.stored_summary import storedSummary, storeSummary
from CBCTCorrectionLib.scene.windows import DIVERGING, useColourScale

_DEPTHS = "CBCTCorrection.Depths"
_SERIES = slicer.vtkMRMLPlotSeriesNode


def storeTable(settings: MeasureSettings, compared: SceneStudy, measurement: Measurement) -> None:
    """The columns are named for the volumes' roles, which fit a narrow panel."""
    node = _output(settings, "Table", "vtkMRMLTableNode", "Image quality")
    storeSummary(node, summarise(measurement) | {"columns": compared.roles})
    depths, columns = measurement.depths, enumerate(zip(compared.roles, colours(compared.study), strict=True))
    node.SetAttribute(_DEPTHS, depths and json.dumps([[*key, depths.by_angle(n)] for n, key in columns]))


def storedDepths(settings: MeasureSettings) -> list[list]:
    """For each volume: its role, its colour, and its depth or None at each gantry angle."""
    node = settings["Table"]
    return json.loads((node and node.GetAttribute(_DEPTHS)) or "[]")


def storeHistogram(settings: MeasureSettings, compared: SceneStudy, curves: Curves) -> slicer.vtkMRMLPlotChartNode:
    return _chart(settings, compared, "Histogram", curves, "HU", "% of the mask per 10 HU")


def storeProfile(settings: MeasureSettings, compared: SceneStudy) -> slicer.vtkMRMLPlotChartNode:
    """Along the settings' line, which is drawn through the middle of the scan if there is none."""
    if settings["Line"] is None:
        line = _output(settings, "Line", "vtkMRMLMarkupsLineNode", "Profile line")
        line.CreateDefaultDisplayNodes()
        slicer.util.updateMarkupsControlPointsFromArray(line, default_line(compared.study) @ RAS_TO_LPS[:3, :3])
    ends = lineOf(settings)
    curves = (np.zeros(0), [np.zeros(0)] * len(compared.roles)) if ends is None else profiles(compared.study, ends)
    return _chart(settings, compared, "Profile", curves, "Distance (mm)", "HU")


def storeCalibration(settings: MeasureSettings, compared: SceneStudy) -> slicer.vtkMRMLPlotChartNode:
    """The ROIs' measured HU against those expected, with the line that fits each volume."""
    summary = storedSummary(settings["Table"])
    if not (summary and (fit := summary["calibration"])):
        raise CBCTError("The plot needs ROIs with different expected values, such as those of a phantom's template.")
    order = np.argsort(fit["expected_hu"])
    x, expected = "Expected HU", np.array(fit["expected_hu"])[order]
    columns, curves = {x: expected}, [Curve(x, x, "Ideal", "#a0a0a0", _SERIES.LineStyleDash)]
    for n, (role, colour) in enumerate(zip(compared.roles, colours(compared.study), strict=True)):
        columns[role] = np.array(fit["measured_hu"][n], float)[order]
        curves.append(Curve(x, role, role, colour, _SERIES.LineStyleNone, markers=True))
        if (slope := fit["slope"][n]) is not None and (intercept := fit["intercept_hu"][n]) is not None:
            columns[f"{role} fit"] = slope * expected + intercept
            curves.append(Curve(x, f"{role} fit", f"{slope:.3f} x {intercept:+z.0f}", colour))
    return storeChart(settings.node, "MeasureCalibration", ("Calibration", x, "Measured HU"), columns, curves)


def lineOf(settings: MeasureSettings) -> np.ndarray | None:
    """In LPS, once both ends are placed."""
    line = settings["Line"]
    if line is None or line.GetNumberOfDefinedControlPoints() < 2:
        return None
    return slicer.util.arrayFromMarkupsControlPoints(line, world=True) @ RAS_TO_LPS[:3, :3]


def storeErrorMap(settings: MeasureSettings, compared: SceneStudy, error: np.ndarray) -> slicer.vtkMRMLScalarVolumeNode:
    study = compared.study
    volume = _output(settings, "ErrorMap", "vtkMRMLScalarVolumeNode", f"{study.names[-1]} error")
    volume.SetIJKToRASMatrix(rasMatrix(study.grid))
    slicer.util.updateVolumeFromArray(volume, error)
    useColourScale(volume, DIVERGING, -ERROR_LIMIT_HU, ERROR_LIMIT_HU, "HU")
    attach(volume, settings["CBCT"])
    return volume


def removeOutputs(settings: MeasureSettings) -> None:
    """For when they no longer describe the chosen volumes."""
    for role in ("Histogram", "Profile", "Calibration"):
        removeChart(settings[role])
    if table := settings["Table"]:
        table.GetScene().RemoveNode(table)
    if errorMap := settings["ErrorMap"]:
        removeWithDisplay(errorMap)


def _output(settings: MeasureSettings, role: str, className: str, name: str) -> slicer.vtkMRMLNode:
    if settings[role] is None:
        settings[role] = settings.node.GetScene().AddNewNodeByClass(className, name)
    return settings[role]


def _chart(
    settings: MeasureSettings, compared: SceneStudy, title: str, curves: Curves, xLabel: str, yLabel: str
) -> slicer.vtkMRMLPlotChartNode:
    columns = {xLabel: curves[0], **dict(zip(compared.roles, curves[1], strict=True))}
    lines = [
        Curve(xLabel, role, "", colour) for role, colour in zip(compared.roles, colours(compared.study), strict=True)
    ]
    return storeChart(settings.node, f"Measure{title}", (title, xLabel, yLabel), columns, lines)
