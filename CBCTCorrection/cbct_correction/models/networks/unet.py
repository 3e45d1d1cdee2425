"""The U-Net of Rossi et al. 2021, on axial slices."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cbct_correction.models.network import CEILING
from cbct_correction.models.presets import PretrainingPreset, TrainingPreset
from cbct_correction.models.recipes.precision import MixedPrecisionAdam
from cbct_correction.models.recipes.recipe import Batch, Losses, Recipe, RecipeSettings, synchronised
from cbct_correction.models.redrawing import Redrawing, RedrawingRecipe


class UNet(Redrawing):
    """With the defaults, its blocks are 16-32-64-128-128-64-32-16 wide. Both lists of blocks start at the top."""

    training_preset = TrainingPreset(
        depth=1,
        from_scratch={"steps": 20_000, "batch_size": 16, "learning_rate": 1e-3, "blocks": 4, "patch_size": 128},
        fine_tuning={"steps": 5000, "retrain_blocks": 2},
        predicts_whole_slices=True,
        best_by_ssim=True,
    )
    pretraining_preset = PretrainingPreset(
        description="The U-Net of Rossi et al. at its published width, on 4 mm pixels so that a CPU can train it. "
        "It redraws the scan.",
        settings={"filters": 16, "blocks": 4},
        patch_size=(1, 0, 0),
        steps=7000,
        batch_size=12,
        learning_rate=2e-3,
        simulation={"depth": 1, "reuse": 30},
    )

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

    @staticmethod
    def augmented(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return Redrawing.augmented(np.rot90(patch, int(rng.integers(4)), (2, 3)), rng)

    def training_recipe(self, settings: RecipeSettings) -> Recipe:
        return UNetRecipe(self, settings)

    def pretraining_recipe(self, settings: RecipeSettings) -> Recipe:
        return RedrawingRecipe(self, settings)  # The paper's recipe needs a GPU and hours.


class UNetRecipe(Recipe):
    """Adam on the mean absolute error, as Rossi et al. train it.

    With `retrain_blocks`, only that many of the deepest blocks change, their batch-norm statistics included.
    """

    def __init__(self, network: UNet, settings: RecipeSettings) -> None:
        super().__init__(network.channels_last().requires_grad_(False), settings)
        blocks = network.deepest(settings.retrain_blocks) if settings.retrain_blocks else [network]
        self._learning = nn.ModuleList(blocks).requires_grad_(True)
        self._adam = MixedPrecisionAdam(self._learning.parameters(), settings.device, settings.learning_rate)
        self.optimizers, self.scalers, self._forward = (
            [self._adam.optimizer],
            [self._adam.scaler],
            synchronised(network),
        )

    def update(self, batch: Batch, done: float) -> Losses:
        self.network.eval()
        self._learning.train()
        with self._adam.autocast:
            drawn = batch["scan"] + self._forward(batch["scan"])[:, :1]
        loss = ((drawn - batch["target"]).abs() * batch["mask"]).mean() / CEILING
        self._adam.descend(loss)
        return {"mae": loss}


def _block(inputs: int, width: int) -> nn.Sequential:
    first, second = (
        (nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True), nn.BatchNorm2d(width))
        for channels in (inputs, width)
    )
    return nn.Sequential(*first, nn.Dropout(0.1), *second)
