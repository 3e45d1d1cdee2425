"""Folds a trained network's batch norms into its convolutions, which gives the same values with less work."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cbct_correction.models.networks.base import Network


@torch.no_grad()
def streamlined(network: Network) -> Network:
    """A copy that can only predict."""
    network = copy.deepcopy(network)
    for parent in list(network.modules()):
        if isinstance(parent, nn.Sequential):
            _fold_batch_norms(parent)
    return network


def _fold_batch_norms(layers: nn.Sequential) -> None:
    for place, norm in enumerate(layers):
        if isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
            rectified = isinstance(layers[place - 1], nn.ReLU)
            source = place - 1 - rectified
            convolution: Any = layers[source]
            layers[source] = fuse_conv_bn_eval(convolution, norm, convolution.transposed)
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
