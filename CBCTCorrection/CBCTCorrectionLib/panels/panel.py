"""What every panel does to follow the scene."""

import slicer
import vtk

from CBCTCorrectionLib.logic import CBCTCorrectionLogic


class Panel(slicer.util.VTKObservationMixin):
    """Widgets write to the parameter node, and `_refresh` is the one way back from the node to the widgets."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        super().__init__()
        self._logic = logic
        self._inBatch = True

    def enter(self) -> None:
        self._refresh()

    def _followScene(self) -> None:
        """To be called once the widgets exist."""
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.StartBatchProcessEvent, self._onBatchStarted)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._onBatchEnded)
        self.addObserver(scene, scene.NodeRemovedEvent, self._refresh)
        self._onBatchEnded()

    def _refresh(self, *event: object) -> None:
        raise NotImplementedError

    def _onSceneClosing(self, *event: object) -> None:
        raise NotImplementedError

    def _onBatchStarted(self, *event: object) -> None:
        self._inBatch = True
        self.removeObservers(self._onSettingsChanged)  # Closing or loading a scene can replace the node.

    def _onBatchEnded(self, *event: object) -> None:
        self._inBatch = False
        self.addObserver(self._logic.getParameterNode(), vtk.vtkCommand.ModifiedEvent, self._onSettingsChanged)
        self._refresh()

    def _onSettingsChanged(self, *event: object) -> None:
        self._refresh()
