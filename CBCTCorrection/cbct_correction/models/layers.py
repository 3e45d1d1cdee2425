"""What the residual U-Nets share."""

import torch
from torch import Tensor, nn


@torch.no_grad()
def start_by_changing_nothing(network: nn.Module) -> None:
    """Zeroes the last layer of each residual block, and the head."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.mul_(0 if name.endswith(("last", "head")) else 2)
            nn.init.zeros_(layer.get_parameter("bias"))


def smooth(slices: Tensor, passes: int) -> Tensor:
    """Binomial smoothing in plane, as matrix products."""
    rows, columns = (_binomial(size, passes, slices.device) for size in slices.shape[-2:])
    return rows @ slices.contiguous() @ columns.T


def smooth_along_z(volume: Tensor) -> Tensor:
    return (_binomial(volume.shape[2], 12, volume.device) @ volume.flatten(3)).view(volume.shape)


def _binomial(size: int, passes: int, device: torch.device) -> Tensor:
    index = torch.arange(size, device=device)
    weights = (2.0 - (index[:, None] - index).abs()).clamp(min=0)
    return torch.linalg.matrix_power(weights / weights.sum(1, keepdim=True), passes)
