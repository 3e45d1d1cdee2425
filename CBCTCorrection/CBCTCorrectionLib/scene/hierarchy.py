"""Where new nodes go in the subject hierarchy."""

from collections.abc import Sequence

import slicer


def placeBeside(node: slicer.vtkMRMLNode, sibling: slicer.vtkMRMLNode) -> None:
    """Puts `node` in the study or folder that holds `sibling`."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    siblingItem = hierarchy.GetItemByDataNode(sibling)
    _place(node, hierarchy.GetItemParent(siblingItem) if siblingItem else hierarchy.GetSceneItemID())


def placeInNewStudy(nodes: Sequence[slicer.vtkMRMLNode], subjectName: str, studyName: str) -> None:
    hierarchy = nodes[0].GetScene().GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), subjectName), studyName)
    for node in nodes:
        _place(node, study)


def _place(node: slicer.vtkMRMLNode, parentItem: int) -> None:
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    # The application makes an item for each new node, except while the scene is batch processing.
    if item := hierarchy.GetItemByDataNode(node):
        hierarchy.SetItemParent(item, parentItem)
    else:
        hierarchy.CreateItem(parentItem, node)
