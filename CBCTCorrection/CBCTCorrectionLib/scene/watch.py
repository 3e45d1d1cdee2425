"""Notices when the nodes that running work depends on go away."""

from collections.abc import Callable, Sequence

import slicer


class SceneWatch:
    """Until released, calls `onLost` with a sentence when the scene closes or one of `nodes` is deleted."""

    def __init__(
        self, scene: slicer.vtkMRMLScene, nodes: Sequence[slicer.vtkMRMLNode], onLost: Callable[[str], None]
    ) -> None:
        self._scene, self._nodes, self._onLost = scene, nodes, onLost
        self._tags = [
            scene.AddObserver(scene.StartCloseEvent, self._onClose),
            scene.AddObserver(scene.NodeRemovedEvent, self._onNodeRemoved),
        ]

    def release(self) -> None:
        while self._tags:
            self._scene.RemoveObserver(self._tags.pop())

    def _onClose(self, *event: object) -> None:
        self._report("Stopped, because the scene was closed.")

    def _onNodeRemoved(self, *event: object) -> None:
        if deleted := [node for node in self._nodes if not self._scene.IsNodePresent(node)]:
            self._report(f"Stopped, because '{deleted[0].GetName()}' was deleted.")

    def _report(self, reason: str) -> None:
        self.release()
        self._onLost(reason)
