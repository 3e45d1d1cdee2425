"""A plan's network, and the recipe by which it learns."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cbct_correction.errors import CBCTError
from cbct_correction.models.model import ARCHITECTURES, Model
from cbct_correction.models.networks.base import Network
from cbct_correction.models.networks.res_cycle_gan import Generator
from cbct_correction.models.networks.shading import ShadingNet
from cbct_correction.models.networks.unet import UNet
from cbct_correction.training.loop import Recipe
from cbct_correction.training.recipes.cycle_gan import CycleGanRecipe
from cbct_correction.training.recipes.shading import ShadingRecipe
from cbct_correction.training.recipes.unet import UNetRecipe
from cbct_correction.training.run.plan import Plan


def make_recipe(plan: Plan, start: Model | None, device: str) -> tuple[Network, Recipe]:
    """Seeds torch's random numbers."""
    torch.manual_seed(plan.seed)
    network = copy.deepcopy(start.network) if start else ARCHITECTURES[plan.network](**plan.card().settings)
    return network, _recipe(network, plan, device)


@contextmanager
def minding_memory() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise CBCTError("The GPU's memory is full. Lower batch_size or patch_size, in a new run.") from error


def _recipe(network: Network, plan: Plan, device: str) -> Recipe:
    if isinstance(network, UNet):
        return UNetRecipe(network, device, plan.learning_rate, plan.retrain_blocks or 0)
    if isinstance(network, Generator):
        return CycleGanRecipe(network, device, plan.learning_rate, plan.filters, trained=plan.start is not None)
    assert isinstance(network, ShadingNet)
    return ShadingRecipe(network, device, plan.learning_rate)
