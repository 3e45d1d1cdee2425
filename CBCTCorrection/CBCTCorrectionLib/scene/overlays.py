"""Segments and maps that belong to a volume. They are drawn only where it is, and are deleted with it."""

import slicer
import vtk

from CBCTCorrectionLib.scene.hierarchy import placeBeside

BORROWED_ROLE = "CBCTCorrectionBorrowed"
UNCERTAINTY_ROLE = "CBCTCorrectionUncertainty"
_SOURCE_ROLE = "CBCTCorrectionMadeFrom"


def attach(overlay: slicer.vtkMRMLNode, *volumes: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Makes `overlay` belong to `volumes`: it goes when any of them does."""
    for volume in volumes:
        overlay.AddNodeReferenceID(_SOURCE_ROLE, volume.GetID())


def attachAs(role: str, overlay: slicer.vtkMRMLTransformableNode, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Attaches an overlay that is saved with the scene, and that `volume.GetNodeReference(role)` finds again."""
    attach(overlay, volume)
    overlay.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    volume.SetNodeReferenceID(role, overlay.GetID())
    placeBeside(overlay, volume)


def sourcesOf(node: slicer.vtkMRMLNode) -> list[slicer.vtkMRMLScalarVolumeNode]:
    """The volumes that an overlay belongs to. Empty for any other node."""
    drawnOn = node.GetNodeReference(slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole())
    if drawnOn and drawnOn.GetNodeReference(BORROWED_ROLE) is node:  # Scenes of 0.2.0 hold only these references.
        return [drawnOn]
    sources = (node.GetNthNodeReference(_SOURCE_ROLE, n) for n in range(node.GetNumberOfNodeReferences(_SOURCE_ROLE)))
    return list(filter(None, sources))


def removeWithDisplay(node: slicer.vtkMRMLDisplayableNode) -> None:
    """Removes a node with its display nodes, of which a legend would otherwise stay on the screen."""
    scene, displays = (
        node.GetScene(),
        list(filter(None, map(node.GetNthDisplayNode, range(node.GetNumberOfDisplayNodes())))),
    )
    legends = [display for display in displays if display.IsA("vtkMRMLColorLegendDisplayNode")]
    for part in [*legends, node, *displays]:
        if scene and scene.IsNodePresent(part):
            scene.RemoveNode(part)


class OverlayKeeper(slicer.util.VTKObservationMixin):
    """Follows the scene and its slice views until `removeObservers` is called."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        super().__init__()
        self._scene = scene
        self.addObserver(scene, scene.NodeAddedEvent, self._onNodeAdded)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._onNodeLeaving)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._limitToViews)
        for layers in scene.GetNodesByClass("vtkMRMLSliceCompositeNode"):
            self._onNodeAdded(scene, "", layers)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, scene: slicer.vtkMRMLScene, event: str, node: slicer.vtkMRMLNode) -> None:
        if node.IsA("vtkMRMLSliceCompositeNode"):
            self.addObserver(node, vtk.vtkCommand.ModifiedEvent, self._limitToViews)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeLeaving(self, scene: slicer.vtkMRMLScene, event: str, node: slicer.vtkMRMLNode) -> None:
        if node.IsA("vtkMRMLScalarVolumeNode") and not scene.IsClosing():
            for overlay in list(scene.GetNodesByClass("vtkMRMLDisplayableNode")):
                if node in sourcesOf(overlay):
                    removeWithDisplay(overlay)

    def _limitToViews(self, *event: object) -> None:
        if self._scene.IsBatchProcessing():
            return
        for segmentation in self._scene.GetNodesByClass("vtkMRMLSegmentationNode"):
            if (sources := sourcesOf(segmentation)) and (display := segmentation.GetDisplayNode()):
                views = self._viewsShowing(sources[0])
                if views != [display.GetNthViewNodeID(n) for n in range(display.GetNumberOfViewNodeIDs())]:
                    with slicer.util.NodeModify(display):
                        display.RemoveAllViewNodeIDs()
                        for view in views:
                            display.AddViewNodeID(view)
                display.SetVisibility2D(bool(views))  # No views listed would mean all of them.

    def _viewsShowing(self, volume: slicer.vtkMRMLScalarVolumeNode) -> list[str]:
        """The IDs of the slice views that show `volume`, or a map that was made from it."""
        views = []
        for layers in self._scene.GetNodesByClass("vtkMRMLSliceCompositeNode"):
            ids = filter(None, (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()))
            shown = filter(None, map(self._scene.GetNodeByID, ids))
            view = self._scene.GetSingletonNode(layers.GetLayoutName() or "", "vtkMRMLSliceNode")
            if view and any(volume in (one, *sourcesOf(one)) for one in shown):
                views.append(view.GetID())
        return views
