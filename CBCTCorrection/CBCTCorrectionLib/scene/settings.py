"""The panels' choices, kept in the module's parameter node so that they are saved with the scene."""

from contextlib import suppress
from dataclasses import fields, replace
from typing import TypeVar

import slicer

from cbct_correction import CBCTError, CorrectionOptions
from cbct_correction.options import DEFAULT_MODEL, Options

AnyOptions = TypeVar("AnyOptions", bound=Options)


def readOptions(node: slicer.vtkMRMLScriptedModuleNode, prefix: str, defaults: AnyOptions) -> AnyOptions:
    """A value that is absent, or that this version does not accept, keeps its default."""
    options = defaults
    for entry in fields(defaults):
        if text := node.GetParameter(prefix + entry.name):
            with suppress(ValueError, CBCTError):
                options = replace(options, **{entry.name: entry.metadata["kind"](text)})
    return options


def writeOptions(node: slicer.vtkMRMLScriptedModuleNode, prefix: str, options: Options) -> None:
    with slicer.util.NodeModify(node):
        for entry in fields(options):
            node.SetParameter(prefix + entry.name, str(options.given().get(entry.name, "")))


class CorrectionSettings:
    """A typed view of the parameter node, with no state of its own."""

    def __init__(self, node: slicer.vtkMRMLScriptedModuleNode) -> None:
        self.node = node

    @property
    def inputVolume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.node.GetNodeReference("CorrectInput")

    @inputVolume.setter
    def inputVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self._choose("CorrectInput", volume)

    @property
    def planningCt(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.node.GetNodeReference("CorrectPlanningCT")

    @planningCt.setter
    def planningCt(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self._choose("CorrectPlanningCT", volume)

    @property
    def extend(self) -> bool:
        return bool(self.node.GetParameter("Correct.extend") == "True")

    @extend.setter
    def extend(self, extend: bool) -> None:
        self.node.SetParameter("Correct.extend", str(extend))

    @property
    def samePatient(self) -> bool:
        """The user's word that differing patient IDs are meant. It lapses when another volume is chosen."""
        return bool(self.node.GetParameter("Correct.samePatient") == "True")

    @samePatient.setter
    def samePatient(self, same: bool) -> None:
        self.node.SetParameter("Correct.samePatient", str(same))

    @property
    def resultVolume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        """The panel's latest result."""
        return self.node.GetNodeReference("CorrectResult")

    @resultVolume.setter
    def resultVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self.node.SetNodeReferenceID("CorrectResult", volume.GetID() if volume else None)

    @property
    def model(self) -> str:
        """A bundled model's name or a file's path. Empty while a file has yet to be chosen."""
        return self.node.GetParameter("Correct.model") if self.node.HasParameter("Correct.model") else DEFAULT_MODEL

    @model.setter
    def model(self, nameOrFile: str) -> None:
        self.node.SetParameter("Correct.model", nameOrFile)

    @property
    def options(self) -> CorrectionOptions:
        return readOptions(self.node, "Correct.", CorrectionOptions())

    @options.setter
    def options(self, options: CorrectionOptions) -> None:
        writeOptions(self.node, "Correct.", options)

    def _choose(self, role: str, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        if volume is not self.node.GetNodeReference(role):
            with slicer.util.NodeModify(self.node):
                self.samePatient = False
                self.node.SetNodeReferenceID(role, volume.GetID() if volume else None)
