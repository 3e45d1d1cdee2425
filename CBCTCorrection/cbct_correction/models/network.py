"""The base of every network: what correction and training ask of it."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from cbct_correction.image.units import AIR_HU, to_density
from cbct_correction.models.presets import PretrainingPreset, PublishedTiling, TrainingPreset
from cbct_correction.models.recipes.recipe import Recipe, RecipeSettings

WINDOW_HU = (AIR_HU, 2000)
"""The range that our networks see, and that a redrawing one draws."""
CEILING = to_density(WINDOW_HU[1])


class Network(nn.Module):
    """Maps density [batch, 1, z, y, x] on its own grid to fields, which `render` applies at any resolution."""

    training_preset: ClassVar[TrainingPreset]
    pretraining_preset: ClassVar[PretrainingPreset]
    published_tilings: ClassVar[dict[str, PublishedTiling]] = {}
    """By the value of the `tiling` option."""
    multiple: tuple[int, ...] = (1, 1, 1)
    """A patch's size must be a multiple of this, as (z, y, x)."""
    overlap: tuple[float, ...] = (0.75, 0.75, 0.75)
    """The share by which patches overlap unless the user chooses."""

    @classmethod
    def render(cls, density: Tensor, fields: Tensor) -> Tensor:
        return cls.render_factors(density, cls.factors(fields))

    @staticmethod
    def factors(fields: Tensor) -> Tensor:
        """The part of rendering that needs no scan, and so can be done before the fields are enlarged."""
        return fields

    @staticmethod
    def render_factors(density: Tensor, factors: Tensor) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def weakened(fields: Tensor, strength: float) -> Tensor:
        """The fields of a share of the correction, for [channel, z, y, x]."""
        return fields * strength

    def reviewed(self, density: Tensor, fields: Tensor) -> Tensor:
        """The fields [channel, z, y, x] of a whole scan, after any step that needs more than a patch."""
        return fields

    def channels_last(self) -> Self:
        """Switches to the memory layout in which convolutions run fastest."""
        volumetric = any(weight.ndim == 5 for weight in self.parameters())
        return self.to(memory_format=torch.channels_last_3d if volumetric else torch.channels_last)

    @staticmethod
    def settings_for(size: Mapping[str, int]) -> dict[str, Any]:
        """The constructor's arguments for the options `filters` and, if the preset has it, `blocks`."""
        return dict(size)

    @staticmethod
    def size_of(settings: Mapping[str, Any]) -> dict[str, int]:
        """The inverse of `settings_for`."""
        return {name: settings[name] for name in ("filters", "blocks") if name in settings}

    @staticmethod
    def augmented(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Varies a training patch [CBCT, CT and mask, z, y, x]. By default, half are mirrored left to right."""
        return patch[..., ::-1] if rng.random() < 0.5 else patch

    def training_recipe(self, settings: RecipeSettings) -> Recipe:
        """How it learns from pairs."""
        raise NotImplementedError

    def pretraining_recipe(self, settings: RecipeSettings) -> Recipe:
        """How it learns from simulated scans."""
        return self.training_recipe(settings)
