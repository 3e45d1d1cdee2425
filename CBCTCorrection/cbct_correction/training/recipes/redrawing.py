"""How a redrawing network learns from simulation in minutes. The papers' own recipes need a GPU and hours."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from cbct_correction.models.networks.base import Redrawing
from cbct_correction.training.precision import bfloat16_where_fast
from cbct_correction.training.recipes.annealing import Annealing

_AIR_WEIGHT, _LESION_WEIGHT = 0.15, 2.0
_SETTLED = 0.15
"""From here on nothing is dropped out and batch norm is fixed: a batch's own statistics would hide a scan's level."""
_DEEP_FROM = 0.9
"""A 3D network sees single slices until here, which teach it several times as much in the same time."""


class RedrawingRecipe:
    def __init__(self, network: Redrawing, device: str, learning_rate: float) -> None:
        self.network = network.to(device).channels_last()
        self._device, self._mixed = device, bfloat16_where_fast(device)
        self._annealing = Annealing(network, learning_rate, self._mixed)
        self.optimizers = self._annealing.optimizers

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        depth = batch["scan"].shape[2]
        part = np.s_[:, :, int(batch["seed"]) % depth, None] if done < _DEEP_FROM else np.s_[:: (depth + 1) // 2]
        scan, target, lesions = (batch[name][part].to(self._device) for name in ("scan", "target", "lesions"))
        torch.manual_seed(int(batch["seed"]))  # so that a resumed run drops the same units
        self.network.train(done < _SETTLED)
        with self._mixed:
            drawn = self.network.draw(scan)
        weight = _AIR_WEIGHT + (1 - _AIR_WEIGHT) * (target > 0.1)
        loss = ((drawn - target).abs() * weight * (1 + _LESION_WEIGHT * lesions)).sum() / weight.sum()
        self._annealing.descend(loss, done)
        return {"error": loss.item()}


@torch.no_grad()
def refresh_statistics(network: nn.Module, scans: Iterable[Tensor]) -> None:
    """Gives batch norm the statistics of these scans without changing what it computes.

    Fine-tuning normalises by each batch again, and with the long-fixed ones would start from a ruined network.
    """
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d)]
    moments: dict[nn.Module, list[Tensor]] = {norm: [] for norm in norms}
    if not moments:
        return

    def note(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        moments[norm].append(torch.stack(torch.var_mean(inputs[0].transpose(0, 1).flatten(1), 1)))

    hooks = [norm.register_forward_pre_hook(note) for norm in norms]
    for scan in scans:
        network.eval()(scan)
    for hook, norm in zip(hooks, norms, strict=True):
        hook.remove()
        variance, mean = norm.get_buffer("running_var"), norm.get_buffer("running_mean")
        new_variance, new_mean = torch.stack(moments[norm]).mean(0)
        slope = norm.weight / (variance + norm.eps).sqrt()
        norm.bias.add_(slope * (new_mean - mean))
        norm.weight.copy_(slope * (new_variance + norm.eps).sqrt())
        variance.copy_(new_variance)
        mean.copy_(new_mean)
