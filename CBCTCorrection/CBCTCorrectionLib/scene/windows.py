"""How volumes are drawn: their window, their colours and their legend."""

import math
from collections.abc import Mapping

import slicer

DIVERGING = "vtkMRMLColorTableNodeFileDivergingBlueRed.txt"
_SOFT_TISSUE_WIDTH_HU, _SOFT_TISSUE_LEVEL_HU = 400, 40
_CLEAR_SHARE = 0.2


def useSoftTissueWindow(volume: slicer.vtkMRMLScalarVolumeNode, offsetHu: int = 0) -> None:
    """`offsetHu` is 1000 for a scan that is stored as HU + 1000."""
    useWindow(volume, _SOFT_TISSUE_WIDTH_HU, _SOFT_TISSUE_LEVEL_HU + offsetHu)


def useWindow(volume: slicer.vtkMRMLScalarVolumeNode, width: float, level: float, colours: str = "") -> None:
    """`colours` is the ID of a colour table."""
    display = volume.GetDisplayNode()
    if display is None:
        display = volume.GetScene().AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode")
        display.SetSaveWithScene(volume.GetSaveWithScene())
        display.SetDefaultColorMap()
    if colours:
        display.SetAndObserveColorNodeID(colours)
    # The window comes first: a display node that is attached without one stalls on a histogram of the whole volume.
    _setWindow(display, width, level)
    volume.SetAndObserveDisplayNodeID(display.GetID())


def useColourScale(volume: slicer.vtkMRMLScalarVolumeNode, colours: str, low: float, high: float, title: str) -> None:
    """Colours a map from `low` to `high`. Each view that shows it then has a legend with `title`."""
    useWindow(volume, high - low, (low + high) / 2, colours)
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(volume)
    with slicer.util.NodeModify(legend):
        legend.SetSaveWithScene(volume.GetSaveWithScene())
        legend.SetTitleText(title)
        legend.SetLabelFormat("%.3g")
        legend.SetNumberOfLabels(5)
        legend.SetPosition(0.99, 0.5)
        legend.SetSize(0.15, 0.5)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetShadow(False)
            text.SetBackgroundColor(0, 0, 0)  # It lies over both pale maps and the black around them.
            text.SetBackgroundOpacity(0.7)
            text.SetFontSize(10)


def hideBelow(volume: slicer.vtkMRMLScalarVolumeNode, lowest: float) -> None:
    """Makes a map's lower values transparent."""
    display = volume.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetThreshold(lowest, 1e6)
        display.ApplyThresholdOn()


def differenceColours(scene: slicer.vtkMRMLScene) -> str:
    """The ID of a colour table from blue to red that is transparent in the middle, for a difference over an image."""
    if (table := scene.GetSingletonNode("CBCTCorrectionDifference", "vtkMRMLColorTableNode")) is None:
        table = slicer.vtkMRMLColorTableNode()
        table.SetSingletonTag("CBCTCorrectionDifference")
        table.SetName("Dose difference")
        table.SetTypeToUser()
        table.SetNumberOfColors(255)
        table.GetLookupTable().SetRange(0, 255)
        for index in range(255):
            strength = abs(index - 127) / 127
            colour = (1, 1 - strength, 0) if index > 127 else (0, 1 - strength, 1)
            table.SetColor(index, str(index), *colour, float(strength > _CLEAR_SHARE))
        table = scene.AddNode(table)
    return str(table.GetID())


class WindowLink:
    """Until released, volumes follow each other's window: a comparison in different windows would mislead.

    Each volume comes with its offset, which is 1000 if it is stored as HU + 1000.
    """

    def __init__(self, offsetsHu: Mapping[slicer.vtkMRMLScalarVolumeNode, int]) -> None:
        self._offsetsHu = {volume.GetDisplayNode(): offsetHu for volume, offsetHu in offsetsHu.items()}
        self._tags = [(display, display.AddObserver("ModifiedEvent", self._follow)) for display in self._offsetsHu]

    def release(self) -> None:
        while self._tags:
            display, tag = self._tags.pop()
            display.RemoveObserver(tag)

    def _follow(self, changed: slicer.vtkMRMLScalarVolumeDisplayNode, event: str) -> None:
        width, levelHu = changed.GetWindow(), changed.GetLevel() - self._offsetsHu[changed]
        for other, offsetHu in self._offsetsHu.items():
            if math.dist((other.GetWindow(), other.GetLevel()), (width, levelHu + offsetHu)) > 1e-6:
                _setWindow(other, width, levelHu + offsetHu)


def _setWindow(display: slicer.vtkMRMLScalarVolumeDisplayNode, width: float, level: float) -> None:
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevel(width, level)
