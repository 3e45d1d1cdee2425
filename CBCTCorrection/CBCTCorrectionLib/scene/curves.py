"""A run's history as a plot."""

import numpy as np
import slicer

_COLOURS = ((0, 0.45, 0.7), (0.84, 0.37, 0), (0, 0.62, 0.45), (0.8, 0.47, 0.65), (0.9, 0.62, 0), (0.34, 0.71, 0.91))


def storeCurves(
    settings: slicer.vtkMRMLScriptedModuleNode, history: dict[str, list[float]], columns: list[str], title: str
) -> slicer.vtkMRMLPlotChartNode:
    """Draws `columns` against the step, in the one chart that `settings` refers to."""
    scene = settings.GetScene()

    def node(role: str, className: str, name: str) -> slicer.vtkMRMLNode:
        if settings.GetNodeReference(role) is None:
            settings.SetNodeReferenceID(role, scene.AddNewNodeByClass(className, name).GetID())
        return settings.GetNodeReference(role)

    table = node("TrainTable", "vtkMRMLTableNode", "Training history")
    chart = node("TrainChart", "vtkMRMLPlotChartNode", "Training")
    with slicer.util.NodeModify(chart):
        chart.RemoveAllPlotSeriesNodeIDs()  # Another run has other columns.
    # A first point stands twice: VTK logs an error for a series of one, whatever its line style.
    arrays = [np.array(values * 2 if len(values) == 1 else values) for values in history.values()]
    with slicer.util.NodeModify(table):
        slicer.util.updateTableFromArray(table, arrays, list(history))
    with slicer.util.NodeModify(chart):
        chart.SetXAxisTitle("Step")
        chart.SetYAxisTitle(title)
        chart.SetLegendVisibility(len(columns) > 1)
        for index, column in enumerate(columns):
            series = node(f"TrainSeries{index}", "vtkMRMLPlotSeriesNode", column)
            with slicer.util.NodeModify(series):
                series.SetName(column.replace("_", " "))
                series.SetAndObserveTableNodeID(table.GetID())
                series.SetXColumnName("step")
                series.SetYColumnName(column)
                series.SetPlotType(series.PlotTypeScatter)
                series.SetMarkerStyle(series.MarkerStyleCircle)
                series.SetColor(_COLOURS[index % len(_COLOURS)])
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart
