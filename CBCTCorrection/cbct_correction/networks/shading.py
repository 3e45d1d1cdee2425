"""The default network. It draws no image: it predicts two smooth fields that rescale the scan's own voxels."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_LUNG, _SOFT = 0.25, 0.75
"""The second field bends the tone curve most at the first density, and not at all above the second."""


class ShadingNet(nn.Module):
    """A residual 3D U-Net from density [batch, 1, z, y, x] to the fields [batch, 2, z, y, x] of `render`.

    It has no normalisation layers, because the absolute level is how it tells a good scan from a bad one.
    """

    def __init__(self, widths: tuple[int, ...] = (32, 64, 96, 128)) -> None:
        super().__init__()
        self.multiple = (1, 2 ** len(widths), 2 ** len(widths))
        pairs = list(pairwise(widths))
        self.stem = nn.Conv3d(4, widths[0], (1, 4, 4), (1, 2, 2), (0, 1, 1))
        self.encode = nn.ModuleList(_Block(width) for width in widths)
        self.down = nn.ModuleList(nn.Conv3d(fine, coarse, (1, 2, 2), (1, 2, 2)) for fine, coarse in pairs)
        self.bottom = _Block(widths[-1])
        self.context = nn.Sequential(nn.Linear(sum(widths), 128), nn.ReLU(), nn.Linear(128, sum(widths)))
        self.up = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, (1, 2, 2), (1, 2, 2)) for fine, coarse in pairs)
        self.decode = nn.ModuleList(_Block(fine) for fine, _ in pairs)
        self.head = _zeroed(nn.Conv3d(widths[0], 8, (1, 3, 3), padding=(0, 1, 1)))

    def channels_last(self) -> "ShadingNet":
        """Switches to the memory layout in which convolutions run fastest."""
        return self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, density: Tensor) -> Tensor:
        body = (density > 0.3).float()
        x = self.stem(_features(density, body))
        levels, summaries = [], []
        for level, block in enumerate(self.encode):
            x = block(self.down[level - 1](x) if level else x)
            body = functional.avg_pool3d(body, (1, 2, 2))
            levels.append(x)
            summaries.append(_mean_over(body, x))

        # Every level hears about the whole patch, averaged over the body so that surrounding air does not count.
        context = self.context(torch.cat(summaries, 1))[..., None, None, None].split([s.shape[1] for s in summaries], 1)
        x = self.bottom(x + context[-1])
        for level in reversed(range(len(self.up))):
            x = self.decode[level](self.up[level](x) + levels[level] + context[level])

        with torch.autocast(density.device.type, enabled=False):  # 16 bits would round the gain by several HU
            slices = functional.pixel_shuffle(self.head(x.float()).transpose(1, 2), 2).transpose(1, 2)
            return _smooth(slices * 0.25, 2)

    @staticmethod
    def render(density: Tensor, fields: Tensor) -> Tensor:
        """Applies the fields, at any resolution.

        The first is the logarithm of a gain. The second moves lung and air, which scatter fills in and no gain
        can restore. The result rises with the input and leaves zero at zero, so it cannot hold new structure.
        """
        scaled = density * fields[:, :1].exp()
        low = torch.minimum(scaled, (_SOFT - scaled) * (_LUNG / (_SOFT - _LUNG))).clamp_(min=0)
        return torch.addcmul(scaled, low, fields[:, 1:].mul(2).tanh())


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1))
        self.across = nn.Conv3d(width, width, (3, 1, 1), padding=(1, 0, 0))
        self.last = _zeroed(nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1)))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.last(self.across(self.first(x).relu_()).relu_())


def _features(density: Tensor, body: Tensor) -> Tensor:
    """Wide and soft-tissue windows, and local contrast, which shading hardly changes."""
    with torch.autocast(density.device.type, enabled=False):
        log = torch.log(density + 0.1)
        contrast = torch.tanh(12 * (log - _smooth(log, 2))) * body
    channels = [2 * (density - 1), log, torch.tanh(6 * (density - 1)), contrast]
    return torch.stack([channel[:, 0] for channel in channels], -1).permute(0, 4, 1, 2, 3)


def _mean_over(body: Tensor, x: Tensor) -> Tensor:
    weights = body.flatten(2)
    return (weights / (weights.sum(2, keepdim=True) + 1) @ x.flatten(2).transpose(1, 2))[:, 0]


def _smooth(volume: Tensor, passes: int) -> Tensor:
    """Binomial smoothing in plane, as matrix products."""
    rows, columns = (_binomial(size, passes, volume.device) for size in volume.shape[-2:])
    return rows @ volume.contiguous() @ columns.T


def _binomial(size: int, passes: int, device: torch.device) -> Tensor:
    index = torch.arange(size, device=device)
    weights = (2.0 - (index[:, None] - index).abs()).clamp(min=0)
    return torch.linalg.matrix_power(weights / weights.sum(1, keepdim=True), passes)


def _zeroed(layer: nn.Conv3d) -> nn.Conv3d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
