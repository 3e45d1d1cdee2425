"""Where a network trains, and in which precision."""

import torch
from torch import Tensor

from cbct_correction.errors import CBCTError


def training_device(requested: str) -> str:
    if requested == "cuda" and not torch.cuda.is_available():
        raise CBCTError("PyTorch finds no CUDA device to train on.")
    return "cuda" if requested != "cpu" and torch.cuda.is_available() else "cpu"


def bfloat16_where_fast(device: str) -> torch.autocast:
    if device == "cuda":
        fast = torch.cuda.get_device_capability() >= (8, 0)
    else:
        fast = bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())  # older torch cannot tell
    return torch.autocast(device, torch.bfloat16, enabled=fast)


class Precision:
    """Of a published recipe: float16 with loss scaling on CUDA, and bfloat16 on a CPU that has the instructions."""

    def __init__(self, device: str) -> None:
        self.autocast = torch.autocast(device) if device == "cuda" else bfloat16_where_fast(device)
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler  # moved in torch 2.3
        self._scaler = scaler(enabled=device == "cuda")

    def descend(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """One update, which is skipped if the scaled gradients overflow. Each optimiser needs its own `Precision`."""
        optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(optimizer)
        self._scaler.update()
