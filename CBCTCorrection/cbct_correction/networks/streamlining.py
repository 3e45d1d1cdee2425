"""Rewrites a trained network into one that gives the same values with less work on a CPU."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cbct_correction.networks.base import Network
from cbct_correction.networks.convolutions import Conv, TransposedConv

_DEPTH = 5
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
"""A stack of five slices and a filter of three are polynomials, whose product these seven values determine."""


@torch.no_grad()
def streamlined(network: Network) -> Network:
    """A copy that can only predict."""
    network = copy.deepcopy(network)
    for parent in list(network.modules()):
        if isinstance(parent, nn.Sequential):
            _fold_batch_norms(parent)
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, Conv | TransposedConv):
                setattr(parent, name, _Winograd(layer))
    return network


def _fold_batch_norms(layers: nn.Sequential) -> None:
    for place, norm in enumerate(layers):
        if isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
            rectified = isinstance(layers[place - 1], nn.ReLU)
            convolution = layers[source := place - 1 - rectified]
            layers[source] = fuse_conv_bn_eval(convolution, norm, isinstance(convolution, TransposedConv))
            layers[place] = nn.Identity()
            if rectified:
                layers[place - 1] = _MovedRectifier(norm)


class _MovedRectifier(nn.Module):
    """A ReLU that came before `norm`, moved after it: it clips at what `norm` makes of zero."""

    def __init__(self, norm: nn.BatchNorm2d | nn.BatchNorm3d) -> None:
        super().__init__()
        zero, rising = norm(torch.zeros(1, norm.num_features, 1, 1)).flatten(), norm.weight >= 0
        self._bounds = zero.where(rising, -torch.inf), zero.where(~rising, torch.inf)

    def forward(self, x: Tensor) -> Tensor:
        # Repeated along a row, so that torch's inner loop is long.
        return x.clamp_(*(bound.repeat(x.shape[-1], 1).T[:, None] for bound in self._bounds))


class _Winograd(nn.Module):
    """Convolves five slices by seven 2D convolutions in the place of thirteen (Toom-Cook's method, along z)."""

    def __init__(self, layer: Conv | TransposedConv) -> None:
        super().__init__()
        self.layer, self._transposed = layer, isinstance(layer, TransposedConv)
        powers = torch.vander(torch.tensor(_POINTS, dtype=torch.float64), increasing=True)
        self._evaluate, self._interpolate = powers[:, :_DEPTH].float(), powers.inverse()[1:-1].float()
        taps = layer.weight if self._transposed else layer.weight.flip(2)
        weights = torch.einsum("pz,abzyx->pabyx", powers[:, :3].float(), taps)
        self._weights = [weight.contiguous(memory_format=torch.channels_last) for weight in weights]
        self._biases = powers[:, 1:-1].sum(1, keepdim=True).float() * layer.get_parameter("bias")

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2] != _DEPTH:
            return self.layer(x)
        convolve = functional.conv_transpose2d if self._transposed else functional.conv2d
        # Slices are outermost in memory and channels innermost, so that no step reorders them.
        values = torch.tensordot(self._evaluate, x.permute(2, 0, 3, 4, 1), 1).movedim(-1, 2)
        products = [
            convolve(*operands, self.layer.stride[1:], self.layer.padding[1:]).movedim(1, -1)
            for operands in zip(values, self._weights, self._biases, strict=True)
        ]
        return torch.tensordot(self._interpolate, torch.stack(products), 1).permute(1, 4, 0, 2, 3)
