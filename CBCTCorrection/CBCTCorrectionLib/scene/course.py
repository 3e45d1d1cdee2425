"""Shows what the `dose` command wrote: one day's image, contours and dose, and the charts of the course."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import slicer
from pydicom.uid import RTStructureSetStorage

from cbct_correction import CBCTError, Record
from cbct_correction.dose import files
from cbct_correction.dose.results import Course, Trend
from cbct_correction.dose.trends import judge
from cbct_correction.image.grid import VoxelGrid, bounding_box
from cbct_correction.io.dicom.objects import read_objects
from cbct_correction.io.dicom.rtstruct import read_structures
from cbct_correction.io.reading import read_volume
from cbct_correction.options.dose import ActionLevels
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.charts import Curve, removeChart, storeChart
from CBCTCorrectionLib.scene.overlays import attach, removeWithDisplay
from CBCTCorrectionLib.scene.results import storeRecord
from CBCTCorrectionLib.scene.segments import addSegment
from CBCTCorrectionLib.scene.views import Layers
from CBCTCorrectionLib.scene.volumes import addVolume, placedVoxels, readImage, volumeFrom
from CBCTCorrectionLib.scene.windows import differenceColours, hideBelow, useColourScale

_ROLES = ("DoseContours", "DoseToday", "DoseDifference", "DoseImage")
_CHART = "DoseChart"
_FOLDER = "CBCTCorrection.Fraction"
_DASHED = slicer.vtkMRMLPlotSeriesNode.LineStyleDash
_LOWEST_SHARE = 0.1
"""Of the target's dose. The wash starts there, and differences are coloured up to it."""


@dataclass(frozen=True)
class CourseFolder:
    """The results in an output folder of the `dose` command."""

    folder: Path
    course: Course

    @classmethod
    def read(cls, folder: Path, levels: ActionLevels) -> "CourseFolder | None":
        """The course as `levels` judge it, or None if the folder holds none."""
        if not (file := folder / files.RESULTS).is_file():
            return None
        try:
            stored = json.loads(file.read_bytes())
            return cls(folder, judge(stored["plan"], stored["fractions"], stored["failed"], levels))
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise CBCTError(f"Cannot read '{file}'. Click Calculate to write it again.") from error

    def titleOf(self, index: int) -> str:
        return ", ".join(filter(None, [f"Scan {index + 1}", self.course["fractions"][index]["date"]]))


def fractionLayers(
    owner: slicer.vtkMRMLScriptedModuleNode, results: CourseFolder, index: int, difference: bool
) -> Layers:
    """One day's dose, or its `difference` from the plan, over its image. That day replaces the last in the scene."""
    fraction, image = results.course["fractions"][index], owner.GetNodeReference("DoseImage")
    if not image or image.GetAttribute(_FOLDER) != fraction["folder"]:
        _loadFraction(owner, results, index)
    dose = owner.GetNodeReference("DoseDifference" if difference else "DoseToday")
    return Layers(owner.GetNodeReference("DoseImage"), dose, 0.45)


def middleOfHighDose(owner: slicer.vtkMRMLScriptedModuleNode) -> np.ndarray | None:
    """In LPS, for the day that is in the scene."""
    if (dose := owner.GetNodeReference("DoseToday")) is None:
        return None
    gray, grid = placedVoxels(dose)
    return grid.positions(np.argwhere(gray >= 0.9 * gray.max()).mean(0))


def removeFraction(owner: slicer.vtkMRMLScriptedModuleNode) -> None:
    for node in filter(None, [*map(owner.GetNodeReference, _ROLES)]):
        removeWithDisplay(node)
    removeChart(owner.GetNodeReference(_CHART))


def storeHistograms(
    owner: slicer.vtkMRMLScriptedModuleNode, results: CourseFolder, index: int
) -> slicer.vtkMRMLPlotChartNode:
    """One day's dose-volume histograms, with the planned ones dashed."""
    fraction = results.course["fractions"][index]
    try:
        stored = json.loads((results.folder / fraction["folder"] / files.HISTOGRAMS).read_bytes())
    except (OSError, ValueError) as error:
        raise CBCTError("This scan has no dose-volume histograms.") from error
    columns, curves = {"Volume (%)": stored["volume_percent"]}, []
    for name, histograms in stored["structures"].items():
        for day in filter(histograms.get, ("planned", "today")):
            columns[column := f"{name} {day} (Gy)"] = histograms[day]
            curve = Curve(column, "Volume (%)", f"{name} {day}", fraction["structures"][name]["colour"])
            curves.append(curve._replace(line=_DASHED) if day == "planned" else curve)
    chart = storeChart(owner, _CHART, ("Planned (dashed) and today", "Dose (Gy)", "Volume (%)"), columns, curves)
    chart.SetLegendVisibility(False)  # It would hide the curves. They have the colours of the contours.
    return chart


