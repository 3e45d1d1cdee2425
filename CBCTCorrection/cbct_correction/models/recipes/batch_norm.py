"""Leaves a pretrained network's batch norm ready for fine-tuning."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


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
