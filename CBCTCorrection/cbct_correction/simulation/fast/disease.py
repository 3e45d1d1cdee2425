"""Disease that no model may take for an artefact."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbct_correction.simulation.fast import tissues
from cbct_correction.simulation.fast.draws import Draws

_HEAD_MM2 = 28_000
_FAINT = 0.1
"""The contrast up to which a lesion has full weight. The same error in HU matters less to a brighter one."""


class Disease(NamedTuple):
    density: Tensor
    lesions: Tensor
    """The weight, from 0 to 1, of each voxel of a small lesion."""
    organs: Tensor
    """The same for a whole organ of unusual density."""


def with_disease(density: Tensor, draws: Draws) -> Disease:
    dents = draws.dents()
    changed, organ = _with_changed_organ(density, dents, draws)
    changed, lung = _with_denser_lung(changed, dents, draws)
    changed, lesions = _with_lesions(changed, dents, draws)
    return Disease(changed, lesions, torch.maximum(organ, lung))


def _with_changed_organ(density: Tensor, dents: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """A fatty or enhancing organ, which keeps its outline; or a bladder full of contrast agent, which makes its own."""
    organs, is_bladder = tissues.organs(density), draws.uniform() < 0.4
    organs *= draws.blur((draws.blur(organs, 10) > 0.85).float(), 10) > 0.08  # not the thin muscles around them
    (place,) = draws.places(draws.blur(torch.where(is_bladder, (density > 0.7).float(), organs), 14) > 0.85, 1)
    radius_mm = torch.where(is_bladder, draws.uniform(20, 65), draws.uniform(35, 110))
    shape = draws.blob(place, radius_mm, radius_mm * draws.uniform(1, 2), dents) * draws.chance(0.8)
    area_mm2 = tissues.body(density).sum((2, 3), keepdim=True).amax(1, keepdim=True) * draws.grid.pixel_mm**2
    shape *= torch.where(is_bladder, (density > 0.3).float(), organs) * (area_mm2 > _HEAD_MM2)
    level = torch.where(is_bladder, draws.uniform(1.1, 1.55), draws.either(0.85, draws.uniform(0.93, 1.02), 1.14))
    texture = draws.chance(0.5) * (density - tissues.mean_over(density, shape)) * ~is_bladder
    return torch.lerp(density, level + texture, shape), shape


def _with_denser_lung(density: Tensor, dents: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """From a haze to a collapse, in part of the lungs or all of one."""
    lungs = tissues.lungs(density, draws)
    (place,) = draws.places(draws.blur(lungs, 8) > 0.8, 1)
    radius_mm = draws.log_uniform(30, 170)
    shape = draws.blob(place, radius_mm, radius_mm * draws.uniform(0.8, 2), dents) * lungs * draws.chance(0.8)
    side = draws.grid.x - tissues.mean_over(draws.grid.x, lungs)
    shape *= draws.either(0.7, draws.grid.inside(side * tissues.mean_over(side, shape).sign()), 1.0)
    level = draws.either(0.85, draws.uniform(0.38, 0.8), draws.uniform(0.8, 1.04))
    texture = draws.chance(0.5) * (density - tissues.mean_over(density, shape))
    return torch.lerp(density, level + texture, shape), shape


def _with_lesions(density: Tensor, dents: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Balls and rods anywhere in soft tissue, the border of fat and muscle included. A few are gas or calcium."""
    weights = torch.zeros_like(density)
    for place in draws.places(draws.blur(tissues.soft_tissue(density), 8) > 0.8, 5):
        radius_mm = draws.log_uniform(1.75 * draws.grid.pixel_mm, 20)
        length_mm = radius_mm * draws.either(0.55, draws.uniform(0.8, 1.4), 20.0)
        shape = draws.blob(place, radius_mm, length_mm, dents) * draws.chance(0.8)
        striking = draws.either(0.7, draws.uniform(0.14, 0.4), draws.either(0.5, -1.0, draws.uniform(0.4, 2)))
        contrast = draws.either(0.8, draws.uniform(0.04, 0.14) * draws.sign(), striking)
        density = density * (1 + contrast * shape)
        weights = torch.maximum(weights, shape * (_FAINT / contrast.abs()).clamp(max=1))
    return density, weights
