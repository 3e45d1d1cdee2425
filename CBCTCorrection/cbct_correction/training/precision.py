"""Where a network trains, and in which precision."""

import torch
from torch import Tensor

from cbct_correction.errors import CBCTError


def training_device(requested: str) -> str:
    if requested == "cuda" and not torch.cuda.is_available():
        raise CBCTError("PyTorch finds no CUDA device to train on.")
    return "cuda" if requested != "cpu" and torch.cuda.is_available() else "cpu"


def has_fast_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.get_device_capability() >= (8, 0)
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())  # older torch cannot tell


def bfloat16_where_fast(device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=has_fast_bfloat16(device))


class Precision:
    """Of a redrawing network: on CUDA float16 with loss scaling, as bfloat16 would round a scan to several HU."""

    def __init__(self, device: str) -> None:
        self._device, self._mixed = device, device == "cuda"
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler  # moved in torch 2.3
        self._scaler = scaler(enabled=self._mixed)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self._device, enabled=self._mixed)

    def descend(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """One update, which is skipped if the scaled gradients overflow. Each optimiser needs its own `Precision`."""
        optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(optimizer)
        self._scaler.update()
