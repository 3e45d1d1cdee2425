"""The window and level in which volumes are shown."""

import slicer

_SOFT_TISSUE_WIDTH_HU, _SOFT_TISSUE_LEVEL_HU = 400, 40


def useSoftTissueWindow(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    display = volume.GetDisplayNode()
    if display is None:
        display = volume.GetScene().AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode")
        display.SetDefaultColorMap()
    # The window comes first: a display node that is attached without one stalls on a histogram of the whole volume.
    _setWindow(display, _SOFT_TISSUE_WIDTH_HU, _SOFT_TISSUE_LEVEL_HU)
    volume.SetAndObserveDisplayNodeID(display.GetID())


class WindowLink:
    """Until released, two volumes follow each other's window: a comparison in different windows would mislead."""

    def __init__(self, first: slicer.vtkMRMLScalarVolumeNode, second: slicer.vtkMRMLScalarVolumeNode) -> None:
        self._displays = (first.GetDisplayNode(), second.GetDisplayNode())
        self._tags = [(display, display.AddObserver("ModifiedEvent", self._follow)) for display in self._displays]

    def release(self) -> None:
        while self._tags:
            display, tag = self._tags.pop()
            display.RemoveObserver(tag)

    def _follow(self, changed: slicer.vtkMRMLScalarVolumeDisplayNode, event: str) -> None:
        window = (changed.GetWindow(), changed.GetLevel())
        for display in self._displays:
            if (display.GetWindow(), display.GetLevel()) != window:
                _setWindow(display, *window)


def _setWindow(display: slicer.vtkMRMLScalarVolumeDisplayNode, width: float, level: float) -> None:
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevel(width, level)
