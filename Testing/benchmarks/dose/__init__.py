"""Checks of the `dose` command, and what they share."""

import numpy as np
from scipy import ndimage

from cbct_correction import DoseOptions
from cbct_correction.dose.calculation import Calculation
from cbct_correction.dose.grids import covering, values_within
from cbct_correction.dose.sample.arc_plan import arc_plan
from cbct_correction.evaluation.depth.density_table import DEFAULT_TABLE
from cbct_correction.io.dicom.rtplan import read_plan

RADIUS_MM = 20.0


def distances(grid, point_mm):
    z, y, x = (
        (np.arange(size, dtype=np.float32) - at) * step
        for size, at, step in zip(grid.shape, grid.indices(point_mm), grid.spacing_mm, strict=True)
    )
    return np.sqrt(z[:, None, None] ** 2 + y[:, None] ** 2 + x**2)


def deepest_point(mask, grid, index):
    """Of one slice of the mask."""
    depth = ndimage.distance_transform_edt(np.pad(mask[index], 1))[1:-1, 1:-1]
    return grid.positions(np.array([index, *np.unravel_index(depth.argmax(), depth.shape)], float))


class ArcsOnTarget:
    """Two 6 MV arcs on a sphere in a CT, and the engine's dose for any image in the CT's place."""

    def __init__(self, ct, centre_mm, radius_mm=RADIUS_MM, options=None):
        self.centre_mm, self.radius_mm, self.plan = centre_mm, radius_mm, arc_plan(centre_mm, radius_mm)
        self.calculation = Calculation(
            read_plan(self.plan, "HFS").beams, ct, [], DEFAULT_TABLE, options or DoseOptions()
        )
        self.planned = self.calculation.dose(self.calculation.ct)

    def change_percent(self, anatomy, shift_mm=(0, 0, 0)):
        """Of the target's mean dose, with the target shifted along with the anatomy."""
        fine = covering(self.calculation.grid, self.centre_mm + np.outer((-1, 1), [self.radius_mm] * 3), 1.0)
        points = fine.positions(np.argwhere(distances(fine, self.centre_mm) < self.radius_mm))
        before = values_within(self.planned, self.calculation.grid, points).mean()
        now = values_within(self.calculation.dose(anatomy), self.calculation.grid, points + shift_mm).mean()
        return float(100 * (now / before - 1))
