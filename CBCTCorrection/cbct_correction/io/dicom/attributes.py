"""What every DICOM object that we write has in common: its identity, its equipment and its encoding."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from cbct_correction import __version__
from cbct_correction.io.record import Record
from cbct_correction.options import SOFTWARE
from cbct_correction.options.correction import EquipmentOptions

MAX_DECIMAL_LENGTH = 16
_IMPLEMENTATION_UID = "2.25.9975074794227409487585743682069420804"
_TYPE_2 = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
    "StudyID",
    "AccessionNumber",
    "SeriesNumber",
    "PositionReferenceIndicator",
)


def dataset(**attributes: Any) -> Dataset:
    made = Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


def reference(instance: Dataset) -> Dataset:
    return dataset(ReferencedSOPClassUID=instance.SOPClassUID, ReferencedSOPInstanceUID=instance.SOPInstanceUID)


def new_uid() -> str:
    return generate_uid(prefix=None)  # A UUID under 2.25, which needs no registered root.


def decimal(value: object) -> str:
    """`value` as it was written, unless that is too long for a decimal string."""
    text = str(value).strip()
    return text if len(text) <= MAX_DECIMAL_LENGTH else format_number_as_ds(float(text))


def set_contour_data(contour: Dataset, numbers: Iterable[str]) -> None:
    """Stores the numbers as bytes, which spares pydicom seconds of checking. Implicit VR does not record the type."""
    text = "\\".join(numbers).encode()
    contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))


def add_empty(target: Dataset, *keywords: str) -> None:
    """Type 2 attributes must be present even when their value is unknown."""
    target.update(dataset(**{keyword: None for keyword in keywords if keyword not in target}))


def begin_series(target: Dataset, equipment: EquipmentOptions) -> None:
    """Makes `target` the first member of a new series that this software created now."""
    now = datetime.now()
    target.InstanceCreationDate, target.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    target.SeriesInstanceUID, target.SOPInstanceUID = new_uid(), new_uid()
    target.Manufacturer, target.ManufacturerModelName = equipment.manufacturer, equipment.equipment_model
    target.StationName, target.DeviceSerialNumber = equipment.station_name, equipment.serial_number
    target.SoftwareVersions = f"{SOFTWARE} {__version__}"
    # Text stays in the source's character set. Exports that declare none and need one use Latin-1.
    target.SpecificCharacterSet = target.get("SpecificCharacterSet") or "ISO_IR 100"
    add_empty(target, *_TYPE_2)


def is_ours(header: Dataset) -> bool:
    """Whether this software wrote it. Two attributes say so, since a planning system may rewrite one of them."""
    return any(SOFTWARE in str(header.get(keyword)) for keyword in ("SoftwareVersions", "DerivationDescription"))


def record_in(header: Dataset) -> Record | None:
    """What a series that we wrote says of its correction. None for any other series."""
    text = " ".join(str(header.get(keyword) or "") for keyword in ("SeriesDescription", "DerivationDescription"))
    return Record.from_text(text) if is_ours(header) else None


def save(instance: Dataset, path: Path) -> None:
    """Writes implicit VR, which every system must accept, and which alone can hold a contour of over 64 kB."""
    instance.preamble = bytes(128)
    instance.file_meta = FileMetaDataset(
        dataset(
            FileMetaInformationGroupLength=0,  # pydicom fills it in.
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=instance.SOPClassUID,
            MediaStorageSOPInstanceUID=instance.SOPInstanceUID,
            TransferSyntaxUID=ImplicitVRLittleEndian,
            ImplementationClassUID=_IMPLEMENTATION_UID,
            ImplementationVersionName=SOFTWARE,
        )
    )
    if pydicom.__version__.startswith("2."):  # It does not infer these from the transfer syntax.
        instance.is_little_endian = instance.is_implicit_VR = True
    instance.save_as(path)
