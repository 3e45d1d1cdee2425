"""What a panel does to follow the scene."""

from collections.abc import Callable

import qt
import slicer
import vtk

from CBCTCorrectionLib.logic import CBCTCorrectionLogic

_CHOSEN = "currentNodeChanged(vtkMRMLNode*)"


class Panel(slicer.util.VTKObservationMixin):
    """Widgets write to the parameter node, and `refresh` is the one way back from the node to the widgets."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        super().__init__()
        self._logic = logic
        self._inBatch, self._refreshing, self._replaced = True, False, True
        self._leaving: slicer.vtkMRMLNode | None = None
        # Loading a volume or dragging an ROI fires many events; the timer turns them into one refresh.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)

    def enter(self) -> None:
        self.refresh()

    def cleanup(self) -> None:
        self._inBatch = True
        self._timer.stop()
        self.removeObservers()

    def refresh(self, *event: object) -> None:
        """Brings the widgets up to date now."""
        if self._inBatch or self._refreshing or self._leaving:
            return
        self._refreshing = True
        self._timer.stop()
        try:
            self._update()
        finally:
            self._refreshing = False

    def refreshSoon(self, *event: object) -> None:
        self._timer.start(0)

    def _update(self) -> None:
        raise NotImplementedError

    def _onSceneReplaced(self) -> None:
        """Called at the start, and after a scene was closed or loaded."""
        raise NotImplementedError

    def _onSettingsChanged(self, *event: object) -> None:
        self.refresh()

    def _followScene(self) -> None:
        """To be called once the widgets exist."""
        scene = slicer.mrmlScene
        for event, method in (
            (scene.StartCloseEvent, self._onSceneLeaving),
            (scene.StartImportEvent, self._onSceneLeaving),
            (scene.StartBatchProcessEvent, self._onBatchStarted),
            (scene.EndBatchProcessEvent, self._onBatchEnded),
            (scene.NodeAddedEvent, self.refreshSoon),
            (scene.NodeRemovedEvent, self._onNodeRemoved),
        ):
            self.addObserver(scene, event, method)
        # Ahead of the selectors, which jump to a neighbour when their node is deleted.
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._onNodeLeaving, priority=100)
        self._onBatchEnded()

    def _followSelector(
        self, selector: slicer.qMRMLNodeComboBox, onChosen: Callable[[slicer.vtkMRMLNode | None], None]
    ) -> None:
        """Passes on what the user chooses, but not where a selector jumps when a node is deleted or a scene loads."""

        def onChanged(node: slicer.vtkMRMLNode | None) -> None:
            if not (self._inBatch or self._refreshing or self._leaving):
                onChosen(node)

        selector.connect(_CHOSEN, onChanged)

    def _onSceneLeaving(self, *event: object) -> None:
        self._replaced = True

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeLeaving(self, scene: slicer.vtkMRMLScene, event: str, node: slicer.vtkMRMLNode) -> None:
        self._leaving = self._leaving or node  # Its display nodes and overlays leave before it has gone.

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeRemoved(self, scene: slicer.vtkMRMLScene, event: str, node: slicer.vtkMRMLNode) -> None:
        if node is self._leaving:
            self._leaving = None
            self.refreshSoon()

    def _onBatchStarted(self, *event: object) -> None:
        self._inBatch = True
        self.removeObservers(self._onSettingsChanged)  # Closing or loading a scene can replace the node.

    def _onBatchEnded(self, *event: object) -> None:
        self.addObserver(self._logic.getParameterNode(), vtk.vtkCommand.ModifiedEvent, self._onSettingsChanged)
        if self._replaced:
            self._onSceneReplaced()
        self._inBatch, self._replaced, self._leaving = False, False, None
        self.refresh()
