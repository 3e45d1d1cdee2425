"""Shows scans in the slice views."""

import slicer

SOFT_TISSUE_WINDOW_HU = (400.0, 40.0)  # width, level
COMPARISON_LAYOUT = slicer.vtkMRMLLayoutNode.SlicerLayoutThreeOverThreeView
BEFORE_VIEWS = ("Red", "Green", "Yellow")
AFTER_VIEWS = ("Red+", "Green+", "Yellow+")
_ORIENTATIONS = ("Axial", "Coronal", "Sagittal")


def useSoftTissueWindow(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    volume.CreateDefaultDisplayNodes()
    display = volume.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevel(*SOFT_TISSUE_WINDOW_HU)


def showInRows(
    application: slicer.vtkMRMLApplicationLogic,
    before: slicer.vtkMRMLScalarVolumeNode,
    after: slicer.vtkMRMLScalarVolumeNode,
) -> None:
    """Fills and links the views of `COMPARISON_LAYOUT`. Where the scan is on show, the user's place in it is kept."""
    useSoftTissueWindow(before)
    useSoftTissueWindow(after)
    for topName, bottomName, orientation in zip(BEFORE_VIEWS, AFTER_VIEWS, _ORIENTATIONS, strict=True):
        top, bottom = (application.GetSliceLogicByLayoutName(name) for name in (topName, bottomName))
        keepPlace = top.GetSliceCompositeNode().GetBackgroundVolumeID() == before.GetID()
        _showAloneAndLink(top, before)
        _showAloneAndLink(bottom, after)
        if not keepPlace:
            top.GetSliceNode().SetOrientation(orientation)
            top.FitSliceToAll()
            top.SnapSliceOffsetToIJK()
        _copyPlace(top.GetSliceNode(), bottom.GetSliceNode())


def _showAloneAndLink(view: slicer.vtkMRMLSliceLogic, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    layers = view.GetSliceCompositeNode()
    with slicer.util.NodeModify(layers):
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(None)
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)


def _copyPlace(source: slicer.vtkMRMLSliceNode, target: slicer.vtkMRMLSliceNode) -> None:
    with slicer.util.NodeModify(target):
        target.SetViewGroup(source.GetViewGroup())  # Links reach only the views of one group.
        target.GetSliceToRAS().DeepCopy(source.GetSliceToRAS())
        target.SetXYZOrigin(*source.GetXYZOrigin())
        widthMm, _heightMm, depthMm = source.GetFieldOfView()
        columns, rows, _slices = target.GetDimensions()
        target.SetFieldOfView(widthMm, widthMm * rows / columns, depthMm)
        target.UpdateMatrices()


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
                with slicer.util.NodeModify(display):
                    display.AutoWindowLevelOff()
                    display.SetWindowLevel(*window)
