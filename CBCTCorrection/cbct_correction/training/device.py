"""Where a network trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn import functional

from cbct_correction.errors import CBCTError
from cbct_correction.models.inference.device import run_on_best_device
from cbct_correction.training.feedback import Say, python_warning


def training_device(requested: str, warn: Say = python_warning) -> str:
    """Tries a convolution, because torch also finds GPUs that it was not built for. Only `auto` falls back."""
    wanted = "cuda" if requested == "auto" and torch.cuda.is_available() else requested
    trial = run_on_best_device(lambda at, _: functional.conv2d(*torch.ones(2, 1, 1, 3, 3, device=at)), wanted)
    if trial.fallback_reason and requested == "cuda":
        raise CBCTError(f"The GPU cannot be used for training: {trial.fallback_reason}.")
    if trial.fallback_reason:
        warn(f"The GPU could not be used ({trial.fallback_reason}), so the CPU does the training.")
    return trial.device


def device_name(device: str) -> str:
    return f"the GPU ({torch.cuda.get_device_name()})" if device == "cuda" else "the CPU"


@contextmanager
def training_on(device: str) -> Iterator[None]:
    """Keeps the run's seeding from the caller's random numbers, and says what to do when the GPU is full."""
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
            yield
    except torch.cuda.OutOfMemoryError as error:
        raise CBCTError("The GPU's memory is full. Lower batch_size or patch_size, in a new run.") from error
