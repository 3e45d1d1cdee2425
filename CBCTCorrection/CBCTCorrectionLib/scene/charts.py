"""Plots in the scene. The module's parameter node refers to each by a role, so that a new one replaces the last."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import slicer

from cbct_correction.evaluation.curves import COLOURS


class Curve(NamedTuple):
    """One series of a chart. `x` and `y` name columns of its table."""

    x: str
    y: str
    name: str = ""
    """For the legend. By default it is that of `y`."""
    colour: str = ""
    """Such as #d55e00. By default the curves take colours in turn."""
    line: int = slicer.vtkMRMLPlotSeriesNode.LineStyleSolid
    markers: bool = False


def storeChart(
    owner: slicer.vtkMRMLScriptedModuleNode,
    role: str,
    titles: tuple[str, str, str],
    columns: Mapping[str, Sequence[float | None] | np.ndarray],
    curves: Sequence[Curve],
) -> slicer.vtkMRMLPlotChartNode:
    """Draws `curves` from `columns` of equal length. `titles` are the chart's, the x axis's and the y axis's."""
    scene = owner.GetScene()
    if (chart := owner.GetNodeReference(role)) is None:
        chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode")
        owner.SetNodeReferenceID(role, chart.GetID())
    series = _seriesOf(chart)
    table = (series and series[0].GetTableNode()) or scene.AddNewNodeByClass("vtkMRMLTableNode")
    table.SetName(f"{titles[0]} values")
    with slicer.util.NodeModify(chart):
        chart.RemoveAllPlotSeriesNodeIDs()  # A view fits its axes only to series that are added.
    for spare in series[len(curves) :]:
        scene.RemoveNode(spare)
    # A single point stands twice: VTK logs an error for a series of one, whatever its line style.
    arrays = [np.array(values, float).repeat(2 if len(values) == 1 else 1) for values in columns.values()]
    with slicer.util.NodeModify(table):
        slicer.util.updateTableFromArray(table, arrays, list(columns))
    with slicer.util.NodeModify(chart):
        chart.SetName(titles[0])
        chart.SetTitle(titles[0])
        chart.SetXAxisTitle(titles[1])
        chart.SetYAxisTitle(titles[2])
        chart.SetLegendVisibility(len(curves) > 1)
        for setSize in (chart.SetTitleFontSize, chart.SetLegendFontSize, chart.SetAxisTitleFontSize):
            setSize(12)
        for index, curve in enumerate(curves):
            one = series[index] if index < len(series) else scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode")
            _draw(one, table, curve, curve.colour or COLOURS[index % len(COLOURS)])
            chart.AddAndObservePlotSeriesNodeID(one.GetID())
    return chart


def removeChart(chart: slicer.vtkMRMLPlotChartNode | None) -> None:
    """With its series and its table."""
    if chart:
        series = _seriesOf(chart)
        for node in filter(None, [chart, *series, *{one.GetTableNode() for one in series}]):
            node.GetScene().RemoveNode(node)


def _rgbOf(colour: str) -> list[float]:
    return [level / 255 for level in bytes.fromhex(colour.removeprefix("#"))]


def _seriesOf(chart: slicer.vtkMRMLPlotChartNode) -> list[slicer.vtkMRMLPlotSeriesNode]:
    return list(filter(None, map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes()))))


def _draw(series: slicer.vtkMRMLPlotSeriesNode, table: slicer.vtkMRMLTableNode, curve: Curve, colour: str) -> None:
    with slicer.util.NodeModify(series):
        series.SetName(curve.name or curve.y)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(curve.x)
        series.SetYColumnName(curve.y)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetLineStyle(curve.line)
        series.SetMarkerStyle(series.MarkerStyleCircle if curve.markers else series.MarkerStyleNone)
        series.SetColor(_rgbOf(colour))
