"""A measurement in the scene: its table, plots and error map. Each replaces its forerunner."""

import json

import numpy as np
import slicer
import vtk

from cbct_correction.evaluation.curves import Curves, colours, default_line, profiles
from cbct_correction.evaluation.study import ERROR_LIMIT_HU
from cbct_correction.evaluation.table import Measurement
from cbct_correction.image.grid import RAS_TO_LPS
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import Session
from CBCTCorrectionLib.scene.world import rasMatrix

_RESULTS = "CBCTCorrection.Results"
_DEPTHS = "CBCTCorrection.Depths"
_DIVERGING = "vtkMRMLColorTableNodeFileDivergingBlueRed.txt"


def storeTable(settings: MeasureSettings, session: Session, measurement: Measurement) -> None:
    titles = ["Quantity", *session.roles, "Tolerance"]
    lines = [line + [""] * (len(titles) - len(line)) for line in measurement.lines()]
    table = vtk.vtkTable()
    for title, *cells in zip(titles, *lines, strict=True):
        column = vtk.vtkStringArray()
        column.SetName(title)
        for cell in cells:
            column.InsertNextValue(cell)
        table.AddColumn(column)
    node = _output(settings, "Table", "vtkMRMLTableNode", "Image quality")
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
        # The panel reads this copy, because Slicer's table files lose the quotes in a name.
        node.SetAttribute(_RESULTS, json.dumps([[titles, *lines], measurement.notes]))
        depths = measurement.depths
        columns = enumerate(zip(session.roles, colours(session.study), strict=True))
        node.SetAttribute(_DEPTHS, depths and json.dumps([[*key, depths.by_angle(n)] for n, key in columns]))


def storedTable(settings: MeasureSettings) -> tuple[list[list[str]], list[str]]:
    """The lines, headed by the columns' names, and the notes. Both are empty until something is measured."""
    node = settings["Table"]
    lines, notes = json.loads((node and node.GetAttribute(_RESULTS)) or "[[], []]")
    return lines, notes


def storedDepths(settings: MeasureSettings) -> list[list]:
    """For each volume: its role, its colour, and its depth or None at each gantry angle."""
    node = settings["Table"]
    return json.loads((node and node.GetAttribute(_DEPTHS)) or "[]")


def storeHistogram(settings: MeasureSettings, session: Session, curves: Curves) -> slicer.vtkMRMLPlotChartNode:
    return _chart(settings, session, "Histogram", curves, "HU", "% of the mask per 10 HU")


def storeProfile(settings: MeasureSettings, session: Session) -> slicer.vtkMRMLPlotChartNode:
    """Along the settings' line, which is drawn through the middle of the scan if there is none."""
    if settings["Line"] is None:
        line = _output(settings, "Line", "vtkMRMLMarkupsLineNode", "Profile line")
        line.CreateDefaultDisplayNodes()
        slicer.util.updateMarkupsControlPointsFromArray(line, default_line(session.study) @ RAS_TO_LPS[:3, :3])
    ends = lineOf(settings)
    curves = (np.zeros(0), [np.zeros(0)] * len(session.roles)) if ends is None else profiles(session.study, ends)
    return _chart(settings, session, "Profile", curves, "Distance (mm)", "HU")


def lineOf(settings: MeasureSettings) -> np.ndarray | None:
    """In LPS, once both ends are placed."""
    line = settings["Line"]
    if line is None or line.GetNumberOfDefinedControlPoints() < 2:
        return None
    return slicer.util.arrayFromMarkupsControlPoints(line, world=True) @ RAS_TO_LPS[:3, :3]


def storeErrorMap(settings: MeasureSettings, session: Session, error: np.ndarray) -> slicer.vtkMRMLScalarVolumeNode:
    study = session.study
    volume = _output(settings, "ErrorMap", "vtkMRMLScalarVolumeNode", f"{study.names[-1]} error")
    volume.SetIJKToRASMatrix(rasMatrix(study.grid))
    slicer.util.updateVolumeFromArray(volume, error)
    volume.CreateDefaultDisplayNodes()
    display = volume.GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevel(2 * ERROR_LIMIT_HU, 0)
    display.SetAndObserveColorNodeID(_DIVERGING)
    return volume


def removeOutputs(settings: MeasureSettings) -> None:
    """For when they no longer describe the chosen volumes."""
    nodes = [settings[role] for role in ("Table", "ErrorMap", "HistogramTable", "ProfileTable")]
    for chart in filter(None, (settings["Histogram"], settings["Profile"])):
        nodes += [chart, *map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes()))]
    for node in filter(None, nodes):
        node.GetScene().RemoveNode(node)


def _output(settings: MeasureSettings, role: str, className: str, name: str) -> slicer.vtkMRMLNode:
    if settings[role] is None:
        settings[role] = settings.node.GetScene().AddNewNodeByClass(className, name)
    return settings[role]


def _chart(
    settings: MeasureSettings, session: Session, title: str, curves: Curves, xLabel: str, yLabel: str
) -> slicer.vtkMRMLPlotChartNode:
    table = _output(settings, f"{title}Table", "vtkMRMLTableNode", f"{title} values")
    with slicer.util.NodeModify(table):
        slicer.util.updateTableFromArray(table, [curves[0], *curves[1]], [xLabel, *session.roles])
    chart = _output(settings, title, "vtkMRMLPlotChartNode", title)
    if not chart.GetNumberOfPlotSeriesNodes():
        chart.SetTitle(title)
        chart.SetXAxisTitle(xLabel)
        chart.SetYAxisTitle(yLabel)
        for role, colour in zip(session.roles, colours(session.study), strict=True):
            series = chart.GetScene().AddNewNodeByClass("vtkMRMLPlotSeriesNode", role)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetXColumnName(xLabel)
            series.SetYColumnName(role)
            series.SetPlotType(series.PlotTypeScatter)
            series.SetMarkerStyle(series.MarkerStyleNone)
            series.SetColor([level / 255 for level in bytes.fromhex(colour[1:])])
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart
