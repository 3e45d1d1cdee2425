"""The res-cycle GAN of Harms et al. 2019. Patches are 5 slices deep, so its networks shrink in plane only."""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cbct_correction.models.network import CEILING
from cbct_correction.models.presets import PretrainingPreset, PublishedTiling, TrainingPreset
from cbct_correction.models.recipes.annealing import annealed
from cbct_correction.models.recipes.compound_loss import Images, discriminator_loss, generator_losses
from cbct_correction.models.recipes.precision import MixedPrecisionAdam
from cbct_correction.models.recipes.recipe import Batch, Losses, Recipe, RecipeSettings, synchronised, total
from cbct_correction.models.redrawing import Redrawing, RedrawingRecipe

_RESIDUAL_BLOCKS = 9
_IN_PLANE = (1, 2, 2)
_REACH = 0.8
"""The window spans this much of the tanh, which could not reach air or learn there at its very end."""
_BETAS = (0.5, 0.999)
_UNITS_PER_DENSITY = 10
"""Errors count in units of 100 HU. In the tanh's own range the adversarial term would drown every other."""
_DEEP_FROM = 0.9
"""Pretraining shows single slices until here, which teach several times as much in the same time."""


class Generator(Redrawing):
    """It learns the difference from its input, and starts by changing nothing.

    By default it has no normalisation layers, which would hide a patch's absolute level. `quick` is for learning in
    minutes: it adds batch norm, makes the difference grow with the density, and starts with filters of one slice.
    """

    multiple = (1, 4, 4)
    overlap = (0.4, 0.25, 0.25)
    published_tilings: ClassVar = {"harms": PublishedTiling((5, 96, 96), overlap=(2 / 5, 78 / 96, 78 / 96))}
    training_preset = TrainingPreset(
        depth=5,
        from_scratch={"steps": 150_000, "batch_size": 8, "learning_rate": 2e-4, "patch_size": 96},
        fine_tuning={"steps": 20_000},
    )
    pretraining_preset = PretrainingPreset(
        description="The generator of Harms et al., with 12 filters, 4 mm pixels and the paired error alone so that a "
        "CPU can train it. It redraws the scan.",
        settings={"filters": 12, "quick": True},
        patch_size=(5, 0, 0),
        steps=6000,
        batch_size=12,
        learning_rate=2e-3,
        simulation={"depth": 5, "reuse": 10},
    )

    def __init__(self, filters: int = 16, quick: bool = False) -> None:
        super().__init__()
        self.filters, self._quick, activated = filters, quick, _normalised if quick else _activated
        steps = list(pairwise((filters, 2 * filters, 4 * filters)))
        self.stem = activated(_Conv(1, filters, 3, padding=1))
        self.down = activated(*(_Conv(fine, coarse, 3, _IN_PLANE, 1) for fine, coarse in steps))
        self.blocks = nn.Sequential(*(_Residual(4 * filters, activated) for _ in range(_RESIDUAL_BLOCKS)))
        # A kernel that the stride divides draws no chequerboard.
        self.up = activated(*(_TransposedConv(wide, fine, (3, 4, 4), _IN_PLANE, 1) for fine, wide in steps[::-1]))
        self.head = _zeroed(_Conv(filters, 1, 3, padding=1))

    def draw(self, density: Tensor) -> Tensor:
        x = self.up(self.blocks(self.down(self.stem(density - 1))))
        with torch.autocast(x.device.type, enabled=False):  # 16 bits would round the result by an HU or more
            scaled = (_REACH * (2 * density / CEILING - 1)).clamp(-0.99, 0.99)
            change = self.head(x.float()) * ((density + 0.25) / 16 if self._quick else 1)
            return (torch.tanh(scaled.atanh() + change) / _REACH + 1) * (CEILING / 2)

    @staticmethod
    def augmented(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return patch  # The paper uses no augmentation.

    def training_recipe(self, settings: RecipeSettings) -> Recipe:
        return CycleGanRecipe(self, settings)

    def pretraining_recipe(self, settings: RecipeSettings) -> Recipe:
        return _SlicesFirstRecipe(self, settings)  # The paper's recipe needs a GPU and hours.


class Discriminator(nn.Module):
    """Maps density to how real each region of 8x8 pixels looks, from 0 to 1."""

    def __init__(self, filters: int = 16) -> None:
        super().__init__()
        widths = (1, filters, 2 * filters, 4 * filters)
        self.down = _activated(*(_Conv(fine, coarse, (3, 4, 4), _IN_PLANE, 1) for fine, coarse in pairwise(widths)))
        self.head = _Conv(widths[-1], 1, 3, padding=1)

    def forward(self, density: Tensor) -> Tensor:
        return self.head(self.down(density - 1)).float().sigmoid()


class CycleGanRecipe(Recipe):
    """Two generators and two discriminators under the compound loss. Only the generator `to_ct` becomes the model.

    Fine-tuning has no cycle. A model holds no reverse generator, and a new one changes nothing, so the cycle would
    teach the trained one to change nothing either. Its rate is annealed, as a constant one makes the level swing.
    """

    def __init__(self, to_ct: Generator, settings: RecipeSettings) -> None:
        generators, self._judges = _Generators(to_ct, settings.fine_tuning), _Discriminators(to_ct.filters)
        parts = nn.ModuleDict({"generators": generators, "discriminators": self._judges})
        super().__init__(parts.to(memory_format=torch.channels_last_3d), settings)
        self._adams = [
            MixedPrecisionAdam(part.parameters(), settings.device, settings.learning_rate, _BETAS)
            for part in parts.values()
        ]
        self.optimizers, self.scalers = [adam.optimizer for adam in self._adams], [adam.scaler for adam in self._adams]
        self._generate, self._judge = synchronised(generators), synchronised(self._judges)

    def update(self, batch: Batch, done: float) -> Losses:
        (cbct, ct, mask), (for_generators, for_judges) = (
            (batch[name] for name in ("scan", "target", "mask")),
            self._adams,
        )
        # Real and synthetic images get the same holes, or a discriminator would teach a generator to erase gas.
        self._judges.requires_grad_(False)
        with for_generators.autocast:
            as_ct, cycled_ct, as_cbct, cycled_cbct = self._generate(cbct, ct)
            verdicts = self._judges(as_ct * mask, as_cbct * mask)
        kinds = ((ct, as_ct, cycled_ct), (cbct, as_cbct, cycled_cbct))
        cts, cbcts = (Images(*(image * _UNITS_PER_DENSITY for image in kind)) for kind in kinds)
        losses = generator_losses(cts, cbcts, verdicts, mask)
        if self.settings.fine_tuning:
            for_generators.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * annealed(done)
        for_generators.descend(total(losses))

        self._judges.requires_grad_(True)
        with for_judges.autocast:
            verdicts = self._judge(*(torch.cat([real * mask, drawn.detach() * mask]) for real, drawn, _ in kinds))
        of_real, of_synthetic = map(list, zip(*(verdict.chunk(2) for verdict in verdicts), strict=True))
        losses["discriminators"] = discriminator_loss(of_real, of_synthetic)
        for_judges.descend(losses["discriminators"])
        return losses


class _SlicesFirstRecipe(RedrawingRecipe):
    def step(self, batch: Batch, done: float) -> dict[str, float]:
        depth = batch["scan"].shape[2]
        part = np.s_[:, :, int(batch["seed"]) % depth, None] if done < _DEEP_FROM else np.s_[:: (depth + 1) // 2]
        return super().step({name: value[part] if value.ndim else value for name, value in batch.items()}, done)


class _Generators(nn.Module):
    """One module for both, because DistributedDataParallel expects one call for each backward pass."""

    def __init__(self, to_ct: Generator, one_way: bool) -> None:
        super().__init__()
        self.to_ct, self.to_cbct, self._one_way = to_ct, Generator(to_ct.filters).requires_grad_(not one_way), one_way

    def forward(self, cbct: Tensor, ct: Tensor) -> list[Tensor]:
        """The synthetic and the cycled CT, then the same of the CBCT. Real images in their place have no error."""
        if self._one_way:
            return [self.to_ct.draw(cbct), ct, cbct, cbct]
        as_ct, as_cbct = self.to_ct.draw(cbct), self.to_cbct.draw(ct)
        return [as_ct, self.to_ct.draw(as_cbct), as_cbct, self.to_cbct.draw(as_ct)]


class _Discriminators(nn.Module):
    def __init__(self, filters: int) -> None:
        super().__init__()
        self.of_ct, self.of_cbct = Discriminator(filters), Discriminator(filters)

    def forward(self, ct: Tensor, cbct: Tensor) -> list[Tensor]:
        return [self.of_ct(ct), self.of_cbct(cbct)]


class _Conv(nn.Conv3d):
    """Convolves a single slice in 2D, because torch gets that case wrong in 3D and bfloat16."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) if x.shape[2] > 1 else _in_plane(functional.conv2d, self, x)


class _TransposedConv(nn.ConvTranspose3d):
    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return super().forward(x) if x.shape[2] > 1 else _in_plane(functional.conv_transpose2d, self, x)


def _in_plane(convolve: Callable[..., Tensor], layer: _Conv | _TransposedConv, x: Tensor) -> Tensor:
    return convolve(x[:, :, 0], layer.weight[:, :, 1], layer.bias, layer.stride[1:], layer.padding[1:])[:, :, None]


class _Residual(nn.Module):
    def __init__(self, width: int, activated: Callable[..., nn.Sequential]) -> None:
        super().__init__()
        self.first = activated(_Conv(width, width, 3, padding=1))
        self.second = _zeroed(_Conv(width, width, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


def _activated(*layers: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    for layer in layers:
        with torch.no_grad():  # With torch's own scale, the signal would fade through unnormalised layers.
            layer.weight.mul_(6**0.5)
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.2, inplace=True))))


def _normalised(*layers: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    for layer in layers:
        with torch.no_grad():
            layer.weight.mul_(3**0.5)[:, :, ::2] = 0
    parts = ((layer, nn.BatchNorm3d(layer.out_channels), nn.ReLU(inplace=True)) for layer in layers)
    return nn.Sequential(*chain.from_iterable(parts))


def _zeroed(layer: nn.Conv3d) -> nn.Conv3d:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
