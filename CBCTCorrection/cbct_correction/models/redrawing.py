"""The base of the networks that draw a new image, and a recipe that suits any of them."""

import torch
from torch import Tensor

from cbct_correction.models.network import CEILING, Network
from cbct_correction.models.recipes.annealing import AnnealedRecipe
from cbct_correction.models.recipes.recipe import Batch, Losses, Recipe, RecipeSettings

_AIR, _BRIGHTEST_AIR = 0.2, 0.4
"""Air up to the first density never comes out above the second."""
_SHARE_FLOOR = 0.1
_AIR_WEIGHT, _LESION_WEIGHT = 0.15, 2.0
_SETTLED = 0.15
"""From here on nothing is dropped out and batch norm is fixed: a batch's own statistics would hide a scan's level."""


class Redrawing(Network):
    """Draws a new image. Its fields are the change that it made, and the image that it saw."""

    def draw(self, density: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, density: Tensor) -> Tensor:
        return torch.cat([self.draw(density) - density, density], 1)

    @staticmethod
    def render_factors(density: Tensor, factors: Tensor) -> Tensor:
        """On the network's own grid this is the drawing, except that air stays air and padding stays zero.

        Finer voxels share the change by their density, which keeps the scan's detail and puts no halo round the skin.
        """
        change, seen = factors.split(1, 1)
        drawn = torch.addcmul(density, change, (density.clamp(max=CEILING) + _SHARE_FLOOR) / (seen + _SHARE_FLOOR))
        highest = (4 * density).clamp_(max=_BRIGHTEST_AIR) + 8 * (density - _AIR).clamp_(min=0)
        return torch.minimum(drawn, highest).clamp_(min=0)

    @staticmethod
    def weakened(fields: Tensor, strength: float) -> Tensor:
        return torch.stack([fields[0] * strength, fields[1]])

    def training_recipe(self, settings: RecipeSettings) -> Recipe:
        return RedrawingRecipe(self, settings)


class RedrawingRecipe(AnnealedRecipe):
    """Minimises the mean absolute error, in which air counts less and lesions more."""

    def losses(self, batch: Batch, done: float) -> Losses:
        self.network.train(done < _SETTLED)
        error = batch["scan"] + self.predict(batch["scan"])[:, :1] - batch["target"]
        weight = _AIR_WEIGHT + (1 - _AIR_WEIGHT) * (batch["target"] > 0.1)
        return {
            "error": (error.abs() * weight * batch["mask"] * (1 + _LESION_WEIGHT * batch["lesions"])).sum()
            / weight.sum()
        }
