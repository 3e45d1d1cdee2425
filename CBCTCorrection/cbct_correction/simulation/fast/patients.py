"""Patients as they lie in the treatment room: other tissues than the CT's, with gas and hardware, and moving."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cbct_correction.simulation.fast import hardware, tissues
from cbct_correction.simulation.fast.anatomy import Bodies
from cbct_correction.simulation.fast.draws import Draws

_DRY_SKELETONS = 0.02


class Patients(NamedTuple):
    density: Tensor
    movement: Tensor
    """The patient moves between `density` and `density + movement` during the scan."""
    is_human: Tensor


def random_patients(bodies: Bodies, draws: Draws) -> Patients:
    density, breath, is_human = bodies
    blurred = draws.blur(density, 0.7 * draws.grid.pixel_mm)
    density = torch.lerp(density, blurred, draws.uniform(-0.8, 0.6)).clamp_(min=0)
    density = torch.lerp(density, retinted(density, draws), is_human)
    gassy, gas_movement = with_gas(density, draws)
    density = torch.lerp(density, gassy, is_human)

    is_dry = draws.chance(_DRY_SKELETONS) * is_human
    density = density * (1 - is_dry * ((draws.uniform(1.2, 1.35) - density) * 8).clamp_(0, 1))
    density = hardware.with_metal(density, draws)
    density = hardware.with_couch(hardware.with_mask_and_bolus(density, draws), draws)
    metal = (density - 3).relu_()
    drift = (metal.roll((1, 1), (1, 2)) - metal) * draws.chance(0.4)
    return Patients(density, (is_human - is_dry) * (breath + gas_movement + drift), is_human)


def retinted(density: Tensor, draws: Draws) -> Tensor:
    """Slightly other fat, muscle, lung and bone; mostly less contrast agent; and sometimes more fat."""
    thinned = -functional.max_pool2d(-torch.where(density > 0.85, density.clamp(0.89, 1.08), 1.08), 3, 1, 1)
    density = density + draws.chance(0.2) * (thinned - density.clamp(0.89, 1.08)).clamp_(max=0) * (density < 1.15)
    boneless = (1 - 12 * draws.blur((density > 1.3).float(), 6)).clamp_(min=0)
    density = density - draws.chance(0.6) * draws.uniform(0.4, 0.95) * boneless * (density - 1.055).clamp(0, 0.25)

    softer = draws.uniform(-0.2, 0.35)  # a lower tube voltage raises bone and lowers fat
    shift = softer * (density - 1.08).clamp_(min=0)
    for peak, width, change in (
        (0.9, 0.12, draws.normal(0.004, 0.006) - 0.03 * softer),
        (1.05, 0.12, draws.normal(0, 0.004)),
        (0.25, 0.2, draws.normal(0, 0.04)),
    ):
        shift += change * (1 - (density - peak).abs() / width).clamp_(min=0)
    return (density + shift).clamp_(min=0)


def with_gas(density: Tensor, draws: Draws, share: float = 0.45) -> tuple[Tensor, Tensor]:
    """Pockets, some over a fluid level, that stay, come or go during the scan. Also returns that movement."""
    grid, soft, dents = draws.grid, tissues.soft_tissue(density), draws.dents()
    room, is_gassy, movement = draws.blur(soft, 18), draws.chance(share), torch.zeros_like(density)
    for place in draws.places(room > 0.85, 4):
        pocket = draws.blob(place, draws.log_uniform(3, 26), draws.uniform(6, 40), dents) * soft * density
        fluid_level = place.y + draws.either(0.4, draws.normal(0, 4), 100.0)
        pocket *= grid.inside(fluid_level - grid.y) * (is_gassy * draws.chance(0.7))
        fate = draws.uniform()
        before, after = (fate < 0.65).float(), ((fate < 0.3) | (fate >= 0.65)).float()
        density, movement = density - before * pocket, movement + (before - after) * pocket

    (place,) = draws.places(room > 0.95, 1)  # a stomach, whose long fluid level gives the worst streaks
    stomach = draws.blob(place, draws.uniform(20, 55), draws.uniform(25, 60), dents) * soft * density
    fluid_level, is_there = place.y - draws.uniform(0, 20), draws.chance(0.15)
    before, after = (is_there * stomach * grid.inside(fluid_level + rise - grid.y) for rise in (0, draws.normal(0, 7)))
    return density - before, movement + before - after
