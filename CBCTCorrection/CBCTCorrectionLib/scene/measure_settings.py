"""The Measure panel's choices and results, kept in the module's parameter node."""

from collections.abc import Sequence
from pathlib import Path

import slicer

from cbct_correction import MeasureOptions, Tolerances
from CBCTCorrectionLib.scene.settings import Switch, readOptions, writeOptions

FORMAT_VERSION = 1
VOLUME_ROLES = ("CBCT", "Corrected", "Reference")
_PREFIX = "Measure."


class MeasureSettings:
    """A typed view of the parameter node. Nodes go by role: `VOLUME_ROLES`, "Line", "DepthPoint" and the outputs."""

    samePatient = Switch(_PREFIX + "samePatient")
    """The user's word that differing patient IDs are meant. It lapses when another volume is chosen."""
    anonymous = Switch(_PREFIX + "anonymous")
    """Whether reports leave out who was scanned."""

    def __init__(self, node: slicer.vtkMRMLScriptedModuleNode) -> None:
        self.node = node

    def __getitem__(self, role: str) -> slicer.vtkMRMLNode | None:
        return self.node.GetNodeReference(f"Measure{role}")

    def __setitem__(self, role: str, node: slicer.vtkMRMLNode | None) -> None:
        with slicer.util.NodeModify(self.node):
            if role in VOLUME_ROLES and node is not self[role]:
                self.samePatient = False
                self.node.UnsetParameter(_PREFIX + "guided_by")  # It too was the user's word on other volumes.
            self.node.SetNodeReferenceID(f"Measure{role}", node.GetID() if node else None)
            if not self.isFromNewerVersion:
                self.node.SetParameter(_PREFIX + "FormatVersion", str(FORMAT_VERSION))

    def useResampledReference(self, ct: slicer.vtkMRMLScalarVolumeNode) -> None:
        """Takes another form of the same CT, so what the user has stated about it still holds."""
        self.node.SetNodeReferenceID("MeasureReference", ct.GetID())

    @property
    def isFromNewerVersion(self) -> bool:
        return int(self.node.GetParameter(_PREFIX + "FormatVersion") or 0) > FORMAT_VERSION

    @property
    def volumes(self) -> dict[str, slicer.vtkMRMLScalarVolumeNode]:
        """Those that are chosen, by role."""
        return {role: volume for role in VOLUME_ROLES if (volume := self[role])}

    @property
    def roiNodes(self) -> list[slicer.vtkMRMLNode]:
        count = self.node.GetNumberOfNodeReferences("MeasureROI")
        return [node for n in range(count) if (node := self.node.GetNthNodeReference("MeasureROI", n))]

    @roiNodes.setter
    def roiNodes(self, nodes: Sequence[slicer.vtkMRMLNode]) -> None:
        with slicer.util.NodeModify(self.node):
            self.node.RemoveNodeReferenceIDs("MeasureROI")
            for nodeId in dict.fromkeys(node.GetID() for node in nodes):
                self.node.AddNodeReferenceID("MeasureROI", nodeId)

    @property
    def contrast(self) -> tuple[str, str]:
        """The foreground and background of the CNR, as ROI names or tissues. Either may be empty."""
        return self.node.GetParameter(_PREFIX + "foreground"), self.node.GetParameter(_PREFIX + "background")

    @contrast.setter
    def contrast(self, pair: tuple[str, str]) -> None:
        with slicer.util.NodeModify(self.node):
            self.node.SetParameter(_PREFIX + "foreground", pair[0])
            self.node.SetParameter(_PREFIX + "background", pair[1])

    @property
    def densityTable(self) -> str:
        """The path of the clinic's CSV file. Empty for the default table."""
        return self.node.GetParameter(_PREFIX + "densityTable")

    @densityTable.setter
    def densityTable(self, path: str | Path) -> None:
        self.node.SetParameter(_PREFIX + "densityTable", str(path))

    @property
    def options(self) -> MeasureOptions:
        return readOptions(self.node, _PREFIX, MeasureOptions())

    @options.setter
    def options(self, options: MeasureOptions) -> None:
        writeOptions(self.node, _PREFIX, options)

    @property
    def tolerances(self) -> Tolerances:
        return readOptions(self.node, _PREFIX, Tolerances())

    @tolerances.setter
    def tolerances(self, tolerances: Tolerances) -> None:
        writeOptions(self.node, _PREFIX, tolerances)
