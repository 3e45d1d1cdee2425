"""Reads and writes DICOM RT Dose (PS3.3 C.8.8.3)."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import RTDoseStorage
from scipy.interpolate import make_interp_spline

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_grid
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.orientation import axial
from cbct_correction.io.dicom.attributes import add_empty, dataset, decimal, reference, save
from cbct_correction.io.dicom.copying import derived_object
from cbct_correction.io.dicom.files import damage_as_error
from cbct_correction.options.correction import EquipmentOptions

_FULL_SCALE = 2**16 - 1
"""Steps of about 1 mGy. Not every program reads 32 bits."""


def read_dose(instance: Dataset) -> sitk.Image:
    """In the object's own units, as axial planes. Unevenly spaced planes are interpolated to the closest spacing."""
    with damage_as_error("dose"):
        offsets = np.asarray_chkfinite(instance.GridFrameOffsetVector, float).reshape(-1)
        row_mm, column_mm = map(float, instance.PixelSpacing)
        # Offsets that do not start at 0 are positions along the patient's axis, the first being the image's own.
        offsets, order = np.unique(offsets - offsets[0], return_index=True)
        if len(offsets) < 2:
            raise CBCTError("The planned dose is a single plane. Export the whole volume.")
        count = round(np.ptp(offsets) / np.diff(offsets).min()) + 1
        if np.allclose(offsets, np.linspace(offsets[0], offsets[-1], len(offsets)), rtol=0, atol=0.05):
            count = len(offsets)
        spacing_mm = (column_mm, row_mm, np.ptp(offsets) / (count - 1))
        check_grid((instance.Columns, instance.Rows, count), spacing_mm)
        values = instance.pixel_array[order].astype(np.float32) * np.float32(instance.DoseGridScaling)
        if count != len(offsets):
            values = make_interp_spline(offsets, values, 1)(np.linspace(offsets[0], offsets[-1], count))
        across, down = np.asarray_chkfinite(instance.ImageOrientationPatient, float).reshape(2, 3)
        normal = np.cross(across, down)
        origin = np.asarray_chkfinite(instance.ImagePositionPatient, float) + normal * offsets[0]
        grid = VoxelGrid(values.shape, affine(np.column_stack([across, down, normal]) * spacing_mm, origin))
        return axial(grid.image(np.asarray_chkfinite(values, np.float32)))


def write_dose(
    dose: sitk.Image, header: Dataset, plan: Dataset, comment: str, equipment: EquipmentOptions, path: Path
) -> None:
    """`dose` is in Gy for the whole of `plan`. It joins the patient, study and frame of the series of `header`."""
    instance = derived_object(header, equipment)
    gy, spacing_mm = sitk.GetArrayViewFromImage(dose), dose.GetSpacing()
    scaling = f"{max(float(gy.max()), 1e-3) * 1.0001 / _FULL_SCALE:.6e}"
    instance.update(
        dataset(
            SOPClassUID=RTDoseStorage,
            Modality="RTDOSE",
            SeriesDescription=comment,
            SeriesNumber=header.SeriesNumber,
            InstanceNumber=1,
            ImagePositionPatient=list(map(decimal, dose.GetOrigin())),
            ImageOrientationPatient=list(map(decimal, np.reshape(dose.GetDirection(), (3, 3)).T[:2].ravel())),
            PixelSpacing=list(map(decimal, spacing_mm[1::-1])),
            NumberOfFrames=len(gy),
            FrameIncrementPointer=Tag("GridFrameOffsetVector"),
            GridFrameOffsetVector=[decimal(round(index * spacing_mm[2], 6)) for index in range(len(gy))],
            Rows=gy.shape[1],
            Columns=gy.shape[2],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=0,
            DoseUnits="GY",
            DoseType="PHYSICAL",
            DoseComment=comment,
            DoseSummationType="PLAN",
            DoseGridScaling=scaling,
            TissueHeterogeneityCorrection="IMAGE",
            ReferencedRTPlanSequence=[reference(plan)],
        )
    )
    add_empty(instance, "OperatorsName", "SliceThickness")
    instance.add_new("PixelData", "OW", np.rint(gy.clip(min=0) / np.float64(scaling)).astype("<u2").tobytes())
    save(instance, path)
