"""A course on the generated torso, which loses weight from week to week."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
from torch import Tensor

from cbct_correction.dose.sample.arc_plan import arc_plan
from cbct_correction.dose.sample.export_writing import ExportWriter
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.structure import Structure, StructureKind
from cbct_correction.simulation.fast.whole_scan import as_image, simulate_scan
from cbct_correction.simulation.physics.grid import Grid, Point
from cbct_correction.simulation.physics.phantoms import torso

_TARGET_ZYX_MM, _TARGET_RADIUS_MM = (-15.0, -12.0, 12.0), 22.0
_HALF_DEPTH_MM, _HALF_WIDTH_MM = 112, 165
_STRUCTURES: list[tuple[str, StructureKind, tuple[int, int, int], Point, Point]] = [
    ("Body", "body", (0, 200, 0), (0, 0, 0), (np.inf, _HALF_DEPTH_MM, _HALF_WIDTH_MM)),
    ("PTV", "target", (255, 40, 40), _TARGET_ZYX_MM, (_TARGET_RADIUS_MM,) * 3),
    ("Stomach", "organ", (255, 120, 255), (8, -36, 58), (34, 26, 36)),
    ("Left kidney", "organ", (255, 220, 0), (-42, 36, 62), (42, 24, 22)),
    ("Right kidney", "organ", (0, 220, 255), (-52, 36, -62), (42, 24, 22)),
    ("Spinal cord", "organ", (110, 110, 255), (0, 68, 0), (np.inf, 6, 6)),
]
_LOST_MM = (0.0, 2.5, 9.0)
"""The fat that has gone by each weekly scan."""
_FIRST_DAY = date(2024, 3, 4)


def write_torso_course(folder: Path) -> None:
    """The planning CT, its structures, a plan, and three simulated CBCTs with their online registrations."""
    rng = np.random.default_rng(0)
    grid = Grid.centred(68, 3, 200, 2)
    ct = as_image(torso(grid), grid)
    structures = [
        Structure.from_mask(name, _filled(grid, centre, radii).numpy(), VoxelGrid.of(ct), kind=kind, colour=colour)
        for name, kind, colour, centre, radii in _STRUCTURES
    ]
    export = ExportWriter(folder, ct, structures, arc_plan(_TARGET_ZYX_MM[::-1], _TARGET_RADIUS_MM))
    grid = Grid.centred(48, 3, 200, 2)
    for week, lost_mm in enumerate(_LOST_MM):
        thinner = _filled(grid, (0, 0, 0), (np.inf, _HALF_DEPTH_MM - lost_mm, _HALF_WIDTH_MM - lost_mm))
        density = torso(grid) * thinner if lost_mm else torso(grid)
        scan = as_image(simulate_scan(density, grid, diameter_mm=400, seed=week), grid)
        # The scanner's frame is not the plan's. The registration says where the plan lies in it.
        match = affine(np.eye(3), rng.uniform(-15, 15, 3).round(1))
        scan.SetOrigin((scan.GetOrigin() + match[:3, 3]).tolist())
        export.add_scan(scan, _FIRST_DAY + timedelta(weeks=week), match)


def _filled(grid: Grid, centre: Point, radii: Point) -> Tensor:
    return grid.ellipsoid(centre, radii).expand(grid.shape)
