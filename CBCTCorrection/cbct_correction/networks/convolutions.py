"""3D convolutions, three slices deep, that treat a single slice in 2D. torch gets that case wrong in bfloat16."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Conv3d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) if x.shape[2] > 1 else _in_plane(functional.conv2d, self, x)


class TransposedConv(nn.ConvTranspose3d):
    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return super().forward(x) if x.shape[2] > 1 else _in_plane(functional.conv_transpose2d, self, x)


def _in_plane(convolve: Any, layer: Conv | TransposedConv, x: Tensor) -> Tensor:
    result = convolve(x[:, :, 0], layer.weight[:, :, 1], layer.bias, layer.stride[1:], layer.padding[1:])
    return result.movedim(1, -1)[:, None].movedim(-1, 1)  # keeps the channels last
