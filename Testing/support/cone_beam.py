"""Small CTs and a small scanner for the cone-beam simulator."""

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.filters import eroded
from cbct_correction.image.scan import Scan
from cbct_correction.simulation.rtk.acquisition import acquire

SMALL_SCANNER = """\
format_version = 1
source_to_isocentre_mm = 1000
source_to_panel_mm = 1500
columns = 384
rows = 160
pixel_mm = 1.0
arc_degrees = 210
views = 90
truncation_correction = 0.2
scatter = 0.1
hardening = 0.01
photons_per_mm2 = 1e5
"""


def cylinder(diameter_mm=160, slices=20, marked=False, centre_mm=(0, 0), size=128):
    """Water, in voxels of 3 x 3 x 5 mm. The marks, a bone and a cavity, tell every side from every other."""
    z, y, x = np.ogrid[:slices, :size, :size]
    z, y, x = (z - slices / 2) * 5, (y - size / 2) * 3 - centre_mm[0], (x - size / 2) * 3 - centre_mm[1]
    hu = np.where(np.hypot(y, x) + 0 * z < diameter_mm / 2, 0, -1000)
    if marked:
        hu[(z - 8) ** 2 + (y - 30) ** 2 + (x - 15) ** 2 < 18**2] = 900
        hu[(z + 8) ** 2 + (y + 10) ** 2 + (x + 35) ** 2 < 18**2] = -1000
    image = sitk.GetImageFromArray(hu.astype(np.int16))
    image.SetSpacing((3, 3, 5))
    image.SetOrigin((-100, 40, 700))
    return image


def water_error_hu(scanner, binning):
    """Of a cylinder that fits the field, with artefacts off: each voxel from 15 mm below its surface."""
    ct = Scan.of(cylinder(0.7 * scanner.field_mm))
    pair = acquire(ct, scanner, binning, False, np.random.default_rng(0))
    margin = int(np.ceil(15 / pair.ct.GetSpacing()[0]))
    return sitk.GetArrayFromImage(pair.cbct)[eroded(sitk.GetArrayFromImage(pair.mask) > 0, (0, margin, margin))]
