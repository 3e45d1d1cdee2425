"""A corrected volume in the scene. Its record is kept in its attributes, which are saved with the scene."""

import json
from dataclasses import asdict, fields
from typing import Any

import SimpleITK as sitk
import slicer

from cbct_correction import Record
from cbct_correction.options import DEFAULT_MODEL
from CBCTCorrectionLib.scene.geometry import toWorld
from CBCTCorrectionLib.scene.hierarchy import placeBeside
from CBCTCorrectionLib.scene.sources import recordInSource
from CBCTCorrectionLib.scene.volumes import addVolume, imageOf

_INPUT_ROLE = "CBCTCorrectionInput"
_CHECKSUMS = ("scan_checksum", "checksum")
"""These two fields share one attribute."""


def storeRecord(volume: slicer.vtkMRMLScalarVolumeNode, record: Record) -> None:
    """Sets an attribute for each field, such as `CBCTCorrection.Truncated`. What is not text is stored as JSON."""
    values = asdict(record)
    values["checksums"] = " ".join(map(values.pop, _CHECKSUMS)).strip()
    with slicer.util.NodeModify(volume):
        for name, value in values.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            volume.SetAttribute(_attribute(name), text or None)


def recordOf(volume: slicer.vtkMRMLScalarVolumeNode | None) -> Record | None:
    """The record of a volume that was corrected here, or loaded from a file or DICOM series that we wrote."""
    if volume is None:
        return None
    if volume.GetAttribute(_attribute("truncated")) is None:
        if record := recordInSource(volume):
            storeRecord(volume, record)  # Saving the scene gives the volume a new file, which holds no record.
        return record
    checksums = (volume.GetAttribute(_attribute("checksums")) or "").split()
    values: dict[str, Any] = dict(zip(_CHECKSUMS, checksums, strict=False))
    for entry in fields(Record):
        if text := volume.GetAttribute(_attribute(entry.name)):
            value = text if isinstance(entry.default, str) else json.loads(text)
            values[entry.name] = tuple(value) if isinstance(value, list) else value
    return Record(**values)


def worldImage(volume: slicer.vtkMRMLScalarVolumeNode) -> sitk.Image:
    """A copy of the volume as it lies in the world, with its record if it has one."""
    record, image = recordOf(volume), imageOf(volume, toWorld(volume))
    if record:
        record.store_on(image)
    return image


def addCorrectedVolume(
    scan: slicer.vtkMRMLScalarVolumeNode, volume: slicer.vtkMRMLScalarVolumeNode, record: Record, model: str
) -> slicer.vtkMRMLScalarVolumeNode:
    """Adds `volume` beside its scan and under the same transform, named for what was done and by which `model`."""
    addVolume(scan.GetScene(), volume, f"{scan.GetName()} {_describeWork(record, model)}")
    if not record.extension:
        volume.CopyOrientation(scan)  # Undoes the rounding in the file's header.
    volume.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    volume.SetNodeReferenceID(_INPUT_ROLE, scan.GetID())
    storeRecord(volume, record)
    placeBeside(volume, scan)
    return volume


def inputOf(corrected: slicer.vtkMRMLScalarVolumeNode | None) -> slicer.vtkMRMLScalarVolumeNode | None:
    """The scan that was corrected, while it is in the scene."""
    return corrected.GetNodeReference(_INPUT_ROLE) if corrected else None


def _describeWork(record: Record, model: str) -> str:
    """Such as "corrected by unet, guided, extended". The default model is not named."""
    steps = {
        "corrected" if model == DEFAULT_MODEL else f"corrected by {model}": True,
        "guided": record.guide,
        "destreaked": record.destreaked,
        "extended": record.extension,
    }
    return ", ".join(step for step, done in steps.items() if done)


def _attribute(field: str) -> str:
    words = {"sha256": "SHA256", "hu": "HU"}
    return "CBCTCorrection." + "".join(words.get(word, word.title()) for word in field.split("_"))
