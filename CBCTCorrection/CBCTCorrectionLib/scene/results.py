"""A corrected volume in the scene, and what it remembers about its correction."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import slicer

from CBCTCorrectionLib.scene.hierarchy import placeBeside
from CBCTCorrectionLib.scene.volumes import addVolume

_PREFIX = "CBCTCorrection."
_INPUT_ROLE = "CBCTCorrectionInput"


@dataclass(frozen=True)
class CorrectionRecord:
    """Kept in the volume's attributes, so that it is saved with the scene and shows in the Data module."""

    model: str
    modelSha256: str
    device: str
    truncated: bool
    notes: tuple[str, ...]
    inputOffsetHu: int = 0
    """1000 if the scan was stored as HU + 1000."""

    @classmethod
    def fromResult(cls, result: dict[str, Any]) -> Self:
        """From the result event of the `correct` command."""
        notes, offsetHu = tuple(result["notes"]), result["input_offset_hu"]
        return cls(result["model"], result["model_sha256"], result["device"], result["truncated"], notes, offsetHu)

    @classmethod
    def of(cls, volume: slicer.vtkMRMLScalarVolumeNode | None) -> Self | None:
        """None unless `volume` is the result of a correction."""
        if volume is None or volume.GetAttribute(_PREFIX + "Model") is None:
            return None
        model, sha256, device, truncated, notes, offsetHu = (
            volume.GetAttribute(_PREFIX + name) or ""
            for name in ("Model", "ModelSHA256", "Device", "Truncated", "Notes", "InputOffsetHU")
        )
        return cls(model, sha256, device, truncated == "true", tuple(json.loads(notes or "[]")), int(offsetHu or 0))

    def storeOn(self, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        volume.SetAttribute(_PREFIX + "Model", self.model)
        volume.SetAttribute(_PREFIX + "ModelSHA256", self.modelSha256)
        volume.SetAttribute(_PREFIX + "Device", self.device)
        volume.SetAttribute(_PREFIX + "Truncated", json.dumps(self.truncated))
        volume.SetAttribute(_PREFIX + "Notes", json.dumps(self.notes, ensure_ascii=False))
        volume.SetAttribute(_PREFIX + "InputOffsetHU", str(self.inputOffsetHu))


def addCorrectedVolume(
    inputVolume: slicer.vtkMRMLScalarVolumeNode, path: Path, record: CorrectionRecord
) -> slicer.vtkMRMLScalarVolumeNode:
    """A new node rather than a clone, which would claim the input's DICOM instances as its own."""
    volume = addVolume(inputVolume.GetScene(), path, f"{inputVolume.GetName()} corrected")
    volume.CopyOrientation(inputVolume)  # Undoes the rounding in the file's header.
    volume.SetAndObserveTransformNodeID(inputVolume.GetTransformNodeID())
    volume.SetNodeReferenceID(_INPUT_ROLE, inputVolume.GetID())
    record.storeOn(volume)
    placeBeside(volume, inputVolume)
    return volume


def inputOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLScalarVolumeNode | None:
    """The scan that was corrected, while it is in the scene."""
    return corrected.GetNodeReference(_INPUT_ROLE)


def inputOffsetOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> int:
    """What to add to a level in HU to show the same tissue in the scan that was corrected."""
    record = CorrectionRecord.of(corrected)
    return record.inputOffsetHu if record else 0
