"""Runs work on a GPU if one works, and on the CPU otherwise."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class DeviceResult:
    value: Tensor
    device: str
    fallback_reason: str = ""


def run_on_best_device(work: Callable[[str], Tensor], requested: str) -> DeviceResult:
    """Calls `work` with a device name. Whatever goes wrong on the GPU, the CPU does the work again."""
    reason = ""
    if requested != "cpu" and torch.cuda.is_available():
        try:
            value = work("cuda")
            if value.isfinite().all():
                return DeviceResult(value, "cuda")
            reason = "it gave values that are not finite"
        except (RuntimeError, AssertionError) as error:  # torch asserts when it was built without CUDA
            reason = str(error).strip().partition("\n")[0].rstrip(".")
    elif requested == "cuda":
        reason = "PyTorch finds no CUDA device"
    return DeviceResult(work("cpu"), "cpu", reason)
