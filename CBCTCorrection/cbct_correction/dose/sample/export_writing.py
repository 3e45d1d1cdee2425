"""Writes volumes, structures and a plan as a planning system and a treatment machine would export them."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, dcmread
from pydicom.uid import CTImageStorage, RTPlanStorage

from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.structure import Structure
from cbct_correction.io.dicom.attributes import add_empty, dataset, new_uid, reference, save
from cbct_correction.io.dicom.copying import derived_object
from cbct_correction.io.dicom.ct_series import PIXELS_IN_HU, write_slices
from cbct_correction.io.dicom.registrations import write_registration
from cbct_correction.io.dicom.rtdose import write_dose
from cbct_correction.io.dicom.rtstruct_writing import write_structures
from cbct_correction.options.correction import EquipmentOptions

_GENERATED = EquipmentOptions(manufacturer="Generated", equipment_model="Phantom")


class ExportWriter:
    def __init__(
        self, folder: Path, ct: sitk.Image, structures: Sequence[Structure], plan: Dataset, position: str = "HFS"
    ) -> None:
        """Writes the planning CT, its structures and `plan`, which needs only its beams and fractions."""
        self.folder = folder
        self._study = dataset(PatientID="PHANTOM", StudyInstanceUID=new_uid(), PatientPosition=position)
        self.ct, images = self._series(ct, "ct", new_uid(), ScanOptions="HELICAL")
        path = folder / "structures.dcm"
        write_structures(structures, "Plan", VoxelGrid.of(ct), self.ct, images, _GENERATED, path)
        self.plan = derived_object(self.ct, _GENERATED, SOPClassUID=RTPlanStorage, Modality="RTPLAN")
        self.plan.ReferencedStructureSetSequence = [reference(dcmread(path))]
        self.plan.update(plan)
        save(self.plan, folder / "plan.dcm")

    def add_dose(self, gy: sitk.Image) -> None:
        """The planned dose of the whole course."""
        write_dose(gy, self.ct, self.plan, "Planned", _GENERATED, path := self.folder / "dose.dcm")
        instance = dcmread(path)
        del instance.SoftwareVersions  # It would mark the dose as a recalculation.
        save(instance, path)

    def add_scan(self, image: sitk.Image, day: date, match: np.ndarray | None = None) -> Path:
        """With a `match`, which moves the CT onto it, the scan gets a registration and a frame of its own."""
        name, frame = f"cbct-{day}", self.ct.FrameOfReferenceUID if match is None else new_uid()
        header, _ = self._series(image, name, frame, ManufacturerModelName="CBCT", AcquisitionDate=f"{day:%Y%m%d}")
        if match is not None:
            write_registration(match, header, self.ct, _GENERATED, self.folder / name / "REG.dcm")
        return self.folder / name

    def _series(self, image: sitk.Image, name: str, frame: str, **attributes: str) -> tuple[Dataset, list[Dataset]]:
        header = derived_object(self._study, _GENERATED, ["PatientPosition"], SOPClassUID=CTImageStorage, Modality="CT")
        del header.SoftwareVersions  # It would mark the series as corrected.
        header.update(dataset(FrameOfReferenceUID=frame, **PIXELS_IN_HU, **attributes))
        header.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
        add_empty(header, "KVP", "AcquisitionNumber", "Laterality")
        (self.folder / name).mkdir(parents=True)
        return header, write_slices(image, header, (), self.folder / name)
