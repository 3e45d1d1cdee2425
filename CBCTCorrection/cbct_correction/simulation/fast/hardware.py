"""What patients bring to the treatment room and diagnostic CTs lack. Each takes and returns density."""

import torch
from torch import Tensor

from cbct_correction.simulation.fast import tissues
from cbct_correction.simulation.fast.draws import Draws


def with_metal(density: Tensor, draws: Draws, share: float = 0.22) -> Tensor:
    """Prostheses, or seeds, clips and fillings, in `share` of the slabs."""
    has_metal, is_prosthesis = draws.chance(share), draws.uniform() < 0.25
    for place in draws.places(density > 0.9, 3):
        radius_mm = torch.where(is_prosthesis, draws.uniform(6, 22), draws.uniform(0.8, 4))
        shape = draws.blob(place, radius_mm, radius_mm * draws.uniform(1, 8)) * (has_metal * draws.chance(0.65))
        density = density + shape * (torch.where(is_prosthesis, draws.uniform(3.5, 7), draws.uniform(4, 12)) - density)
    return density


def with_mask_and_bolus(density: Tensor, draws: Draws) -> Tensor:
    """A thermoplastic shell close to the skin, and a layer like water on the front of the body."""
    grid, nearness, outside = draws.grid, draws.blur((density > 0.5).float(), 8), 1 - tissues.body(density)
    shell = (1 - (nearness - draws.uniform(0.1, 0.3)).abs() / 0.15).clamp_(min=0) * (density < 0.05)
    bolus = ((nearness - draws.uniform(0.08, 0.25)) * 40 / grid.pixel_mm).clamp_(0, 1)
    bolus *= (draws.wave(grid.angle, 2) > 0.8) * (grid.y < 20) * draws.chance(0.05)
    return torch.maximum(density + outside * shell * (draws.uniform(0.1, 0.6) * draws.chance(0.2)), outside * bolus)


def with_couch(density: Tensor, draws: Draws, share: float = 0.55) -> Tensor:
    """A carbon-fibre sandwich under the patient, sometimes with rails, in `share` of the slabs."""
    grid = draws.grid
    back = torch.where(density.amax((1, 3), keepdim=True) > 0.5, grid.y, 0).amax(2, keepdim=True)
    below_top = grid.y - back - draws.uniform(3, 35)
    thickness, half_width = draws.uniform(15, 70), draws.uniform(130, 265)
    depth = torch.minimum(thickness / 2 - (below_top - thickness / 2).abs(), half_width - grid.x.abs())
    core = grid.inside(depth - draws.uniform(1.5, 4))
    couch = (grid.inside(depth) - core) * draws.uniform(0.7, 1.6) + core * draws.uniform(0, 0.12)
    from_rail = torch.hypot((below_top - thickness - 25) * 0.4, grid.x.abs() - half_width * draws.uniform(0.3, 1))
    couch += grid.inside(10 - from_rail) * draws.uniform(0.6, 1.5) * draws.chance(0.3)
    return torch.maximum(density, couch * draws.chance(share))
