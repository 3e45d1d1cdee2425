"""One cone-beam scan of a CT."""

from dataclasses import dataclass, fields

import numpy as np
import SimpleITK as sitk
import torch

from cbct_correction.errors import CBCTError
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_hu
from cbct_correction.simulation.physics.detector import WATER_PER_MM, Beam, expose, read_out
from cbct_correction.simulation.rtk.placement import place_ct
from cbct_correction.simulation.rtk.projection import Orbit, Samples
from cbct_correction.simulation.rtk.scanner import Scanner

_OPAQUE = 20.0
"""No photon gets through this line integral."""
_MAX_RAYS = 100_000_000
_BODY_RADIUS_MM = 300.0


@dataclass(frozen=True)
class SimulatedPair:
    """A CBCT and its CT on the same voxels, with air outside the field of view."""

    cbct: sitk.Image
    ct: sitk.Image
    mask: sitk.Image
    """The body inside the field."""


def acquire(ct: Scan, scanner: Scanner, binning: int, artefacts: bool, rng: np.random.Generator) -> SimulatedPair:
    panel, field = sampling(scanner, binning)
    source_mm = scanner.source_to_isocentre_mm
    cone_mm = scanner.rows * scanner.pixel_mm * (source_mm + _BODY_RADIUS_MM) / scanner.source_to_panel_mm
    placed = place_ct(ct, field, cone_mm, rng)
    degrees = rng.uniform(0, 360) + np.linspace(0, scanner.arc_degrees, scanner.views, endpoint=False)
    orbit = Orbit(scanner, panel, degrees)

    integrals = orbit.project(placed.density, placed.place) * np.float32(WATER_PER_MM)
    if artefacts:
        integrals = _detected(integrals, scanner, panel, degrees, rng)
    density = orbit.reconstruct(integrals, placed.field) / np.float32(WATER_PER_MM)

    # The last pixel's centre, and not its edge, is as far as back-projection reaches.
    in_view = np.hypot(field.axis_mm(1)[:, None], field.axis_mm(2)) <= (scanner.field_mm - field.spacing_mm[2]) / 2
    body = placed.in_field(body_mask(to_hu(placed.density) > SKIN_HU, np.array(field.spacing_mm))) & in_view
    if not body.any():
        raise CBCTError("No tissue lies in the scanner's field.")
    cbct, truth = (
        placed.grid.image(np.rint(to_hu(values * in_view)).clip(AIR_HU, np.iinfo(np.int16).max).astype(np.int16))
        for values in (density, placed.in_field(placed.density))
    )
    return SimulatedPair(cbct, truth, placed.grid.image(body.astype(np.uint8)))


def sampling(scanner: Scanner, binning: int) -> tuple[Samples, Samples]:
    """The binned panel, and the cylinder that every view covers, in voxels of a binned pixel at the isocentre."""
    columns, rows = round(scanner.columns / binning), round(scanner.rows / binning / 2)
    if columns < 32 or rows < 8:
        raise CBCTError(f"A binning of {binning} leaves this scanner only {columns} x {rows} pixels. Choose less.")
    if scanner.views * rows * columns > _MAX_RAYS:
        raise CBCTError(f"A binning of {binning} gives this scanner over {_MAX_RAYS:,} rays. Choose more.")
    row_mm, column_mm = scanner.rows * scanner.pixel_mm / rows, scanner.width_mm / columns
    slice_mm, pixel_mm = row_mm / scanner.magnification, column_mm / scanner.magnification
    slices = int((rows - 1) * (1 - scanner.field_mm / 2 / scanner.source_to_isocentre_mm)) + 1
    size = int(scanner.field_mm / pixel_mm) + 2
    panel = Samples.centred((scanner.views, rows, columns), (1.0, row_mm, column_mm))
    return panel, Samples.centred((slices, size, size), (slice_mm, pixel_mm, pixel_mm))


def _detected(
    integrals: np.ndarray, scanner: Scanner, panel: Samples, degrees: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    values = {entry.name: getattr(scanner, entry.name) for entry in fields(Beam)}
    values["scatter"] *= 1 + scanner.variation * rng.uniform(-1, 1)
    pixel_mm2 = panel.spacing_mm[1] * panel.spacing_mm[2] / scanner.magnification**2
    beam, photons = Beam(**values), scanner.photons_per_mm2 * pixel_mm2
    columns_mm = torch.from_numpy((panel.axis_mm(2) + scanner.offset_mm) / scanner.magnification).float()
    angles = torch.from_numpy(np.radians(degrees) + rng.uniform(0, 2 * np.pi)).float().view(-1, 1, 1)
    lit = torch.ones(len(columns_mm), dtype=torch.bool)
    exposure = expose(torch.from_numpy(integrals).clamp_(max=_OPAQUE), columns_mm, angles, lit, beam)
    grain = torch.from_numpy(rng.standard_normal(integrals.shape, dtype=np.float32))
    exposure.signal.addcmul_((exposure.signal / photons).sqrt_(), grain)
    return read_out(exposure, lit, beam).numpy()