def storeTrend(
    owner: slicer.vtkMRMLScriptedModuleNode, results: CourseFolder, trend: Trend
) -> slicer.vtkMRMLPlotChartNode:
    """One measure over the scans, with its action levels dashed."""
    fractions = results.course["fractions"]
    colours = {name: one["colour"] for fraction in fractions for name, one in fraction["structures"].items()}
    columns: dict[str, list[float | None]] = {"Scan": list(range(1, len(fractions) + 1))}
    curves = []
    for name, values in trend["series"].items():
        columns[column := f"{name} ({trend['unit']})"] = values
        curves.append(Curve("Scan", column, name or trend["name"], colours.get(name, ""), markers=True))
    for column, level in (("Lower level", trend["low"]), ("Upper level", trend["high"])):
        if level is not None:
            columns[column] = [level] * len(fractions)
            curves.append(Curve("Scan", column, "", "#dc322f", _DASHED, markers=len(fractions) == 1))
    chart = storeChart(owner, _CHART, (trend["name"], "Scan", trend["unit"]), columns, curves)
    chart.SetLegendVisibility(len(trend["series"].keys() - colours.keys()) > 1)  # Structures go by their colours.
    return chart


def _loadFraction(owner: slicer.vtkMRMLScriptedModuleNode, results: CourseFolder, index: int) -> None:
    fraction, title, scene = results.course["fractions"][index], results.titleOf(index), owner.GetScene()
    folder, targetGy = results.folder / fraction["folder"], results.course["plan"]["target_gy"] or 1
    today = offload(lambda: read_volume(folder / files.DICOM).image)
    masks = offload(lambda: _masksIn(folder / files.DICOM, VoxelGrid.of(today)))
    image = volumeFrom(today)
    maps = [volumeFrom(readImage(file)) for name in (files.DOSE, files.DIFFERENCE) if (file := folder / name).is_file()]

    removeFraction(owner)
    addVolume(scene, image, f"{title} as treated").SetAttribute(_FOLDER, fraction["folder"])
    storeRecord(image, Record.of(today) or Record())
    contours = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{title} contours")
    contours.SetReferenceImageGeometryParameterFromVolumeNode(image)
    for name, (mask, grid, colour) in masks.items():
        addSegment(contours, name, mask, grid).SetColor([level / 255 for level in colour])
    contours.CreateDefaultDisplayNodes()
    contours.GetDisplayNode().SetVisibility2DFill(False)
    if maps:
        (dose, difference), lowGy = maps, _LOWEST_SHARE * targetGy
        addVolume(scene, dose, f"{title} dose")
        useColourScale(dose, "vtkMRMLColorTableNodeFileColdToHotRainbow.txt", 0, _rounded(1.1 * targetGy, 4), "Gy")
        hideBelow(dose, lowGy)
        addVolume(scene, difference, f"{title} dose less the plan's")
        useColourScale(difference, differenceColours(scene), -_rounded(lowGy, 1), _rounded(lowGy, 1), "Gy")
    for role, node in zip(_ROLES, (contours, *maps), strict=False):
        attach(node, image)
        owner.SetNodeReferenceID(role, node.GetID())
    owner.SetNodeReferenceID("DoseImage", image.GetID())


def _rounded(gray: float, step: int) -> float:
    """Up to a multiple of `step`, so that the legend's figures are round."""
    return step * math.ceil(gray / step)


def _masksIn(folder: Path, grid: VoxelGrid) -> dict[str, tuple[np.ndarray, VoxelGrid, tuple[int, ...]]]:
    """Each structure's mask, cropped, with its grid and colour."""
    masks = {}
    for instance in read_objects(folder, RTStructureSetStorage):
        for structure in read_structures(instance, grid.spacing_mm[0]).structures:
            box = bounding_box(mask := structure.mask(grid))
            masks[structure.name] = mask[box].copy(), grid.cropped(box), structure.colour
    return masks
