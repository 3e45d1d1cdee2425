"""Runs work on a GPU if one works and ends sooner, and on the CPU otherwise."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from cbct_correction.progress import Progress, silent

CUDA_START_S = 2.0
"""What starting CUDA and loading its libraries is assumed to take."""


@dataclass(frozen=True)
class DeviceResult:
    value: Tensor
    device: str
    fallback_reason: str = ""


class _GpuIsSooner(Exception):
    pass


def run_on_best_device(
    work: Callable[[str, Progress], Tensor], requested: str, progress: Progress = silent
) -> DeviceResult:
    """Calls `work` with a device's name. Whatever goes wrong on the GPU, the CPU does the work again.

    With "auto" the CPU begins, and hands over if its pace shows that it needs longer than CUDA takes to start.
    """
    reason, started = "", time.monotonic()

    def pacing(fraction: float, step: str) -> None:
        if (time.monotonic() - started) * (1 - fraction) > CUDA_START_S * fraction and torch.cuda.is_available():
            raise _GpuIsSooner
        progress(fraction, step)

    if requested == "auto" and not torch.cuda.is_initialized():
        with suppress(_GpuIsSooner):
            return DeviceResult(work("cpu", pacing), "cpu")
    if requested != "cpu" and torch.cuda.is_available():
        try:
            value = work("cuda", progress)
            if value.isfinite().all():
                return DeviceResult(value, "cuda")
            reason = "it gave values that are not finite"
        except (RuntimeError, AssertionError) as error:  # torch asserts when it was built without CUDA
            reason = str(error).strip().partition("\n")[0].rstrip(".")
    elif requested == "cuda":
        reason = "PyTorch finds no CUDA device"
    return DeviceResult(work("cpu", progress), "cpu", reason)
