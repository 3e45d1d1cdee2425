"""Exports without a network: the correction is a fixed offset."""

import numpy as np
import SimpleITK as sitk

from cbct_correction.io.dicom.export import write_dicom
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.options.correction import EquipmentOptions

OFFSET_HU = 7


def export(source, folder, **choices):
    """Gives the image that was written."""
    return _exported(source, folder, **choices)[0]


def export_notes(source, folder, **choices):
    return _exported(source, folder, **choices)[1].notes


def _exported(source, folder, model="shading", equipment=None, destreaked=False, **choice):
    volume = read_volume(source, **choice)
    image = sitk.GetImageFromArray(sitk.GetArrayFromImage(volume.image).astype(np.int16) + OFFSET_HU)
    image.CopyInformation(volume.image)
    Record(model, "0" * 64, False, "0" * 8, "0" * 8, destreaked=destreaked).store_on(image)
    return image, write_dicom(image, volume, folder, equipment or EquipmentOptions(), allow_truncated=False)
