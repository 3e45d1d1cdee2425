"""3D convolutions, three slices deep, that are done as 2D ones where that is safer or faster."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_DEPTH = 5
_POWERS = np.vander((0, 1, -1, 2, -2, 0.5, -0.5), increasing=True)
"""A stack of five slices and a filter of three are polynomials, whose product seven values determine."""
_INTERPOLATE = np.linalg.inv(_POWERS)[1:-1]
_LEAST_CHANNELS = 24
"""In a thinner layer the transforms cost more than they save."""


class Conv(nn.Conv3d):
    def forward(self, x: Tensor) -> Tensor:
        return _convolved(self, x, super().forward)


class TransposedConv(nn.ConvTranspose3d):
    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return _convolved(self, x, super().forward)


def _convolved(layer: Conv | TransposedConv, x: Tensor, in_3d: Callable[[Tensor], Tensor]) -> Tensor:
    def in_plane(slices: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        convolve = functional.conv_transpose2d if layer.transposed else functional.conv2d
        return convolve(slices, weight, bias, layer.stride[1:], layer.padding[1:]).movedim(1, -1)

    if x.shape[2] == 1:  # torch gets this case wrong in bfloat16
        return in_plane(x[:, :, 0], layer.weight[:, :, 1], layer.bias)[:, None].movedim(-1, 1)
    if x.shape[2] != _DEPTH or min(layer.weight.shape[:2]) < _LEAST_CHANNELS or not x.is_cpu or _in_16_bits():
        return in_3d(x)
    # Toom-Cook's method along z: seven 2D convolutions in the place of thirteen.
    # Slices are outermost in memory and channels innermost, so that no step reorders them.
    powers = x.new_tensor(_POWERS)
    taps = powers[:, :3] if layer.transposed else powers[:, :3].flip(1)
    stacks = torch.tensordot(powers[:, :_DEPTH], x.permute(2, 0, 3, 4, 1), 1).movedim(-1, 2)
    filters = torch.tensordot(taps, layer.weight.permute(2, 0, 3, 4, 1), 1).movedim(-1, 2)
    biases = powers[:, 1:-1].sum(1).outer(layer.get_parameter("bias"))
    products = torch.stack(list(map(in_plane, stacks, filters, biases)))
    return torch.tensordot(x.new_tensor(_INTERPOLATE), products, 1).permute(1, 4, 0, 2, 3)


def _in_16_bits() -> bool:
    """Too few for the transforms. No way of asking autocast works in every supported torch."""
    return torch.eye(1).mm(torch.eye(1)).element_size() < 4
