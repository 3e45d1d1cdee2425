"""The panels' choices, kept in the module's parameter node so that they are saved with the scene."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, TypeVar

import slicer

from cbct_correction import CBCTError, CorrectionOptions
from cbct_correction.options import DEFAULT_MODEL, Options

AnyOptions = TypeVar("AnyOptions", bound=Options)


def parseOptions(textOf: Callable[[str], str], defaults: AnyOptions) -> AnyOptions:
    """`textOf` gives the stored text of a field. One that is empty, or not accepted, keeps its default."""
    options = defaults
    for entry in fields(defaults):
        if text := textOf(entry.name):
            with suppress(ValueError, CBCTError):
                kind = entry.metadata["kind"]
                options = replace(options, **{entry.name: text == "True" if kind is bool else kind(text)})
    return options


def readOptions(node: slicer.vtkMRMLScriptedModuleNode, prefix: str, defaults: AnyOptions) -> AnyOptions:
    return parseOptions(lambda name: node.GetParameter(prefix + name), defaults)


def writeOptions(node: slicer.vtkMRMLScriptedModuleNode, prefix: str, options: Options) -> None:
    with slicer.util.NodeModify(node):
        for entry in fields(options):
            node.SetParameter(prefix + entry.name, str(options.given().get(entry.name, "")))


class Switch:
    """A setting that is on or off, kept as the parameter `name` of its owner's node."""

    def __init__(self, name: str, default: bool = False) -> None:
        self._name, self._default = name, default

    def __get__(self, owner: Any, kind: type) -> bool:
        return bool((owner.node.GetParameter(self._name) or str(self._default)) == "True")

    def __set__(self, owner: Any, isOn: bool) -> None:
        owner.node.SetParameter(self._name, str(bool(isOn)))


class CorrectionSettings:
    """The Correct panel's choices: a typed view of the parameter node, with no state of its own."""

    guided = Switch("Correct.guided", default=True)
    """Whether the planning CT, if there is one, guides the correction. Otherwise it is only shown with the result."""
    extend = Switch("Correct.extend")
    uncertainty = Switch("Correct.uncertainty")
    samePatient = Switch("Correct.samePatient")
    """The user's word that differing patient IDs are meant. It lapses when another volume is chosen."""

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
        with slicer.util.NodeModify(self.node):
            if volume is not self.planningCt:
                self.guided = volume is not None
            self._choose("CorrectPlanningCT", volume)

    def useResampledCt(self, ct: slicer.vtkMRMLScalarVolumeNode) -> None:
        """Takes another form of the same CT, so the ticks stay as they are."""
        self.node.SetNodeReferenceID("CorrectPlanningCT", ct.GetID())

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
