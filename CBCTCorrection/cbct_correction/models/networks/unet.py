"""The U-Net of Rossi et al. 2021, on axial slices."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbct_correction.models.networks.base import CEILING, Redrawing


class UNet(Redrawing):
    """With the defaults, its blocks are 16-32-64-128-128-64-32-16 wide. Both lists of blocks start at the top."""

    def __init__(self, filters: int = 16, blocks: int = 4) -> None:
        super().__init__()
        if blocks not in range(2, 9):
            raise ValueError("impossible blocks")
        widths = [filters << level for level in range(blocks)]
        self.multiple = (1, 2 ** (blocks - 1), 2 ** (blocks - 1))
        self.contract = nn.ModuleList(map(_block, [1, *widths[:-1]], widths))
        self.expand = nn.ModuleList(map(_block, [*widths[1:], widths[-1]], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in widths[:-1])
        self.head = nn.Conv2d(filters, 1, 1)
        with torch.no_grad():  # It starts near water, and not with a noise of a thousand HU.
            self.head.weight.mul_(0.25)
            self.head.get_parameter("bias").fill_(-1)

    def draw(self, density: Tensor) -> Tensor:
        x, levels = density.flatten(0, 2)[:, None] / CEILING, []
        for level, block in enumerate(self.contract):
            levels.append(x := block(functional.max_pool2d(x, 2) if level else x))
        x = self.expand[-1](x)
        for level in reversed(range(len(self.up))):
            x = self.expand[level](torch.cat([levels[level], self.up[level](x)], 1))
        with torch.autocast(x.device.type, enabled=False):  # 16 bits would round the result by an HU or more
            return self.head(x.float()).sigmoid().reshape(density.shape) * CEILING

    def deepest(self, count: int) -> list[nn.Module]:
        """That many blocks of each path, with the transposed convolutions that follow the expanding ones."""
        return [layer for path in (self.contract, self.expand, self.up) for layer in list(path)[-count:]]


def _block(inputs: int, width: int) -> nn.Sequential:
    first, second = (
        (nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True), nn.BatchNorm2d(width))
        for channels in (inputs, width)
    )
    return nn.Sequential(*first, _Dropout(0.1), *second)


class _Dropout(nn.Dropout):
    """Takes four choices from each random number. On a CPU, torch's own takes a seventh of a training step."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu):
            return super().forward(x)
        numbers = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = numbers[: x.numel()].view(x.movedim(1, -1).shape).movedim(-1, 1) >= round((self.p - 0.5) * 2**16)
        return x * kept.to(x.dtype).div_(1 - self.p)
