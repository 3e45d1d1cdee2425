"""The window and level in which volumes are shown."""

import math

import slicer

_SOFT_TISSUE_WIDTH_HU, _SOFT_TISSUE_LEVEL_HU = 400, 40


def useSoftTissueWindow(volume: slicer.vtkMRMLScalarVolumeNode, offsetHu: int = 0) -> None:
    display = volume.GetDisplayNode()
    if display is None:
        display = volume.GetScene().AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode")
        display.SetDefaultColorMap()
    # The window comes first: a display node that is attached without one stalls on a histogram of the whole volume.
    _setWindow(display, _SOFT_TISSUE_WIDTH_HU, _SOFT_TISSUE_LEVEL_HU + offsetHu)
    volume.SetAndObserveDisplayNodeID(display.GetID())


class WindowLink:
    """Until released, two volumes follow each other's window: a comparison in different windows would mislead."""

    def __init__(
        self, first: slicer.vtkMRMLScalarVolumeNode, second: slicer.vtkMRMLScalarVolumeNode, firstOffsetHu: int = 0
    ) -> None:
        self._firstOffsetHu = firstOffsetHu
        self._displays = (first.GetDisplayNode(), second.GetDisplayNode())
        self._tags = [(display, display.AddObserver("ModifiedEvent", self._follow)) for display in self._displays]

    def release(self) -> None:
        while self._tags:
            display, tag = self._tags.pop()
            display.RemoveObserver(tag)

    def _follow(self, changed: slicer.vtkMRMLScalarVolumeDisplayNode, event: str) -> None:
        first, second = self._displays
        other, offsetHu = (second, -self._firstOffsetHu) if changed is first else (first, self._firstOffsetHu)
        window = (changed.GetWindow(), changed.GetLevel() + offsetHu)
        if math.dist((other.GetWindow(), other.GetLevel()), window) > 1e-6:
            _setWindow(other, *window)


def _setWindow(display: slicer.vtkMRMLScalarVolumeDisplayNode, width: float, level: float) -> None:
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevel(width, level)
