"""Mixed-precision training (Micikevicius et al. 2018)."""

from collections.abc import Iterable

import torch
from torch import Tensor


def bfloat16_where_fast(device: str) -> torch.autocast:
    if device == "cuda":
        fast = torch.cuda.get_device_capability() >= (8, 0)
    else:
        fast = bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())  # older torch cannot tell
    return torch.autocast(device, torch.bfloat16, enabled=fast)


class MixedPrecisionAdam:
    """Adam in float16 with loss scaling on CUDA, and in bfloat16 on a CPU that has the instructions."""

    def __init__(
        self, weights: Iterable[Tensor], device: str, learning_rate: float, betas: tuple[float, float] = (0.9, 0.999)
    ) -> None:
        self.optimizer = torch.optim.Adam(weights, learning_rate, betas)
        self.autocast = torch.autocast(device) if device == "cuda" else bfloat16_where_fast(device)
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler  # moved in torch 2.3
        self.scaler = scaler(enabled=device == "cuda")

    def descend(self, loss: Tensor) -> None:
        """One update, which is skipped if the scaled gradients overflow."""
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
