"""A tiny patient's export, for the `dose` command."""

from datetime import date

import numpy as np

from cbct_correction.dose.sample.arc_plan import arc_plan
from cbct_correction.dose.sample.export_writing import ExportWriter
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.structure import Structure
from cbct_correction.simulation.fast.whole_scan import as_image, simulate_scan
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso

GRID = Grid.centred(26, 6, 76, 5)
TARGET_MM, RADIUS_MM = (35.0, -10.0, -12.0), 24.0
COARSE = ("--grid-mm", "8", "--arc-step-degrees", "45")
ORGAN = "<b>Kidney</b>"


def sphere(name, centre_mm, radius_mm, **properties):
    share = GRID.ellipsoid(centre_mm[::-1], (radius_mm,) * 3).numpy()
    return Structure.from_mask(name, share, VoxelGrid.of(as_image(torso(GRID), GRID)), **properties)


def new_export(folder, plan=None, stored=lambda image: image, position="HFS"):
    structures = [sphere("PTV", TARGET_MM, RADIUS_MM, kind="target"), sphere(ORGAN, (62, 36, -42), 20, kind="organ")]
    plan = plan or arc_plan(TARGET_MM, RADIUS_MM)
    return ExportWriter(folder, stored(as_image(torso(GRID), GRID)), structures, plan, position)


def thinner(lost_mm):
    return torso(GRID) * GRID.ellipsoid((0, 0, 0), (np.inf, 112 - lost_mm, 165 - lost_mm))


def add_day(export, day, density=None, lying=None, match=None, stored=lambda image: image, exact=False):
    """`lying` moves the patient into the scanner's frame. `match` is what the registration says of that."""
    density = torso(GRID) if density is None else density
    scan = as_image(density if exact else simulate_scan(density, GRID, 400, seed=day), GRID)
    if lying is not None:
        scan.CopyInformation(VoxelGrid.of(scan).moved(lying).image(np.zeros(GRID.shape, np.uint8)))
    return export.add_scan(stored(scan), date(2024, 3, day), match)
