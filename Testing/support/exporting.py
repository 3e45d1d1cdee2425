"""Exports without a network: the correction is a fixed offset."""

import numpy as np
import SimpleITK as sitk

from cbct_correction.io.dicom.export import write_dicom
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.options.correction import EquipmentOptions

OFFSET_HU = 7


def export(source, folder, model="shading", equipment=None, **choice):
    """Gives the image that was written."""
    volume = read_volume(source, **choice)
    image = sitk.GetImageFromArray(sitk.GetArrayFromImage(volume.image).astype(np.int16) + OFFSET_HU)
    image.CopyInformation(volume.image)
    Record(model, "0" * 64, False, "0" * 8, "0" * 8).store_on(image)
    write_dicom(image, volume, folder, equipment or EquipmentOptions(), allow_truncated=False)
    return image
