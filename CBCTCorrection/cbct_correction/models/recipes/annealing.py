"""A recipe for short runs: Muon and Adam, at a rate that warms up and then falls to zero."""

import torch
from torch import Tensor

from cbct_correction.models.network import Network
from cbct_correction.models.recipes.muon import Muon
from cbct_correction.models.recipes.precision import bfloat16_where_fast
from cbct_correction.models.recipes.recipe import Batch, Losses, Recipe, RecipeSettings, synchronised, total

_WARM_UP, _COOL_DOWN = 0.01, 0.8


def annealed(done: float) -> float:
    """The share of the learning rate, `done` of the way through a run."""
    return min(0.02 + done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)


class AnnealedRecipe(Recipe):
    """Minimises the sum of `losses`. Muon moves the inner weight matrices; Adam the rest, with `stem` and `head`."""

    def __init__(self, network: Network, settings: RecipeSettings) -> None:
        super().__init__(network.channels_last(), settings)
        self._forward, self._autocast = synchronised(network), bfloat16_where_fast(settings.device)
        matrices: list[Tensor] = []
        rest: list[Tensor] = []
        for name, weight in network.named_parameters():
            (matrices if weight.ndim > 1 and not name.startswith(("stem", "head")) else rest).append(weight)
        self.optimizers = [
            Muon(matrices, settings.learning_rate, weight_decay=0.05),
            torch.optim.Adam(rest, settings.learning_rate, betas=(0.9, 0.98)),
        ]

    def losses(self, batch: Batch, done: float) -> Losses:
        raise NotImplementedError

    def predict(self, scan: Tensor) -> Tensor:
        """The network's fields, in mixed precision."""
        with self._autocast:
            return self._forward(scan)

    def update(self, batch: Batch, done: float) -> Losses:
        losses = self.losses(batch, done)
        self.network.zero_grad()
        total(losses).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 0.5)
        rate = self.settings.learning_rate * annealed(done)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            with self._autocast:
                optimizer.step()
        return losses
