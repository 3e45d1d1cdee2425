"""A patient on the day of treatment: a real CT with its anatomy changed, and a simulated CBCT of that."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from benchmarks.cases import body_of
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.units import to_density
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.patients import with_gas
from cbct_correction.simulation.fast.whole_scan import as_image, in_field, simulate_scan
from cbct_correction.simulation.physics.grid import Grid
from support.bodies import rigid
from support.scans import voxels

DEFORMATION_MM = 2.0
"""The standard deviation along each axis. The largest displacement is about 8 mm."""
LESION_MM, LESION_CONTRAST = 15.0, 0.1
_LARGEST_POCKET_ML = 100


@dataclass
class Day:
    cbct: sitk.Image
    ct: sitk.Image
    """Unchanged, and off by a setup error of up to 10 mm and 3 degrees about each axis."""
    truth: sitk.Image
    """The whole changed body, on the CBCT's grid, like the masks."""
    in_view: np.ndarray
    new_gas: np.ndarray
    old_gas: np.ndarray
    lesion: np.ndarray


def treatment_day(ct, rng, diameter_mm, weight_loss_mm=10.0, error_range_hu=(100, 300)):
    whole, grid, start = _centred(ct, rng)
    spacing = np.array(ct.GetSpacing()[::-1])
    draws = Draws(1, grid, int(rng.integers(2**31)))
    shifts = [draws.smooth(80, 80)[0].numpy() * DEFORMATION_MM / step for step in spacing]
    places = np.indices(grid.shape, np.float32) + shifts
    places[0] += start
    density = ndimage.map_coordinates(whole, places, order=1, mode="nearest")

    body = body_of(density * 1000 - 1000)
    if weight_loss_mm:
        depth_mm = np.stack([ndimage.distance_transform_edt(plane, spacing[1:]) for plane in body])
        on_bone = ndimage.maximum_filter(density, (1, 3, 3)) > 1.3
        body &= (depth_mm > weight_loss_mm) | on_bone
    density *= ndimage.maximum_filter(body, (1, 1, 1) if weight_loss_mm else (1, 3, 3))
    pockets, _ = ndimage.label((density < 0.7) & ndimage.minimum_filter(body, (1, 5, 5)))
    small = np.bincount(pockets.ravel()) * spacing.prod() < 1000 * _LARGEST_POCKET_ML
    old_gas = small[pockets] & (density < 0.3)
    density[ndimage.maximum_filter(small[pockets], (1, 3, 3)) & body & (density < 1)] = 1.02
    gassy = with_gas(torch.from_numpy(density)[None], draws, share=1)[0][0].numpy()
    new_gas, old_gas = (gassy < 0.3) & (density > 0.8), old_gas & (gassy > 0.8)
    soft = ndimage.uniform_filter(
        (abs(gassy - 1) < 0.15).astype(np.float32), np.round(2.5 * LESION_MM / spacing).astype(int)
    )
    soft *= ((grid.radius < diameter_mm / 2 - 30) & (grid.z.abs() < 40)).numpy()
    centre = grid.position(tuple(rng.choice(np.argwhere(soft > 0.98 * soft.max()))))
    lesion = grid.ellipsoid(centre, (LESION_MM,) * 3)
    today = torch.from_numpy(gassy) * (1 + LESION_CONTRAST * lesion)

    in_view = in_field(grid, diameter_mm).numpy()
    for _ in range(20):
        scan = simulate_scan(today, grid, diameter_mm, int(rng.integers(2**31)))
        if error_range_hu[0] <= 1000 * (scan - today).abs().numpy()[body & in_view].mean() <= error_range_hu[1]:
            break
    planned = as_image(torch.from_numpy(whole), grid)
    planned.SetOrigin(np.subtract(planned.GetOrigin(), (0, 0, start * spacing[0])))
    setup = rigid(rng.uniform(-3, 3, 3), rng.uniform(-10, 10, 3))
    planned = VoxelGrid.of(planned).moved(setup).image(sitk.GetArrayFromImage(planned))
    return Day(as_image(scan, grid), planned, as_image(today, grid), in_view, new_gas, old_gas, lesion.numpy() > 0.5)


def _centred(ct, rng):
    """The CT's density on 510 mm around the body, the grid of a random 160 mm of it, and where that starts."""
    pixel_mm, _, slice_mm = ct.GetSpacing()
    density = to_density(voxels(ct)).clip(min=0)
    area = (density > 0.5).sum((1, 2))
    first, last = np.flatnonzero(area > 0.15 * area.max())[[0, -1]]
    count, size = min(last + 1 - first, int(160 / slice_mm)), int(510 / pixel_mm)
    start = rng.integers(first, last - count + 2)
    row, column = np.round(ndimage.center_of_mass(density[start : start + count].mean(0) > 0.5)).astype(int)
    top, left = row - size // 2 + size, column - size // 2 + size
    (_, rows, columns) = density.shape
    margins = ((0, 0), (max(size - top, 0), max(top - rows, 0)), (max(size - left, 0), max(left - columns, 0)))
    density = np.pad(density[:, max(top - size, 0) : top, max(left - size, 0) : left], margins)
    return density, Grid.centred(count, slice_mm, size, pixel_mm), start
