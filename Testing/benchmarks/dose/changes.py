"""Known changes to a real CT, each scanned by the fast simulator and put through the `dose` command."""

from datetime import date, timedelta

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from benchmarks.dose import RADIUS_MM, ArcsOnTarget, deepest_point, distances
from cbct_correction import read_volume, recalculate_dose
from cbct_correction.dose.sample.export_writing import ExportWriter
from cbct_correction.image.body import body_of
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Structure
from cbct_correction.image.units import AIR_HU, to_density
from cbct_correction.simulation.fast.whole_scan import as_image, simulate_scan
from cbct_correction.simulation.physics.grid import Grid
from support.shared_data import shared_data

SUBJECTS = {"pelvis_02": 0.5, "abdomen_04": 0.5, "thorax_09": 0.6, "headneck_03": 0.6}
"""With the place of the target along each."""
_LOST_MM, _SHIFT_MM, _GAS_RADIUS_MM, _COLLAPSE_RADIUS_MM = 8.0, np.array([6.0, -5.0, 4.0]), 22.0, 60.0
_FIELD_MM, _LENGTH_MM = 460, 160


def rows_of(subject, folder):
    """For each change: its name, the true and the found change of the target's mean, that of water, and gamma."""
    ct, centre_mm = _planning_ct(subject)
    arcs = ArcsOnTarget(ct, centre_mm)
    target = Structure.from_mask("PTV", distances(ct.grid, centre_mm) < RADIUS_MM, ct.grid, kind="target")
    export = ExportWriter(folder / "export", ct.grid.image(np.rint(ct.hu).astype(np.int16)), [target], arcs.plan)
    export.add_dose(arcs.calculation.grid.image(arcs.planned))
    expected = []
    for day, (name, hu, shift_mm) in enumerate(_changes(ct, centre_mm, subject)):
        today = Scan(hu, ct.grid)
        anatomy = arcs.calculation.anatomy(today)
        water = arcs.calculation.anatomy(Scan(np.where(anatomy.body, 0, AIR_HU), ct.grid))
        expected.append((name, arcs.change_percent(anatomy, shift_mm), arcs.change_percent(water, shift_mm)))
        export.add_scan(_scanned(today, centre_mm, day), date(2024, 1, 1) + timedelta(day))
    course = recalculate_dose(export.folder, folder / "results")
    days = {day["date"]: day for day in course["fractions"]}
    for index, (name, true, water) in enumerate(expected):
        day = days.get(str(date(2024, 1, 1) + timedelta(index)))
        ptv = day and day["structures"]["PTV"]
        found = 100 * (ptv["today"]["mean"] / ptv["planned"]["mean"] - 1) if day else np.nan
        yield name, true, found, water, day["gamma"] if day else np.nan


def _planning_ct(subject):
    """In the thorax the target is a nodule that is put into the lung."""
    ct = Scan.cleaned(read_volume(shared_data(f"ct/{subject}.nrrd")).image)
    body = body_of(ct)
    index = round(np.quantile(np.flatnonzero(body.any((1, 2))), SUBJECTS[subject]))
    if not subject.startswith("thorax"):
        return ct, deepest_point(body, ct.grid, index)
    centre_mm = deepest_point(ndimage.binary_closing(body & (ct.hu < -400), np.ones((1, 5, 5))), ct.grid, index)
    return Scan(np.where(distances(ct.grid, centre_mm) < RADIUS_MM, 30, ct.hu), ct.grid), centre_mm


def _changes(ct, centre_mm, subject):
    body, still = body_of(ct), np.zeros(3)
    yield "none", ct.hu, still
    depth_mm = np.stack([ndimage.distance_transform_edt(plane, ct.grid.spacing_mm[1:]) for plane in body])
    skin = ndimage.binary_dilation(body, np.ones((1, 3, 3))) & (depth_mm <= _LOST_MM)
    yield "weight loss", np.where(skin, AIR_HU, ct.hu), still
    yield "shift", np.nan_to_num(ct.moved(affine(np.eye(3), _SHIFT_MM)).on(ct.grid), nan=AIR_HU), _SHIFT_MM
    if subject.startswith("thorax"):
        lung = body & (depth_mm > 5) & (ct.hu < -200)
        yield "atelectasis", np.where(lung & (distances(ct.grid, centre_mm) < _COLLAPSE_RADIUS_MM), 20, ct.hu), still
    else:
        gas = distances(ct.grid, centre_mm - (0, RADIUS_MM + _GAS_RADIUS_MM, 0)) < _GAS_RADIUS_MM
        yield "new gas", np.where(gas & (depth_mm > 8), AIR_HU, ct.hu), still


def _scanned(today, centre_mm, seed):
    """Around the middle of the body, in the slices of the target."""
    slice_mm, pixel_mm, _ = today.grid.spacing_mm
    grid = Grid.centred(min(round(_LENGTH_MM / slice_mm), len(today.hu)), slice_mm, round(480 / pixel_mm), pixel_mm)
    index = today.grid.indices(centre_mm)
    index[1:] = ndimage.center_of_mass(today.hu[round(index[0])] > -500)
    first = np.rint(index - np.array(grid.shape) / 2)
    first[0] = first[0].clip(0, len(today.hu) - grid.shape[0])
    place = VoxelGrid(grid.shape, today.grid.to_world @ affine(np.eye(3), first[::-1]))
    density = to_density(np.nan_to_num(today.on(place), nan=AIR_HU)).clip(min=0).astype(np.float32)
    scan = as_image(simulate_scan(torch.from_numpy(density), grid, _FIELD_MM, seed), grid)
    return place.image(sitk.GetArrayFromImage(scan))
