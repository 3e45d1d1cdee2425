"""The fastest way down that we know for a short run: Muon and Adam, at a rate that warms up and then falls to zero."""

import torch
from torch import Tensor, nn

from cbct_correction.training.recipes.muon import Muon

_WARM_UP, _COOL_DOWN = 0.01, 0.8


class Annealing:
    def __init__(self, network: nn.Module, learning_rate: float, mixed: torch.autocast) -> None:
        self._network, self._learning_rate, self._mixed = network, learning_rate, mixed
        matrices: list[Tensor] = []
        rest: list[Tensor] = []
        for name, weight in network.named_parameters():
            (matrices if weight.ndim > 1 and not name.startswith(("stem", "head")) else rest).append(weight)
        self.optimizers: list[torch.optim.Optimizer] = [
            Muon(matrices, learning_rate, weight_decay=0.05),
            torch.optim.Adam(rest, learning_rate, betas=(0.9, 0.98)),
        ]

    def descend(self, loss: Tensor, done: float) -> None:
        """One update, `done` of the way through the run."""
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 0.5)
        rate = self._learning_rate * min(0.02 + done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            with self._mixed:
                optimizer.step()
