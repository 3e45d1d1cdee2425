"""A corrected volume in the scene, and what it remembers about its correction."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import slicer

from cbct_correction.io.formats import image_extension
from CBCTCorrectionLib.scene.hierarchy import placeBeside
from CBCTCorrectionLib.scene.volumes import addVolume

if TYPE_CHECKING:
    from cbct_correction.io.record import Record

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
    checksums: tuple[str, str] = ("", "")
    """Of the scan's voxels and of its own, by which an export knows them again."""
    guide: str = ""
    """The fingerprint of the planning CT that guided it."""
    extension: str = ""
    """What an export needs to know of an enlarged grid."""

    @classmethod
    def fromResult(cls, result: dict[str, Any]) -> Self:
        """From the result event of the `correct` command."""
        model, sha256, device, truncated = (result[key] for key in ("model", "model_sha256", "device", "truncated"))
        notes, checksums = tuple(result["notes"]), tuple(result["checksums"])
        return cls(
            model,
            sha256,
            device,
            truncated,
            notes,
            result["input_offset_hu"],
            checksums,
            result["guide"],
            result["extension"],
        )

    @classmethod
    def of(cls, volume: slicer.vtkMRMLScalarVolumeNode | None) -> Self | None:
        """None unless `volume` is the result of a correction."""
        if volume is None or volume.GetAttribute(_PREFIX + "Model") is None:
            return None
        model, sha256, device, truncated, notes, offsetHu, checksums = (
            volume.GetAttribute(_PREFIX + name) or ""
            for name in ("Model", "ModelSHA256", "Device", "Truncated", "Notes", "InputOffsetHU", "Checksums")
        )
        guide, extension = (volume.GetAttribute(_PREFIX + name) or "" for name in ("Guide", "Extension"))
        sentences = tuple(json.loads(notes or "[]"))
        return cls(
            model,
            sha256,
            device,
            truncated == "true",
            sentences,
            int(offsetHu or 0),
            checksums.partition(" ")[::2],
            guide,
            extension,
        )

    def storeOn(self, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        volume.SetAttribute(_PREFIX + "Model", self.model)
        volume.SetAttribute(_PREFIX + "ModelSHA256", self.modelSha256)
        volume.SetAttribute(_PREFIX + "Device", self.device)
        volume.SetAttribute(_PREFIX + "Truncated", json.dumps(self.truncated))
        volume.SetAttribute(_PREFIX + "Notes", json.dumps(self.notes, ensure_ascii=False))
        volume.SetAttribute(_PREFIX + "InputOffsetHU", str(self.inputOffsetHu))
        volume.SetAttribute(_PREFIX + "Checksums", " ".join(self.checksums))
        volume.SetAttribute(_PREFIX + "Guide", self.guide or None)
        volume.SetAttribute(_PREFIX + "Extension", self.extension or None)


def addCorrectedVolume(
    inputVolume: slicer.vtkMRMLScalarVolumeNode, source: Path | slicer.vtkMRMLScalarVolumeNode, record: CorrectionRecord
) -> slicer.vtkMRMLScalarVolumeNode:
    """A new node rather than a clone, which would claim the input's DICOM instances as its own."""
    volume = addVolume(inputVolume.GetScene(), source, f"{inputVolume.GetName()} corrected")
    if not record.extension:
        volume.CopyOrientation(inputVolume)  # Undoes the rounding in the file's header.
    volume.SetAndObserveTransformNodeID(inputVolume.GetTransformNodeID())
    volume.SetNodeReferenceID(_INPUT_ROLE, inputVolume.GetID())
    record.storeOn(volume)
    placeBeside(volume, inputVolume)
    return volume


def provenanceOf(volume: slicer.vtkMRMLScalarVolumeNode | None) -> "Record | None":
    """The engine's record of a volume that was corrected here, or loaded from a file that the command line wrote."""
    own, file = CorrectionRecord.of(volume), fileOf(volume) if volume else None
    if not (own or (file and _mentionsUs(file))):
        return None
    from cbct_correction.io.image_files import read_record  # It imports SimpleITK, which takes half a second.
    from cbct_correction.io.record import Record

    if own:
        return Record(own.model, own.modelSha256, own.truncated, *own.checksums, own.guide, own.extension)
    return read_record(file) if file else None


def _mentionsUs(file: Path) -> bool:
    """The formats that hold a record start with a header of plain text."""
    with suppress(OSError), file.open("rb") as opened:
        return b"cbct_correction" in opened.read(1 << 20)
    return False


def fileOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Path | None:
    """The image file that the volume was loaded from."""
    file = Path(volume.GetStorageNode().GetFileName() or "") if volume.GetStorageNode() else Path()
    return file if image_extension(file) else None


def inputOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLScalarVolumeNode | None:
    """The scan that was corrected, while it is in the scene."""
    return corrected.GetNodeReference(_INPUT_ROLE)


def inputOffsetOf(corrected: slicer.vtkMRMLScalarVolumeNode) -> int:
    """What to add to a level in HU to show the same tissue in the scan that was corrected."""
    record = CorrectionRecord.of(corrected)
    return record.inputOffsetHu if record else 0
