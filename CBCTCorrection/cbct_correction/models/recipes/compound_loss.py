"""The losses of Harms et al. 2019, by their equations. Images are [batch, 1, z, y, x]."""

from typing import NamedTuple

import torch
from torch import Tensor

P = 1.5
ADVERSARIAL, CYCLE, SYNTHETIC = 1.0, 10.0, 1.0
"""The paper's weights. It gives none for the two gradient terms, which take those of the l_p terms."""


class Images(NamedTuple):
    real: Tensor
    synthetic: Tensor
    """Drawn from the real image of the other kind."""
    cycled: Tensor
    """Drawn from the real image by way of the other kind."""


def mad(verdict: Tensor, label: float) -> Tensor:
    """The mean absolute difference from a constant map (Eq. 1 and 8)."""
    return (verdict - label).abs().mean()


def mean_lp(image: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """One term of Eq. 2."""
    return ((image - target).abs().pow(P) * mask).mean()


def gradient_magnitude_distance(image: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Eq. 4 over the number of voxels. A difference counts only if both its voxels do."""
    total = image.new_zeros(())
    for axis in (2, 3, 4):
        pairs = mask.shape[axis] - 1
        counted = mask.narrow(axis, 0, pairs) * mask.narrow(axis, 1, pairs)
        total = total + ((image.diff(dim=axis).abs() - target.diff(dim=axis).abs()).square() * counted).sum()
    return total / image.numel()


def generator_losses(ct: Images, cbct: Images, verdicts: list[Tensor], mask: Tensor) -> dict[str, Tensor]:
    """The weighted terms of Eq. 7. A cycle needs no alignment, so `mask` applies only to the synthetic terms."""
    everywhere = torch.ones_like(mask)
    losses = {"adversarial": ADVERSARIAL * torch.stack([mad(verdict, 1) for verdict in verdicts]).sum()}
    for name, distance in (("lp", mean_lp), ("gradient", gradient_magnitude_distance)):
        cycle = [distance(kind.cycled, kind.real, everywhere) for kind in (ct, cbct)]
        synthetic = [distance(kind.synthetic, kind.real, mask) for kind in (ct, cbct)]
        losses[f"cycle_{name}"] = CYCLE * (cycle[0] + cycle[1])
        losses[f"synthetic_{name}"] = SYNTHETIC * (synthetic[0] + synthetic[1])
    return losses


def discriminator_loss(of_real: list[Tensor], of_synthetic: list[Tensor]) -> Tensor:
    """Eq. 8."""
    return torch.stack([*(mad(verdict, 1) for verdict in of_real), *(mad(v, 0) for v in of_synthetic)]).sum()
