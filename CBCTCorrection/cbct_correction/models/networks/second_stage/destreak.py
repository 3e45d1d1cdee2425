"""The second stage's network. It takes streaks, rings and coarse noise out of a scan whose shading is corrected."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbct_correction.models.layers import smooth, start_by_changing_nothing
from cbct_correction.models.network import Network
from cbct_correction.models.presets import PretrainingPreset
from cbct_correction.models.recipes.annealing import AnnealedRecipe
from cbct_correction.models.recipes.erasure import erasure_losses
from cbct_correction.models.recipes.recipe import Batch, Losses, Recipe, RecipeSettings

_WIDTHS = (24, 40, 64, 80)
_NEIGHBOURS = (-2, -1, 1, 2)
_LEVEL_PASSES = 512
"""Of binomial smoothing: a sigma of 16 pixels."""
_AIR_WEIGHT, _LESION_WEIGHT, _EDGE_WEIGHT, _DOUBT_WEIGHT = 0.1, 5.0, 0.5, 0.004
_LEAST_ERROR = 0.002


class DestreakNet(Network):
    """A residual U-Net from density [batch, 1, z, y, x] to two fields: a change, and the log of the error left.

    It works slice by slice, and sees two neighbours on each side. The change has no mean over wide regions of tissue,
    so the network cannot move the level that the first stage set, nor that of a whole organ.

    Args:
        widths: The channels of each of the four levels.
    """

    multiple = (1, 16, 16)
    overlap = (0.125, 0.5, 0.5)
    pretraining_preset = PretrainingPreset(
        description="The second stage. It redraws a corrected scan without its streaks, and estimates the error left.",
        settings={"widths": _WIDTHS},
        patch_size=(16, 0, 0),
        steps=20_000,
        batch_size=9,
        learning_rate=2e-3,
        simulation={"depth": 6, "reuse": 40, "twins": True, "window": 96, "mild": 0, "unshaded": 0.25},
        spacing_mm=(3.0, 2.0, 2.0),
    )

    def __init__(self, widths: tuple[int, ...] = _WIDTHS) -> None:
        super().__init__()
        self.stem = nn.Conv2d(16, widths[0], 4, stride=2, padding=1)
        self.encode = nn.ModuleList(_blocks(width, count) for width, count in zip(widths, (1, 2, 2, 4), strict=True))
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.decode = nn.ModuleList(_blocks(width, count) for width, count in zip(widths, (2, 1, 2), strict=False))
        self.head = nn.Conv2d(widths[0], 8, 3, padding=1)
        start_by_changing_nothing(self)

    def forward(self, density: Tensor, slices: slice = slice(None)) -> Tensor:
        """The fields of some `slices`. The others serve only as their neighbours."""
        x, levels = self.stem(_features(density[:, 0], slices)), []
        for level, blocks in enumerate(self.encode):
            levels.append(x := blocks(self.down[level - 1](x) if level else x))
        for level in reversed(range(len(self.up))):
            x = self.decode[level](self.up[level](x) + levels[level])
        change, error = functional.pixel_shuffle(self.head(x).float(), 2).unflatten(0, (len(density), -1)).unbind(2)
        with torch.autocast(density.device.type, enabled=False):
            return torch.stack([_without_level(change / 20, density[:, 0, slices]), error / 2 - 4], 1)

    @staticmethod
    def render_factors(density: Tensor, factors: Tensor) -> Tensor:
        """Blank air stays blank."""
        return torch.addcmul(density, factors[:, :1], density > 0).clamp_(min=0)

    def pretraining_recipe(self, settings: RecipeSettings) -> Recipe:
        return DestreakRecipe(self, settings)


class DestreakRecipe(AnnealedRecipe):
    def losses(self, batch: Batch, done: float) -> Losses:
        """Of one slice of each slab: slices of different scans teach more than neighbours do."""
        index = int(batch["seed"]) % batch["scan"].shape[2]
        with self._autocast:
            fields = self._forward(batch["scan"], slice(index, index + 1))
        batch = {name: values[:, :, index, None] for name, values in batch.items() if values.ndim}
        losses = _losses(batch["scan"], fields, batch["target"], batch["lesions"])
        return losses | erasure_losses(DestreakNet, batch, fields, lesion_weight=0.8, organ_weight=0.1)


def _losses(scan: Tensor, fields: Tensor, target: Tensor, lesions: Tensor) -> Losses:
    """`error` leaves out the level, which the network cannot change. `doubt` is a Laplace likelihood of all error."""
    whole_error, log_expected = DestreakNet.render(scan, fields) - target, fields[:, 1:]
    error = _without_level(whole_error, scan)
    weight = (_AIR_WEIGHT + (1 - _AIR_WEIGHT) * (target > 0.1)) * (scan > 0)
    weight /= (weight.sum((2, 3, 4), keepdim=True) + 1000) * len(weight)
    edges = [(error.diff(1, axis).abs() * weight.narrow(axis, 1, weight.shape[axis] - 1)).sum() for axis in (3, 4)]
    doubt = (whole_error.detach().abs() + _LEAST_ERROR) * (-log_expected).exp() + log_expected
    return {
        "error": (error.abs() * weight * (1 + _LESION_WEIGHT * lesions)).sum(),
        "edges": _EDGE_WEIGHT * torch.stack(edges).sum(),
        "doubt": _DOUBT_WEIGHT * (doubt * weight).sum(),
    }


def _without_level(values: Tensor, density: Tensor) -> Tensor:
    """Takes their wide mean from the values in tissue."""
    tissue = ((density - 0.5) * 4).clamp(0, 1)
    return values - tissue * smooth(values * tissue, _LEVEL_PASSES) / (smooth(tissue * tissue, _LEVEL_PASSES) + 1e-3)


class _SliceBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.last = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.first(x).permute(0, 2, 3, 1)
        return x + self.last(functional.layer_norm(mixed, mixed.shape[-1:]).relu_().permute(0, 3, 1, 2))


def _blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_SliceBlock(width) for _ in range(count)))


def _features(stack: Tensor, slices: slice) -> Tensor:
    """The density in several windows, its ripple, and its steps to the neighbouring slices."""
    density, index = stack[:, slices], torch.arange(stack.shape[1], device=stack.device)[slices]
    ripple = density - functional.avg_pool2d(density, 3, 1, 1)
    channels = [density, (8 * density).tanh(), (density - 2).relu(), (4 * ripple).tanh(), (25 * ripple).tanh()]
    channels += [(slope * (density - 1)).tanh() + 1 for slope in (2, 5, 12)]
    for offset in _NEIGHBOURS:
        step = stack[:, (index + offset).clamp(0, stack.shape[1] - 1)] - density
        channels += [(2 * step).tanh(), (12 * step).tanh()]
    return torch.stack(channels, -1).flatten(0, 1).permute(0, 3, 1, 2)
